package transform

import (
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/config"
)

// longestName is the most characters in the name of a database, a table or a pipeline.
const longestName = 64

// shard puts a column with the shard's name in front of the others, of the key and of every unique index.
func (p *Plan) shard(s *config.Shard) error {
	t := p.Table
	if caseless.Column(t, s.Column) != nil {
		return fmt.Errorf("it has a column %s already, so shard.column needs another name", s.Column)
	}
	name := s.Name(t.Name)
	column := textColumn(longestName)
	column.Name = s.Column
	column.Length = longestName
	t.Columns = slices.Insert(t.Columns, 0, column)
	p.origins = slices.Insert(p.origins, 0, origin{changed: true, shard: name})
	if len(t.Key) > 0 {
		t.Key = slices.Insert(t.Key, 0, s.Column)
	}
	for i := range t.Indexes {
		if index := &t.Indexes[i]; index.IsUnique() {
			index.Parts = slices.Insert(index.Parts, 0, change.IndexPart{Column: s.Column})
		}
	}
	p.indexCounters()
	front := change.Row{change.TextValue(name)}
	p.steps = append(p.steps, func(row change.Row) (change.Row, error) { return slices.Concat(front, row), nil })
	return nil
}

// indexCounters keeps a column that counts up by itself at the head of an index, as MySQL demands.
func (p *Plan) indexCounters() {
	t := p.Table
	for _, c := range t.Columns {
		leads := func(index change.Index) bool { return index.Parts[0].Column == c.Name }
		if c.Native.AutoIncrement && c.Native.Engine == change.MySQL && !slices.ContainsFunc(t.Indexes, leads) {
			parts := []change.IndexPart{{Column: c.Name}}
			t.Indexes = append(t.Indexes, change.Index{Name: "binwake_counter", Kind: change.Plain, Parts: parts})
		}
	}
}

// shardScope is the rows of the table's shard, or nil if it is none.
func (p *Plan) shardScope() *change.Scope {
	var columns []string
	var names change.Row
	for at, o := range p.origins {
		if o.shard != "" {
			columns = append(columns, p.Table.Columns[at].Name)
			names = append(names, change.TextValue(o.shard))
		}
	}
	if columns == nil {
		return nil
	}
	return &change.Scope{Columns: columns, Values: []change.Row{names}}
}

func errShardColumn(column string) error {
	return fmt.Errorf("column %s holds the shard's name, so it cannot be masked or cast", column)
}
