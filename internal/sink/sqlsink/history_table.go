package sqlsink

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// A history's table only grows. No ALTER changes a value that a version has, or gives it one that it never had:
// where the source's rows get other values, they are read again, and so begin new versions.

// The columns that `mode: history` adds. None needs quotes.
const (
	VersionColumn   = "__version"
	ValidFromColumn = "__valid_from"
	ValidToColumn   = "__valid_to"
	PositionColumn  = "__position"
)

// IsCurrent is the SQL for the versions that have not ended.
const IsCurrent = ValidToColumn + " IS NULL"

// historyColumns have no engine, so each dialect declares them as it does another engine's.
var historyColumns = []change.Column{
	{Name: VersionColumn, Type: change.Integer, Bits: 64},
	{Name: ValidFromColumn, Type: change.Timestamp, Scale: 6},
	{Name: ValidToColumn, Type: change.Timestamp, Scale: 6, Nullable: true},
	{Name: PositionColumn, Type: change.String, Length: 64},
}

// History is the part of a Table that only `mode: history` uses.
type History interface {
	// Newest returns the version with the highest number.
	Newest(ctx context.Context) (Version, error)
	Reposition(ctx context.Context, number int64, position string) error
	ColumnNames() []string
	// ColumnName returns the table's own spelling of a column, or "" if it has none.
	ColumnName(name string) string
	// Takes reports whether a column holds every value of one of the definition's, or can be widened so that it does.
	Takes(column, source string) bool
	RenameColumn(ctx context.Context, from, to string) error
	DropColumn(ctx context.Context, name string) error
	// IndexKey adds an index on the definition's key, unless there is one.
	IndexKey(ctx context.Context) error
}

// AsHistory changes a definition that a dialect has adapted into that of its history. Its columns may be NULL, and
// make up no values, as each is there for only some of the versions. The index is that on the source's key.
func AsHistory(t *change.Table, key change.Index, declare func(*change.Column) change.Column) {
	for i := range t.Columns {
		c := &t.Columns[i]
		c.Nullable = true
		c.Native.Default = nil
		c.Native.OnUpdateNow = false
		c.Native.AutoIncrement = false
		c.Native.Identity = ""
		c.Native.Generated = ""
		c.Native.Stored = false
		c.Native.Invisible = false
	}
	for i := range historyColumns {
		c := declare(&historyColumns[i])
		c.Native.AutoIncrement = c.Name == VersionColumn
		t.Columns = append(t.Columns, c)
	}
	t.Indexes = []change.Index{{Kind: change.Primary, Parts: []change.IndexPart{{Column: VersionColumn}}}}
	if len(t.Key) > 0 {
		key.Kind = change.Plain
		t.Indexes = append(t.Indexes, key)
	}
}

// HasKeyIndex reports whether an index of a history starts with some columns, in any order.
func HasKeyIndex(have *change.Table, key []string) bool {
	return slices.ContainsFunc(have.Indexes, func(x change.Index) bool {
		first := x.Columns()[:min(len(key), len(x.Parts))]
		return !slices.ContainsFunc(key, func(name string) bool { return !slices.Contains(first, name) })
	})
}

// WrongMode returns why one of the target's tables is not for the sink's mode, or nil. Neither kind is ever made
// into the other, as that would destroy a history or make one up. The function words the table's rename.
func (r *Run) WrongMode(have *change.Table, setAside func(name string) string) *problem.Problem {
	if have == nil {
		return nil
	}
	lacked := func(c change.Column) bool { return have.Column(c.Name) == nil }
	isHistory := !slices.ContainsFunc(historyColumns, lacked)
	restricts := func(x change.Index) bool { return x.IsUnique() && !slices.Contains(x.Columns(), VersionColumn) }
	var reason string
	switch {

	case !r.Config.History && isHistory && !r.copiesHistory():
		reason = "the target's table holds a history, and the sink's mode is not history"
	case r.Config.History && !isHistory:
		reason = "the sink's mode is history, and the target's table was not made for one"
	case r.Config.History && slices.ContainsFunc(have.Indexes, restricts):
		name := have.Indexes[slices.IndexFunc(have.Indexes, restricts)].Name
		return problem.New(problem.MissingKey, "the unique key "+name+" would refuse a row's next version",
			"make it a plain index on the target")
	default:
		return nil
	}
	return problem.New(problem.MissingTable, reason, "on the target: "+setAside(numbered(have.Table, "_old"))).
		Or("name another table in the sink's targets, or set its mode back, then start again or deploy")
}

// copiesHistory reports whether the source's table has a history's columns itself.
func (r *Run) copiesHistory() bool {
	if r.State.Definition != nil {
		return r.State.Definition.Column(PositionColumn) != nil
	}
	for i := range r.batch.Records {
		record := &r.batch.Records[i]
		if record.Marker != nil {
			return record.Marker.Table.Column(PositionColumn) != nil
		}
		if slices.Contains(record.Row.Names, PositionColumn) {
			return true
		}
	}
	return false
}

// ClashingColumn returns why a source's table cannot have a history, or nil.
func (r *Run) ClashingColumn(source *change.Table) *problem.Problem {
	for i := 0; r.Config.History && i < len(historyColumns); i++ {
		if c := caseless.Column(source, historyColumns[i].Name); c != nil {
			return problem.New(problem.MissingColumn, "the name of column "+c.Name+" is one that mode: history keeps for itself",
				"give it another with the transform rename")
		}
	}
	return nil
}

// numbered is a name with an ending, within the limit of either engine.
func numbered(name, ending string) string {
	const longest = 63
	return strings.ToValidUTF8(name[:min(len(name), longest-len(ending))], "") + ending
}

// AsideName is a free name for a column whose values its new type cannot hold.
func AsideName(column string, has func(column string) bool) string {
	for n := 1; ; n++ {
		if name := numbered(column, fmt.Sprint("__", n)); !has(name) {
			return name
		}
	}
}

// checkMode follows a change of the sink's mode, once the target has no table of the other kind under the name.
func (r *Run) checkMode(ctx context.Context) error {
	if r.State.History == r.Config.History {
		return nil
	}
	if err := r.RequireAllLocks(); err != nil {
		return err
	}
	if r.State.Role == sink.NoRole {
		r.State.History = r.Config.History
		return nil
	}
	table, err := r.session.ReadTable(ctx, nil)
	if err != nil || table.Unusable != nil {
		return cmp.Or(err, table.Unusable)
	}
	return r.retarget(ctx, "mode")
}

// defineHistory is define for a history. It does the renames, and leaves it to the dialect to add and widen columns.
func (r *Run) defineHistory(ctx context.Context, marker *change.Marker) error {
	if clash := r.ClashingColumn(marker.Table); clash != nil {
		return clash
	}
	table, err := r.session.ReadTable(ctx, marker.Table)
	if err != nil || table.Unusable != nil {
		return cmp.Or(err, table.Unusable)
	}
	if table.Exists {
		if err := r.reshapeHistory(ctx, table, marker); err != nil {
			return err
		}
	}
	// Without an earlier definition, a dialect drops and renames nothing. The older versions get NULL.
	additive := *marker
	additive.Renamed = nil
	additive.Filled = nil
	for _, name := range marker.Table.ColumnNames() {
		additive.Filled = append(additive.Filled, change.Fill{Column: name})
	}
	if err := r.defineAnew(ctx, &additive); err != nil || !table.Exists {
		return err
	}
	table, err = r.session.ReadTable(ctx, marker.Table)
	if err == nil && table.Keyed && r.Config.SchemaEvolution != config.EvolveNone {
		err = table.IndexKey(ctx)
	}
	if err != nil || marker.Action != change.Alter && marker.Action != change.Create {
		return err
	}
	return r.noteReached(ctx, table, marker)
}

// defineAnew hides the earlier definition from the dialect, and from none of the commits that it makes.
func (r *Run) defineAnew(ctx context.Context, marker *change.Marker) error {
	r.earlier = r.State.Definition
	r.State.Definition = nil
	err := r.session.Define(ctx, marker)
	r.State.Definition = r.earlier
	r.earlier = nil
	return err
}

// reshapeHistory makes way for a marker's columns. All that it commits can be done again.
func (r *Run) reshapeHistory(ctx context.Context, table Table, marker *change.Marker) error {
	renames, unfilled := r.planColumns(table, marker)
	if r.changesKey(marker, unfilled) {
		// The current versions could not be found by the new key, so they end, and the rows come again.
		if err := r.truncate(ctx, marker); err != nil {
			return err
		}
		r.NoteStale(marker, "the table's key changed, so its rows have no current versions")
	}
	unfilled = slices.DeleteFunc(unfilled, func(name string) bool {
		v, known := marker.Filling(name)
		return known && v.Kind == change.Null && table.ColumnName(name) == ""
	})
	if len(unfilled) > 0 && !BringsEveryRow(marker) {
		hasRows, err := r.hasRows(ctx)
		if err != nil {
			return err
		}
		if hasRows {
			r.NoteStale(marker, "the current versions lack the values of column "+unfilled[0])
		}
	}
	if len(renames)+len(unfilled) > 0 {
		if err := r.CommitState(ctx); err != nil {
			return err
		}
	}
	for _, rename := range renames {
		if err := table.RenameColumn(ctx, rename.From, rename.To); err != nil {
			return err
		}
	}
	return r.dropHidden(ctx, marker)
}

// sharesHistory reports whether another source's table still writes to the target, in any shard.
func (r *Run) sharesHistory() bool {
	return slices.ContainsFunc(otherWriters(r.group, r.peers), func(w Peer) bool { return !w.Dropped })
}

// planColumns returns the renames that a marker calls for, in their order, and those of its columns in which
// the current versions will not have the source's values.
func (r *Run) planColumns(table Table, marker *change.Marker) (renames []change.Rename, unfilled []string) {
	previous := r.State.Definition
	mayRename := previous != nil && r.Config.SchemaEvolution != config.EvolveNone && !r.sharesHistory()
	has := func(name string) bool { return table.ColumnName(name) != "" }
	for i := range marker.Table.Columns {
		c := &marker.Table.Columns[i]
		old := change.OldName(marker.Renamed, c.Name)
		was := previous.Column(old)
		// from has the column's values so far, and to has its name. They are one after a rename that has run.
		from, to := table.ColumnName(old), table.ColumnName(c.Name)
		if from == "" && old != "" {
			from = to
		}
		if to == "" && from != "" && mayRename && r.Config.SchemaEvolution == config.EvolveFollow && table.Takes(from, c.Name) {
			renames = append(renames, change.Rename{From: from, To: c.Name})
			continue
		}
		filled := to != "" && from == to && (was != nil || previous == nil)
		if to != "" && mayRename && !change.Same(was, c) && !table.Takes(to, c.Name) {
			renames = append(renames, change.Rename{From: to, To: AsideName(to, has)})
			filled = false
		}
		if !filled {
			unfilled = append(unfilled, c.Name)
		}
	}
	// A column that goes to its new name is not there to be set aside for the one that takes its old name.
	moved := func(rename change.Rename) bool { return marker.Table.Column(rename.To) != nil }
	for _, rename := range slices.Clone(renames) {
		if moved(rename) {
			renames = slices.DeleteFunc(renames, func(o change.Rename) bool { return o.From == rename.From && !moved(o) })
		}
	}
	return renames, unfilled
}

// changesKey reports whether the current versions will not have a marker's key in its columns.
func (r *Run) changesKey(marker *change.Marker, unfilled []string) bool {
	previous := r.State.Definition
	if previous == nil || r.State.Dropped || len(previous.Key) == 0 {
		return false
	}
	return !slices.EqualFunc(previous.Key, marker.Table.Key, func(before, after string) bool {
		renamed := change.NewName(marker.Renamed, before)
		return renamed == after && !slices.Contains(unfilled, after)
	})
}
