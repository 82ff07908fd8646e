package sqlsink

import (
	"context"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/budget"
)

// existingRows holds, by the identity of their keys, the rows that are in the way of some changes.
type existingRows map[string]*sink.ExistingRow

// screen returns those of the merged changes that harm no row of someone else's, and holds the others.
func (r *Run) screen(ctx context.Context, merged, history []*sink.Record) ([]*sink.Record, error) {
	o := r.ownership()
	existing, err := r.findExisting(ctx, o, merged, history)
	if err != nil || len(existing) == 0 && len(r.State.Held) == 0 {
		return merged, err
	}
	var passed, adopted, kept []*sink.Record
	for _, record := range merged {
		wasHeld := r.State.Held.Release(record.Key.Values) // this change replaces the one that was
		if wasHeld && !r.exclusive {
			return nil, ErrNeedsAllLocks
		}
		verdict := sink.Apply
		row := existing[identity(record)]
		if row != nil {
			verdict = o.Judge(*row, !WritesRow(record))
		}
		if verdict == sink.Apply {
			passed = append(passed, record)
			if row != nil {
				adopted = append(adopted, record)
			}
			continue
		}
		kept = append(kept, record)
		if verdict == sink.HoldCollision && row.Writer == "" {
			row.Writer = r.untrackedOwner()
		}
		if hold := verdict.Hold(*row, r.State.Version); hold != nil {
			if err := r.hold(record, hold); err != nil {
				return nil, err
			}
		}
	}
	r.result.Skipped += len(kept)
	if err := r.adoptRows(ctx, adopted); err != nil {
		return nil, err
	}
	return passed, r.noteSeen(ctx, kept) // so that no sweep takes the rows in their way for stale
}

// guardsRows reports whether an upsert has to fail on a live row that the writer has not claimed. The screen does
// not see a row that the target has yet to commit, or makes a moment later.
func (r *Run) guardsRows() bool { return r.State.Claims && r.ownership().Guards() }

// adoptRows claims the rows that the screen has found free to take, so that they pass that guard.
func (r *Run) adoptRows(ctx context.Context, records []*sink.Record) error {
	if !r.guardsRows() {
		return nil
	}
	return r.byKeyPlan(ctx, records, func(plan Plan, some []*sink.Record) error {
		rows, err := plan.Rows(some)
		if err != nil {
			return err
		}
		return rows.Claim(ctx)
	})
}

// deletable is the guard of a delete: it leaves out the records that have no row of the writer's. A statement with
// such a key could only reach a row that the target has made since the screen, or has yet to commit.
func (r *Run) deletable(ctx context.Context, plan Plan, records []*sink.Record) ([]*sink.Record, error) {
	if !r.guardsRows() {
		return records, nil
	}
	rows, err := plan.Rows(records)
	if err != nil {
		return nil, err
	}
	own, err := rows.CountOwn(ctx)
	switch {
	case err != nil || own == 0:
		return nil, err
	case own >= len(records):
		return records, nil
	}
	half := len(records) / 2
	first, err := r.deletable(ctx, plan, records[:half])
	if err != nil {
		return nil, err
	}
	second, err := r.deletable(ctx, plan, records[half:])
	return slices.Concat(first, second), err
}

// contestAhead holds the inserts that meet a row as they are parked. A route that is not tracked knows such a
// row for someone else's only by the insert, which the next change to its key replaces.
func (r *Run) contestAhead(ctx context.Context, version int64, merged, history []*sink.Record) error {
	isInsert := func(record *sink.Record) bool { return record.Op == change.Insert }
	if !r.guardsRows() || r.State.Tracked || !slices.ContainsFunc(history, isInsert) {
		return nil
	}
	existing, err := r.findExisting(ctx, r.ownership(), merged, history)
	if r.sink.faultOf(err) == Misfit { // the marker brings another key, and so a resync
		return nil
	}
	for i := 0; err == nil && i < len(merged); i++ {
		if row := existing[identity(merged[i])]; row != nil && row.Contested && !row.Matches && row.Writer == "" {
			err = r.hold(merged[i], sink.HoldFound.Hold(*row, version))
		}
	}
	return err
}

func (r *Run) hold(record *sink.Record, hold *sink.Hold) error {
	if err := r.RequireAllLocks(); err != nil {
		return err
	}
	return r.State.Hold(r.Route, r.Config.Name, record, *hold)
}

// untrackedOwner names the other writer to which every unclaimed row belongs, if there is one.
func (r *Run) untrackedOwner() string {
	for _, w := range r.others {
		if w.Owner && !w.Tracked && !w.Dropped {
			return r.group.NameOf(w.Group)
		}
	}
	return ""
}

// findExisting returns the rows under some records' keys that the route has not claimed.
func (r *Run) findExisting(ctx context.Context, o sink.Ownership, merged, history []*sink.Record) (existingRows, error) {
	// The rows of a table that the source has dropped are free to take, as they are after a rename.
	writers := map[uint64]string{}
	for _, w := range r.others {
		if !w.Dropped {
			writers[writerID(w.Group)] = r.group.NameOf(w.Group)
		}
	}
	if !r.State.Claims || len(writers) == 0 && !o.Guards() {
		return nil, nil
	}
	found := existingRows{}
	err := r.byKeyPlan(ctx, merged, func(plan Plan, some []*sink.Record) error {
		return plan.Claimants(ctx, some, func(record *sink.Record, claimant uint64) {
			contested := r.State.Held.Contests(record.Key.Values)
			found[identity(record)] = &sink.ExistingRow{Writer: writers[claimant], Contested: contested}
		})
	})
	if err != nil || len(found) == 0 || !o.Guards() {
		return found, err
	}
	return found, r.compareExisting(ctx, found, history)
}

// image is a row as a record has it, before or after its change.
type image struct {
	format.Fields
	record *sink.Record
}

// compareExisting compares the unclaimed rows with every whole row that the source is known to have had
// under their keys. One that equals any of those is a copy of the source's, and so may be overwritten.
func (r *Run) compareExisting(ctx context.Context, existing existingRows, history []*sink.Record) error {
	isWhole := func(fields format.Fields) bool {
		return r.State.Definition != nil && len(fields.Names) == len(r.State.Definition.Columns)
	}
	var images []image
	for _, record := range history {
		row := existing[identity(record)]
		if row == nil || row.Writer != "" {
			continue
		}
		const what = "a record that has to be compared with the target's row"
		if refusal := budget.OfProcess().Check(what, sizeOf(record.Raw), budget.Costly); refusal != nil {
			return refusal
		}
		// An insert shows that the source's row is new, so the one that was there is another. A resync's
		// read shows that only to a route with all its claims: any other may have written the row itself.
		row.Contested = row.Contested || record.Op == change.Insert || record.Op == change.Read && r.State.Tracked
		if WritesRow(record) || isWhole(record.Row) {
			images = append(images, image{record.Row, record})
		}
		if isWhole(record.Before) {
			images = append(images, image{record.Before, record})
		}
	}
	return r.compareAll(ctx, existing, images)
}

// compareAll notes which of the rows equal one of their images.
func (r *Run) compareAll(ctx context.Context, existing existingRows, images []image) error {
	for len(images) > 0 {
		n := 1
		for n < len(images) && format.SameNames(images[0].Names, images[n].Names) {
			n++
		}
		if err := r.compareImages(ctx, existing, images[:n]); err != nil {
			return err
		}
		images = images[n:]
	}
	return nil
}

// compareImages is compareAll for images with the same columns.
func (r *Run) compareImages(ctx context.Context, existing existingRows, images []image) error {
	plan, err := r.session.Plan(ctx, keyOnly(images[0].record))
	if err != nil {
		return err
	}
	table := &change.Table{Key: images[0].record.Key.Names}
	var positions []int
	for at, name := range images[0].Names {
		if column := plan.Column(name); column != nil {
			table.Columns = append(table.Columns, *column)
			table.Columns[len(positions)].Name = name // the target may spell it in another way
			positions = append(positions, at)
		}
	}
	table.Key = caseless.Resolve(table, table.Key) // another tool may spell it in two ways
	key, keyed := table.Positions(table.Key)
	if !keyed {
		return nil // writing them rejects these records
	}
	rows := make([]change.Row, len(images))
	equal := map[string]int{} // by key, how many of its images equal the target's row
	for i, image := range images {
		rows[i] = image.Values.Pick(positions)
		for j := range rows[i] {
			rows[i][j], _ = image.record.ReadValue(&table.Columns[j], rows[i][j]) // a value at fault equals nothing
		}
		equal[rows[i].Pick(key).Identity()]++
	}
	differing, err := r.session.Compare(ctx, table, rows)
	for _, d := range differing {
		equal[d.Key.Identity()]--
	}
	for i, image := range images {
		row := existing[identity(image.record)]
		row.Compared = true
		row.Matches = row.Matches || equal[rows[i].Pick(key).Identity()] > 0
	}
	return err
}
