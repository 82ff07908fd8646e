package postgres

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/sqltext"
)

// maxVarchar is the longest length that a varchar can have.
const maxVarchar = 10 << 20

// declared returns a column with the PostgreSQL type that holds all of its values. One of PostgreSQL's own keeps its
// type, and any other gets one by its logical type. The expressions of another engine are left out.
func declared(source *change.Column) change.Column {
	if source.Native.Declared != "" {
		return *source
	}
	c := scalar(source)
	if source.Type == change.Array {
		element := *source
		element.Type = source.Element
		c = scalar(&element)
		c.Element = c.Type
		c.Type = change.Array
		c.Native.Type = "_" + c.Native.Type
		c.Native.Declared += "[]"
	}
	c.Name = source.Name
	c.Nullable = source.Nullable
	c.Native.Engine = change.Postgres
	c.Native.Cast = "pg_catalog." + sqltext.Ident(c.Native.Type)
	c.Native.AutoIncrement = source.Native.AutoIncrement && source.Type == change.Integer
	switch d := source.Native.Default; {
	case d == nil || d.Expression != "":
	case d.Now:
		c.Native.Default = &change.Default{Expression: "CURRENT_TIMESTAMP"}
	case d.Value.Kind != change.Null:
		if value, err := (field{source: source, target: &c}).literal(d.Value); err == nil {
			c.Native.Default = &change.Default{Expression: value}
		}
	}
	return c
}

// scalar is the table of types. Each is spelled as the catalog does.
func scalar(source *change.Column) change.Column {
	typed := func(c change.Column, name, format string, args ...any) change.Column {
		c.Native = change.Native{Type: name, Declared: fmt.Sprintf(format, args...)}
		return c
	}
	seconds := change.Column{Type: source.Type, Scale: min(source.Scale, microseconds)}
	switch plain := (change.Column{Type: source.Type}); source.Type {
	case change.Boolean:
		return typed(plain, "bool", "boolean")
	case change.Integer, change.Year:
		switch bits := signedBits(source); {
		case bits <= 16:
			return typed(change.Column{Type: change.Integer, Bits: 16}, "int2", "smallint")
		case bits <= 32:
			return typed(change.Column{Type: change.Integer, Bits: 32}, "int4", "integer")
		case bits <= 64:
			return typed(change.Column{Type: change.Integer, Bits: 64}, "int8", "bigint")
		}
		return typed(change.Column{Type: change.Decimal, Length: 20}, "numeric", "numeric(20,0)")
	case change.Decimal:
		if source.Length == 0 {
			return typed(plain, "numeric", "numeric")
		}
		plain.Length = source.Length
		plain.Scale = source.Scale
		return typed(plain, "numeric", "numeric(%d,%d)", source.Length, source.Scale)
	case change.Float:
		return typed(plain, "float4", "real")
	case change.Double:
		return typed(plain, "float8", "double precision")
	case change.Bit:
		return typed(change.Column{Type: change.String}, "bit", "bit(%d)", cmp.Or(source.Length, 64))
	case change.Date:
		return typed(plain, "date", "date")
	case change.Time: // it may be negative, or longer than a day
		return typed(change.Column{Type: change.String}, "interval", "interval")
	case change.DateTime:
		return typed(seconds, "timestamp", "timestamp(%d) without time zone", seconds.Scale)
	case change.Timestamp:
		return typed(seconds, "timestamptz", "timestamp(%d) with time zone", seconds.Scale)
	case change.JSON:
		return typed(plain, "jsonb", "jsonb")
	case change.Binary, change.Geometry:
		return typed(change.Column{Type: change.Binary}, "bytea", "bytea")
	case change.Enum: // the labels say what else could hold it
		return typed(change.Column{Type: change.String, Members: source.Members}, "text", "text")
	case change.String:
		if 0 < source.Length && source.Length <= maxVarchar {
			plain.Length = source.Length
			return typed(plain, "varchar", "character varying(%d)", source.Length)
		}
	}
	return typed(change.Column{Type: change.String}, "text", "text")
}

// signedBits is the width of the signed integer that holds a column's numbers.
func signedBits(c *change.Column) int {
	switch {
	case c.Type == change.Year:
		return 16
	case c.Unsigned:
		return cmp.Or(c.Bits, 64) + 1
	}
	return cmp.Or(c.Bits, 64)
}

// literal is a value as SQL, for the target's column.
func (f field) literal(v change.Value) (string, error) {
	if v.Kind == change.Null {
		return "NULL", nil
	}
	text, err := f.text(v)
	return sqltext.String(text), err
}

// isText reports whether a column stores any text as it is, within its length.
func isText(c *change.Column) bool { return c.Native.Type == "text" || c.Native.Type == "varchar" }

func isBits(c *change.Column) bool { return c.Native.Type == "bit" || c.Native.Type == "varbit" }

// bitLength is the length of a bit or a bit varying, or 0.
func bitLength(c *change.Column) int {
	_, digits, _ := strings.Cut(strings.TrimSuffix(c.Native.Declared, ")"), "(")
	length, _ := strconv.Atoi(digits)
	return length
}

// holds reports whether one column's type stores every value of another's as it is. Nullability does not count.
func holds(c, o *change.Column) bool {
	switch {
	case hasUnlikeType(c, o):
		return false
	case c.Type == change.Enum:
		return (o.Type == change.Enum || len(o.Members) > 0) &&
			all(o.Members, func(label string) bool { return slices.Contains(c.Members, label) })
	case c.Native.Declared == o.Native.Declared:
		return true
	case c.Type == change.Array && o.Type == change.Array:
		return holds(elementOf(c), elementOf(o))
	case c.Type == change.String:
		return holdsAsText(c, o)
	case c.Type == change.JSON: // json keeps a document's text, and jsonb only its meaning
		return o.Type == change.JSON && (c.Native.Type == "json" || o.Native.Type == "jsonb")
	case c.Type == change.Decimal && o.Type == change.Integer:
		digits := int(math.Ceil(float64(signedBits(o)-1) * math.Log10(2)))
		return c.Native.Declared == "numeric" || c.Length-c.Scale >= digits
	case c.Type != o.Type:
		return c.Type == change.Double && o.Type == change.Float
	case c.Type == change.Integer:
		return !c.Unsigned && signedBits(c) >= signedBits(o)
	case c.Type == change.Decimal:
		return c.Native.Declared == "numeric" || o.Length > 0 && c.Scale >= o.Scale && c.Length-c.Scale >= o.Length-o.Scale
	}
	return c.Scale >= o.Scale
}

func holdsAsText(c, o *change.Column) bool {
	switch {
	case isBits(c):
		return o.Native.Type == "bit" && c.Native.Type == "varbit" && (bitLength(c) == 0 || bitLength(c) >= bitLength(o))
	case c.Native.Type == "bpchar":
		return o.Native.Type == "bpchar" && c.Length == o.Length
	case !isText(c) && !c.Caseless:
		declared := underDomains(c)
		limited := strings.Contains(declared, "(") || strings.HasPrefix(declared, "interval ") // as in interval hour
		return c.Native.Type == o.Native.Type && (!limited || declared == underDomains(o))
	case c.Length == 0:
		return o.Type == change.String || o.Type == change.Enum || o.Type == change.JSON
	case len(o.Members) > 0:
		return all(o.Members, func(label string) bool { return utf8.RuneCountInString(label) <= c.Length })
	}
	return o.Type == change.String && 0 < o.Length && o.Length <= c.Length
}

func elementOf(array *change.Column) *change.Column {
	c := *array
	c.Type = array.Element
	c.Native.Type = strings.TrimPrefix(c.Native.Type, "_")
	c.Native.Declared = strings.TrimSuffix(c.Native.Declared, "[]")
	return &c
}

// widens reports whether a column can be given another type, and lose neither a value nor what its owner chose it for.
func widens(have, want *change.Column) bool {
	if isText(have) && isText(want) || have.Native.Type == want.Native.Type {
		return holds(want, have) || have.Native.Type == "bit" && bitLength(want) > bitLength(have)
	}
	isNumber := have.Type.IsNumeric() && len(have.Native.Types) == 0
	return (isNumber || have.Type == change.Array && have.Element.IsNumeric()) && holds(want, have)
}
