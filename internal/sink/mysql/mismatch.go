package mysql

import (
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/mysql/sqltext"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

func isNarrow(have, want *change.Column) bool {
	return have.Native.Generated == "" && (!stores(have, want) || want.Nullable && !have.Nullable)
}

// keyIndex is a unique index on a table's key, with the prefixes that the source's has.
func keyIndex(t *change.Table) change.Index {
	index := change.Index{Name: "binwake_key", Kind: change.Unique}
	for _, x := range t.Indexes {
		if x.IsUnique() && index.Parts == nil && all(x.Columns(), func(name string) bool { return caseless.Contains(t.Key, name) }) {
			index.Parts = x.Parts
		}
	}
	return index
}

func (s *session) isShared(column string) bool {
	return slices.ContainsFunc(s.shared, func(c change.Column) bool { return caseless.Equal(c.Name, column) })
}

// shows reports whether a leftover is a problem: nobody has accepted it, and no other writer needs it.
func (s *session) shows(l sqlsink.Leftover, have, want *change.Table) bool {
	return remains(l, have, want) && !s.state.Accepts(l.Subject()) && (l.Index || !s.isShared(l.Name))
}

// remains reports whether the target still has what the source no longer does.
func remains(l sqlsink.Leftover, have, want *change.Table) bool {
	if !l.Index || have == nil {
		return caseless.Column(have, l.Name) != nil && caseless.Column(want, l.Name) == nil
	}
	return slices.ContainsFunc(have.Indexes, func(x change.Index) bool {
		columns := caseless.Resolve(want, x.Columns())
		return caseless.Equal(x.Name, l.Name) && x.IsUnique() && !slices.Contains(columns, "") && !want.HasUniqueWithin(columns)
	})
}

// keepsIndex reports whether the target still has an index that the source has dropped. It may come to be in the way.
func keepsIndex(l sqlsink.Leftover, have, want *change.Table) bool {
	named := func(x change.Index) bool { return caseless.Equal(x.Name, l.Name) }
	return l.Index && have != nil && slices.ContainsFunc(have.Indexes, named) && !slices.ContainsFunc(want.Indexes, named)
}

// mismatches compares a target's table as it is now with the source's definition. It leaves out what was accepted.
func (s *session) mismatches(have, want *change.Table) []sink.Finding {
	if wrong := s.wrongMode(have); wrong != nil {
		return []sink.Finding{{Problem: *wrong}}
	}
	found := s.run.Mismatches(want, fit{s, have, want})
	if have == nil || len(want.Key) == 0 {
		return found
	}
	if len(found) > 0 && !s.cfg.History && !s.curesStandAlone(have, want, found) {
		cure := s.combinedCure(have, want)
		for i := range found {
			found[i].Cure = cure
		}
	}
	return s.run.WithFailedAlter(found)
}

// fit is the sqlsink.Fit.
type fit struct {
	session    *session
	have, want *change.Table
}

func (f fit) alter(clause string) string {
	return "ALTER TABLE " + sqltext.Table(f.want.Name) + " " + clause
}

func (f fit) OnTarget(statements string) string {
	return onTarget(statements, dbconn.StrictMode, f.have, f.want)
}

func (f fit) Create() string {
	if f.have != nil {
		return ""
	}
	statement, _ := createStatement(f.want)
	return createDatabaseStatement(f.want) + "; " + statement
}

func (f fit) AddColumn(want *change.Column) string {
	if caseless.Column(f.have, want.Name) != nil {
		return ""
	}
	statement := f.alter("ADD COLUMN " + new(renderer).column(want))
	// Another engine's column has no default here, by which its older rows would get their values.
	s := f.session
	if source := s.state.Definition.Column(want.Name); source != nil && isForeign(source) && s.run.AwaitsValues(source) {
		statement += ", then " + s.run.ResyncCommand()
	}
	return statement
}

func (f fit) Widen(want *change.Column) (statement, has string) {
	var w renderer
	have := caseless.Column(f.have, want.Name)
	if !isNarrow(have, want) {
		return "", ""
	}
	if f.session.cfg.History {
		return f.widenHistory(have, want), w.columnType(have)
	}
	return f.alter("MODIFY COLUMN " + w.column(want)), w.columnType(have)
}

func (f fit) AddKey() string {
	if f.session.cfg.History {
		return f.addKeyIndex()
	}
	if f.have.HasUniqueWithin(caseless.Resolve(f.have, f.want.Key)) {
		return ""
	}
	return f.alter("ADD " + new(renderer).index(keyIndex(f.want)))
}

func (f fit) Drop(l sqlsink.Leftover) string {
	switch {
	case !f.session.shows(l, f.have, f.want):
		return ""
	case l.Index:
		return f.alter("DROP INDEX " + sqltext.Ident(l.Name))
	}
	return f.alter("DROP COLUMN " + sqltext.Ident(l.Name))
}

func (f fit) Erase(column string) string {
	if caseless.Column(f.have, column) == nil || !f.session.isShared(column) {
		return ""
	}
	return "UPDATE " + sqltext.Table(f.want.Name) + " SET " + sqltext.Ident(column) + " = DEFAULT" + keepTimes(f.have, column)
}

func (f fit) Among(claimants sqlsink.Claimants) string {
	lacked := func(name string) bool { return caseless.Column(f.have, name) == nil }
	return f.session.claimedBy(f.have, slices.DeleteFunc(slices.Clone(f.want.Key), lacked), claimants)
}
