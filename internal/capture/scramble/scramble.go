// Package scramble masks values for use as test data.
//
// A mask is a keyed permutation of the values of one form, such as the numbers from 1000 to 9999, or the
// words of five letters. So distinct values stay distinct, and whoever has the key can undo it. The form
// follows from the value and not from its column, so a value masks alike wherever it stands, and fits
// wherever it did.
//
// Targets hold what this package made, so no release may change that. TestMasksKeepTheirValues pins it.
package scramble

import (
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
)

// Mask scrambles the values of one column. It is safe for concurrent use.
type Mask struct {
	column        change.Column
	form          form
	forward, back permuter
}

// form permutes a value's data, or reports false if it is not of that form.
type form func(p permuter, data string) (string, bool)

// New returns a column's mask, or why its type has none.
func New(key string, column change.Column) (*Mask, error) {
	m := &Mask{column: column, form: formOf(&column), forward: newPermuter(key)}
	if m.form == nil {
		return nil, fmt.Errorf("column %s is of type %s, and a scramble_key masks only integers, decimals, text, bytes, "+
			"dates, times and UUIDs; give it another mask, or drop it", column.Name, column.Native.Type)
	}
	m.back = m.forward.inverse()
	return m, nil
}

// formOf returns nil for a type whose values have a structure that a permutation would break.
func formOf(c *change.Column) form {
	switch c.Type {
	case change.Integer:
		return permuter.number
	case change.Decimal:
		if c.Length == 0 && strings.Contains(c.Native.Declared, "(") { // its scale is negative, or beyond its precision
			return nil
		}
		return permuter.number
	case change.Year:
		return permuter.year
	case change.Date, change.DateTime, change.Timestamp:
		return permuter.moment
	case change.Time:
		return permuter.clock
	case change.Binary:
		if slices.Contains([]string{"vector", "inet4", "inet6"}, c.Native.Type) {
			return nil
		}
		return permuter.bytes
	case change.String:
		plain := []string{"text", "varchar", "bpchar", "name", "citext", "uuid"}
		if c.Native.Engine == change.Postgres && !slices.Contains(plain, c.Native.Type) {
			return nil
		}
		return repertoireOf(c.Native.Charset).text
	}
	return nil
}

// Apply masks a value. Its error holds none.
func (m *Mask) Apply(v change.Value) (change.Value, error) {
	masked, ok := m.permute(m.forward, v)
	if ok {
		return masked, nil
	}
	what := "is malformed"
	switch {
	case m.column.Type == change.String:
		what = "has a character for which its character set offers no substitute"
	case m.column.Type.IsTemporal():
		what = "is no day of the calendar"
	}
	return change.Value{}, problem.Errorf("correct it on the source, filter such rows out first, or use another mask",
		"a value of column %s %s, so it cannot be scrambled", m.column.Name, what)
}

// Undo returns the value that Apply makes a given one of, and reports whether there is any.
func (m *Mask) Undo(v change.Value) (change.Value, bool) { return m.permute(m.back, v) }

func (m *Mask) permute(p permuter, v change.Value) (_ change.Value, ok bool) {
	switch {
	case v.Kind == change.Null || v.Kind == change.Absent || v.Kind == change.NonFinite:
		return v, true
	case v.Kind == change.Bytes && m.column.Type != change.Binary:
		return v, false
	}
	v.Data, ok = m.form(p, v.Data)
	return v, ok
}
