package canal

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/charmap"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/jsonscan"
)

// Decoder reads flat messages, which may have many rows.
type Decoder struct{ data, old, types format.FieldReader }

// Recognizes implements format.Decoder.
func (*Decoder) Recognizes(value []byte) bool {
	s := jsonscan.New(value)
	for s.Enter('{'); s.More('}'); s.Raw() {
		switch s.Key() {
		case "schema", "before":
			return false
		case "isDdl":
			return true
		}
	}
	return false
}

// Decode implements format.Decoder. A message of DDL has no entry.
func (d *Decoder) Decode(into []format.Entry, _, value []byte) ([]format.Entry, error) {
	var entry format.Entry
	var kind string
	var rows, olds []format.Fields
	var mysqlTypes format.Fields
	var keyNames []string
	s := jsonscan.New(value)
	for s.Enter('{'); s.More('}'); {
		switch member := s.Key(); {
		case s.Null():
		case member == "database":
			entry.Table.Database = s.String()
		case member == "table":
			entry.Table.Table = s.String()
		case member == "type":
			kind = s.String()
		case member == "data":
			rows = readRows(&s, &d.data)
		case member == "old":
			olds = readRows(&s, &d.old)
		case member == "mysqlType":
			mysqlTypes = d.types.Read(&s)
		case member == "pkNames":
			for s.Enter('['); s.More(']'); {
				keyNames = append(keyNames, s.String())
			}
		default:
			s.Raw()
		}
	}
	entry.Op = map[string]change.Op{"INSERT": change.Insert, "UPDATE": change.Update, "DELETE": change.Delete}[kind]
	switch err := s.End(); {
	case err != nil:
		return into, err
	case kind == "TRUNCATE":
		return append(into, entry), format.ErrTruncate
	case entry.Op == "" && len(rows) == 0:
		return into, nil
	case entry.Op == "" || len(rows) == 0:
		return into, errors.New("the message has no data, or its type is not INSERT, UPDATE or DELETE")
	}
	entry.Dialect = dialect(mysqlTypes)
	olds = append(olds, make([]format.Fields, len(rows))...)
	var err error
	for i := 0; i < len(rows) && err == nil; i++ {
		entry.Row = rows[i]
		into, err = format.AppendUpdate(into, entry, keyNames, olds[i])
	}
	return into, err
}

func readRows(s *jsonscan.Scanner, reader *format.FieldReader) (rows []format.Fields) {
	for s.Enter('['); s.More(']'); {
		rows = append(rows, reader.Read(s))
	}
	return rows
}

// dialect reads values by the target's column. An ENUM or SET is a number, which only the source's
// labels turn into text: the target's may stand in another order.
func dialect(mysqlTypes format.Fields) format.Dialect {
	return func(c *change.Column, v change.Value) (change.Value, error) {
		if v.Kind != change.Text {
			return v, nil
		}
		declared, _ := mysqlTypes.Get(c.Name)
		kind, labels, _ := strings.Cut(strings.TrimSuffix(declared.Data, "')"), "('")
		if source := (change.Column{Type: strings.ToLower(kind)}); labels != "" && (source.Type == "enum" || source.Type == "set") {
			source.Members = strings.Split(strings.ReplaceAll(labels, "', '", "','"), "','")
			return change.TextValue(strings.ReplaceAll(format.Text(&source, change.NumberValue(v.Data)), "''", "'")), nil
		}
		switch c.Class() {
		case change.Integer, change.Float, change.Double, change.Bit, change.Enum, change.Set:
			v.Kind = change.Number
		case change.Year:
			v = change.NumberValue(strings.Replace(v.Data, "0000", "0", 1))
		case change.Binary, change.Geometry:
			raw, err := charmap.ISO8859_1.NewEncoder().String(v.Data)
			if err != nil {
				return v, fmt.Errorf("column %s is binary, and its value has a character that is no byte", c.Name)
			}
			v = change.BytesValue(raw)
		}
		return v, nil
	}
}
