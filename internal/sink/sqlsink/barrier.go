package sqlsink

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// storeMarker keeps a marker until every partition has reached it.
func (r *Run) storeMarker(ctx context.Context, record *sink.Record) error {
	marker := *record.Marker
	if r.hasRun(&marker) {
		return nil
	}
	if r.Config.History && marker.Time == 0 {
		marker.Time = timeOf(record)
	}
	stored, err := json.Marshal(marker)
	if err != nil {
		return err
	}
	r.State.Waiting = true
	return r.session.PutMarker(ctx, marker.Version, stored)
}

// expectMarker stores a placeholder for the marker of a version whose rows have arrived. A marker
// precedes its rows, so the placeholder stays only if the marker was lost.
func (r *Run) expectMarker(ctx context.Context, version int64) error {
	stored, err := json.Marshal(change.Marker{Version: version})
	if err != nil {
		return err
	}
	r.State.Waiting = true
	return r.session.PutPlaceholder(ctx, version, stored)
}

// hasRun reports whether a marker is old, or one that capture repeats when it starts.
func (r *Run) hasRun(marker *change.Marker) bool {
	return marker.Version < r.State.Version || marker.Version == r.State.Version && !r.State.MarkerLost
}

func (r *Run) nextMarker(ctx context.Context) (marker *change.Marker, err error) {
	stored, err := r.session.NextMarker(ctx)
	if err == nil && stored != nil {
		err = json.Unmarshal(stored, &marker)
	}
	return marker, err
}

// advance runs every marker that all partitions have reached, and drains the rows behind each.
// Each step commits, so an invocation that runs out of time leaves the rest to its retry.
func (r *Run) advance(ctx context.Context) error {
	for {
		// Behind a marker that was cut off, the columns may no longer be those that the parked rows name.
		if r.State.Begun == 0 {
			if err := r.drain(ctx); err != nil {
				return err
			}
		}
		marker, err := r.nextMarker(ctx)
		if err != nil {
			return err
		}
		if marker == nil {
			return r.stopWaiting(ctx)
		}
		if !r.State.IsDue(marker) {
			return r.noteDrained(ctx)
		}
		if err := r.runMarker(ctx, marker); err != nil {
			return fmt.Errorf("applying the %s marker: %w", marker.Action, err)
		}
	}
}

// freesNoRow reports whether no drain is under way, and some records will only be parked behind a marker.
// A drain that a crash kept from starting waits for the partitions that have yet to reach that marker.
func (r *Run) freesNoRow(records []*sink.Record) bool {
	isPresent := func(record *sink.Record) bool { return record.Stamp.Version <= r.State.Version }
	return len(records) > 0 && !r.State.Draining && !slices.ContainsFunc(records, isPresent)
}

// advanceIfDue is advance after such records. A partition that is far ahead brings many batches of them, and
// trying every blocked row after each would keep the others from catching up.
func (r *Run) advanceIfDue(ctx context.Context) error {
	marker, err := r.nextMarker(ctx)
	if err != nil {
		return err
	}
	if marker == nil || r.State.IsDue(marker) {
		return r.advance(ctx)
	}
	return r.noteDrained(ctx)
}

// stopWaiting lets batches run side by side again, unless rows are still blocked.
func (r *Run) stopWaiting(ctx context.Context) error {
	parked, err := r.session.HasParked(ctx, AnyVersion)
	if err != nil {
		return err
	}
	if parked {
		return r.noteDrained(ctx)
	}
	r.State.Waiting = false
	r.State.Draining = false
	r.State.Alters = nil
	return r.CommitState(ctx)
}

func (r *Run) noteDrained(ctx context.Context) error {
	if !r.State.Draining {
		return nil
	}
	r.State.Draining = false
	return r.CommitState(ctx)
}

// runMarker does what a marker asks. Every part of it can be done again without harm, since DDL and
// long removals commit by themselves, and the version moves only afterwards.
func (r *Run) runMarker(ctx context.Context, marker *change.Marker) error {
	previous := r.State.Definition
	r.limitIfLate(marker)
	if err := r.takeShard(ctx, marker.Table); err != nil {
		return err
	}
	if err := r.takeRole(ctx); err != nil {
		return err
	}
	if r.Config.History && r.State.Version == 0 {
		if err := r.findReached(ctx); err != nil {
			return err
		}
	}
	canary, err := r.beginMarker(ctx, marker)
	if err != nil {
		return err
	}
	if err := r.act(ctx, marker); err != nil {
		return err
	}
	if marker.Scope == nil { // the table may be new, or its key wider
		if err := r.reserveIDs(ctx); err != nil {
			return err
		}
	}
	return r.Transaction(ctx, func() error {
		if err := r.leaveVersion(ctx, marker, previous); err != nil {
			return err
		}
		r.State.Advance(marker)
		r.State.MarkerLost = marker.Table == nil
		r.State.Begun = 0
		r.State.Draining = true
		r.result.Markers++
		if err := r.chooseCanary(ctx, canary); err != nil {
			return err
		}
		return r.session.DeleteMarker(ctx, marker.Version)
	})
}

// limitIfLate has a marker only define the table if its moment has passed: for a sink that joins in the
// middle of a stream, and for one that has applied the rows of a lost marker and now finds it repeated.
func (r *Run) limitIfLate(marker *change.Marker) {
	joins := r.State.Version == 0 && marker.Version > 1
	repeated := marker.Version == r.State.Version
	if !joins && !repeated || marker.Table == nil {
		return
	}
	marker.Renamed = nil
	if marker.Action == change.Truncate || marker.Action == change.Mark && repeated {
		marker.Action = change.Alter
	}
}

// beginMarker commits what a retry has to know: that the rows which are still blocked must wait for
// the marker's end, and that the canary may be gone. It returns the canary, if the target has it.
func (r *Run) beginMarker(ctx context.Context, marker *change.Marker) (canary change.Row, err error) {
	if err := r.checkCanary(ctx); err != nil {
		return nil, err
	}
	canary = r.State.Canary
	blocked, err := r.session.HasParked(ctx, r.State.Version)
	keepsRows := marker.Action == change.Mark || marker.Action == change.Cancel
	if err != nil || !blocked && (canary == nil || keepsRows) {
		return canary, err
	}
	r.State.Canary = nil
	if blocked {
		r.State.Begun = marker.Version
		r.countOnRead(marker) // a mark supersedes them
	}
	return canary, r.CommitState(ctx)
}

// act runs a marker's action.
func (r *Run) act(ctx context.Context, marker *change.Marker) error {
	r.session.DropPlan()
	if marker.Version < r.State.Reached {
		return nil
	}
	if marker.Version == r.State.Reached && marker.Table != nil { // the table has its columns already
		r.State.Definition = marker.Table
		marker.Renamed = nil
	}
	switch marker.Action {
	case "": // a placeholder
		r.State.Diverge(sink.Divergence{
			Kind:    problem.RecordsLost,
			Reason:  "a marker is missing: it expired before this sink read it, or the target was restored from a backup",
			Through: marker.Version,
		})
		return nil
	case change.Drop:
		return r.drop(ctx, marker)
	case change.Create, change.Truncate:
		return r.startEmpty(ctx, marker)
	case change.Alter:
		r.State.MinVersion = marker.Version
		if err := r.dropClaimsIfRekeyed(ctx, marker); err != nil {
			return err
		}
		return r.define(ctx, marker)
	case change.Cancel:
		return r.cancel(ctx, marker)
	case change.Mark:
		r.beginRead(marker)
		if err := r.defineIfUnsure(ctx, marker); err != nil {
			return err
		}
		return r.openMark(ctx, marker)
	case change.Sweep:
		if err := r.sweep(ctx, marker); err != nil {
			return err
		}
		r.State.NeedsRead = r.State.NeedsRead && marker.Scope != nil
		return r.defineIfUnsure(ctx, marker)
	}
	return sink.ErrUnknownAction
}

// leaveVersion deals with the rows that are still blocked once a marker has acted.
func (r *Run) leaveVersion(ctx context.Context, marker *change.Marker, previous *change.Table) error {
	if marker.Version == r.State.Version {
		return nil
	}
	if !supersedesRows(marker) {
		if err := r.carryParked(ctx, marker, previous); err != nil {
			return err
		}
	}
	return r.session.DeleteParked(ctx, r.State.Version)
}

// supersedesRows reports whether every earlier row is gone from the source after a marker, or comes again.
func supersedesRows(marker *change.Marker) bool {
	switch marker.Action {
	case change.Drop, change.Truncate:
		return true
	case change.Alter:
		return marker.Resync
	case change.Mark:
		return marker.Scope == nil
	}
	return false
}

// startEmpty follows a create or a truncate.
func (r *Run) startEmpty(ctx context.Context, marker *change.Marker) error {
	// A table that the source creates is empty, whatever an earlier one of its name left here.
	if marker.Action == change.Truncate || r.State.Dropped && !marker.Resync {
		if err := r.truncate(ctx, marker); err != nil {
			return err
		}
	}
	accepted := &r.State.Accepted
	accepted.Subjects = slices.DeleteFunc(accepted.Subjects, func(subject string) bool { return subject == droppedSubject })
	if err := r.define(ctx, marker); err != nil || !marker.Unread {
		return err
	}
	// The source had rows before its first record. The target is taken to have them if it has any
	// rows at all, unless those are known to be other writers'.
	hasRows, err := r.hasRows(ctx)
	if err == nil {
		hasRows, err = r.hasRowsInShard(ctx, hasRows)
	}
	if err == nil && (!hasRows || len(r.others) > 0 && r.State.Tracked) {
		r.State.NoteUnfilled(marker.Version)
	}
	return err
}

func (r *Run) define(ctx context.Context, marker *change.Marker) error {
	r.session.DropPlan()
	r.noteHidden(marker)
	if r.Config.History {
		return r.defineHistory(ctx, marker)
	}
	marker, err := r.besideOthers(ctx, marker)
	if err != nil {
		return err
	}
	return r.session.Define(ctx, marker)
}

// defineIfUnsure is define for a mark or a sweep. Those with a scope come with every cascade, so they
// skip the look at the catalog if their definition is one that the target has taken already.
func (r *Run) defineIfUnsure(ctx context.Context, marker *change.Marker) error {
	if marker.Scope != nil && r.State.FailedFrom == nil && r.knowsDefinition(marker) {
		return nil
	}
	return r.define(ctx, marker)
}
