package catalog

import (
	"regexp"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/pgtext"
)

// answer is what tables.sql returns.
type answer struct {
	Publication *publication
	Tables      []table
	Types       types
}

type table struct {
	OID, File             uint32
	Schema, Name          string
	Partitioned, Unlogged bool
	Full                  bool
	Width                 int
	Listed                *listing
	SchemaListed          string
	Partitions            []partition
	Columns               []column
	Indexes               []index
}

type partition struct {
	Partition
	Unlogged bool
}

type column struct {
	Number                    int
	Name, Declared, Collation string
	Type                      uint32
	Modifier                  int32
	NotNull                   bool
	Identity, Generated       string
	Default                   string
	Missing                   *string
}

type index struct {
	Name                                  string
	Primary, Unique, Deferrable, Identity bool
	Parts                                 []struct {
		Number     int
		Descending bool
		Expression string
	}
}

// stored is the catalog's letter for a generated column that is not virtual.
const stored = "s"

var (
	identities = map[string]string{"a": "always", "d": "by default"}
	nextValue  = regexp.MustCompile(`^nextval\('(?:[^']|'')*'::regclass\)$`)
)

func (a *answer) entry(t *table) Entry {
	definition := &change.Table{Name: change.Name{Database: t.Schema, Table: t.Name}}
	physical := &Physical{
		OID: t.OID, Partitioned: t.Partitioned, File: t.File, Width: t.Width, Membership: a.Publication.membership(t),
		Full: t.Full,
	}
	names := map[int]string{}
	for i := range t.Columns {
		c := &t.Columns[i]
		names[c.Number] = c.Name
		needs := a.Types.needs(c.Type)
		definition.Columns = append(definition.Columns, a.column(c, needs.types))
		physical.Columns = append(physical.Columns, Attribute{
			Number: c.Number, Type: c.Type, Modifier: c.Modifier, Unsent: !a.Publication.sends(c),
			Needs: needs.oids, Labels: needs.labels, Fields: needs.fields,
		})
	}
	for _, p := range t.Partitions {
		physical.Partitions = append(physical.Partitions, p.Partition)
	}
	for _, x := range t.Indexes {
		definition.Indexes = append(definition.Indexes, x.definition(names))
	}
	definition.Physical = physical.String()
	return Entry{Table: definition, Physical: physical, Gap: a.Publication.gap(t)}
}

func (a *answer) column(shown *column, needed []change.UserType) change.Column {
	c := a.Types.column(shown.Type, shown.Modifier)
	c.Name = shown.Name
	c.Nullable = !shown.NotNull
	native := &c.Native
	native.Declared = shown.Declared
	native.Collation = shown.Collation
	native.Types = needed
	native.Identity = identities[shown.Identity]
	switch {
	case shown.Generated != "":
		native.Generated = shown.Default
		native.Stored = shown.Generated == stored
	case native.Identity != "" || nextValue.MatchString(shown.Default):
		native.AutoIncrement = true
	case shown.Default != "":
		native.Default = &change.Default{Expression: shown.Default}
	}
	if shown.Missing != nil {
		missing, _ := pgtext.Parser(&c)(*shown.Missing) // the server has printed it as that type
		native.Missing = &missing
	}
	return c
}

func (x *index) definition(names map[int]string) change.Index {
	definition := change.Index{Name: x.Name, Kind: change.Plain, Deferrable: x.Deferrable, Identity: x.Identity}
	switch {
	case x.Primary:
		definition.Kind = change.Primary
	case x.Unique:
		definition.Kind = change.Unique
	}
	for _, part := range x.Parts {
		definition.Parts = append(definition.Parts, change.IndexPart{
			Column: names[part.Number], Expression: part.Expression, Descending: part.Descending,
		})
	}
	return definition
}
