package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// longestIndexed is the longest text that surely fits in an index's row.
const longestIndexed = 600

// adapt returns a source's definition as this sink's target should hold it. Nil stays nil.
func (s *session) adapt(source *change.Table) *change.Table {
	if source == nil {
		return nil
	}
	t := &change.Table{Name: s.target, Key: source.Key}
	for i := range source.Columns {
		c := declared(&source.Columns[i])
		c.Native.Stored = c.Native.Generated != "" // only the latest servers have virtual columns
		t.Columns = append(t.Columns, c)
	}
	// A deleted row that the target keeps must not block a live row that takes its unique value.
	keepsRows := s.cfg.Skips(change.Delete) || s.cfg.Deletes == config.DeletesSoft
	for _, index := range source.Clone().Indexes {
		switch {
		case isOn(index, t.Key):
			index.Deferrable = false
		case !isPortable(index, source):
			continue
		case keepsRows:
			index.Kind = change.Plain
			index.Deferrable = false
		}
		for i := range index.Parts {
			index.Parts[i].Prefix = 0
		}
		t.Indexes = append(t.Indexes, index)
	}
	if len(t.Key) > 0 && !t.HasUniqueWithin(t.Key) {
		t.Indexes = append(t.Indexes, keyIndex(t))
	}
	if s.cfg.Deletes == config.DeletesSoft && t.Column(sqlsink.DeletedColumn) == nil {
		no := change.Native{Default: &change.Default{Value: change.BoolValue(false)}}
		t.Columns = append(t.Columns, declared(&change.Column{Name: sqlsink.DeletedColumn, Type: change.Boolean, Native: no}))
	}
	if s.cfg.History {
		asHistory(t)
	}
	return t
}

// isPortable reports whether an index means the same here, and takes every row that the source's does.
func isPortable(index change.Index, source *change.Table) bool {
	if index.Kind == change.Fulltext || index.Kind == change.Spatial {
		return false
	}
	return all(index.Parts, func(part change.IndexPart) bool {
		c := source.Column(part.Column)
		if c == nil {
			return isNative(source)
		}
		unbounded := c.Type == change.Geometry || (c.Type == change.String || c.Type == change.Binary) &&
			(c.Length == 0 || c.Length > longestIndexed)
		return c.Native.Engine == change.Postgres || !unbounded || index.IsUnique() && part.Prefix == 0
	})
}

// isNative reports whether a definition is from PostgreSQL, so that its expressions and names suit the target.
func isNative(t *change.Table) bool {
	return slices.ContainsFunc(t.Columns, func(c change.Column) bool { return c.Native.Engine == change.Postgres })
}

// keyIndex is a unique index on a table's key.
func keyIndex(t *change.Table) change.Index {
	index := change.Index{Kind: change.Unique}
	for _, name := range t.Key {
		index.Parts = append(index.Parts, change.IndexPart{Column: name})
	}
	return index
}

// plainly returns a definition without what a target may lack: functions for its generated columns, and collations.
// The records hold every column's values anyway.
func plainly(t *change.Table) *change.Table {
	t = t.Clone()
	for i := range t.Columns {
		t.Columns[i].Native.Generated = ""
		t.Columns[i].Native.Collation = ""
	}
	return t
}

// The server would cut a name that is too long without a word, and two might become one.

func checkTableName(name change.Name) error {
	if max(len(name.Database), len(name.Table)) <= sqltext.MaxName {
		return nil
	}
	return misfit(problem.MissingTable, "give it a shorter one in the sink's targets",
		fmt.Sprintf("its name has more than the %d bytes that PostgreSQL keeps", sqltext.MaxName))
}

// derivedName is a name with an ending, within the server's limit.
func derivedName(name, ending string) string {
	room := sqltext.MaxName - len(ending) - 1
	return strings.ToValidUTF8(name[:min(len(name), room)], "") + "_" + ending
}
