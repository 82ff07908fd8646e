package mysql

import (
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/mysql/sqltext"
	"github.com/binwake/binwake/internal/mysql/tabledef"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// onTarget words a cure's step that runs statements on the target. A server's default sql_mode refuses to
// copy or define a zero date, so for a table with dates the step first sets the mode that the sink uses.
func onTarget(statements, mode string, tables ...*change.Table) string {
	isDate := func(c change.Column) bool { return c.Type.IsTemporal() && c.Native.Type != "time" }
	hasDates := func(t *change.Table) bool {
		return t != nil && slices.ContainsFunc(t.Columns, isDate)
	}
	if mode != dbconn.StrictMode || slices.ContainsFunc(tables, hasDates) {
		statements = "SET sql_mode = '" + mode + "'; " + statements
	}
	return "on the target: " + statements
}

// curesStandAlone reports whether each finding's own ALTER is sure to work, whatever the rows and the other cures.
func (s *session) curesStandAlone(have, want *change.Table, found []sink.Finding) bool {
	for i := range want.Columns {
		w, h := &want.Columns[i], caseless.Column(have, want.Columns[i].Name)
		switch {
		case h == nil && (w.Native.AutoIncrement || w.Type == change.Geometry && !w.Nullable):
			return false
		case h != nil && isNarrow(h, w):
			mayLoseValues := !tabledef.Holds(w, h) || h.Nullable && !w.Nullable
			if mayLoseValues || w.Native.Generated != "" || w.Native.AutoIncrement || isIndexed(have, h.Name) {
				return false
			}
		}
	}
	// A unique key from before the table was a shard's has to be replaced, and not only dropped.
	entangled := func(l sqlsink.Leftover) bool {
		return s.shows(l, have, want) && (l.Index && want.Shard != nil || !l.Index && isEntangled(have, l.Name))
	}
	if slices.ContainsFunc(s.state.Leftovers, entangled) {
		return false
	}
	lacksKey := func(f sink.Finding) bool { return f.Kind == problem.MissingKey }
	// A key that someone has merely dropped on the target still tells its rows apart.
	return !slices.ContainsFunc(found, lacksKey) || len(found) == 1 && have.NaturalKey() == nil
}

func isIndexed(t *change.Table, column string) bool {
	return slices.ContainsFunc(t.Indexes, func(x change.Index) bool { return caseless.Contains(x.Columns(), column) })
}

// isEntangled reports whether a unique key or an expression needs a column.
func isEntangled(t *change.Table, column string) bool {
	for _, index := range t.Indexes {
		for _, part := range index.Parts {
			if index.IsUnique() && caseless.Equal(part.Column, column) || change.Mentions(part.Expression, column) {
				return true
			}
		}
	}
	return slices.ContainsFunc(t.Columns, func(c change.Column) bool {
		inDefault := c.Native.Default != nil && change.Mentions(c.Native.Default.Expression, column)
		return change.Mentions(c.Native.Generated, column) || inDefault
	})
}

// combinedCure is one cure for all of a table's mismatches: the ALTER that `follow` would have made, and
// a resync. The old rows may not take that ALTER, so they go first if they are the sink's to delete.
func (s *session) combinedCure(have, want *change.Table) string {
	e := evolution{from: want.Clone(), to: want.Clone()}
	e.keepOrdinary(have)
	for _, l := range s.state.Leftovers {
		switch {
		case !s.shows(l, have, want):
		case l.Index:
			e.from.Indexes = append(e.from.Indexes, change.Index{Name: l.Name})
		default:
			e.from.Columns = append(e.from.Columns, *caseless.Column(have, l.Name))
		}
	}
	// An index on a column that goes or changes is added again if the source has it.
	for _, index := range have.Indexes {
		if slices.ContainsFunc(index.Columns(), func(name string) bool { return e.replaces(caseless.Column(have, name)) }) {
			e.from.Indexes = append(e.from.Indexes, change.Index{Name: index.Name})
		}
	}
	// A column's expression may name one that is about to go.
	for i := range e.from.Columns {
		if h := caseless.Column(have, e.from.Columns[i].Name); h != nil && h.Native.Generated != "" {
			e.from.Columns[i].Native.Generated = h.Native.Generated
		}
	}
	a, table := follow(have, e), sqltext.Table(s.target)
	statements := "ALTER TABLE " + table + " " + strings.Join(slices.Concat(a.clauses, a.indexes), ", ")
	if s.run.MayEmpty() {
		statements = "TRUNCATE TABLE " + table + "; " + statements
	}
	return onTarget(statements, dbconn.LaxMode) + ", then " + s.run.ResyncCommand()
}

// replaces reports whether an evolution drops or retypes one of the target's columns, which may be nil.
func (e evolution) replaces(h *change.Column) bool {
	if h == nil || caseless.Column(e.from, h.Name) == nil {
		return false
	}
	w := caseless.Column(e.to, h.Name)
	return w == nil || !w.SameType(h)
}
