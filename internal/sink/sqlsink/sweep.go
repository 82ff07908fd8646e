package sqlsink

import (
	"context"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
)

// A resync is a mark, every row of the source's within its scope, and a sweep. Between the two markers
// the route notes each key that it sees. A row whose key it has not seen is one that the source lacks.

// mark is an open resync.
type mark struct {
	Version int64 `json:"version"`
	// Empty says that there was no row to go stale, so keys need not be noted.
	Empty bool `json:"empty,omitempty"`
	// Claims says that the route has claimed each row that it wrote since.
	Claims bool `json:"claims,omitempty"`
}

// canSweep reports whether a table has the columns by which a resync's rows are found.
func (t Table) canSweep(scope *change.Scope) bool {
	return t.Exists && t.Keyed && (scope == nil || t.CanFilter(scope))
}

// openMark starts a resync, in place of any that has not ended.
func (r *Run) openMark(ctx context.Context, marker *change.Marker) error {
	if err := r.closeMark(ctx); err != nil {
		return err
	}
	table, err := r.session.ReadTable(ctx, marker.Table)
	if err != nil || !table.canSweep(marker.Scope) {
		return err
	}
	if marker.Scope != nil {
		if err := r.deleteBlockedWithin(ctx, marker); err != nil {
			return err
		}
	}
	hasRows, err := table.Any(ctx, Filter{Live: true, Scope: marker.Scope, Claimants: Claimants{Shard: r.State.Shard}})
	r.State.Mark = &mark{Version: marker.Version, Empty: !hasRows, Claims: r.State.Claims}
	return err
}

// deleteBlockedWithin treats a blocked row within a marker's scope as deleted. If the source still has
// it, the resync brings it again; if it were written later instead, it would outlive the sweep.
func (r *Run) deleteBlockedWithin(ctx context.Context, marker *change.Marker) error {
	if r.Config.Skips(change.Delete) {
		return nil
	}
	tuples := map[string]bool{}
	for _, tuple := range marker.Scope.Values {
		tuples[tuple.Identity()] = true
	}
	return r.eachParked(ctx, func(slice *parked) error {
		var gone []*sink.Record
		for _, record := range slice.records {
			if tuples[scopeTuple(record, marker).Identity()] {
				record.Op = change.Delete
				record.Row.Names = nil
				gone = append(gone, record)
			}
		}
		if _, err := r.write(ctx, gone); err != nil {
			return err
		}
		return r.unpark(ctx, slice, gone)
	})
}

// scopeTuple returns a record's values in the columns of a marker's scope.
func scopeTuple(record *sink.Record, marker *change.Marker) (tuple change.Row) {
	for _, name := range marker.Scope.Columns {
		if at := slices.Index(record.Row.Names, name); at >= 0 {
			v, _ := record.ReadValue(marker.Table.Column(name), record.Row.Values[at]) // a value at fault is in no scope
			tuple = append(tuple, v)
		}
	}
	return tuple
}

// noteSeen records, during a resync, that the source has some records' keys.
func (r *Run) noteSeen(ctx context.Context, records []*sink.Record) error {
	if r.State.Mark == nil || r.State.Mark.Empty {
		return nil
	}
	return r.noteUpserts(ctx, records, Rows.NoteSeen)
}

// closeMark forgets the keys that were noted. The mark goes first: a sweep that found it open with
// none would delete every row.
func (r *Run) closeMark(ctx context.Context) error {
	if r.State.Mark != nil {
		r.State.Mark = nil
		if err := r.CommitState(ctx); err != nil {
			return err
		}
	}
	return r.clearInSlices(ctx, r.session.ClearSeen)
}

// clearInSlices repeats ClearSeen or ClearClaims to the end, or until the invocation's time is up.
func (r *Run) clearInSlices(ctx context.Context, clearSome func(context.Context, []byte) ([]byte, error)) error {
	var from []byte
	for {
		began := time.Now()
		next, err := clearSome(ctx, from)
		if err != nil || next == nil {
			return err
		}
		from = next
		r.State.LastProgress = time.Now()
		if err := r.CommitState(ctx); err != nil {
			return err
		}
		if err := sink.Yield(ctx, time.Since(began)); err != nil {
			return err
		}
	}
}

// sweep ends a resync: it deletes or reports the rows that were not seen since its mark.
func (r *Run) sweep(ctx context.Context, marker *change.Marker) error {
	open := r.State.Mark
	if marker.Scope == nil {
		r.noteSwept(marker)
	}
	if open == nil || r.State.DivergedSince(open.Version) {
		return r.closeMark(ctx)
	}
	removed, err := r.removeUnseen(ctx, marker)
	if err != nil {
		return err
	}
	r.State.FinishRemoval(r.ownership(), marker, r.Config.Name, open.Version, removed)
	// Every row of the source's has come since the mark, unless compaction took its record or the sink skips it.
	sawAll := marker.Scope == nil && r.State.CompactedThrough < open.Version && !r.Config.Skips(change.Read)
	r.State.Tracked = r.State.Tracked || sawAll && open.Claims
	r.State.Checkpoint = nil
	if sawAll && !removed.Written && !removed.Unclaimed {
		r.leaveFormerShard()
	}
	return r.closeMark(ctx) // which commits all of this with the mark's end
}

func (r *Run) removeUnseen(ctx context.Context, marker *change.Marker) (sink.RemovalResult, error) {
	if r.State.Mark.Empty || r.Config.Skips(change.Delete) || r.Config.Skips(change.Read) {
		return sink.RemovalResult{}, nil
	}
	table, err := r.session.ReadTable(ctx, marker.Table)
	if err != nil || !table.canSweep(marker.Scope) {
		return sink.RemovalResult{}, err
	}
	return r.remove(ctx, table, marker, Filter{Live: true, Scope: marker.Scope, Unseen: true})
}
