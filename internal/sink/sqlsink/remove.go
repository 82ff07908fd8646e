package sqlsink

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
)

// sliceKeys is how many rows one transaction of a removal looks at or deletes.
const sliceKeys = 10_000

// checkpoint is how far a marker has got with the rows that the source no longer has.
type checkpoint struct {
	Version int64      `json:"version"`
	After   change.Row `json:"after,omitempty"`
	sink.RemovalResult
}

// removal is one marker's way through the stale rows.
type removal struct {
	*Run
	*checkpoint
	table  Table
	marker *change.Marker
	reach  sink.Reach
	stale  Filter
}

// remove deletes the stale rows that a marker reaches, and tells which kinds it left. It commits its
// checkpoint with each slice, whether or not that deleted a row, so a later invocation can go on.
func (r *Run) remove(ctx context.Context, table Table, marker *change.Marker, stale Filter) (sink.RemovalResult, error) {
	if r.State.Checkpoint == nil || r.State.Checkpoint.Version != marker.Version {
		r.State.Checkpoint = &checkpoint{Version: marker.Version}
	}
	if r.Config.History {
		r.Ending = r.endingOf(marker)
		stale.Before = r.Ending
	}
	m := &removal{
		Run: r, checkpoint: r.State.Checkpoint, table: table, marker: marker, stale: stale,
		reach: r.State.Reach(r.ownership(), marker, r.Config.Name),
	}
	for more := true; more; {
		began := time.Now()
		err := r.Transaction(ctx, func() (err error) {
			more, err = m.slice(ctx)
			r.State.LastProgress = time.Now()
			return err
		})
		if err == nil && more {
			err = sink.Yield(ctx, time.Since(began))
		}
		if err != nil {
			return sink.RemovalResult{}, err
		}
	}
	return m.RemovalResult, nil
}

// slice deals with some of the rows, and reports whether more follow. A whole table is walked in
// key order. A scope's rows are found by its own columns, which have the foreign key's index.
func (m *removal) slice(ctx context.Context) (more bool, err error) {
	stale := m.stale
	if m.marker.Scope == nil {
		// One row short of delete's limit, so that delete finishes a span in one call.
		stale.Span, err = m.table.NextSpan(ctx, m.After, sliceKeys-1)
		if err != nil {
			return false, err
		}
	}
	if m.reach != sink.NoRows {
		if again, err := m.delete(ctx, stale); err != nil || again {
			return again, err
		}
	}
	more = stale.Span.Through != nil
	if more {
		m.After = stale.Span.Through
	}
	return more, m.noteLeft(ctx, stale)
}

// delete removes the stale rows within the reach. It reports whether it stopped at its limit, and has
// to be called again for the same filter.
func (m *removal) delete(ctx context.Context, stale Filter) (again bool, err error) {
	stale.Claimants = m.Within(m.reach)
	keys, err := m.table.Keys(ctx, stale, sliceKeys)
	if err != nil {
		return false, err
	}
	// A truncate or a drop never cascades: it is often half of a reload or a rename.
	mayReturn := m.marker.Action != change.Sweep
	var removed int64
	try := func(some []change.Row) error {
		rows, err := m.table.Rows(some)
		if err != nil {
			return err
		}
		n, err := m.removeRows(ctx, rows, mayReturn)
		removed += n
		return err
	}
	err = bisect(ctx, m.Run, keys, try, func(_ change.Row, err error) error {
		referenced, ok := errors.AsType[referencedError](err)
		if !ok {
			return err
		}
		m.ReferencedBy = referenced.by.String()
		return nil
	})
	if removed > 0 {
		m.State.MinVersion = m.marker.Version
	}
	m.Removed += removed
	m.result.Deleted += int(removed)
	return len(keys) == sliceKeys && removed > 0, err
}

// noteLeft looks for stale rows beyond the reach, of each kind until it has found one. Rows that a
// later sweep will prune do not count.
func (m *removal) noteLeft(ctx context.Context, stale Filter) (err error) {
	stale.Except = slices.DeleteFunc(slices.Clone(m.marker.Pending), func(scope change.Scope) bool {
		return !m.table.CanFilter(&scope)
	})
	if !m.Written && m.reach < sink.WrittenRows && m.State.Claims {
		stale.Claimants = m.Within(sink.WrittenRows)
		m.Written, err = m.table.Any(ctx, stale)
		if err != nil {
			return err
		}
	}
	if !m.Unclaimed && m.reach < sink.AllRows {
		stale.Claimants = m.unclaimed()
		m.Unclaimed, err = m.table.Any(ctx, stale)
	}
	return err
}
