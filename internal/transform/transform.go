// Package transform turns the source's tables and rows into the ones that are published.
//
// A column that it leaves out is in no record and no marker.
package transform

import (
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/ddl"
)

// Plan transforms the rows of one definition of one table.
type Plan struct {
	// Table is the definition that is published.
	Table *change.Table
	kept  []int // nil if every column is
}

// Keyed returns a definition with the configured key, if it has none of its own.
func Keyed(source *change.Table, settings config.Table) *change.Table {
	positions, ok := source.Positions(settings.Key)
	if len(source.Key) > 0 || len(settings.Key) == 0 || !ok {
		return source
	}
	keyed := source.Clone()
	for _, at := range positions {
		keyed.Key = append(keyed.Key, source.Columns[at].Name)
	}
	return keyed
}

// New plans the transformation of a table.
func New(source *change.Table, settings config.Table) (*Plan, error) {
	p := &Plan{Table: source.Clone()}
	t := p.Table
	t.ForeignKeys, t.Columns = nil, nil
	var removed []string
	for at, column := range source.Columns {
		included := len(settings.IncludeColumns) == 0 || change.ContainsName(settings.IncludeColumns, column.Name)
		if included && !change.ContainsName(settings.ExcludeColumns, column.Name) {
			t.Columns, p.kept = append(t.Columns, column), append(p.kept, at)
		} else if removed = append(removed, column.Name); change.ContainsName(source.Key, column.Name) {
			return nil, fmt.Errorf("table %s: column %s is part of the key, so it cannot be left out; change its include_columns or exclude_columns", source.Name, column.Name)
		}
	}
	if len(t.Columns) == 0 {
		return nil, fmt.Errorf("table %s: no column is left; change its include_columns or exclude_columns", source.Name)
	}
	if len(removed) == 0 {
		p.kept = nil
	}
	detach(t, removed)
	if len(t.Key) > 0 && !t.HasUniqueWithin(t.Key) {
		index := change.Index{Name: "binwake_key", Kind: change.Unique}
		for _, column := range t.Key {
			index.Parts = append(index.Parts, change.IndexPart{Column: column})
		}
		t.Indexes = append(t.Indexes, index)
	}
	return p, nil
}

// detach removes from a definition what depends on columns that the target will not have.
func detach(t *change.Table, removed []string) {
	depends := func(expression string) bool {
		return slices.ContainsFunc(removed, func(column string) bool { return ddl.Mentions(expression, column) })
	}
	t.Indexes = slices.DeleteFunc(t.Indexes, func(index change.Index) bool {
		return slices.ContainsFunc(index.Parts, func(part change.IndexPart) bool {
			return change.ContainsName(removed, part.Column) || depends(part.Expression)
		})
	})
	for i := range t.Columns {
		c := &t.Columns[i]
		if depends(c.Generated) {
			c.Generated, c.Stored = "", false
		}
		if c.Default != nil && depends(c.Default.Expression) {
			c.Default = nil
		}
		leads := func(index change.Index) bool { return index.Parts[0].Column == c.Name }
		c.AutoIncrement = c.AutoIncrement && slices.ContainsFunc(t.Indexes, leads)
	}
}

// Row transforms a row. A nil row stays nil.
func (p *Plan) Row(row change.Row) change.Row {
	if p.kept == nil || row == nil {
		return row
	}
	return row.Pick(p.kept)
}

// Scope returns a scope in the published table's terms, or false if a sink could not apply it.
func (p *Plan) Scope(scope *change.Scope) (*change.Scope, bool) {
	return scope, scope.Fits(p.Table)
}

// Renames returns the renames that concern published columns, given the table as it was published before.
func (p *Plan) Renames(renames []change.Rename, before *change.Table) []change.Rename {
	return slices.DeleteFunc(slices.Clone(renames), func(r change.Rename) bool {
		return before.Column(r.From) == nil || p.Table.Column(r.To) == nil
	})
}

// Check reports a setting that names a column which the table lacks. It is for settings under a
// table's exact name, where that is a typo, and one that could leak a column.
func Check(source *change.Table, settings config.Table) error {
	for _, column := range slices.Concat(settings.Key, settings.IncludeColumns, settings.ExcludeColumns) {
		if source.Column(column) == nil {
			return fmt.Errorf("tables.%s names the column %s, which the table does not have; use one of %q", source.Name, column, source.ColumnNames())
		}
	}
	return nil
}
