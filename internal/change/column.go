package change

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Column is one column of a table's definition.
type Column struct {
	Name string `json:"name"`
	// Type is MySQL's lower-case name without its arguments, such as "int" or "varchar".
	Type string `json:"type"`
	// Length is the characters, bytes, bits, dimensions, precision or display width; 0 if the type has none.
	Length int `json:"length,omitempty"`
	// Scale is the digits after the point, of a number or of seconds.
	Scale    int      `json:"scale,omitempty"`
	Unsigned bool     `json:"unsigned,omitempty"`
	Zerofill bool     `json:"zerofill,omitempty"`
	Members  []string `json:"members,omitempty"`
	// Misspelled lists the Members, from 0, in which a "?" may stand for a character that the catalog cannot show.
	// In the binary character set they are the labels that are not UTF-8, as BinaryLabel spells them.
	Misspelled    []int    `json:"misspelled,omitempty"`
	Charset       string   `json:"charset,omitempty"`
	Collation     string   `json:"collation,omitempty"`
	SRID          *uint32  `json:"srid,omitempty"`
	Nullable      bool     `json:"nullable,omitempty"`
	Default       *Default `json:"default,omitempty"`
	OnUpdateNow   bool     `json:"on_update_now,omitempty"`
	AutoIncrement bool     `json:"auto_increment,omitempty"`
	Generated     string   `json:"generated,omitempty"` // the expression of a generated column
	Stored        bool     `json:"stored,omitempty"`
	Invisible     bool     `json:"invisible,omitempty"`
	Comment       string   `json:"comment,omitempty"`
}

// Default is a column's default: the current time, an expression, or else Value.
type Default struct {
	Now        bool   `json:"now,omitempty"`
	Expression string `json:"expression,omitempty"`
	Value      Value  `json:"value,omitzero"`
}

// Class groups the types whose values take the same form.
type Class uint8

// The classes of column type.
const (
	UnknownClass Class = iota
	Integer
	Decimal
	Float
	Double
	Bit
	Year
	Temporal
	String
	Enum
	Set
	JSON
	Binary
	Geometry
)

// Class returns the class of the column's type.
func (c *Column) Class() Class {
	switch c.Type {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		return Integer
	case "decimal":
		return Decimal
	case "float":
		return Float
	case "double":
		return Double
	case "bit":
		return Bit
	case "year":
		return Year
	case "date", "time", "datetime", "timestamp":
		return Temporal
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext":
		return String
	case "enum":
		return Enum
	case "set":
		return Set
	case "json":
		return JSON
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector", "uuid", "inet4", "inet6":
		return Binary
	case "geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection":
		return Geometry
	}
	return UnknownClass
}

// HoldsBytes reports whether every value of the column is of kind Bytes.
func (c *Column) HoldsBytes() bool {
	class := c.Class()
	return class == Binary || class == Geometry
}

// Bits is the width of an integer type.
func (c *Column) Bits() int {
	switch c.Type {
	case "tinyint":
		return 8
	case "smallint":
		return 16
	case "mediumint":
		return 24
	case "int":
		return 32
	}
	return 64
}

// Label is the value of an ENUM or SET column that stores n. It is the label where that names n
// and nothing else, and otherwise the number.
func (c *Column) Label(n uint64) Value {
	ordinal := func() Value { return NumberValue(strconv.FormatUint(n, 10)) }
	if c.Type == "enum" {
		if n == 0 || n > uint64(len(c.Members)) || c.isAmbiguous(int(n-1)) {
			return ordinal()
		}
		return TextValue(c.Members[n-1])
	}
	if len(c.Members) < 64 && n>>len(c.Members) != 0 {
		return ordinal()
	}
	var labels []string
	for i, label := range c.Members {
		if n>>i&1 == 0 {
			continue
		}
		if label == "" || c.isAmbiguous(i) {
			return ordinal()
		}
		labels = append(labels, label)
	}
	return TextValue(strings.Join(labels, ","))
}

// isAmbiguous reports whether a member's label may be wrong, or is an earlier one's too, as where a character set has made "?" of both.
func (c *Column) isAmbiguous(member int) bool {
	label := c.Members[member]
	return slices.Contains(c.Misspelled, member) || strings.Contains(label, "?") && slices.Index(c.Members, label) != member
}

// BinaryLabel spells a label that is not UTF-8.
func BinaryLabel(raw string) string { return fmt.Sprintf("x'%x'", raw) }

// Member returns a label of an ENUM or SET, as bytes if it is not UTF-8.
func (c *Column) Member(at int) Value {
	var raw []byte
	if c.Charset == "binary" && slices.Contains(c.Misspelled, at) {
		if _, err := fmt.Sscanf(c.Members[at], "x'%x'", &raw); err == nil {
			return BytesValue(string(raw))
		}
	}
	return TextValue(c.Members[at])
}

// Spell corrects a misspelled member.
func (c *Column) Spell(member int, label string) {
	if c.Default != nil && c.Default.Value == TextValue(c.Members[member]) {
		c.Default = &Default{Value: TextValue(label)}
	}
	c.Members = slices.Clone(c.Members)
	c.Members[member] = label
	c.Misspelled = slices.DeleteFunc(slices.Clone(c.Misspelled), func(at int) bool { return at == member })
}

// HoldsMisspelled reports whether a value of the column is, or includes, a misspelled member.
func (c *Column) HoldsMisspelled(v Value) bool {
	if len(c.Misspelled) == 0 || v.Kind != Number || c.Charset == "binary" {
		return false
	}
	n, _ := strconv.ParseUint(v.Data, 10, 64)
	return slices.ContainsFunc(c.Misspelled, func(member int) bool {
		return c.Type == "enum" && n == uint64(member+1) || c.Type == "set" && n>>member&1 == 1
	})
}

// Ordinal is the inverse of Label. It leaves other columns' values as they are.
func (c *Column) Ordinal(v Value) Value {
	if v.Kind != Text || len(c.Members) == 0 {
		return v
	}
	if c.Type == "enum" {
		return NumberValue(strconv.Itoa(slices.Index(c.Members, v.Data) + 1))
	}
	var n uint64
	for label := range strings.SplitSeq(v.Data, ",") {
		if at := slices.Index(c.Members, label); at >= 0 && label != "" {
			n |= 1 << at
		}
	}
	return NumberValue(strconv.FormatUint(n, 10))
}

// FloatLimit is the largest value of a FLOAT(M,D).
func (c *Column) FloatLimit() float64 { return math.Pow10(c.Length-c.Scale) - math.Pow10(-c.Scale) }

// AtFloatLimit reports whether a value is the limit of a FLOAT(M,D). That of a FLOAT(9,3) is stored
// as 1000000, which the server takes for out of range when it is written or searched for.
func (c *Column) AtFloatLimit(v Value) bool {
	return c.Type == "float" && c.Length > 0 && float32(math.Abs(c.float(v))) == float32(c.FloatLimit())
}

// Exceeds reports whether a FLOAT(M,D) or DOUBLE(M,D) would round or refuse a value. An ALTER can leave such values in it.
func (c *Column) Exceeds(v Value) bool {
	if c.Length == 0 || c.Type != "float" && c.Type != "double" || v.Kind != Number {
		return false
	}
	f, unit := c.float(v), math.Pow10(c.Scale)
	rounded := math.Floor(f) + math.RoundToEven((f-math.Floor(f))*unit)/unit
	if c.Type == "float" {
		rounded = float64(float32(rounded))
	}
	return rounded != f || math.Abs(f) > c.FloatLimit()
}

func (c *Column) float(v Value) float64 {
	f, _ := strconv.ParseFloat(v.Data, c.FloatBits())
	return f
}

// FloatBits is the width of a FLOAT or DOUBLE.
func (c *Column) FloatBits() int {
	if c.Type == "float" {
		return 32
	}
	return 64
}

// FloatValue is the shortest text that gives f back in a column of the given width, 32 or 64.
func FloatValue(f float64, bits int) Value {
	return NumberValue(strconv.FormatFloat(f, 'g', -1, bits))
}
