package privacy

import (
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/checkpoint"
)

// A copy is hidden by the names that its original had when it was made. After a rename the operator
// may well put the new name in place of the old, so the copy has to know the new one too.

// relinkColumn tells the copies of a column of its new name, or of its table's.
func (r *Registry) relinkColumn(old *checkpoint.Lineage, from string, to checkpoint.ColumnRef) {
	column := old.Column(from)
	if column == nil {
		return
	}
	before := r.rulesFor(old).fateOf(old, from)
	after := rulesOf(r.cfg, to.Table).byName(to.Column, to.Column)
	if !before.hidden() && !after.hidden() || before.cause.Column == to.Column && before.pattern == after.pattern {
		return
	}
	isOriginal := func(ref checkpoint.ColumnRef) bool {
		return slices.Contains(old.Names(), ref.Table) && change.ContainsName(column.Names(), ref.Column)
	}
	for _, other := range r.relatives(old) {
		for i := range other.Columns {
			c := &other.Columns[i]
			if slices.ContainsFunc(originsOf(other, c), isOriginal) {
				c.Suspects = with(c.Suspects, to)
			}
		}
		r.keep(other)
	}
}

// relinkTable tells the copies of a table of its new name.
func (r *Registry) relinkTable(old *checkpoint.Lineage, to change.Name) {
	for _, c := range old.Columns {
		r.relinkColumn(old, c.Name, checkpoint.ColumnRef{Table: to, Column: c.Name})
	}
	if _, hidden := r.hiddenRows(old); !hidden {
		return
	}
	for _, other := range r.relatives(old) {
		if slices.Contains(other.Former, old.Name) || slices.Contains(other.Suspects, old.Name) {
			other.Suspects = with(other.Suspects, to)
			r.keep(other)
		}
	}
}

// relatives returns copies of the lineages that refer to another table's.
func (r *Registry) relatives(l *checkpoint.Lineage) (relatives []*checkpoint.Lineage) {
	suspects := func(c checkpoint.ColumnLineage) bool { return len(c.Suspects) > 0 }
	for _, other := range r.tables {
		if other.Name != l.Name && (len(other.Former)+len(other.Suspects) > 0 || slices.ContainsFunc(other.Columns, suspects)) {
			relatives = append(relatives, other.Clone())
		}
	}
	return relatives
}

// originsOf lists the columns of other tables whose values a column holds or may hold.
func originsOf(l *checkpoint.Lineage, c *checkpoint.ColumnLineage) []checkpoint.ColumnRef {
	origins := slices.Clone(c.Suspects)
	for _, table := range l.Former {
		for _, name := range slices.Concat(c.Names(), c.Inputs) {
			origins = append(origins, checkpoint.ColumnRef{Table: table, Column: name})
		}
	}
	return origins
}
