package capture

import (
	"context"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/checkpoint"
	"github.com/binwake/binwake/internal/dbconn"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/scan"
	"github.com/binwake/binwake/internal/sqltext"
)

const (
	// maxReadings is how many tables are read at once.
	maxReadings = 4
	// maxWindowKeys bounds what a window remembers. A chunk whose window overflows is read again.
	maxWindowKeys = 100_000
	retryInterval = time.Second
	maxRest       = 10 * time.Minute
)

// reading is the open job of one table. It has one chunk on its way, or waiting for the stream.
type reading struct {
	table   *table
	job     *checkpoint.Job
	began   time.Time
	fetcher *fetcher
	cancel  context.CancelFunc
	// window holds the keys that the stream has changed since before the chunk's SELECT.
	window map[string]struct{}
	// missing holds the keys of an exact job that neither a chunk nor the stream has accounted for.
	missing map[string]change.Row
	chunk   *chunk
}

// note records that the stream has published these rows. A nil reading notes nothing.
func (r *reading) note(rows ...change.Row) {
	if r == nil {
		return
	}
	for _, row := range rows {
		if row == nil || len(r.table.key) == 0 {
			continue
		}
		key := row.Pick(r.table.key).Identity()
		if delete(r.missing, key); len(r.window) <= maxWindowKeys {
			r.window[key] = struct{}{}
		}
	}
}

// publish sends what the job has found to the topics that it is for.
func (r *reading) publish(ctx context.Context, found *change.Change) error {
	if r.job.SinksOnly {
		return r.table.channel.ChangeForSinks(ctx, found)
	}
	return r.table.channel.Change(ctx, found)
}

// advanceJobs publishes the chunks whose windows have closed, and starts the jobs that are due.
func (e *engine) advanceJobs(ctx context.Context) error {
	due := e.ticked
	for i := len(e.readings) - 1; i >= 0; i-- {
		if r := e.readings[i]; r.chunk != nil && (r.chunk.head.File == "" || e.reader.Reached(r.chunk.head)) {
			if err := e.closeWindow(ctx, r); err != nil {
				return err
			}
			if err := e.commitIfDue(ctx); err != nil {
				return err
			}
			due = true
		}
	}
	if !due || len(e.queue) == 0 {
		return nil
	}
	e.queue = slices.DeleteFunc(e.queue, func(t *table) bool { return len(t.Progress.Jobs) == 0 })
	now := time.Now()
	for _, t := range e.queue {
		if len(e.readings) == maxReadings {
			break
		}
		if t.reading != nil || t.SkipUntil != nil || now.Before(t.backlog.retryAt) {
			continue
		}
		// A job that rests does not hold up the ones behind it.
		jobs := t.Progress.Jobs
		if at := slices.IndexFunc(jobs, func(job *checkpoint.Job) bool { return job.Open || !now.Before(job.NotBefore) }); at >= 0 {
			job := jobs[at]
			t.Progress.Jobs = slices.Insert(slices.Delete(jobs, at, at+1), 0, job)
			if err := e.startReading(ctx, t, job); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *engine) startReading(ctx context.Context, t *table, job *checkpoint.Job) error {
	if !job.Open {
		job.Open, e.advanced[t] = true, struct{}{}
		t.recount()
		if err := e.announceBracket(ctx, t, change.Mark, job); err != nil {
			return err
		}
	}
	r := &reading{table: t, job: job, began: time.Now()}
	if job.Exact && slices.Equal(job.Scope.Columns, t.Definition.Key) {
		r.missing = map[string]change.Row{}
		for _, key := range job.Scope.Values {
			r.missing[key.Identity()] = key
		}
	}
	if job.Exact || len(t.key) == 0 {
		job.Cursor, job.Rows = nil, 0 // neither can go on from the middle
	}
	ctx, r.cancel = context.WithCancel(ctx)
	r.fetcher = &fetcher{source: e.source, orders: make(chan visibility, 1), reading: r, chunks: e.chunks,
		query: scan.Query{Table: t.Definition, Scope: job.Scope, After: job.Cursor, Locking: job.Locking}}
	e.workers.Go(func() { r.fetcher.run(ctx) })
	t.reading, e.readings = r, append(e.readings, r)
	e.openWindow(r)
	return nil
}

// announceBracket announces a job's mark or sweep, if it has them.
func (e *engine) announceBracket(ctx context.Context, t *table, action change.Action, job *checkpoint.Job) error {
	if !job.Sweeps() {
		return nil
	}
	marker := e.bracket(t, action, job)
	e.announce(t, marker)
	if job.SinksOnly {
		return nil
	}
	return t.channel.Bracket(ctx, marker)
}

// bracket returns a job's mark or sweep.
func (e *engine) bracket(t *table, action change.Action, job *checkpoint.Job) change.Marker {
	marker := change.Marker{Action: action}
	if job.Prune == change.PruneOwned { // a stored job may have another value, which prunes nothing
		marker.Prune = change.PruneOwned
	}
	if action == change.Sweep {
		marker.Orders = job.Orders
	}
	if job.Scope == nil {
		for _, later := range t.Progress.Jobs {
			if action == change.Sweep && later.Scope != nil && later.Sweeps() {
				marker.Pending = append(marker.Pending, *e.bracket(t, action, later).Scope)
			}
		}
		return marker
	}
	var visible bool
	if marker.Scope, visible = t.channel.Plan.Scope(job.Scope); !visible {
		// A sink cannot find those rows, and must not take all the others for stale.
		marker.Scope = &change.Scope{Columns: t.channel.Plan.Table.ColumnNames()[:1]}
	}
	return marker
}

func (e *engine) stopReading(t *table) {
	if r := t.reading; r != nil {
		r.cancel()
		t.reading, e.readings = nil, slices.DeleteFunc(e.readings, func(other *reading) bool { return other == r })
	}
}

// openWindow starts noting keys, and has the next chunk read once all that was streamed is visible.
func (e *engine) openWindow(r *reading) {
	r.window, r.chunk = map[string]struct{}{}, nil
	r.fetcher.orders <- e.visibility()
}

// closeWindow publishes a chunk, now that the stream has passed every change that it can hold.
func (e *engine) closeWindow(ctx context.Context, r *reading) error {
	t, job, chunk, changed := r.table, r.job, r.chunk, r.window
	e.advanced[t] = struct{}{}
	if chunk.err != nil || len(changed) > maxWindowKeys {
		return e.retryChunk(ctx, t, chunk.err)
	}
	t.Progress.Problem, t.Progress.Cure, e.chunked[t.Name] = "", "", true
	if e.unconfirmed == chunk.confirmed {
		e.unconfirmed = nil
	}
	if !chunk.Last {
		e.openWindow(r) // the next is read while this one is published
	}
	read := change.Change{Op: change.Read, Origin: change.Origin{Time: time.Now()}}
	for _, read.After = range chunk.Rows {
		if len(changed) > 0 || r.missing != nil {
			key := read.After.Pick(t.key).Identity()
			delete(r.missing, key)
			if _, streamed := changed[key]; streamed {
				continue
			}
		}
		found := &read
		if job.Scope != nil && t.channel.Plan.Filters(read.After) { // the change behind this job may have moved it out
			found = t.deletion(read.After.Pick(t.key))
		}
		if err := r.publish(ctx, found); err != nil {
			return err
		}
	}
	if n := len(chunk.Rows); n > 0 {
		job.Cursor, job.Rows = chunk.Rows[n-1].Pick(t.key), job.Rows+int64(n)
	}
	if job.Estimate = max(job.Estimate, chunk.estimate, job.Rows); job.Scope == nil {
		e.Progress(t.Name, *job, chunk.Last)
	}
	if chunk.Last {
		return e.finishJob(ctx, r)
	}
	return nil
}

// retryChunk gives up on a chunk. The job goes on from its cursor.
func (e *engine) retryChunk(ctx context.Context, t *table, failure error) error {
	passed := t.reading.chunk.head.File != ""
	if e.stopReading(t); failure == nil {
		return nil
	}
	// DDL would have ended this reading before the stream got here, so the binlog does not hold it.
	if passed && (dbconn.IsMissing(failure) || dbconn.Is(failure, dbconn.ErrUnknownColumn)) {
		return e.doubt(ctx, t, "the table changed outside the binlog")
	}
	cure := ""
	if dbconn.IsDenied(failure) {
		cure = e.source.Grant("SELECT", sqltext.Table(t.Name))
	}
	found := problem.Of(dbconn.Scrub(failure), problem.TableUnreadable, cure)
	if found.Reason != t.Progress.Problem {
		e.Log.Warn("reading a table failed; retrying", "table", t.Name.String(), "error", found.Reason)
	}
	t.Progress.Problem, t.Progress.Cure, t.backlog.retryAt = found.Reason, found.Cure, time.Now().Add(retryInterval)
	return nil
}

// deletion is a delete of which only the key is known.
func (t *table) deletion(key change.Row) *change.Change {
	gone := slices.Repeat(change.Row{{Kind: change.Absent}}, len(t.Definition.Columns))
	for i, at := range t.key {
		gone[at] = key[i]
	}
	return &change.Change{Op: change.Delete, Before: gone, Origin: change.Origin{Time: time.Now()}}
}

func (e *engine) finishJob(ctx context.Context, r *reading) error {
	t := r.table
	for _, key := range r.missing {
		if err := r.publish(ctx, t.deletion(key)); err != nil {
			return err
		}
	}
	e.stopReading(t)
	t.Progress.Jobs = t.Progress.Jobs[1:]
	t.recount()
	if err := e.announceBracket(ctx, t, change.Sweep, r.job); err != nil {
		return err
	}
	if r.job.Scope == nil && !r.job.NotBefore.IsZero() {
		t.backlog.restTill = time.Now().Add(min(restFactor*time.Since(r.began), maxRest))
		for _, job := range t.Progress.Jobs {
			if job.Scope == nil && !job.NotBefore.IsZero() {
				job.NotBefore = t.backlog.restTill
			}
		}
	}
	// Its next job waits behind the other tables'.
	e.queue = append(slices.DeleteFunc(e.queue, func(other *table) bool { return other == t }), t)
	return nil
}
