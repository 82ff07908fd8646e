package sqlsink

import (
	"context"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/sink"
)

// hasTableToItself reports whether all of the table's rows are the sink's to delete, with nothing that depends on them.
func (r *Run) hasTableToItself() bool {
	return r.ownership().Owned() == sink.AllRows && len(r.others) == 0 && r.State.Shard == nil && len(r.children) == 0
}

// MayEmpty reports whether the table may be emptied ahead of a resync, as that would bring back every row.
func (r *Run) MayEmpty() bool {
	return r.hasTableToItself() && r.Config.Deletes == config.DeletesDelete && !r.Config.History &&
		!r.Config.Skips(change.Delete) && !r.Config.Skips(change.Read)
}

// Empty removes every row of a table that the sink has to itself.
func (r *Run) Empty(ctx context.Context) error {
	if err := r.session.Truncate(ctx); err != nil {
		return err
	}
	if err := r.dropClaims(ctx); err != nil {
		return err
	}
	r.State.Tracked = r.State.Claims
	return nil
}

// truncate removes the rows that the source's table had, as far as they are the sink's.
func (r *Run) truncate(ctx context.Context, marker *change.Marker) error {
	r.State.Mark = nil
	r.State.MinVersion = marker.Version
	r.noteSwept(marker)
	table, err := r.session.ReadTable(ctx, r.State.Definition)
	if err != nil || !table.Exists || r.Config.SkipsTruncate() {
		return err
	}
	var removed sink.RemovalResult
	switch {
	case r.hasTableToItself() && !table.SoftDeletes && !r.Config.History:
		err = r.Empty(ctx)
	case table.Keyed:
		removed, err = r.remove(ctx, table, marker, Filter{Live: true})
	case r.Config.History: // it has no version of a row without a key
	default: // without a key, no row can be told from another
		removed.Unclaimed, err = table.Any(ctx, Filter{Live: true})
	}
	if err != nil {
		return err
	}
	r.State.FinishRemoval(r.ownership(), marker, r.Config.Name, marker.Version, removed)
	r.State.Tracked = r.State.Tracked || r.State.Claims && !removed.Unclaimed
	r.State.Checkpoint = nil
	return nil
}

// drop follows the source's, or removes the sink's rows from a table that has to stay. Inspect reports what is left.
func (r *Run) drop(ctx context.Context, marker *change.Marker) error {
	// A sink whose first marker is the drop has written nothing, so the table is someone else's.
	follows := r.Config.SchemaEvolution == config.EvolveFollow && r.Config.Deletes == config.DeletesDelete &&
		r.State.Version != 0
	if r.Config.History { // the table stays, and its versions end
		follows = r.State.Version != 0
	} else if follows && r.hasTableToItself() {
		return r.dropTable(ctx, marker)
	}
	if follows {
		if err := r.truncate(ctx, marker); err != nil {
			return err
		}
	}
	r.State.Mark = nil
	r.State.MinVersion = marker.Version
	r.State.Mismatched = !r.Config.History
	r.State.Diverged = nil
	r.State.Held = nil
	return nil
}

// dropTable also forgets all that was known of the table, so the next of its name is looked at anew.
func (r *Run) dropTable(ctx context.Context, marker *change.Marker) error {
	if err := r.session.Drop(ctx); err != nil {
		return err
	}
	if err := r.dropClaims(ctx); err != nil {
		return err
	}
	old := r.State
	r.State = State{
		Format:   Format,
		Progress: sink.Progress{Stream: old.Stream, Version: old.Version, MinVersion: marker.Version, Cursors: old.Cursors},
		Waiting:  true,
	}
	return nil
}
