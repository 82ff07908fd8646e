package control

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/request"
)

// Cancellation takes back the resyncs of a table that operators asked for. It is passed to Control.CancelResync until it is Done.
type Cancellation struct {
	Table string `json:"table"`
	// Sink, if set, limits it to those that were asked for that sink.
	Sink string `json:"sink,omitempty"`
	// ID and Request are the id and the offset of its request, once that is sent.
	ID      string `json:"id,omitempty"`
	Request int64  `json:"request"`
	// Done says that capture has carried it out, and Cancelled that it found a resync to cancel.
	Done      bool `json:"done"`
	Cancelled bool `json:"cancelled"`
	// Needed is the reason for a read of the whole table that goes on, as it cannot be cancelled.
	Needed string `json:"needed,omitempty"`
}

// CancelResync sends a cancellation, or looks once at whether capture has carried it out.
func (c *Control) CancelResync(ctx context.Context, r Cancellation) (Cancellation, error) {
	state, err := c.State(ctx)
	if err != nil {
		return r, err
	}
	t, err := findTable(state, r.Table)
	if err != nil {
		return r, err
	}
	if r.ID == "" {
		return c.sendCancellation(ctx, r, t.Name)
	}
	if state.Log.NextRequest <= r.Request {
		if status := captureStatus(state); status.State != "running" {
			return r, fmt.Errorf("the request is kept, and is carried out before any read goes on: %w", status.Problem)
		}
		return r, nil
	}
	r.Done = true
	read := readFor(t, c.newObservations(r.Sink, t), r.Sink != "")
	r.Cancelled = wasCancelled(read, r.ID)
	for _, each := range read {
		for _, job := range each.Progress.Jobs {
			if job.Scope == nil && !job.Optional && (r.Sink == "" || job.Sinks.Include(r.Sink)) {
				r.Needed = job.Reason
			}
		}
	}
	return r, nil
}

// wasCancelled reports whether capture has noted an id as cancelled, in a table or in one of its views.
func wasCancelled(read []*checkpoint.Table, id string) bool {
	return slices.ContainsFunc(read, func(t *checkpoint.Table) bool { return slices.Contains(t.Progress.Cancelled, id) })
}

func (c *Control) sendCancellation(ctx context.Context, r Cancellation, table change.Name) (_ Cancellation, err error) {
	if r.Sink != "" {
		if _, err := c.Config.Sink(r.Sink); err != nil {
			return r, err
		}
	}
	r.ID = rand.Text()
	r.Request, err = c.send(ctx, request.Request{Cancel: &request.Cancel{ID: r.ID, Table: table, Sink: r.Sink}})
	return r, err
}
