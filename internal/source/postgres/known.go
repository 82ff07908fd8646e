package postgres

import (
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/catalog"
	"github.com/binwake/binwake/internal/source"
)

// knownTables is capture's definitions, each with its Physical.
type knownTables struct {
	source.Definitions
	described map[change.Name]catalog.Entry
}

// known is what capture has under one name. Its Table is nil if there is none.
type known struct {
	catalog.Entry
	name change.Name
	// current is false while capture holds the table as unreadable, or has a definition that is ahead of the stream.
	current bool
}

func (k *knownTables) named(name change.Name) known {
	table, current := k.Definition(name)
	if table == nil {
		delete(k.described, name)
		return known{name: name, current: current}
	}
	if k.described[name].Table != table {
		if k.described == nil {
			k.described = map[change.Name]catalog.Entry{}
		}
		k.described[name] = catalog.Entry{Table: table, Physical: catalog.Describe(table)}
	}
	return known{Entry: k.described[name], name: name, current: current}
}

// is reports whether it is the table of an OID.
func (k known) is(oid uint32) bool { return k.Table != nil && k.Physical.OID == oid }

// rootOf returns the table that has a partition.
func (k *knownTables) rootOf(oid uint32) (_ change.Name, found bool) {
	for _, name := range k.Tables("") {
		if partition(k.named(name).Physical, oid) != nil {
			return name, true
		}
	}
	return change.Name{}, false
}

// find looks for the table of an OID, first under the name that it is likely to have.
func (k *knownTables) find(oid uint32, likely change.Name) (_ known, found bool) {
	if t := k.named(likely); t.is(oid) {
		return t, true
	}
	for _, name := range k.Tables("") {
		if t := k.named(name); t.is(oid) {
			return t, true
		}
	}
	return known{}, false
}
