package s3

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/ledger"
)

const (
	// removalOp marks a row that ends the older ones within its scope.
	removalOp = "x"
	// ownPrefix starts the columns that the sink adds. Hive hides a name that starts with an underscore.
	ownPrefix = "binwake_"
	// longValue is the size from which a value is worth the trouble of sparing a copy.
	longValue = 64 << 10
)

// entry is one row of the log.
type entry struct {
	op string
	// key is NULL for a table without one, and scope for all but a removal.
	key, scope                                change.Value
	stream, version, partition, offset, index int64
	time                                      time.Time
	values                                    change.Row
}

func (e *entry) age() age { return age{Stream: e.stream, Version: e.version} }

// file is entries of one definition and day, in order.
type file struct {
	table   *change.Table
	entries []entry
	// label names a file that a marker has made. One without entries has its age and day from blank.
	label string
	blank entry
	// scoped says that its rows are removals of some rows, and not of all.
	scoped bool
}

// ends returns the first entry and the last.
func (f *file) ends() (first, last *entry) {
	if len(f.entries) == 0 {
		return &f.blank, &f.blank
	}
	return &f.entries[0], &f.entries[len(f.entries)-1]
}

func (*bucket) NeedsKey() bool { return false }

// CountsRows implements ledger.Counting.
func (b *bucket) CountsRows() bool { return !sink.KeepsOldRows(b.cfg) }

func (b *bucket) Write(ctx context.Context, route sink.Route, rows []ledger.Row, guard *ledger.Guard) (sink.Result, error) {
	files, result := intoFiles(rows)
	if guard == nil { // sample events leave no bookkeeping
		return result, b.upload(ctx, route, files)
	}
	return result, b.add(ctx, route, files...)
}

// intoFiles divides rows into files, and sets Err on those that no file can hold.
func intoFiles(rows []ledger.Row) (files []*file, result sink.Result) {
	var open *file
	for _, row := range rows {
		e := entryOf(row)
		// Another tool's records have no stream. The old row in its delete may have no types, and would
		// turn every column of the table into text, so only the key is kept.
		if row.Stream == 0 && row.Op == change.Delete {
			row.Definition = &change.Table{}
			e.values = nil
			if open != nil {
				row.Definition = open.table
				e.values = ledger.Blank(open.table)
			}
		}
		if open == nil || !open.takes(row.Definition, &e) {
			row.Err = clash(row.Definition)
			if row.Err != nil {
				continue
			}
			open = &file{}
			files = append(files, open)
		}
		open.table = row.Definition
		// Without a key, only the old row says which one an update has replaced.
		if !row.Keyed && len(row.Images()) == 2 {
			replaced := e
			replaced.op = string(change.Delete)
			replaced.values = row.Images()[1]
			open.entries = append(open.entries, replaced)
		}
		open.entries = append(open.entries, e)
		if row.Op == change.Delete {
			result.Deleted++
		} else {
			result.Upserted++
		}
	}
	return files, result
}

func entryOf(row ledger.Row) entry {
	e := entry{
		op:        string(row.Op),
		stream:    row.Stream,
		version:   row.Version,
		partition: int64(row.Raw.Partition),
		offset:    row.Raw.Offset,
		index:     int64(row.Index),
		time:      time.UnixMilli(row.Raw.Timestamp).UTC(),
		values:    row.Values,
	}
	if row.Stream == 0 {
		e.version = row.Rank.Generation() // which counts the times that another tool's topic began again
	}
	if row.Keyed {
		e.key = change.TextValue(row.ID)
	}
	return e
}

// takes reports whether an entry belongs in the file.
func (f *file) takes(table *change.Table, e *entry) bool {
	const day = 24 * time.Hour
	first := &f.entries[0]
	sameDay := first.time.Truncate(day).Equal(e.time.Truncate(day))
	return first.partition == e.partition && sameDay && (f.table == table || change.Same(f.table, table))
}

func isOwn(column string) bool { return strings.HasPrefix(column, ownPrefix) }

// clash refuses a table with a column that could be taken for one of the sink's own.
func clash(table *change.Table) error {
	for _, name := range table.ColumnNames() {
		if isOwn(strings.ToLower(name)) {
			return problem.Errorf("rename it, or leave it out with exclude_columns",
				"column %s starts with %s, like those that the sink adds", name, ownPrefix)
		}
	}
	return nil
}

// Remove deletes nothing: it logs a row for each tuple of the scope, or one for the whole table.
// Any resync of a whole table shows which rows it has, so each one prunes.
// A folder has one writer, and the files of anyone else are no part of its log.
func (b *bucket) Remove(ctx context.Context, route sink.Route, r ledger.Removal, progress *ledger.Checkpoint) error {
	scope := change.Scope{Columns: []string{}, Values: []change.Row{nil}}
	if r.Scope != nil {
		scope = *r.Scope
	}
	if len(scope.Values) == 0 || clash(r.Table) != nil {
		return nil
	}
	if r.Spared.Any() { // the row that ends the older ones would end these too
		if r.Prune == change.PruneOwned || r.MayLackDeletes || len(r.Orders) > 0 {
			progress.Undone = ledger.SparedReason
		}
		return nil
	}
	positions, _ := r.Table.Positions(scope.Columns)
	names := make([]string, len(positions))
	for i, at := range positions {
		names[i] = r.Table.Columns[at].Name
	}
	list, _ := json.Marshal(names)
	f := &file{table: r.Table, label: fmt.Sprintf("%s-%s-%d", removalOp, r.Action, r.Version), scoped: r.Scope != nil}
	now := time.Now().UTC()
	for _, tuple := range scope.Values {
		values := ledger.Blank(r.Table)
		for i, at := range positions {
			values[at] = tuple[i]
		}
		f.entries = append(f.entries, entry{
			op: removalOp, scope: change.TextValue(string(list)), time: now, values: values,
			stream: r.Stream, version: r.Below, offset: r.Version,
		})
	}
	if err := b.add(ctx, route, f); err != nil || r.Scope != nil {
		return err
	}
	_, err := b.editNote(ctx, route, func(n *note) error {
		if n.Ended.Stream != r.Stream || n.Ended.Version < r.Below {
			n.Ended = age{Stream: r.Stream, Version: r.Below}
			n.Extension = b.extension()
		}
		return nil
	})
	return err
}

// Reshape cannot change old files. A reader fills a column that they lack with NULL, and that is all.
// It learns of such a column from a file without rows, as the next change may be far off.
func (b *bucket) Reshape(ctx context.Context, route sink.Route, r *ledger.Reshaping, progress *ledger.Checkpoint) error {
	progress.Stale = !r.Additive
	if !r.Additive || b.settings.FileFormat != fileParquet || clash(r.To) != nil {
		return nil
	}
	blank := entry{stream: r.Stream, version: r.Version, time: time.Now().UTC()}
	return b.add(ctx, route, &file{table: r.To, label: "columns", blank: blank})
}
