package privacy

import (
	"slices"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
)

// A table that is renamed outside the log turns up as a new one, and only its columns hint at which it was.

// resembles reports whether a table has most of another's columns.
func resembles(l, other *checkpoint.Lineage) bool {
	return 2*len(sharedColumns(l, other)) > len(other.Columns)
}

// suspectLookalikes is for a table that no statement has made. Its columns may have the past of their namesakes
// in a table that it resembles, which need not have been found gone yet.
func (r *Registry) suspectLookalikes(l *checkpoint.Lineage) {
	hasPast := func(c checkpoint.ColumnLineage) bool { return len(c.Former)+len(c.Inputs)+len(c.Suspects) > 0 }
	isTelling := func(other *checkpoint.Lineage) bool {
		return slices.ContainsFunc(other.Columns, hasPast) && resembles(l, other)
	}
	for _, other := range r.sorted(isTelling) {
		for _, name := range sharedColumns(l, other) {
			c := l.Column(name)
			suspect(c, *other.Column(name))
			isItself := func(ref checkpoint.ColumnRef) bool { return ref == checkpoint.ColumnRef{Column: name} }
			c.Suspects = slices.DeleteFunc(c.Suspects, isItself)
		}
	}
}

// vanished lists the tables that are gone, but for those that a statement has renamed.
func (r *Registry) vanished() []*checkpoint.Lineage {
	renamed := map[change.Name]bool{}
	for _, l := range r.tables {
		for _, name := range l.Own {
			renamed[name] = true
		}
	}
	return r.sorted(func(l *checkpoint.Lineage) bool { return l.Gone && !renamed[l.Name] })
}

// possibleNames lists those of some vanished tables that a new one may be.
func possibleNames(l *checkpoint.Lineage, vanished []*checkpoint.Lineage) (names []change.Name) {
	for _, other := range vanished {
		if l.New && !slices.Contains(l.Names(), other.Name) && resembles(l, other) {
			names = append(names, other.Name)
		}
	}
	return names
}
