package sqlsink

import (
	"context"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/sink"
)

// Under `mode: history` the table has a row for each version of a source's row. A change ends the current
// version of its key, and unless it is a delete, inserts the next. Nothing else is ever written.
//
// The latest version of a key holds the position of the last record that was applied to that key. So the table
// itself tells a repeated record from a new one, whatever has become of the bookkeeping: see position.go.

// Version is what the table has of one.
type Version struct {
	// Number is 0 if there is none.
	Number int64
	// Time is when it ended, or if it is Current when it began, in Unix milliseconds.
	Time     int64
	Current  bool
	Position string
}

// Ending ends a version.
type Ending struct {
	// Number is that of the version. It is 0 for a marker, which ends many.
	Number int64
	// Time is in UTC, as both engines read it. Neither it nor Position has a character that needs escaping.
	Time, Position string
}

// timeline is one key's way through a batch.
type timeline struct {
	stored Version
	// position and time are those of the key's last change.
	position position
	time     int64
	// row is the current version's, if a record of the batch has shown it.
	row *sink.Record
	// inserted is the current version, if the batch has begun it.
	inserted *sink.Record
}

// repeats reports whether a record was applied to the key before.
func (t *timeline) repeats(at position, time int64) bool {
	switch {
	case t.stored.Number == 0 && t.time == 0:
		return false
	case at.lineage != t.position.lineage: // the offsets of two streams say nothing of each other
		return time <= t.time
	case at.change != 0 && at.change <= t.position.change && time <= t.time: // capture has sent it again
		return true
	}
	return !at.after(t.position)
}

// versions is what a batch does to the table.
type versions struct {
	endings []Ending
	inserts []*sink.Record
	// names are those of the last insert, which the next one shares if it can.
	names []string
}

// add takes in a key's next change.
func (v *versions) add(t *timeline, record *sink.Record, at position) {
	if at.lineage == t.position.lineage {
		at.change = max(at.change, t.position.change) // a read has none
	}
	// Commits are not always logged in the order of their times, and a read's is by capture's clock.
	t.time = max(t.time, timeOf(record))
	t.position = at
	time, stamp := timeText(t.time), at.String()
	switch {
	case t.inserted != nil:
		last := t.inserted.Row.Values[len(t.inserted.Row.Values)-2:]
		last[0] = change.TextValue(time)
		last[1] = change.TextValue(stamp)
	case t.stored.Current:
		v.endings = append(v.endings, Ending{Number: t.stored.Number, Time: time, Position: stamp})
	}
	t.stored.Current = false
	t.row = nil
	t.inserted = nil
	if !WritesRow(record) {
		return
	}
	if n := len(record.Row.Names); len(v.names) != n+3 || !slices.Equal(v.names[:n], record.Row.Names) {
		v.names = slices.Concat(record.Row.Names, []string{ValidFromColumn, ValidToColumn, PositionColumn})
	}
	version := *record
	own := change.Row{change.TextValue(time), {}, change.TextValue(stamp)}
	version.Row = format.Fields{Names: v.names, Values: slices.Concat(record.Row.Values, own)}
	v.inserts = append(v.inserts, &version)
	t.row = record
	t.inserted = &version
}

// writeVersions is write for a history. It takes every change to a key, in their order.
func (r *Run) writeVersions(ctx context.Context, records []*sink.Record) (blocked []*sink.Record, _ error) {
	if waits, err := r.awaitsMarker(ctx, records); err != nil || waits {
		return records, err
	}
	latest := r.merge(records)
	timelines, err := r.readTimelines(ctx, latest)
	if err != nil {
		return nil, err
	}
	if err := r.findUnchanged(ctx, timelines, records); err != nil {
		return nil, err
	}
	var v versions
	lineage := r.lineage()
	for _, record := range records {
		t, at := timelines[identity(record)], r.positionOf(lineage, record)
		if t.repeats(at, timeOf(record)) || record.Op == change.Read && sameRow(t.row, record) {
			r.result.Skipped++
			continue
		}
		v.add(t, record, at)
		if !WritesRow(record) {
			r.result.Deleted++
		}
	}
	if err := r.storeVersions(ctx, &v); err != nil {
		return nil, err
	}
	if err := r.claim(ctx, latest); err != nil {
		return nil, err
	}
	return nil, r.noteSeen(ctx, latest)
}

// awaitsMarker reports whether some of the records need what a lost marker would have done. All of them then
// wait, as a key's changes have to be applied in their order.
func (r *Run) awaitsMarker(ctx context.Context, records []*sink.Record) (bool, error) {
	if !r.State.MarkerLost {
		return false, nil
	}
	rejected := len(r.rejected)
	w := writer{Run: r}
	err := w.byPlan(ctx, slices.Clone(records), func(context.Context, Plan, []*sink.Record) error { return nil })
	r.rejected = r.rejected[:rejected]
	return len(w.blocked) > 0, err
}

// readTimelines starts one for each of some distinct keys, by their identities.
func (r *Run) readTimelines(ctx context.Context, records []*sink.Record) (map[string]*timeline, error) {
	timelines := make(map[string]*timeline, len(records))
	for _, record := range records {
		timelines[identity(record)] = &timeline{}
	}
	err := r.byKeyPlan(ctx, records, func(plan Plan, some []*sink.Record) error {
		return plan.Latest(ctx, some, func(record *sink.Record, v Version) {
			*timelines[identity(record)] = timeline{stored: v, position: parsePosition(v.Position), time: v.Time}
		})
	})
	return timelines, err
}

// findUnchanged gives its row to each timeline whose first new record is a read of just what the table has.
func (r *Run) findUnchanged(ctx context.Context, timelines map[string]*timeline, records []*sink.Record) error {
	var reads []image
	compared := existingRows{}
	begun := map[*timeline]bool{}
	lineage := r.lineage()
	for _, record := range records {
		t := timelines[identity(record)]
		if !t.stored.Current || begun[t] || t.repeats(r.positionOf(lineage, record), timeOf(record)) {
			continue
		}
		begun[t] = true
		if record.Op == change.Read {
			reads = append(reads, image{record.Row, record})
			compared[identity(record)] = &sink.ExistingRow{}
		}
	}
	if err := r.compareAll(ctx, compared, reads); err != nil {
		return err
	}
	for _, read := range reads {
		if id := identity(read.record); compared[id].Matches {
			timelines[id].row = read.record
		}
	}
	return nil
}

// sameRow reports whether two records have the same row. The first may be nil.
func sameRow(a, b *sink.Record) bool {
	return a != nil && format.SameNames(a.Row.Names, b.Row.Names) && slices.Equal(a.Row.Values, b.Row.Values)
}

// storeVersions ends a version even if the target then refuses the next, since the source's row has changed.
func (r *Run) storeVersions(ctx context.Context, v *versions) error {
	if len(v.endings) > 0 {
		if err := r.checkCanaryBeforeDelete(ctx); err != nil {
			return err
		}
	}
	for some := range slices.Chunk(v.endings, maxStatementKeys) {
		if err := r.session.EndVersions(ctx, some); err != nil {
			return err
		}
	}
	w := writer{Run: r}
	if err := w.byPlan(ctx, v.inserts, w.upsert); err != nil {
		return err
	}
	if len(v.inserts) > 0 && r.State.Role == sink.NoRole && !r.batch.NoBookkeeping {
		return errNoRole
	}
	return nil
}

// changesTo returns those of some records that have the key of one of some others.
func changesTo(keys, records []*sink.Record) []*sink.Record {
	wanted := make(map[string]bool, len(keys))
	for _, record := range keys {
		wanted[identity(record)] = true
	}
	return slices.DeleteFunc(slices.Clone(records), func(record *sink.Record) bool { return !wanted[identity(record)] })
}
