package sqlsink

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/sink"
)

// apply takes a batch as far as the barrier allows, and parks the rest.
func (r *Run) apply(ctx context.Context) error {
	if r.batch.NoBookkeeping {
		return r.applySamples(ctx)
	}
	if err := r.prepare(ctx); err != nil {
		return err
	}
	if r.State.Halted() {
		r.committed = sink.Halted(r.batch)
		return nil
	}
	if err := r.defineByRecords(ctx); err != nil {
		return err
	}
	if err := r.reserveIDsIfDue(ctx); err != nil {
		return err
	}
	records := r.State.Unapplied(r.batch.Records)
	r.result.Skipped += len(r.batch.Records) - len(records)
	if !r.exclusive && (r.State.Waiting || slices.ContainsFunc(records, r.meetsBarrier)) {
		return ErrNeedsAllLocks
	}
	// Even a batch with nothing new has one round, to go on with a marker that an earlier invocation left.
	for first := true; first || len(records) > 0; first = false {
		var now []*sink.Record
		now, records = r.split(records)
		step := r.advance
		if r.freesNoRow(now) {
			step = r.advanceIfDue
		}
		if err := r.Transaction(ctx, func() error { return r.admit(ctx, now) }); err != nil {
			return err
		}
		if r.State.Waiting {
			if err := step(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// prepare loads the bookkeeping, and brings it up to date with the target and with the batch's stream.
func (r *Run) prepare(ctx context.Context) error {
	if err := r.load(ctx); err != nil {
		return err
	}
	if err := r.checkTarget(ctx); err != nil {
		return err
	}
	if err := r.noteCutoff(ctx); err != nil {
		return err
	}
	if err := r.defineNewTarget(ctx); err != nil {
		return err
	}
	if err := r.enterStream(ctx); err != nil {
		return err
	}
	if r.State.NoteFork(r.batch.Records) {
		return r.CommitState(ctx)
	}
	return nil
}

// enterStream starts the bookkeeping afresh if the topic or capture's state was created again.
func (r *Run) enterStream(ctx context.Context) error {
	newest := r.State.NewestStream(r.batch.Records)
	if newest == r.State.Stream {
		return nil
	}
	if err := r.RequireAllLocks(); err != nil {
		return err
	}
	return r.Transaction(ctx, func() error {
		r.State.EnterStream(newest)
		return r.clearStream(ctx)
	})
}

// defineByRecords has the table extended for each schema that another tool's records carry.
func (r *Run) defineByRecords(ctx context.Context) error {
	if r.Config.SchemaEvolution == config.EvolveNone {
		return nil
	}
	var last *change.Table
	for i := range r.batch.Records {
		record := &r.batch.Records[i]
		if record.Definition == nil || record.Definition == last || record.Err != nil {
			continue
		}
		last = record.Definition
		if err := r.session.Extend(ctx, record); err != nil {
			return err
		}
	}
	return nil
}

// meetsBarrier reports whether a record is a marker that has yet to run, or comes after one.
func (r *Run) meetsBarrier(record *sink.Record) bool {
	return record.Marker != nil && !r.hasRun(record.Marker) || record.Stamp.Version > r.State.Version
}

// split returns the records up to each partition's next marker, so that those behind it need not
// be parked if the marker can run. If no partition can go on, it returns them all.
func (r *Run) split(records []*sink.Record) (now, later []*sink.Record) {
	if !r.exclusive {
		return records, nil
	}
	stopped := map[int32]bool{}
	for _, record := range records {
		partition := record.Raw.Partition
		ahead := record.Stamp.Version > r.State.Version
		isNextMarker := record.Marker != nil && r.State.Cursors[partition].Version <= r.State.Version
		if stopped[partition] || ahead && !isNextMarker {
			later = append(later, record)
		} else {
			now = append(now, record)
		}
		stopped[partition] = stopped[partition] || ahead
	}
	if len(now) == 0 {
		return later, nil
	}
	return now, later
}

// admit moves the fence past records, and places them.
func (r *Run) admit(ctx context.Context, records []*sink.Record) error {
	if err := r.pass(ctx, records); err != nil {
		return err
	}
	return r.place(ctx, records)
}

// place writes, parks or rejects each of some records that the fence has passed.
func (r *Run) place(ctx context.Context, records []*sink.Record) error {
	current := make([]*sink.Record, 0, len(records))
	var skipped, faulty []*sink.Record
	ahead := map[int64][]*sink.Record{}
	for _, record := range records {
		switch version := record.Stamp.Version; {
		case record.Marker != nil:
			if err := r.storeMarker(ctx, record); err != nil {
				return err
			}
		// A record at fault still shows a resync that the source has its key, so it waits for its marker too.
		case record.Err != nil && (version <= r.State.Version || lacksKey(record)):
			r.reject(record, record.Err)
			faulty = append(faulty, record)
		case record.Op == change.Withheld:
			r.result.Skipped++
		case r.State.IsObsolete(record):
			if err := r.RequireAllLocks(); err != nil {
				return err
			}
			r.result.Skipped++
			r.State.NoteObsolete()
		// Even a change that the sink skips is parked, since it shows a resync that the source has its
		// key. A skipped delete shows nothing, and must not replace a parked change.
		case version > r.State.Version && (record.Op != change.Delete || !r.Config.Skips(change.Delete)):
			ahead[version] = append(ahead[version], record)
		case r.Config.Skips(record.Op):
			skipped = append(skipped, record)
		default:
			current = append(current, record)
		}
	}
	for _, version := range slices.Sorted(maps.Keys(ahead)) {
		if err := r.parkAhead(ctx, version, ahead[version]); err != nil {
			return err
		}
	}
	r.result.Skipped += len(skipped)
	if err := r.noteSeen(ctx, append(skipped, faulty...)); err != nil {
		return err
	}
	if r.Config.ReadsPlainTopics() {
		return r.writePlain(ctx, current)
	}
	return r.writeCurrent(ctx, current)
}

// pass moves the cursors, and notices what retention or a restored backup took.
func (r *Run) pass(ctx context.Context, records []*sink.Record) error {
	noted, err := r.State.Pass(ctx, r.batch, records)
	if err != nil {
		return err
	}
	for i, record := range records {
		if partition := record.Raw.Partition; i == 0 || partition != records[i-1].Raw.Partition {
			r.moved[partition] = r.State.Cursors[partition]
		}
	}
	if noted {
		return r.RequireAllLocks()
	}
	return nil
}

// writeCurrent writes the rows of the present version, and parks those that cannot be written yet.
func (r *Run) writeCurrent(ctx context.Context, records []*sink.Record) error {
	if len(records) == 0 {
		return nil
	}
	if r.State.HasDefinition() && len(r.State.Definition.Key) == 0 {
		r.result.Skipped += len(records) // its marker has marked the table as diverged
		return nil
	}
	if r.Config.History && r.State.Waiting {
		// No change replaces an earlier one here, so none may overtake those that are still parked.
		parked, err := r.session.HasParked(ctx, r.State.Version)
		if err != nil {
			return err
		}
		if parked {
			return r.park(ctx, r.State.Version, records)
		}
	}
	merged := r.merge(records)
	if r.State.Waiting && !r.Config.History {
		if err := r.unparkKeys(ctx, merged); err != nil {
			return err
		}
	}
	blocked, err := r.writeScreened(ctx, merged, records)
	if err != nil {
		return err
	}
	return r.park(ctx, r.State.Version, blocked)
}

// writeScreened writes the merged changes but for those that would harm someone else's rows, and keeps
// a canary. The history is the changes before they were merged.
func (r *Run) writeScreened(ctx context.Context, merged, history []*sink.Record) (blocked []*sink.Record, err error) {
	if len(merged) == 0 {
		return nil, nil
	}
	if r.State.Version < r.State.Reached {
		r.result.Skipped += len(history)
		return nil, nil
	}
	if err := r.takeRole(ctx); err != nil { // someone may just have created the table
		return nil, err
	}
	merged, err = r.screen(ctx, merged, history)
	if err != nil {
		return nil, err
	}
	replace, err := r.guardCanary(ctx, merged)
	if err != nil {
		return nil, err
	}
	if r.Config.History {
		blocked, err = r.write(ctx, changesTo(merged, history))
	} else {
		blocked, err = r.write(ctx, merged)
	}
	if err != nil || !replace {
		return blocked, err
	}
	return blocked, r.chooseCanary(ctx, r.lastUpserted(merged))
}

var errBlocked = errors.New("another row holds one of its unique values")

// applySamples is for sample events: with no bookkeeping, nothing can wait and markers only define the table.
func (r *Run) applySamples(ctx context.Context) error {
	if err := r.defineByRecords(ctx); err != nil {
		return err
	}
	var records []*sink.Record
	for i := range r.batch.Records {
		switch record := &r.batch.Records[i]; {
		case record.Marker != nil:
			r.result.Markers++
			if err := r.define(ctx, &change.Marker{Table: record.Marker.Table}); err != nil {
				return err
			}
		case record.Err != nil:
			r.reject(record, record.Err)
		case r.Config.Skips(record.Op):
			r.result.Skipped++
		default:
			records = append(records, record)
		}
	}
	return r.Transaction(ctx, func() error {
		merged := r.merge(records)
		if r.Config.History {
			merged = changesTo(merged, records)
		}
		blocked, err := r.writeUntangling(ctx, merged)
		for _, record := range blocked {
			r.reject(record, errBlocked)
		}
		return err
	})
}
