package scan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/pgtext"
)

// statement gathers the parameters of one SELECT.
type statement struct {
	table      *change.Table
	parameters [][]byte
	err        error
}

// Statement returns a query's SELECT, and its parameters as text.
func Statement(q Query) (sql string, parameters [][]byte, err error) {
	s := &statement{table: q.Table}
	from := pgx.Identifier{q.Table.Database, q.Table.Name.Table}.Sanitize()
	if q.Only {
		from = "ONLY " + from
	}
	conditions := []string{"true"}
	if q.Where != "" {
		conditions = append(conditions, "("+q.Where+")")
	}
	if q.Scope != nil {
		conditions = append(conditions, s.within(q.Scope))
	}
	if len(q.After) > 0 {
		conditions = append(conditions, s.beyond(q.After, ">", ">"))
	}
	if len(q.Through) > 0 {
		conditions = append(conditions, s.beyond(q.Through, "<", "<="))
	}
	sql = fmt.Sprintf("/* binwake */ SELECT %s FROM %s t WHERE %s",
		columnList(q.Table.ColumnNames()), from, strings.Join(conditions, " AND "))
	if len(q.Table.Key) > 0 {
		sql += " ORDER BY " + columnList(q.Table.Key)
	}
	if q.Limit > 0 {
		sql += fmt.Sprintf(" LIMIT %d", q.Limit)
	}
	return sql, s.parameters, s.err
}

func columnList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = pgx.Identifier{"t", name}.Sanitize()
	}
	return strings.Join(quoted, ", ")
}

// Operator spells one of a column's comparisons. An extension's operators are not in the empty search path, so a
// plain one would compare a citext as text, which is not how its index and ORDER BY do.
func Operator(c *change.Column, symbol string) string {
	for _, t := range c.Native.Types {
		if t.Kind == change.ExtensionType && t.Name == c.Native.Cast {
			return fmt.Sprintf("OPERATOR(%s.%s)", pgx.Identifier{t.Schema}.Sanitize(), symbol)
		}
	}
	return symbol
}

// operand spells a column of t for a comparison. A domain over an enum has no operators of its own.
func operand(c *change.Column) string {
	name := columnList([]string{c.Name})
	if c.Type == change.Enum {
		return name + "::" + c.Native.Cast
	}
	return name
}

func (s *statement) text(c *change.Column, v change.Value) string {
	text, err := pgtext.Format(c, v)
	if err != nil {
		s.err = err
	}
	return text
}

func (s *statement) parameter(text []byte) string {
	s.parameters = append(s.parameters, text)
	return fmt.Sprintf("$%d", len(s.parameters))
}

// beyond compares the key with a row: by strict where an earlier column decides, and by final in the last.
func (s *statement) beyond(key change.Row, strict, final string) string {
	var columns []*change.Column
	var left, right []string
	for i, name := range s.table.Key {
		c := s.table.Column(name)
		columns = append(columns, c)
		left = append(left, operand(c))
		right = append(right, s.parameter([]byte(s.text(c, key[i])))+"::"+c.Native.Cast)
	}
	operator := Operator(columns[0], final)
	if !slices.ContainsFunc(columns, func(c *change.Column) bool { return Operator(c, final) != operator }) {
		return fmt.Sprintf("(%s) %s (%s)", strings.Join(left, ", "), operator, strings.Join(right, ", "))
	}
	// A comparison of rows takes all of its operators from one schema.
	compare := func(i int, symbol string) string {
		return left[i] + " " + Operator(columns[i], symbol) + " " + right[i]
	}
	condition := compare(len(columns)-1, final)
	for i := len(columns) - 2; i >= 0; i-- {
		condition = fmt.Sprintf("%s AND (%s OR %s)", compare(i, strict+"="), compare(i, strict), condition)
	}
	return condition
}

// within joins the table with one array of texts for each of a scope's columns.
func (s *statement) within(scope *change.Scope) string {
	var arrays, names, matches []string
	for i, name := range scope.Columns {
		c := s.table.Column(name)
		array := []byte{'{'}
		for j, tuple := range scope.Values {
			if j > 0 {
				array = append(array, ',')
			}
			if tuple[i].Kind == change.Null {
				array = append(array, "NULL"...)
			} else {
				array = pgtext.AppendElement(array, s.text(c, tuple[i]))
			}
		}
		arrays = append(arrays, s.parameter(append(array, '}'))+"::text[]")
		names = append(names, fmt.Sprintf("c%d", i))
		matches = append(matches, fmt.Sprintf("%s %s s.c%d::%s", operand(c), Operator(c, "="), i, c.Native.Cast))
	}
	return fmt.Sprintf("EXISTS (SELECT FROM unnest(%s) s (%s) WHERE %s)",
		strings.Join(arrays, ", "), strings.Join(names, ", "), strings.Join(matches, " AND "))
}
