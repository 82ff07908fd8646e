package transform

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/config"
)

// plan applies one transform to the definition, and adds its step for rows. Transforms that concern
// records and not rows are left to the format.
func (p *Plan) plan(t config.Transform) error {
	switch {
	case t.Mask != nil:
		return p.mask(t.Mask, p.hidden(t.Mask.Columns))
	case t.Rename != nil:
		return p.rename(t.Renames())
	case t.Drop != nil:
		return p.drop(p.hidden(t.Drop))
	case t.Cast != nil:
		return p.cast(t.Cast)
	case t.Add != nil:
		return p.add(t.Add)
	case t.Shard != nil:
		return p.shard(t.Shard)
	case t.Filter != "" && !p.settings.Unfiltered:
		return p.filter(t.Filter)
	}
	return nil
}

// find returns where the named columns stand. Settings under a pattern may name columns that only some tables have.
func (p *Plan) find(columns []string) (positions []int) {
	for _, column := range columns {
		if at := caseless.Position(p.Table, column); at >= 0 {
			positions = append(positions, at)
		} else {
			p.missing = append(p.missing, column)
		}
	}
	return positions
}

// hidden returns where the columns stand that a mask or a drop selects.
func (p *Plan) hidden(columns config.Columns) []int {
	p.find(columns.Names())
	return p.choose(columns.Match)
}

// choose returns the positions of the columns that hides selects, leaving out those that the settings reveal.
func (p *Plan) choose(hides func(column string) bool) (positions []int) {
	for at, c := range p.Table.Columns {
		if hides(c.Name) && !slices.Contains(p.settings.Revealed, p.origins[at].column) {
			positions = append(positions, at)
		}
	}
	return positions
}

// descendants returns where the given columns of the source stand, if they are still there.
func (p *Plan) descendants(columns []string) (positions []int) {
	for at, origin := range p.origins {
		if slices.Contains(columns, origin.column) {
			positions = append(positions, at)
		}
	}
	return positions
}

func (p *Plan) drop(positions []int) error {
	t := p.Table
	if len(positions) == 0 {
		return nil
	}
	var kept []int
	var definitions []change.Column
	var origins []origin
	var dropped []string
	for at, c := range t.Columns {
		switch {
		case !slices.Contains(positions, at):
			kept = append(kept, at)
			definitions = append(definitions, c)
			origins = append(origins, p.origins[at])
		case slices.Contains(t.Key, c.Name):
			return fmt.Errorf("column %s is part of the key, so it cannot be left out", c.Name)
		default:
			dropped = append(dropped, c.Name)
		}
	}
	if len(kept) == 0 {
		return errors.New("no column is left")
	}
	t.Columns = definitions
	p.origins = origins
	t.Detach(dropped)
	p.steps = append(p.steps, func(row change.Row) (change.Row, error) { return row.Pick(kept), nil })
	return nil
}

func (p *Plan) rename(renames []change.Rename) error {
	t := p.Table
	var old []string
	for _, r := range renames {
		old = append(old, r.From)
	}
	p.find(old)
	for i := range t.Columns {
		t.Columns[i].Name = caseless.NewName(renames, t.Columns[i].Name)
	}
	for i := range t.Key {
		t.Key[i] = caseless.NewName(renames, t.Key[i])
	}
	for _, index := range t.Indexes {
		for i := range index.Parts {
			index.Parts[i].Column = caseless.NewName(renames, index.Parts[i].Column)
		}
	}
	t.DetachExpressions(old)
	for _, r := range renames {
		others := func(name string) bool { return !caseless.Equal(name, r.To) }
		if len(slices.DeleteFunc(t.ColumnNames(), others)) > 1 {
			return fmt.Errorf("a rename leaves two columns named %s", r.To)
		}
	}
	return nil
}

func (p *Plan) add(fields map[string]string) error {
	var values change.Row
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if caseless.Column(p.Table, name) != nil {
			return fmt.Errorf("column %s cannot be added, as it exists", name)
		}
		column := textColumn(utf8.RuneCountInString(fields[name]))
		column.Name = name
		column.Nullable = true
		p.Table.Columns = append(p.Table.Columns, column)
		p.origins = append(p.origins, origin{changed: true})
		values = append(values, change.TextValue(fields[name]))
	}
	p.steps = append(p.steps, func(row change.Row) (change.Row, error) { return slices.Concat(row, values), nil })
	return nil
}

// replace gives a column another type and other values. NULL stays NULL.
func (p *Plan) replace(at int, with change.Column, convert func(change.Value) (change.Value, error)) error {
	t := p.Table
	c := &t.Columns[at]
	if p.origins[at].shard != "" {
		return errShardColumn(c.Name)
	}
	if slices.Contains(t.Key, c.Name) {
		return fmt.Errorf("column %s is part of the key, by whose values rows are read again, so it cannot be masked or cast, "+
			"except by a mask with a scramble_key", c.Name)
	}
	*c = change.Column{
		Name: c.Name, Nullable: c.Nullable || with.Nullable,
		Type: with.Type, Bits: with.Bits, Length: with.Length, Scale: with.Scale, Unsigned: with.Unsigned, Members: with.Members,
		Element: with.Element,
		Native: change.Native{
			Engine: with.Native.Engine, Type: with.Native.Type, Charset: with.Native.Charset, Collation: with.Native.Collation,
			Invisible: c.Native.Invisible, Comment: c.Native.Comment,
		},
	}
	p.origins[at].changed = true
	p.convert(at, convert)
	return nil
}

// convert gives a column other values. NULL stays NULL.
func (p *Plan) convert(at int, convert func(change.Value) (change.Value, error)) {
	p.used = append(p.used, p.origins[at].column)
	p.Table.DetachExpressions([]string{p.Table.Columns[at].Name})
	p.steps = append(p.steps, func(row change.Row) (_ change.Row, err error) {
		if kind := row[at].Kind; kind != change.Null && kind != change.Absent {
			row = slices.Clone(row)
			row[at], err = convert(row[at])
		}
		return row, err
	})
}
