package sqlsink

import (
	"context"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
)

// An ALTER reaches a target's writers one after another, and the table has to suit all of them meanwhile.

// otherDefinitions returns those by which the target's other writers still write.
func (r *Run) otherDefinitions(ctx context.Context) (definitions []*change.Table, _ error) {
	for _, w := range otherWriters(r.group, r.peers) {
		if w.Dropped {
			continue
		}
		theirs, err := r.peerState(ctx, &w)
		if err != nil {
			return nil, err
		}
		if theirs.Definition != nil {
			definitions = append(definitions, theirs.Definition)
		}
	}
	return definitions, nil
}

// SharedColumns returns the columns that the target's other writers have. Each has to stay as it is
// until the last of them has changed it.
func (r *Run) SharedColumns(ctx context.Context) (columns []change.Column, err error) {
	definitions, err := r.otherDefinitions(ctx)
	for _, definition := range definitions {
		columns = append(columns, definition.Columns...)
	}
	return columns, err
}

// besideOthers returns a marker as it is to be carried out on a table that other writers go on writing.
func (r *Run) besideOthers(ctx context.Context, marker *change.Marker) (*change.Marker, error) {
	others, err := r.otherDefinitions(ctx)
	if err != nil || len(others) == 0 || marker.Table == nil {
		return marker, err
	}
	shared := *marker
	shared.Renamed = r.unsharedRenames(marker, others)
	shared.Table = marker.Table.Clone()
	r.allowNulls(&shared, others)
	return &shared, nil
}

// unsharedRenames leaves out the renames of columns that others have under either name, so that the one is dropped
// and the other added, and has their values read again. A rename would take the column from the writers that have yet
// to make it, or replace the one that the others have filled since. A key's column waits for the last writer.
func (r *Run) unsharedRenames(marker *change.Marker, others []*change.Table) (renames []change.Rename) {
	for _, rename := range marker.Renamed {
		hasIt := func(t *change.Table) bool { return t.Column(rename.From) != nil || t.Column(rename.To) != nil }
		if slices.Contains(marker.Table.Key, rename.To) || !slices.ContainsFunc(others, hasIt) {
			renames = append(renames, rename)
			continue
		}
		r.NoteStale(marker, "column "+rename.From+" was renamed in a table that has other writers, so older rows lack "+rename.To)
	}
	return renames
}

// allowNulls lets a column be NULL that others write no value for, or that the route's own older rows have none for.
func (r *Run) allowNulls(marker *change.Marker, others []*change.Table) {
	before := r.State.Definition
	for i := range marker.Table.Columns {
		c := &marker.Table.Columns[i]
		if c.Nullable || c.Native.AutoIncrement || c.Native.Generated != "" || slices.Contains(marker.Table.Key, c.Name) {
			continue
		}
		lacksIt := func(t *change.Table) bool { return caseless.Column(t, c.Name) == nil }
		unfilled := before != nil && before.Column(change.OldName(marker.Renamed, c.Name)) == nil && c.Native.Default == nil
		c.Nullable = unfilled || slices.ContainsFunc(others, lacksIt)
		if unfilled {
			r.NoteStale(marker, "column "+c.Name+" was added to a table that has other writers, so older rows lack its values")
		}
	}
}
