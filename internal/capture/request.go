package capture

import (
	"cmp"
	"context"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/request"
)

// serve queues what a request asks for.
func (e *engine) serve(ctx context.Context, r request.Request) error {
	e.nextRequest = r.Offset + 1
	e.commitDue = true
	if r.Err != nil {
		e.Log.Error("a request cannot be read, and is not carried out", "offset", r.Offset, "error", r.Err)
	}
	if r.Accept != nil && e.tables[r.Accept.Table] != nil {
		e.acceptMissed(e.tables[r.Accept.Table], r.Accept)
	}
	if r.Cancel != nil {
		return e.serveCancel(ctx, r.Cancel)
	}
	if r.Resync == nil {
		return nil
	}
	for _, each := range e.engines {
		if each.sinkName() == r.Resync.View {
			return each.serveResync(ctx, r)
		}
	}
	e.Log.Warn("a resync names a sink that has no topics of its own", "sink", r.Resync.View)
	return nil
}

// serveResync is for the engine that a request names.
func (e *engine) serveResync(ctx context.Context, r request.Request) error {
	t, scope := e.tables[r.Resync.Table], r.Resync.Scope
	if t == nil || !t.isReadable() || scope != nil && !scope.Fits(t.Definition) {
		e.Log.Warn("a resync names a table that is not captured, or columns that it lacks",
			"table", r.Resync.Table.String())
		return nil
	}
	e.Log.Info("a resync was requested", "table", t.Name.String())
	if t.Held == nil && t.Topic.Stream <= r.Resync.StreamAfter {
		e.restartStream(t, r.Resync)
	}
	job := &checkpoint.Job{
		Reason: cmp.Or(r.Resync.Reason, "a resync was requested"), Scope: scope, Exact: r.Resync.Exact && scope != nil,
		Orders: r.Resync.Orders, SinksOnly: r.Resync.SinksOnly, Sinks: r.Resync.Sinks,
	}
	if r.Resync.ID != "" {
		e.takeAsk(t, job, r.Resync.ID)
	}
	if r.Resync.Reason != "" {
		t.Progress.Resyncs++
		t.Progress.LastResync = job.Reason
	}
	e.enqueueRequested(t, job)
	// A new stream's first marker has to go out before the job's mark replaces it.
	if len(e.announced) > 0 {
		return e.commitIfDue(ctx)
	}
	return nil
}

// enqueueRequested adds a job that someone asked for. To have an outbox's events sent again settles those that it missed.
func (e *engine) enqueueRequested(t *table, job *checkpoint.Job) {
	job.Requested = true
	if job.Scope == nil && !job.SinksOnly {
		job.Optional = job.Optional && t.Progress.Missed.Times == 0
		t.Progress.Missed = checkpoint.Missed{}
	}
	e.enqueue(t, job)
}

// restartStream opens a new stream on a table's topic. Sinks take it as they would a re-created
// topic: they forget their place, and every row is read again.
func (e *engine) restartStream(t *table, r *request.Resync) {
	e.stopJob(t)
	t.Topic.Stream = max(time.Now().UnixMilli(), r.StreamAfter+1)
	t.Marker = nil
	clear(t.Progress.Sequences)
	e.announce(t, change.Marker{Action: change.Create})
	job := wholeTable("a sink was ahead of capture's state")
	job.SinksOnly = r.SinksOnly
	e.refill(t, job)
}
