package e2e

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/binwake/binwake/tests/compare"
	"github.com/binwake/binwake/tests/rig"
)

// shape is a random table as far as its next statement needs to know. Drawing a statement changes
// the shape, so that is done on a clone, which is kept if the source accepts the statement.
type shape struct {
	generator
	table   string
	columns []column
	// dropped holds columns that may come back.
	dropped         []column
	indexes, checks []string
	// dropKey is the clause that drops the key which identifies rows.
	dropKey string
	named   int
}

func (s shape) clone() *shape {
	s.columns, s.dropped = slices.Clone(s.columns), slices.Clone(s.dropped)
	s.indexes, s.checks = slices.Clone(s.indexes), slices.Clone(s.checks)
	return &s
}

func (s *shape) newName(prefix string) string {
	s.named++
	return fmt.Sprint(prefix, s.named)
}

func (s *shape) newColumnName() string {
	return s.newName("c") + s.sometimes(20, s.pick(" x", "`", "É", ".y"))
}

// some returns the positions of the columns that suit, in a random order.
func (s *shape) some(suits func(column) bool) []int {
	return slices.DeleteFunc(s.Perm(len(s.columns)), func(at int) bool { return !suits(s.columns[at]) })
}

func isWritable(c column) bool { return !c.generated }

// anyWritable returns a column that is not generated. The key's are among those, so there is one.
func (s *shape) anyWritable() column { return s.columns[s.some(isWritable)[0]] }

// ordinary draws a column and its definition.
func (s *shape) ordinary(name string, key bool) (column, string) {
	c := column{columnType: s.anyType(), name: name, key: key}
	for key && !c.canBeKeyed() {
		c.columnType = s.anyType()
	}
	return c, s.define(c)
}

func (s *shape) define(c column) string { return compare.Quote(c.name) + " " + c.sql + s.attributes(c) }

// computed draws a generated column and its definition.
func (s *shape) computed(name, storage string) (column, string) {
	input := s.anyWritable()
	e := s.expressionOver(input, storage)
	c := column{columnType: columnType{sql: e.result + " AS (" + e.sql + ") " + storage}, name: name, generated: true}
	c.perSession = storage == "VIRTUAL" && (input.is("TIMESTAMP") || typeName.FindString(input.sql) == "CHAR")
	return c, compare.Quote(name) + " " + c.sql + s.sometimes(8, " NOT NULL")
}

func (s *shape) addColumn(name string) string {
	c, definition := s.ordinary(name, false)
	if s.oneIn(4) {
		c, definition = s.computed(name, s.pick("STORED", "VIRTUAL"))
	}
	s.columns = append(s.columns, c)
	return definition
}

func (s *shape) parts(positions []int) string {
	parts := make([]string, len(positions))
	for i, at := range positions {
		parts[i] = s.keyPart(s.columns[at])
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// key is a primary key on the columns that are marked for it, or a unique key in its place.
func (s *shape) key() string {
	parts := s.parts(s.some(func(c column) bool { return c.key }))
	if s.oneIn(5) {
		s.dropKey = "DROP INDEX identity"
		return "UNIQUE KEY identity " + parts
	}
	s.dropKey = "DROP PRIMARY KEY"
	return "PRIMARY KEY " + parts
}

func (s *shape) index() string {
	name, positions := s.newName("i"), s.some(func(c column) bool { return c.canBeKeyed() && !c.perSession })
	s.indexes = append(s.indexes, name)
	return s.pick("UNIQUE KEY ", "UNIQUE KEY ", "KEY ") + name + " " + s.parts(positions[:min(len(positions), 1+s.IntN(2))])
}

func (s *shape) check() string {
	name := s.newName(s.table + "_check")
	s.checks = append(s.checks, name)
	return "CONSTRAINT " + name + " CHECK (" + s.condition(s.anyWritable()) + ")"
}

func (s *shape) create() string {
	var parts []string
	for range rig.Pick(s.Rand, 1, 1, 1, 2, 2, 3) {
		c, definition := s.ordinary(s.newColumnName(), true)
		s.columns, parts = append(s.columns, c), append(parts, definition)
	}
	for range s.IntN(6) {
		parts = append(parts, s.addColumn(s.newColumnName()))
	}
	s.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	parts = append(parts, s.key())
	if s.oneIn(2) {
		parts = append(parts, s.index())
	}
	if s.oneIn(4) {
		parts = append(parts, s.check())
	}
	return "CREATE TABLE " + s.table + " (" + strings.Join(parts, ", ") + ")" + s.sometimes(3, " "+s.encoding())
}

func (s *shape) alterTable() string {
	clauses := []func() string{
		s.add, s.add, s.add, s.drop, s.drop, s.addAgain, s.addAgain, s.addAgain, s.modify, s.modify, s.rename, s.changeExpression, s.changeExpression,
		s.changeDefault, s.changeKey, s.dropCheck, s.dropCheck, s.dropIndex, s.convert,
		func() string { return "ADD " + rig.Pick(s.Rand, s.index, s.index, s.check)() },
	}
	// A clause is empty if the table has nothing that it applies to.
	var drawn []string
	for want := rig.Pick(s.Rand, 1, 1, 1, 1, 2); len(drawn) < want; {
		clause := rig.Pick(s.Rand, clauses...)()
		if clause != "" {
			drawn = append(drawn, clause)
		}
	}
	return "ALTER TABLE " + s.table + " " + strings.Join(drawn, ", ")
}

func (s *shape) position() string {
	return s.pick("", "", " FIRST", " AFTER "+compare.Quote(s.anyWritable().name))
}

func (s *shape) add() string {
	position := s.position()
	return "ADD " + s.addColumn(s.newColumnName()) + position
}

func (s *shape) drop() string {
	positions := s.some(func(c column) bool { return !c.key })
	if len(positions) == 0 {
		return ""
	}
	at := positions[0]
	c := s.columns[at]
	s.columns, s.dropped = slices.Delete(s.columns, at, at+1), append(s.dropped, c)
	return "DROP " + compare.Quote(c.name)
}

// addAgain brings back a column that an earlier statement dropped, or one that this statement does.
func (s *shape) addAgain() string {
	clause := "ADD "
	if len(s.dropped) == 0 {
		clause = s.drop() + ", ADD "
	}
	if len(s.dropped) == 0 {
		return ""
	}
	c := s.dropped[0]
	s.dropped = s.dropped[1:]
	if c.generated || s.oneIn(3) {
		return clause + s.addColumn(c.name)
	}
	s.columns = append(s.columns, c)
	return clause + s.define(c)
}

// modify gives a column any other type, a type of its own kind, or only other attributes.
func (s *shape) modify() string {
	c := &s.columns[s.IntN(len(s.columns))]
	other, _ := s.ordinary(c.name, c.key)
	switch kind := s.IntN(4); {
	case c.generated, kind == 0:
	case kind == 1:
		other = *c
	default:
		for other.isNumber() != c.isNumber() || other.is("CHAR", "TEXT") != c.is("CHAR", "TEXT") || other.is("ENUM", "SET") != c.is("ENUM", "SET") {
			other, _ = s.ordinary(c.name, c.key)
		}
	}
	// The server only relabels such a column, which then holds values that it would not take.
	if other.sql != c.sql && c.is("FLOAT", "DOUBLE") && other.is("FLOAT", "DOUBLE") && strings.Contains(other.sql, ",") {
		return ""
	}
	*c = other
	return "MODIFY " + s.define(other) + s.sometimes(4, " FIRST")
}

func (s *shape) rename() string {
	c := &s.columns[s.IntN(len(s.columns))]
	old := compare.Quote(c.name)
	c.name = s.newColumnName()
	if c.generated || s.oneIn(2) {
		return "RENAME COLUMN " + old + " TO " + compare.Quote(c.name)
	}
	return "CHANGE " + old + " " + s.define(*c)
}

func (s *shape) changeExpression() string {
	positions := s.some(func(c column) bool { return c.generated })
	if len(positions) == 0 {
		return ""
	}
	old := s.columns[positions[0]]
	c, definition := s.computed(old.name, old.sql[strings.LastIndexByte(old.sql, ' ')+1:])
	s.columns[positions[0]] = c
	return "MODIFY " + definition
}

func (s *shape) changeDefault() string {
	c := s.anyWritable()
	return "ALTER " + compare.Quote(c.name) + s.pick(" DROP DEFAULT", " SET DEFAULT "+s.defaultFor(c.columnType))
}

// changeKey takes one more column into the key, or makes it the whole key.
func (s *shape) changeKey() string {
	positions := s.some(func(c column) bool { return !c.key && !c.generated && c.canBeKeyed() })
	if len(positions) == 0 {
		return ""
	}
	if s.oneIn(2) {
		for at := range s.columns {
			s.columns[at].key = false
		}
	}
	c, drop := &s.columns[positions[0]], s.dropKey
	c.key = true
	return drop + ", MODIFY " + s.define(*c) + ", ADD " + s.key()
}

func (s *shape) dropCheck() string {
	return dropFirst(s.pick("DROP CHECK ", "DROP CONSTRAINT "), &s.checks)
}
func (s *shape) dropIndex() string { return dropFirst("DROP INDEX ", &s.indexes) }

func dropFirst(clause string, names *[]string) string {
	if len(*names) == 0 {
		return ""
	}
	clause += (*names)[0]
	*names = (*names)[1:]
	return clause
}

func (s *shape) convert() string {
	// CONVERT TO reads a label's bytes anew, and can leave one that no statement could give a copy.
	if slices.ContainsFunc(s.columns, func(c column) bool { return c.is("ENUM", "SET") && len(c.sql) != utf8.RuneCountInString(c.sql) }) {
		return "DEFAULT " + s.encoding()
	}
	return s.pick("CONVERT TO ", "CONVERT TO ", "DEFAULT ") + s.encoding()
}

func (s *shape) valueFor(c column) string {
	if !c.key && s.oneIn(6) {
		return "NULL"
	}
	return c.value()
}

// insert leaves some columns to their defaults. Under IGNORE, the server stores what is near a value that does not fit.
func (s *shape) insert() string {
	positions := s.some(func(c column) bool { return c.key || !c.generated && !s.oneIn(5) })
	names, rows := make([]string, len(positions)), make([]string, 1+s.IntN(3))
	for row := range rows {
		values := make([]string, len(positions))
		for i, at := range positions {
			names[i], values[i] = compare.Quote(s.columns[at].name), s.valueFor(s.columns[at])
		}
		rows[row] = "(" + strings.Join(values, ", ") + ")"
	}
	return fmt.Sprintf("INSERT IGNORE INTO %s (%s) VALUES %s", s.table, strings.Join(names, ", "), strings.Join(rows, ", "))
}

func (s *shape) someRows(most int) string {
	return fmt.Sprintf(" ORDER BY %s%s LIMIT %d", compare.Quote(s.columns[s.some(column.canBeKeyed)[0]].name), s.pick("", " DESC"), 1+s.IntN(most))
}

func (s *shape) update() string {
	c := s.anyWritable()
	return "UPDATE IGNORE " + s.table + " SET " + compare.Quote(c.name) + " = " + s.valueFor(c) + s.someRows(3)
}

func (s *shape) delete() string { return "DELETE FROM " + s.table + s.someRows(1) }
