package sqlsink

import (
	"context"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// The mark of a whole table counts on the rows that follow it: it drops the blocked rows, and creates a
// missing table or column empty. If that resync ends without its sweep, the route needs a read of its own.

// countOnRead notes that a marker leaves something to its resync, if it is such a mark.
func (r *Run) countOnRead(marker *change.Marker) {
	if marker.Action == change.Mark && marker.Scope == nil {
		r.State.NeedsRead = true
	}
}

// beginRead is for every mark. One with a scope ends an earlier resync, and does not take its place.
func (r *Run) beginRead(marker *change.Marker) {
	switch {
	case marker.Scope != nil:
		r.noteUnfinishedRead(marker)
	case !r.knowsDefinition(marker) || r.State.FailedFrom != nil:
		r.countOnRead(marker)
	}
}

func (r *Run) noteUnfinishedRead(marker *change.Marker) {
	if !r.State.NeedsRead {
		return
	}
	r.State.NeedsRead = false
	r.State.Diverge(sink.Divergence{
		Kind:     problem.RowsLost,
		Reason:   "a resync was cancelled that had to bring rows which the target lacks",
		Through:  marker.Version,
		Unfilled: true,
	})
}

// cancel ends a resync and removes no row. It touches the table only for a route that has missed its definition.
func (r *Run) cancel(ctx context.Context, marker *change.Marker) error {
	r.noteUnfinishedRead(marker)
	if err := r.closeMark(ctx); err != nil || r.knowsDefinition(marker) {
		return err
	}
	return r.define(ctx, marker)
}

// knowsDefinition reports whether a marker has the definition that the last one had.
func (r *Run) knowsDefinition(marker *change.Marker) bool {
	return !r.State.MarkerLost && change.Same(r.State.Definition, marker.Table)
}
