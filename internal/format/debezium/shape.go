package debezium

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format"
)

// shape is what a record's schemas say of its columns. Without schemas it is empty.
type shape struct {
	fields map[string]schema // by lower-case name
	table  *change.Table
	read   format.Dialect
}

func newShape(key, value schema) *shape {
	if at := slices.IndexFunc(value.Fields, func(s schema) bool { return s.Field == "after" && s.Type == "struct" }); at >= 0 {
		value = value.Fields[at]
	}
	s := &shape{fields: map[string]schema{}}
	s.read = s.readValue
	for _, f := range slices.Concat(key.Fields, value.Fields) {
		s.fields[strings.ToLower(f.Field)] = f
	}
	if len(key.Fields) == 0 || len(value.Fields) == 0 {
		return s
	}
	s.table = &change.Table{Collation: "utf8mb4_bin", Indexes: []change.Index{{Name: "PRIMARY", Kind: change.Primary}}}
	for _, f := range key.Fields {
		s.table.Key, s.table.Indexes[0].Parts = append(s.table.Key, f.Field), append(s.table.Indexes[0].Parts, change.IndexPart{Column: f.Field})
	}
	for _, f := range value.Fields {
		if f.Field != deletedField {
			isKey := slices.Contains(s.table.Key, f.Field)
			c := f.column(isKey, len(s.table.Key))
			c.Name, c.Nullable = f.Field, !isKey
			s.table.Columns = append(s.table.Columns, c)
		}
	}
	return s
}

func (s schema) scale() int {
	scale, _ := strconv.Atoi(cmp.Or(s.Parameters, &parameters{}).Scale)
	return min(max(scale, 0), 30)
}

// column is a type that holds every value of a field. A schema has no lengths, so a key's columns share what an index allows.
func (s schema) column(isKey bool, keyColumns int) change.Column {
	const indexCharacters = 760
	_, name, _ := strings.Cut(s.Name[max(0, strings.LastIndexByte(s.Name, '.')):], ".")
	switch {
	case name == "Decimal":
		precision, _ := strconv.Atoi(cmp.Or(s.Parameters, &parameters{}).Precision)
		return change.Column{Type: "decimal", Length: cmp.Or(precision, 65), Scale: s.scale()}
	case name == "Bits":
		return change.Column{Type: "bit", Length: 64}
	case name == "Json" || name == "Year" || name == "Point" || name == "Geometry":
		return change.Column{Type: strings.ToLower(name)}
	case name == "ZonedTimestamp":
		return change.Column{Type: "timestamp", Scale: 6}
	case strings.HasSuffix(name, "Date"):
		return change.Column{Type: "date"}
	case strings.HasSuffix(name, "Time"):
		return change.Column{Type: "time", Scale: 6}
	case strings.HasSuffix(name, "Timestamp"):
		return change.Column{Type: "datetime", Scale: 6}
	case s.Type == "string" && isKey:
		return change.Column{Type: "varchar", Length: indexCharacters / keyColumns, Charset: "utf8mb4", Collation: "utf8mb4_bin"}
	case s.Type == "string":
		return change.Column{Type: "longtext", Charset: "utf8mb4", Collation: "utf8mb4_bin"}
	case s.Type == "bytes" && isKey:
		return change.Column{Type: "varbinary", Length: indexCharacters / keyColumns}
	}
	plain := map[string]string{"boolean": "tinyint", "int8": "tinyint", "int16": "smallint", "int32": "int", "int64": "bigint", "float": "float", "double": "double"}
	return change.Column{Type: cmp.Or(plain[s.Type], "longblob")}
}

// assumed is the schema that a column's values have in the default modes.
func assumed(c *change.Column, v change.Value) schema {
	switch class := c.Class(); {
	case class == change.Temporal:
		return temporalKind(c, "")
	case class == change.Bit && v.Kind == change.Text:
		return schema{Name: data + "Bits"}
	case (class == change.Decimal || class == change.Integer) && v.Kind == change.Text && !strings.ContainsAny(v.Data, ".-") && len(v.Data)%4 == 0:
		return schema{Name: connect + "Decimal", Parameters: &parameters{Scale: strconv.Itoa(c.Scale)}}
	}
	return schema{}
}

// readValue is the format's Dialect.
func (s *shape) readValue(c *change.Column, v change.Value) (change.Value, error) {
	if v.Kind == change.Null {
		return v, nil
	}
	f, known := s.fields[strings.ToLower(c.Name)]
	if !known {
		if f = assumed(c, v); f.Name == connect+"Decimal" && c.Scale == 0 && strings.Trim(v.Data, "0123456789") == "" {
			return v, fmt.Errorf("column %s: without a schema, its value could be digits or base64; switch schemas on", c.Name)
		}
	}
	ok := true
	switch {
	case v.Kind == change.Bytes:
		v, ok = readNested(c, v.Data)
	case f.Name == times+"Year":
	case strings.HasPrefix(f.Name, times) || strings.HasPrefix(f.Name, connect+"Time") || f.Name == connect+"Date":
		// No TIMESTAMP holds the epoch, which stands for the zero date.
		if v, ok = readTemporal(f.Name, v); c.Type == "timestamp" && v.Data == "1970-01-01 00:00:00" {
			v.Data = "0000-00-00 00:00:00"
		}
	case v.Kind == change.Number && c.Unsigned && c.Type == "bigint" && v.Data[0] == '-':
		n, err := strconv.ParseInt(v.Data, 10, 64)
		v.Data, ok = strconv.FormatUint(uint64(n), 10), err == nil
	case v.Kind == change.Text && (f.Type == "bytes" || f.Name != "" && !known || c.HoldsBytes()):
		v, ok = readBytes(f, v.Data)
	}
	if !ok {
		return v, fmt.Errorf("column %s: the value is not in Debezium's form for its type", c.Name)
	}
	return v, nil
}

func readBytes(f schema, text string) (change.Value, bool) {
	raw, err := base64.StdEncoding.DecodeString(strings.ReplaceAll(strings.ReplaceAll(text, "-", "+"), "_", "/"))
	switch f.Name {
	case data + "Bits":
		return change.NumberValue(strconv.FormatUint(binary.LittleEndian.Uint64(append(raw, make([]byte, 8)...)), 10)), err == nil && len(raw) <= 8
	case connect + "Decimal":
		const longest = 32 // bytes, for MySQL's 65 digits
		if err != nil || len(raw) == 0 || len(raw) > longest {
			return change.Value{}, false
		}
		n := new(big.Int).SetBytes(raw)
		if raw[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
		}
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(f.scale())), nil)
		return change.TextValue(new(big.Rat).SetFrac(n, unit).FloatString(f.scale())), true
	}
	return change.BytesValue(string(raw)), err == nil
}

// readNested reads a boolean, a geometry or a vector. Any other structure stays JSON.
func readNested(c *change.Column, text string) (change.Value, bool) {
	switch {
	case text == "true":
		return change.NumberValue("1"), true
	case text == "false":
		return change.NumberValue("0"), true
	case !c.HoldsBytes():
		return change.TextValue(text), true
	case text[0] == '[':
		var numbers []float32
		var raw []byte
		err := json.Unmarshal([]byte(text), &numbers)
		for _, n := range numbers {
			raw = binary.LittleEndian.AppendUint32(raw, math.Float32bits(n))
		}
		return change.BytesValue(string(raw)), err == nil
	}
	var geometry struct {
		WKB  []byte
		SRID uint32
	}
	err := json.Unmarshal([]byte(text), &geometry)
	return change.BytesValue(string(append(binary.LittleEndian.AppendUint32(nil, geometry.SRID), geometry.WKB...))), err == nil
}
