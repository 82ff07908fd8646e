package privacy

import (
	"slices"

	"github.com/binwake/binwake/internal/capture/checkpoint"
)

// A table that is renamed outside the log vanishes and turns up as a new one. Only its columns hint at which it was.

// resembles reports whether a table has most of another's columns.
func resembles(l, other *checkpoint.Lineage) bool {
	return 2*len(sharedColumns(l, other)) > len(other.Columns)
}

// suspectSuccessors takes each new table that resembles a vanished one for that table. Its columns may then have
// their namesakes' past, and what it hides may be in the vanished table's copies.
func (r *Registry) suspectSuccessors() {
	for _, vanished := range r.sorted(func(l *checkpoint.Lineage) bool { return l.Vanished }) {
		maySucceed := func(l *checkpoint.Lineage) bool {
			return l.New && !slices.Contains(l.Names(), vanished.Name) && resembles(l, vanished)
		}
		for _, known := range r.sorted(maySucceed) {
			l := known.Clone()
			for _, name := range sharedColumns(l, vanished) {
				suspectPast(l.Column(name), *vanished.Column(name))
			}
			r.store(l)
			r.addUnder(ownNames(vanished), l)
		}
	}
}

// suspectPast notes that a column may hold whatever a namesake has had from others.
func suspectPast(c *checkpoint.ColumnLineage, namesake checkpoint.ColumnLineage) {
	for _, name := range slices.Concat(namesake.Former, namesake.Inputs) {
		c.Suspects = with(c.Suspects, checkpoint.ColumnRef{Column: name})
	}
	shareSuspects(c, namesake)
}
