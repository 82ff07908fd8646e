package ledger

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
)

// Reshaping is what an ALTER did to the rows that its table already had.
type Reshaping struct {
	Stream, Version int64
	From, To        *change.Table
	// Unknown says that only the source can tell some of the new values, or the new keys.
	Unknown bool
	// Additive says that the rows only gained columns, which are NULL.
	Additive bool
	// Reach is the rows that the sink may delete, if it cannot bring them along.
	Reach sink.Reach

	sources []source
}

// source is where a column's values come from: an old column, or else one value for all rows.
type source struct {
	position int
	fill     change.Value
	// digits is how many zeros a fraction gained.
	digits int
}

// NewReshaping compares a marker's table with the one before. It returns nil if the rows stay as they are.
func NewReshaping(stream int64, from *change.Table, marker *change.Marker) *Reshaping {
	r := &Reshaping{Stream: stream, Version: marker.Version, From: from, To: marker.Table, Additive: true}
	kept := 0
	for i := range r.To.Columns {
		c := &r.To.Columns[i]
		s, known := source{position: from.Position(change.OldName(marker.Renamed, c.Name))}, false
		if s.position < 0 {
			s.fill, known = initial(c)
		} else {
			old := &from.Columns[s.position]
			if class := c.Class(); class == change.Decimal || class == change.Temporal {
				s.digits = max(0, c.Scale-old.Scale)
			}
			known = c.Class() == old.Class() && c.Generated == old.Generated && (s.digits == 0 || !change.ContainsName(r.To.Key, c.Name))
			r.Additive = r.Additive && c.Name == old.Name
			kept++
		}
		r.Unknown, r.Additive = r.Unknown || !known, r.Additive && known && s.fill.Kind == change.Null && s.digits == 0
		r.sources = append(r.sources, s)
	}
	if r.Additive = r.Additive && kept == len(from.Columns); r.Additive && kept == len(r.To.Columns) {
		return nil
	}
	return r
}

// initial is the value that a new column has in the rows that were there before it.
func initial(c *change.Column) (v change.Value, known bool) {
	switch d, class := c.Default, c.Class(); {
	case c.Generated != "" || c.AutoIncrement || c.Zerofill || d != nil && (d.Now || d.Expression != ""):
		return v, false
	case d != nil:
		return stored(c, d.Value)
	case c.Nullable:
		return v, true
	case slices.Contains([]change.Class{change.Integer, change.Float, change.Double, change.Bit, change.Year}, class):
		return change.NumberValue("0"), true
	case class == change.Decimal:
		return change.TextValue(pad("0", c.Scale)), true
	case class == change.String || class == change.Set:
		return change.TextValue(""), true
	case class == change.Enum:
		return c.Label(1), true
	}
	return v, false
}

// These match the defaults that MySQL stores as they are written, but for zeros after the point.
var (
	plainInteger = regexp.MustCompile(`^(0|-?[1-9]\d*)$`)
	plain        = map[string]*regexp.Regexp{
		"decimal":  regexp.MustCompile(`^((0|-?[1-9]\d*)(\.\d+)?|-0\.\d*[1-9]\d*)$`),
		"date":     regexp.MustCompile(`^\d{4}-\d\d-\d\d$`),
		"datetime": regexp.MustCompile(`^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$`),
		"time":     regexp.MustCompile(`^\d\d:\d\d:\d\d(\.\d+)?$`),
	}
)

// stored is the value that a default stands for. A definition has it as the ALTER spelled it, so
// any that MySQL would round, pad, convert or move to UTC is not known.
func stored(c *change.Column, v change.Value) (_ change.Value, known bool) {
	switch class := c.Class(); {
	case v.Kind == change.Null:
		return v, true
	case v.Kind == change.Bytes:
		return v, c.Type == "varbinary"
	case class == change.Integer, class == change.Bit && v.Kind == change.Number:
		return change.NumberValue(v.Data), plainInteger.MatchString(v.Data)
	case class == change.Float || class == change.Double:
		bits := 64
		if class == change.Float {
			bits = 32
		}
		f, err := strconv.ParseFloat(v.Data, bits)
		return change.FloatValue(f, bits), err == nil && c.Length == 0 && (f != 0 || v.Data[0] != '-')
	case plain[c.Type] != nil:
		_, fraction, _ := strings.Cut(v.Data, ".")
		return change.TextValue(pad(v.Data, max(0, c.Scale-len(fraction)))), plain[c.Type].MatchString(v.Data) && len(fraction) <= c.Scale
	case class == change.String:
		return v, v.Kind == change.Text && (c.Type != "char" || !strings.HasSuffix(v.Data, " "))
	case class == change.Enum || class == change.Set:
		return v, v.Kind == change.Text && slices.Contains(c.Members, v.Data) && len(c.Misspelled) == 0
	}
	return v, false
}

// Apply turns a row of From into one of To.
func (r *Reshaping) Apply(old change.Row) change.Row {
	row := make(change.Row, len(r.sources))
	for i, s := range r.sources {
		if row[i] = s.fill; s.position >= 0 {
			row[i] = old[s.position]
		}
		if row[i].Kind == change.Text {
			row[i].Data = pad(row[i].Data, s.digits)
		}
	}
	return row
}

func pad(number string, zeros int) string {
	if zeros > 0 && !strings.Contains(number, ".") {
		number += "."
	}
	return number + strings.Repeat("0", zeros)
}
