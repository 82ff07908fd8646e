package postgres

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/catalog"
	"github.com/binwake/binwake/internal/postgres/pgtext"
	"github.com/binwake/binwake/internal/postgres/scan"
	"github.com/binwake/binwake/internal/postgres/sqltext"
)

// In every statement the target's table is called t, and a list of values u.

// from names a table without those that inherit from it. A partitioned one has no rows but theirs.
func from(table *change.Table) string { return only(table) + " t" }

func only(table *change.Table) string {
	if catalog.Describe(table).Partitioned {
		return sqltext.Table(table.Name)
	}
	return "ONLY " + sqltext.Table(table.Name)
}

// qualified lists some columns of t.
func qualified(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = "t." + sqltext.Ident(name)
	}
	return strings.Join(quoted, ", ")
}

// matcher finds rows by the values in some of their columns.
type matcher []field

// matchOn pairs some columns of a definition with the target's. It is nil if either lacks one.
func matchOn(definition, have *change.Table, names []string) (m matcher) {
	for _, name := range names {
		f := field{source: definition.Column(name), target: have.Column(name)}
		if f.source == nil || f.target == nil {
			return nil
		}
		m = append(m, f)
	}
	return m
}

// spelledOneWay holds the types whose equal values print alike.
var spelledOneWay = []string{
	"bool", "int2", "int4", "int8", "oid", "uuid", "date", "time", "timestamp", "timestamptz", "bytea", "bit", "varbit",
}

// isLoose reports whether a column may take two values for equal that the source tells apart, as citext does.
func isLoose(c *change.Column) bool {
	switch {
	case isText(c):
		return c.Native.Collation != "" || len(c.Native.Types) > 0 // a domain may have a collation too
	case c.Type == change.Decimal:
		return c.Length == 0
	}
	return c.Type != change.Enum && !slices.Contains(spelledOneWay, c.Native.Type)
}

// equal is the condition that a column of t equals a value of its type.
func equal(c *change.Column, value string) string {
	column := "t." + sqltext.Ident(c.Name)
	if c.Type == change.Enum { // a domain over an enum has no operators of its own
		column += "::" + c.Native.Cast
		value += "::" + c.Native.Cast
	}
	return column + " " + scan.Operator(c, "=") + " " + value
}

// spelledAlike is the condition that a column of t prints as a value does. A cast to text has no padding.
func spelledAlike(c *change.Column, value string) string {
	return fmt.Sprintf(`t.%s::text COLLATE "C" = %s::text COLLATE "C"`, sqltext.Ident(c.Name), value)
}

// unnest returns tuples without NULL as the table u, whose column n counts them from 1, and the condition that
// joins it. A change of a key's spelling is a delete and an insert in any order, so keys match only if spelled alike.
func (m matcher) unnest(tuples []change.Row) (table, on string, err error) {
	var arrays, names, conditions []string
	for i, f := range m {
		array := []byte{'{'}
		for j, tuple := range tuples {
			text, err := f.text(tuple[i])
			if err != nil {
				return "", "", err
			}
			if j > 0 {
				array = append(array, ',')
			}
			array = pgtext.AppendElement(array, text)
		}
		arrays = append(arrays, sqltext.String(string(append(array, '}')))+"::text[]")
		names = append(names, fmt.Sprint("c", i))
		value := fmt.Sprintf("u.c%d::%s", i, f.target.Native.Cast)
		conditions = append(conditions, equal(f.target, value))
		if isLoose(f.target) {
			conditions = append(conditions, spelledAlike(f.target, value))
		}
	}
	table = fmt.Sprintf("unnest(%s) WITH ORDINALITY u (%s, n)", strings.Join(arrays, ", "), strings.Join(names, ", "))
	return table, strings.Join(conditions, " AND "), nil
}

// join pairs keys with a table's rows.
func (m matcher) join(table *change.Table, keys []change.Row) (string, error) {
	list, on, err := m.unnest(keys)
	return list + " JOIN " + from(table) + " ON " + on, err
}

// among is the condition for the rows that hold one of some tuples, in which NULL matches NULL.
func (m matcher) among(tuples []change.Row) (string, error) {
	var alternatives []string
	for len(tuples) > 0 {
		// Each round takes the tuples that have their NULLs in the same places as the first.
		first := tuples[0]
		var conditions []string
		var valued matcher
		var positions []int
		for i, f := range m {
			if first[i].Kind == change.Null {
				conditions = append(conditions, "t."+sqltext.Ident(f.target.Name)+" IS NULL")
			} else {
				valued = append(valued, f)
				positions = append(positions, i)
			}
		}
		var alike, others []change.Row
		for _, tuple := range tuples {
			if slices.EqualFunc(tuple, first, bothOrNeitherNull) {
				alike = append(alike, tuple.Pick(positions))
			} else {
				others = append(others, tuple)
			}
		}
		tuples = others
		if len(valued) > 0 {
			list, on, err := valued.unnest(alike)
			if err != nil {
				return "", err
			}
			conditions = append(conditions, "EXISTS (SELECT FROM "+list+" WHERE "+on+")")
		}
		alternatives = append(alternatives, strings.Join(conditions, " AND "))
	}
	return "(" + cmp.Or(strings.Join(alternatives, " OR "), "FALSE") + ")", nil
}

func bothOrNeitherNull(a, b change.Value) bool {
	return (a.Kind == change.Null) == (b.Kind == change.Null)
}

// storable reports whether the target could have a tuple at all.
func (m matcher) storable(tuple change.Row) bool {
	for i, f := range m {
		if _, err := f.text(tuple[i]); err != nil {
			return false
		}
	}
	return true
}
