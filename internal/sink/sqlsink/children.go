package sqlsink

import (
	"context"
	"errors"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// The sink writes with foreign keys unchecked, since copied tables arrive in any order. So for a
// child table that only the target has, it does a foreign key's work itself.

// referencedError says that a change would leave rows of a table without their parent.
type referencedError struct{ by change.Name }

func (e referencedError) Error() string { return "rows of " + e.by.String() + " refer to it" }

func (r *Run) holdReferenced(record *sink.Record, by change.Name) error {
	return r.hold(record, &sink.Hold{Kind: problem.Referenced, By: by.String(), Version: r.State.Version})
}

// removeRows removes some rows and their claims, after their children, and counts them. Where a row
// may come back, its children must not go, so it has to stay if it has any.
func (r *Run) removeRows(ctx context.Context, rows Rows, mayReturn bool) (removed int64, err error) {
	if err := r.checkCanaryBeforeDelete(ctx); err != nil {
		return 0, err
	}
	// A soft-deleted row or an ended version keeps its children and its claim.
	if r.Config.Deletes == config.DeletesSoft || r.Config.History || len(r.children) == 0 && !r.State.Claims {
		return rows.Remove(ctx)
	}
	err = r.atomically(ctx, "removal", func() error {
		for _, child := range r.children {
			if err := r.releaseChildren(ctx, rows, child, mayReturn); err != nil {
				return err
			}
		}
		if r.State.Claims {
			if err := rows.Unclaim(ctx); err != nil {
				return err
			}
		}
		removed, err = rows.Remove(ctx)
		return err
	})
	return removed, err
}

// releaseChildren carries out a foreign key's action for some rows, or returns a referencedError.
func (r *Run) releaseChildren(ctx context.Context, rows Rows, child Child, mayReturn bool) error {
	if referenced, err := rows.Referenced(ctx, child); err != nil || !referenced {
		return err
	}
	if mayReturn || r.readsHistory() || child.OnDelete == "" {
		return referencedError{child.Table}
	}
	if allowed, err := rows.Cascade(ctx, child); err != nil || allowed {
		return err
	}
	return referencedError{child.Table}
}

// readsHistory reports whether the batch has records from before the route began, which later ones may undo.
func (r *Run) readsHistory() bool {
	return slices.ContainsFunc(r.batch.Records, func(record sink.Record) bool { return record.Raw.Timestamp < r.State.Since })
}

// upsertUnreferenced writes rows, and holds those that would change a value to which a child refers.
func (w *writer) upsertUnreferenced(ctx context.Context, plan Plan, records []*sink.Record) error {
	for _, child := range w.children {
		try := func(some []*sink.Record) error {
			changes, err := plan.ChangesReferenced(ctx, child, some)
			if changes {
				return referencedError{child.Table}
			}
			return err
		}
		var held []*sink.Record
		err := bisect(ctx, w.Run, records, try, func(record *sink.Record, err error) error {
			if !errors.As(err, new(referencedError)) {
				return nil // writing it rejects it
			}
			held = append(held, record)
			return w.holdReferenced(record, child.Table)
		})
		if err != nil {
			return err
		}
		if len(held) > 0 {
			records = without(records, held)
		}
	}
	return w.upsert(ctx, plan, records)
}
