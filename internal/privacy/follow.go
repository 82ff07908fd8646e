package privacy

import (
	"reflect"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/checkpoint"
	"github.com/binwake/binwake/internal/ddl"
)

// Follow takes one step of a statement into the lineage. It has to see every one, in the stream's order.
func (r *Registry) Follow(d ddl.Descent) {
	if known := r.tables[d.Table]; d.Optional && known != nil && !known.Gone {
		return
	}
	switch d.Step {
	case ddl.Created:
		r.keep(r.created(d))
	case ddl.Copied:
		r.keep(renamed(r.lineage(d.From), d.Table))
	case ddl.Moved:
		l := r.lineage(d.From)
		r.relinkTable(l, d.Table)
		r.drop(d.From)
		r.keep(renamed(l, d.Table))
	case ddl.Exchanged:
		one, other := r.lineage(d.Table), r.lineage(d.From)
		mingle(one, other)
		mingle(other, one)
		r.keep(one)
		r.keep(other)
	case ddl.Altered:
		l := r.lineage(d.Table)
		for _, rename := range d.Renamed {
			r.relinkColumn(l, rename.From, checkpoint.ColumnRef{Table: d.Table, Column: rename.To})
		}
		r.alter(l, d)
		r.keep(l)
	case ddl.Dropped:
		for name := range r.tables {
			if name == d.Table || d.Table.Table == "" && name.Database == d.Table.Database {
				r.drop(name)
			}
		}
	}
}

// lineage returns a copy of a table's. One that is not known may have its rows from anywhere.
func (r *Registry) lineage(name change.Name) *checkpoint.Lineage {
	if known := r.tables[name]; known != nil && !known.Gone {
		return known.Clone()
	}
	return &checkpoint.Lineage{Name: name, New: true}
}

// keep stores a lineage, unless the table is outside the watched databases and has nothing from within them.
func (r *Registry) keep(l *checkpoint.Lineage) {
	matters := func(name change.Name) bool {
		return r.cfg.Source.Watches(name.Database) || r.cfg.Source.ExcludeTables.Match(name) || len(r.cfg.EntriesFor(name)) > 0
	}
	if !slices.ContainsFunc(l.Names(), matters) {
		return
	}
	r.meet(l)
	if !reflect.DeepEqual(r.tables[l.Name], l) {
		r.tables[l.Name] = l
		r.report(l.Name, l)
	}
}

func (r *Registry) report(name change.Name, l *checkpoint.Lineage) {
	if r.Changed != nil {
		r.Changed(name, l)
	}
}

// drop forgets a table, unless it is a captured one with hidden columns: a dump may bring those back under any name.
func (r *Registry) drop(name change.Name) {
	known := r.tables[name]
	if known == nil {
		return
	}
	rules := r.rulesFor(known)
	hidden := func(c checkpoint.ColumnLineage) bool { return rules.fateOf(known, c.Name).hidden() }
	if r.cfg.Source.Captures(name) && slices.ContainsFunc(known.Columns, hidden) {
		gone := known.Clone()
		gone.Gone = true
		r.keep(gone)
		return
	}
	delete(r.tables, name)
	r.report(name, nil)
}

func (r *Registry) created(d ddl.Descent) *checkpoint.Lineage {
	l := &checkpoint.Lineage{Name: d.Table, New: true}
	// pt-online-schema-change spells out the definition where gh-ost says LIKE.
	if original, found := r.shadowed(d.Table); found {
		l = renamed(original.Clone(), d.Table)
		l.Reordered = true
		l.Columns = slices.DeleteFunc(l.Columns, func(c checkpoint.ColumnLineage) bool {
			return !slices.ContainsFunc(d.Defined, func(defined ddl.Defined) bool { return change.SameName(defined.Column, c.Name) })
		})
	}
	r.alter(l, d)
	return l
}

// shadowed returns the table of which a name is an online schema change's copy.
func (r *Registry) shadowed(name change.Name) (*checkpoint.Lineage, bool) {
	for _, original := range originalsOf(name) {
		if l := r.tables[original]; l != nil && !l.Gone {
			return l, true
		}
	}
	return nil, false
}

func renamed(l *checkpoint.Lineage, to change.Name) *checkpoint.Lineage {
	l.Former = slices.DeleteFunc(l.Names(), func(name change.Name) bool { return name == to })
	l.Name = to
	return l
}

// mingle gives a table the lineage of another whose rows it has come to hold.
func mingle(l, other *checkpoint.Lineage) {
	l.Former = with(l.Names(), other.Names()...)[1:]
	l.Suspects = with(l.Suspects, other.Suspects...)
	for _, c := range other.Columns {
		if own := l.Column(c.Name); own != nil {
			inherit(own, c)
		}
	}
}

func inherit(c *checkpoint.ColumnLineage, from checkpoint.ColumnLineage) {
	c.Former = with(c.Names(), from.Names()...)[1:]
	c.Inputs = with(c.Inputs, from.Inputs...)
	c.Suspects = with(c.Suspects, from.Suspects...)
}

// alter follows the clauses of one statement, all of which name columns as the old table does.
func (r *Registry) alter(l *checkpoint.Lineage, d ddl.Descent) {
	l.Reordered = l.Reordered || d.Reordered
	l.Columns = slices.DeleteFunc(l.Columns, func(c checkpoint.ColumnLineage) bool { return change.ContainsName(d.Dropped, c.Name) })
	for _, rename := range d.Renamed {
		if l.Column(rename.From) == nil {
			// It was added out of sight, or the lineage was taken from the catalog after this statement.
			l.Reordered = true
			r.adopt(l, rename.From, l.New)
		}
	}
	rules, old := r.rulesFor(l), l.Columns
	l.Columns = nil
	for _, c := range old {
		name := change.NewName(d.Renamed, c.Name)
		if l.Column(name) == nil {
			l.Columns = append(l.Columns, checkpoint.ColumnLineage{Name: name, Fresh: c.Fresh})
		}
		heir := l.Column(name)
		inherit(heir, c)
		if name != c.Name && rules.byName(c.Name, c.Name).unlisted {
			heir.Suspects = with(heir.Suspects, checkpoint.ColumnRef{Column: c.Name})
		}
	}
	for _, defined := range d.Defined {
		if l.Column(defined.Column) == nil {
			r.adopt(l, defined.Column, l.New)
		}
	}
	computeFrom(l, d.Defined)
}

// computeFrom notes the inputs of columns, and those of their inputs.
func computeFrom(l *checkpoint.Lineage, definitions []ddl.Defined) {
	for _, defined := range definitions {
		c := l.Column(defined.Column)
		for _, word := range defined.Words {
			if input := l.Column(word); input != nil && input != c {
				c.Inputs = with(c.Inputs, input.Names()...)
			}
		}
	}
	for grown := true; grown; {
		grown = false
		for i := range l.Columns {
			c := &l.Columns[i]
			if len(c.Inputs) == 0 {
				continue
			}
			before := len(c.Inputs) + len(c.Suspects)
			for _, input := range l.Columns {
				if slices.ContainsFunc(c.Inputs, func(name string) bool { return change.ContainsName(input.Names(), name) }) {
					c.Inputs = with(c.Inputs, slices.Concat(input.Names(), input.Inputs)...)
					c.Suspects = with(c.Suspects, input.Suspects...)
				}
			}
			grown = grown || len(c.Inputs)+len(c.Suspects) > before
		}
	}
}
