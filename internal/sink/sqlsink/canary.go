package sqlsink

import (
	"context"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// The canary is one row that the sink wrote and has not deleted. If the target lacks it, someone has
// emptied the table or created it again, which the bookkeeping cannot otherwise show. Inspect looks
// for it, and so does a batch before it writes that row again, which would hide the loss.

const emptiedTableReason = "rows that the sink wrote are gone: someone deleted them, or created the table again"

// hasRow reports whether the target has a row with a key of the table's definition.
func (r *Run) hasRow(ctx context.Context, key change.Row) (found bool, err error) {
	if r.State.Definition == nil || len(key) == 0 || len(key) != len(r.State.Definition.Key) {
		return false, nil
	}
	err = r.attempt(ctx, func() (err error) {
		found, err = r.session.HasRow(ctx, key)
		return err
	})
	// A key that the table refuses is of a type that its column no longer has.
	if fault := r.sink.faultOf(err); fault == Missing || fault == BadRow {
		return false, nil
	}
	return found, err
}

// checkCanary notes the loss of the canary.
func (r *Run) checkCanary(ctx context.Context) error {
	if r.State.Canary == nil {
		return nil
	}
	if found, err := r.hasRow(ctx, r.State.Canary); err != nil || found {
		return err
	}
	r.State.Canary = nil
	r.State.Diverge(sink.Divergence{Kind: problem.RowsLost, Reason: emptiedTableReason, Through: r.State.Version})
	return r.RequireAllLocks()
}

// guardCanary checks the canary if some records touch it, and reports whether another has to be chosen after them.
func (r *Run) guardCanary(ctx context.Context, records []*sink.Record) (replace bool, err error) {
	if !r.State.HasDefinition() {
		return false, nil
	}
	texts := make([]string, len(r.State.Canary))
	for i, v := range r.State.Canary {
		texts[i] = v.String() // which is how a record spells it
	}
	at := slices.IndexFunc(records, func(record *sink.Record) bool {
		return slices.EqualFunc(record.Key.Values, texts, func(v change.Value, text string) bool { return v.String() == text })
	})
	if at >= 0 {
		if err := r.checkCanary(ctx); err != nil {
			return false, err
		}
	}
	deletesIt := at >= 0 && !WritesRow(records[at])
	if deletesIt || r.State.Canary == nil && slices.ContainsFunc(records, WritesRow) {
		return true, r.RequireAllLocks()
	}
	return false, nil
}

// checkCanaryBeforeDelete and replaceDeletedCanary keep the sink from taking its own delete for a loss.
// A delete can reach the canary under another spelling of its key, or as part of a sweep.
func (r *Run) checkCanaryBeforeDelete(ctx context.Context) error {
	if r.deleted {
		return nil
	}
	r.deleted = true
	// If the canary is gone, replaceDeletedCanary has the batch start again with all locks, and that try looks first.
	if !r.exclusive {
		return nil
	}
	return r.checkCanary(ctx)
}

func (r *Run) replaceDeletedCanary(ctx context.Context) error {
	deleted := r.deleted
	r.deleted = false
	if !deleted || r.State.Canary == nil {
		return nil
	}
	if found, err := r.hasRow(ctx, r.State.Canary); err != nil || found {
		return err
	}
	if err := r.RequireAllLocks(); err != nil {
		return err
	}
	return r.chooseCanary(ctx, nil)
}

// lastUpserted returns the key of the last record that is no delete, or nil.
func (r *Run) lastUpserted(records []*sink.Record) change.Row {
	definition := r.State.Definition
	var columns []*change.Column
	for _, name := range definition.Key {
		columns = append(columns, definition.Column(name))
	}
	for _, record := range slices.Backward(records) {
		if WritesRow(record) && slices.Equal(record.Key.Names, definition.Key) {
			key, _ := ExactKey(record, columns) // nil for one that was rejected
			return key
		}
	}
	return nil
}

// chooseCanary takes a candidate if the target has its row, and else any row that has to be the sink's.
func (r *Run) chooseCanary(ctx context.Context, candidate change.Row) error {
	r.State.Canary = nil
	if r.State.Dropped || r.State.MarkerLost {
		return nil
	}
	found, err := r.tryCanary(ctx, candidate)
	// A table that is shared, or known to differ, may have rows which someone is right to delete.
	if err != nil || found || r.State.Claims || r.State.Shard != nil || r.State.Role != sink.Owner || r.State.Diverged != nil {
		return err
	}
	table, err := r.session.ReadTable(ctx, r.State.Definition)
	if err != nil || !table.Keyed {
		return err
	}
	candidate, err = table.AnyKey(ctx)
	if err != nil {
		return err
	}
	// The target may store the key in another type, from which not every value finds its way back.
	_, err = r.tryCanary(ctx, candidate)
	return err
}

// tryCanary makes a key the canary if the target has its row.
func (r *Run) tryCanary(ctx context.Context, key change.Row) (found bool, err error) {
	found, err = r.hasRow(ctx, key)
	if found {
		r.State.Canary = key
	}
	return found, err
}
