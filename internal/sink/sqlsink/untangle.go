package sqlsink

import (
	"context"

	"github.com/binwake/binwake/internal/sink"
)

// maxUntangleRounds bounds the search for a set of rows that block only each other.
const maxUntangleRounds = 8

// writeUntangling is write, and then writes the blocked rows whose unique values are held by rows
// that are blocked themselves, as after a swap. It returns the rows that still have to wait.
//
// Each round tries all candidates together. If some fail even so, a row outside the set is in their
// way, and the next round goes without them.
func (r *Run) writeUntangling(ctx context.Context, records []*sink.Record) (waiting []*sink.Record, err error) {
	candidates, err := r.write(ctx, records)
	if r.Config.History { // its rows wait for no unique value, and none may be deleted
		return candidates, err
	}
	for round := 0; err == nil && round < maxUntangleRounds && len(candidates) > 1; round++ {
		var blocked []*sink.Record
		blocked, err = r.replaceTogether(ctx, candidates)
		if err != nil || len(blocked) == 0 {
			return waiting, err
		}
		waiting = append(waiting, blocked...)
		candidates, err = r.write(ctx, without(candidates, blocked)) // what is left may need no deletes at all
	}
	return append(waiting, candidates...), err
}

// replaceTogether deletes the old rows of some records and inserts the new ones. If any insert is
// blocked, it undoes all of that, and returns the records that were.
func (r *Run) replaceTogether(ctx context.Context, records []*sink.Record) (blocked []*sink.Record, err error) {
	const savepoint = "untangle"
	if err := r.session.Savepoint(ctx, savepoint); err != nil {
		return nil, err
	}
	result := r.result
	rejected := len(r.rejected)
	w := writer{Run: r}
	err = w.byPlan(ctx, records, func(ctx context.Context, plan Plan, records []*sink.Record) error {
		return w.byKeys(ctx, records, func(some []*sink.Record) error {
			return w.deleteGuarded(ctx, plan, some, func(rows Rows) error { return rows.Delete(ctx) })
		})
	})
	if err != nil {
		return nil, err
	}
	blocked, err = r.write(ctx, records)
	if err != nil {
		return nil, err
	}
	if len(blocked) == 0 {
		return nil, r.session.Release(ctx, savepoint)
	}
	// In a table that cannot roll back, the rows stay deleted, and come back when they can be written.
	r.result = result
	r.rejected = r.rejected[:rejected]
	return blocked, r.session.RollbackTo(ctx, savepoint)
}
