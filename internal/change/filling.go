package change

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Filling is the value that a column takes in a row that gives it none, as the old rows of a new column do.
// It is known only where no server or session could make another of the definition.
func (c *Column) Filling() (v Value, known bool) {
	switch d := c.Default; {
	case c.Generated != "", c.AutoIncrement, d != nil && (d.Now || d.Expression != ""):
		return v, false
	case d != nil:
		return c.stores(d.Value)
	case c.Nullable:
		return v, true
	case c.Class() == Enum:
		return c.Label(1), len(c.Misspelled) == 0
	}
	return c.stores(c.zero())
}

// zero is the implicit default of a NOT NULL column.
func (c *Column) zero() Value {
	switch c.Type {
	case "date":
		return TextValue("0000-00-00")
	case "time":
		return TextValue("00:00:00")
	case "datetime", "timestamp":
		return TextValue("0000-00-00 00:00:00")
	}
	if class := c.Class(); class == String || class == Set || class == Binary {
		return TextValue("")
	}
	return NumberValue("0")
}

// These match the literals that MySQL stores as they are written, but for zeros after the point.
var (
	plainInteger  = regexp.MustCompile(`^(0|-?[1-9]\d*)$`)
	plainYear     = regexp.MustCompile(`^[12]\d{3}$`)
	plainDateTime = regexp.MustCompile(`^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$`)
	plainForms    = map[string]*regexp.Regexp{
		"decimal":   regexp.MustCompile(`^((0|-?[1-9]\d*)(\.\d+)?|-0\.\d*[1-9]\d*)$`),
		"date":      regexp.MustCompile(`^\d{4}-\d\d-\d\d$`),
		"time":      regexp.MustCompile(`^\d\d:\d\d:\d\d(\.\d+)?$`),
		"datetime":  plainDateTime,
		"timestamp": plainDateTime,
	}
)

// stores is the value that a literal gives the column. One that MySQL would round or convert is not known.
func (c *Column) stores(v Value) (_ Value, known bool) {
	switch class := c.Class(); {
	case v.Kind == Null:
		return v, true
	case class == Binary:
		return c.storesBytes(v)
	case v.Kind == Bytes:
		return v, false
	case class == Integer, class == Bit && v.Kind == Number:
		return NumberValue(v.Data), plainInteger.MatchString(v.Data)
	case class == Year:
		return NumberValue(v.Data), plainYear.MatchString(v.Data) || v == NumberValue("0")
	case class == Float || class == Double:
		return c.storesFloat(v.Data)
	case plainForms[c.Type] != nil:
		_, fraction, _ := strings.Cut(v.Data, ".")
		return TextValue(PadFraction(v.Data, max(0, c.Scale-len(fraction)))), plainForms[c.Type].MatchString(v.Data) && len(fraction) <= c.Scale
	case class == String && v.Kind == Number:
		return TextValue(v.Data), plainInteger.MatchString(v.Data)
	case class == String:
		// CHAR drops trailing spaces, and VARCHAR those that it has no room for.
		return v, !strings.HasSuffix(v.Data, " ")
	case class == Set && v == TextValue(""):
		return v, !slices.Contains(c.Members, "")
	case class == Enum || class == Set:
		return v, v.Kind == Text && slices.Contains(c.Members, v.Data) && len(c.Misspelled) == 0
	}
	return v, false
}

func (c *Column) storesBytes(v Value) (_ Value, known bool) {
	switch {
	case v.Kind == Number:
		return v, false
	case c.Type == "binary":
		return BytesValue(v.Data + strings.Repeat("\x00", max(0, c.Length-len(v.Data)))), len(v.Data) <= c.Length
	}
	return BytesValue(v.Data), c.Type == "varbinary" || c.blobBytes() > 0
}

func (c *Column) storesFloat(text string) (_ Value, known bool) {
	f, err := strconv.ParseFloat(text, 64)
	digits, _, _ := strings.Cut(text, "e")
	plain := err == nil && plainForms["decimal"].MatchString(digits) && (c.Length == 0 || f == 0)
	if c.Class() == Float {
		return FloatValue(float64(float32(f)), 32), plain
	}
	return FloatValue(f, 64), plain
}

// PadFraction adds zeros after a number's or a time's point.
func PadFraction(text string, zeros int) string {
	if zeros > 0 && !strings.Contains(text, ".") {
		text += "."
	}
	return text + strings.Repeat("0", zeros)
}
