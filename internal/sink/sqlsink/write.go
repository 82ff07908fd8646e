package sqlsink

import (
	"context"
	"errors"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/sink"
)

// SoftDelete is the Op of a delete that is written as an upsert of its last row.
const SoftDelete change.Op = "soft"

// WritesRow reports whether a record has a row to write.
func WritesRow(record *sink.Record) bool { return record.Op != change.Delete }

// write applies changes to distinct keys, and returns those that are blocked. Deletes go first, as
// they can only free unique values.
func (r *Run) write(ctx context.Context, records []*sink.Record) (blocked []*sink.Record, err error) {
	if r.Config.History {
		return r.writeVersions(ctx, records)
	}
	var deletes []*sink.Record
	upserts := make([]*sink.Record, 0, len(records))
	for _, record := range records {
		switch {
		case WritesRow(record):
			upserts = append(upserts, record)
		case r.keepsRow(record): // so a row that came and went within one batch is kept too
			kept := *record
			kept.Op = SoftDelete
			upserts = append(upserts, &kept)
		default:
			deletes = append(deletes, record)
		}
	}
	w := writer{Run: r}
	before := r.result.Upserted + r.result.Deleted
	if err := w.byPlan(ctx, deletes, w.delete); err != nil {
		return nil, err
	}
	if err := w.byPlan(ctx, upserts, w.upsertUnreferenced); err != nil {
		return nil, err
	}
	wrote := r.result.Upserted+r.result.Deleted > before
	if wrote && r.State.Role == sink.NoRole && !r.batch.NoBookkeeping {
		return nil, errNoRole
	}
	written := upserts
	if len(w.unwritten) > 0 && r.guardsRows() { // the row under such a key may be one that the target has just made
		written = without(upserts, w.unwritten)
	}
	if err := r.claim(ctx, written); err != nil {
		return nil, err
	}
	return w.blocked, r.noteSeen(ctx, upserts)
}

// keepsRow reports whether a delete is soft, and its record has the whole row.
func (r *Run) keepsRow(deleted *sink.Record) bool {
	return r.Config.Deletes == config.DeletesSoft && r.State.HasDefinition() &&
		len(deleted.Row.Names) == len(r.State.Definition.Columns)
}

// writer is one pass over some records.
type writer struct {
	*Run
	// keysOnly asks for plans that can only match rows.
	keysOnly bool
	// unwritten holds the records whose upserts were refused, and blocked those that have to wait.
	unwritten, blocked []*sink.Record
}

// byPlan calls write for each stretch of records that share a plan.
func (w *writer) byPlan(
	ctx context.Context, records []*sink.Record, write func(context.Context, Plan, []*sink.Record) error,
) error {
	for len(records) > 0 {
		first := records[0]
		n := 1
		for n < len(records) && sameFields(first, records[n]) {
			n++
		}
		if w.keysOnly {
			first = keyOnly(first)
		}
		plan, err := w.session.Plan(ctx, first)
		switch {
		case errors.Is(err, ErrBadRecord):
			for _, record := range records[:n] {
				w.reject(record, err)
			}
		case w.State.MarkerLost && w.sink.faultOf(err) == Misfit:
			// Only a later marker can cure this, and failing would keep it from being read.
			w.blocked = append(w.blocked, records[:n]...)
		case err != nil:
			return err
		default:
			w.sortForIndex(records[:n])
			if err := write(ctx, plan, records[:n]); err != nil {
				return err
			}
		}
		records = records[n:]
	}
	return nil
}

// sameFields reports whether one plan serves two records that are both deletes, or both not.
func sameFields(a, b *sink.Record) bool {
	return format.SameNames(a.Key.Names, b.Key.Names) && (!WritesRow(a) || format.SameNames(a.Row.Names, b.Row.Names))
}

// keyOnly stands in for a record where a plan for its key will do.
func keyOnly(record *sink.Record) *sink.Record {
	return &sink.Record{Entry: format.Entry{Op: change.Delete, Key: record.Key}}
}

// upsert writes rows. If a statement fails over one of them, it halves them to find which.
func (w *writer) upsert(ctx context.Context, plan Plan, records []*sink.Record) error {
	for statement := range plan.Upserts(records) {
		some := statement.Records
		err := w.attempt(ctx, func() error { return statement.Exec(ctx) })
		switch fault, half := w.sink.faultOf(err), len(some)/2; {
		case err == nil:
			w.count(some)
		case fault == Conflict && !w.exclusive:
			// Only a run with all locks can park a row. It also writes them in the source's order.
			w.sink.conflicted.Store(w.ID, struct{}{})
			w.noteSliced(err)
			err = ErrNeedsAllLocks
		case fault != Conflict && fault != BadRow:
		case half == 0:
			err = w.refused(ctx, plan, some[0], err)
		default:
			err = w.upsert(ctx, plan, some[:half])
			if err == nil {
				err = w.upsert(ctx, plan, some[half:])
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// refused deals with the one record that the target has not taken.
func (w *writer) refused(ctx context.Context, plan Plan, record *sink.Record, refusal error) error {
	if repairable := plan.Diagnose(refusal); repairable != nil {
		return repairable
	}
	w.unwritten = append(w.unwritten, record)
	switch fault := w.sink.faultOf(refusal); {
	case fault != Conflict && record.Op == SoftDelete:
		return w.refusedDelete(ctx, plan, record, refusal)
	case fault != Conflict:
		w.reject(record, refusal)
	case record.Op == SoftDelete: // another row has taken one of its last values, so it is only marked
		return w.delete(ctx, plan, []*sink.Record{record})
	default:
		w.blocked = append(w.blocked, record)
	}
	return nil
}

func (w *writer) count(written []*sink.Record) {
	for _, record := range written {
		if record.Op == SoftDelete {
			w.result.Deleted++
		} else {
			w.result.Upserted++
		}
	}
}

func (w *writer) delete(ctx context.Context, plan Plan, records []*sink.Record) error {
	try := func(some []*sink.Record) error {
		moved := slices.ContainsFunc(some, func(record *sink.Record) bool { return record.Moved })
		err := w.deleteGuarded(ctx, plan, some, func(rows Rows) error {
			_, err := w.removeRows(ctx, rows, moved)
			return err
		})
		if err != nil {
			return err
		}
		w.result.Deleted += len(some)
		return nil
	}
	return bisect(ctx, w.Run, records, try, func(record *sink.Record, refusal error) error {
		return w.refusedDelete(ctx, plan, record, refusal)
	})
}

// deleteGuarded calls remove with those of some records' rows that may go, if there are any.
func (w *writer) deleteGuarded(ctx context.Context, plan Plan, records []*sink.Record, remove func(Rows) error) error {
	records, err := w.deletable(ctx, plan, records)
	if err != nil || len(records) == 0 {
		return err
	}
	rows, err := plan.Rows(records)
	if err != nil {
		return err
	}
	return remove(rows)
}

// refusedDelete blames a delete that has failed, unless its row is not there. That is so if the target cannot hold
// its key, for which the insert is a dead letter already.
func (w *writer) refusedDelete(ctx context.Context, plan Plan, record *sink.Record, refusal error) error {
	columns := make([]*change.Column, len(record.Key.Names))
	for i, name := range record.Key.Names {
		columns[i] = plan.Column(name)
	}
	if _, malformed := ExactKey(record, columns); malformed != nil || w.sink.faultOf(refusal) != BadRow {
		return w.blame(record, refusal)
	}
	found := false
	err := w.attempt(ctx, func() error {
		rows, err := plan.Rows([]*sink.Record{record})
		if err == nil {
			found, err = rows.Exist(ctx)
		}
		return err
	})
	switch {
	case err != nil && w.sink.faultOf(err) != BadRow:
		return err
	case found:
		return w.blame(record, refusal)
	}
	w.result.Deleted++
	return nil
}

// byKeys calls try with some records at a time. A record for which that fails is rejected, or held
// if other rows refer to its row.
func (w *writer) byKeys(ctx context.Context, records []*sink.Record, try func([]*sink.Record) error) error {
	return bisect(ctx, w.Run, records, try, w.blame)
}

func (w *writer) blame(record *sink.Record, err error) error {
	if referenced, ok := errors.AsType[referencedError](err); ok {
		return w.holdReferenced(record, referenced.by)
	}
	w.reject(record, err)
	return nil
}

// byKeyPlan is byPlan and byKeys for work that needs only the records' keys. It passes over the
// records whose keys are at fault, as writing them rejects them.
func (r *Run) byKeyPlan(ctx context.Context, records []*sink.Record, try func(Plan, []*sink.Record) error) error {
	rejected := len(r.rejected)
	w := writer{Run: r, keysOnly: true}
	err := w.byPlan(ctx, records, func(ctx context.Context, plan Plan, records []*sink.Record) error {
		return w.byKeys(ctx, records, func(some []*sink.Record) error { return try(plan, some) })
	})
	r.rejected = r.rejected[:rejected]
	return err
}

// noteUpserts has something noted of the target's rows for those of some records that are no deletes.
func (r *Run) noteUpserts(ctx context.Context, records []*sink.Record, note func(Rows, context.Context) error) error {
	upserts := slices.DeleteFunc(slices.Clone(records), func(record *sink.Record) bool {
		return !WritesRow(record) || lacksKey(record)
	})
	return r.byKeyPlan(ctx, upserts, func(plan Plan, some []*sink.Record) error {
		rows, err := plan.Rows(some)
		if err != nil {
			return err
		}
		return note(rows, ctx)
	})
}
