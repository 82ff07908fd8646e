package postgres

import (
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// mismatches compares a target's table as it is now with the source's definition. It leaves out what was accepted.
func (s *session) mismatches(have, want *change.Table) []sink.Finding {
	found := s.run.Mismatches(want, fit{s, have, want})
	if have == nil || len(want.Key) == 0 {
		return found
	}
	return s.run.WithFailedAlter(found)
}

// remains reports whether the target still has what the source no longer does.
func remains(l sqlsink.Leftover, have, want *change.Table) bool {
	if !l.Index || have == nil {
		return have.Column(l.Name) != nil && want.Column(l.Name) == nil
	}
	return slices.ContainsFunc(have.Indexes, func(x change.Index) bool {
		return x.Name == l.Name && x.IsUnique() && !hasIndex(want, x) && !want.HasUniqueWithin(x.Columns())
	})
}

// fit is the sqlsink.Fit.
type fit struct {
	session    *session
	have, want *change.Table
}

func (fit) OnTarget(statements string) string { return "on the target: " + statements }

// createTypes is the statements for the types of some columns. Each passes over a type that is there already.
func (f fit) createTypes(columns ...change.Column) (statements []string) {
	for _, t := range typesOf(&change.Table{Columns: columns}) {
		if findType(typesOf(f.have), t.Name) == nil {
			statements = append(statements, createMissing(t))
		}
	}
	return statements
}

func createMissing(t change.UserType) string {
	create := "CREATE SCHEMA IF NOT EXISTS " + sqltext.Ident(t.Schema) + "; " + new(renderer).createType(t)
	return "DO " + sqltext.String("BEGIN "+create+"; EXCEPTION WHEN duplicate_object THEN NULL; END")
}

// replaceTypes is the statements that make a column's types, in place of those of the target that are unlike them.
func (f fit) replaceTypes(have, want *change.Column) (statements []string) {
	unlike := unlikeTypes(have, want)
	for _, t := range unlike {
		statements = append(statements, setAside(t))
	}
	for _, t := range want.Native.Types {
		if findType(typesOf(f.have), t.Name) == nil || findType(unlike, t.Name) != nil {
			statements = append(statements, createMissing(t))
		}
	}
	return statements
}

func (f fit) Create() string {
	if f.have != nil {
		return ""
	}
	var w renderer
	statements := append(f.createTypes(f.want.Columns...),
		"CREATE SCHEMA IF NOT EXISTS "+sqltext.Ident(f.want.Database), w.createTable(f.want))
	for _, index := range f.want.Indexes {
		index.Name = ""
		statements = append(statements, w.createIndex(f.want.Name, index))
	}
	return strings.Join(statements, "; ")
}

// AddColumn leaves the older rows' values to a resync, as only the marker knew them.
func (f fit) AddColumn(want *change.Column) string {
	if f.have.Column(want.Name) != nil {
		return ""
	}
	add := alterTable(f.want.Name, "ADD COLUMN "+new(renderer).column(want))
	s := f.session
	switch source := s.state.Definition.Column(want.Name); {
	case want.Name == sqlsink.DeletedColumn:
		add += " NOT NULL DEFAULT false"
	case source != nil && s.run.AwaitsValues(source):
		add += ", then " + s.run.ResyncCommand()
	}
	return strings.Join(append(f.createTypes(*want), add), "; ")
}

func (f fit) Widen(want *change.Column) (statement, has string) {
	have := f.have.Column(want.Name)
	if have.Native.Generated != "" {
		return "", ""
	}
	var statements []string
	if want.Nullable && !have.Nullable {
		statements = append(statements, alterColumn(f.want.Name, want.Name, "DROP NOT NULL"))
	}
	switch {
	case holds(have, want):
	case hasUnlikeType(have, want):
		statements = append(statements, f.convert(have, want)...)
		unlike := have.Native.Types[firstUnlike(have, want)]
		return strings.Join(statements, "; "), have.Native.Declared + ", with " + unlike.Name + " as " + shape(unlike) + ","
	case have.Native.Declared == want.Native.Declared: // an enum, which lacks labels
		statements = append(statements, followLabels(have.Members, &change.UserType{},
			change.UserType{Name: have.Native.Cast, Labels: want.Members})...)
	case widens(have, want):
		statements = append(statements, new(renderer).retype(f.want.Name, have, want))
	default:
		statements = append(statements, f.convert(have, want)...)
	}
	return strings.Join(statements, "; "), have.Native.Declared
}

// convert gives a column a type that its values may not have, so the rows go first if they are the sink's to delete.
func (f fit) convert(have, want *change.Column) []string {
	run := f.session.run
	statements := f.replaceTypes(have, want)
	if run.MayEmpty() {
		statements = append(statements, "DELETE FROM "+only(f.have))
	}
	if have.Native.Default != nil {
		statements = append(statements, alterColumn(f.want.Name, want.Name, "DROP DEFAULT"))
	}
	retype := new(renderer).retype(f.want.Name, have, want)
	if run.State.Role != sink.NoRole {
		retype += ", then " + run.ResyncCommand()
	}
	return append(statements, retype)
}

func (f fit) AddKey() string {
	if f.have.HasUniqueWithin(f.want.Key) {
		return ""
	}
	return new(renderer).createIndex(f.want.Name, keyIndex(f.want))
}

// Drop passes over what someone has accepted, and a column that another writer needs.
func (f fit) Drop(l sqlsink.Leftover) string {
	isIt := func(c change.Column) bool { return c.Name == l.Name }
	switch {
	case !remains(l, f.have, f.want) || f.session.state.Accepts(l.Subject()):
		return ""
	case l.Index:
		return strings.Join(dropIndex(f.want.Name, l.Name), "; ")
	case slices.ContainsFunc(f.session.shared, isIt):
		return ""
	}
	return alterTable(f.want.Name, "DROP COLUMN "+sqltext.Ident(l.Name))
}
