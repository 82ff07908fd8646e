package capture

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/source"
)

const (
	// maxActiveJobs is how many tables are read at once.
	maxActiveJobs = 4
	// retryInterval is the time until a chunk that failed is read again.
	retryInterval = time.Second
	// faultInterval is the least time until a row that could not be published is tried again.
	faultInterval = 3 * time.Second
	// maxRest bounds the waits that grow with the time that a read takes.
	maxRest = 10 * time.Minute
)

// activeJob is the open job of one table. It has one chunk on its way, or waiting for the stream.
type activeJob struct {
	table   *table
	job     *checkpoint.Job
	began   time.Time
	fetcher *fetcher
	cancel  context.CancelFunc
	origin  func() change.Origin
	// window holds the keys that the stream has changed since before the chunk was read.
	window map[string]struct{}
	// missing holds the keys of an exact job that neither a chunk nor the stream has accounted for.
	missing map[string]change.Row
	chunk   *chunk
	// counter takes the window's place in a table without a key, and nextPass is when its next pass begins.
	counter  *rowCounter
	nextPass time.Time
}

// advanceJobs publishes the chunks whose windows have closed, and starts the jobs that are due.
func (e *engine) advanceJobs(ctx context.Context) error {
	due := e.ticked
	// Backwards, as a job that ends takes itself out of the list.
	for i := len(e.active) - 1; i >= 0; i-- {
		r := e.active[i]
		if !r.nextPass.IsZero() && time.Now().After(r.nextPass) {
			r.nextPass = time.Time{}
			r.began = time.Now()
			e.openWindow(r)
		}
		if r.chunk == nil || !r.chunk.watermark.IsZero() && !e.stream.Reached(r.chunk.watermark) {
			continue
		}
		if err := e.isolate(r.table, func() error { return e.closeWindow(ctx, r) }); err != nil {
			return err
		}
		if err := e.commitIfDue(ctx); err != nil {
			return err
		}
		due = true
	}
	if !due || len(e.queue) == 0 || e.awaitsRequests() {
		return nil
	}
	if err := e.endRound(ctx); err != nil {
		return err
	}
	// A marker has to go out before a mark replaces it.
	if err := e.commitIfDue(ctx); err != nil {
		return err
	}
	return e.startDueJobs(ctx)
}

// startDueJobs gives the tables their turns, as far as there is room.
func (e *engine) startDueJobs(ctx context.Context) error {
	e.queue = slices.DeleteFunc(e.queue, func(t *table) bool { return len(t.Progress.Jobs) == 0 })
	var marked bool
	for _, t := range e.queue {
		if e.reading() >= maxActiveJobs {
			break
		}
		if job := t.takeDueJob(); job != nil {
			marked = marked || !job.Open
			if err := e.startJob(ctx, t, job); err != nil {
				return err
			}
		}
	}
	if !marked {
		return nil
	}
	return e.markAhead(ctx)
}

// takeDueJob moves the job that may begin now to the head of the table's list, and returns it. It may be nil.
func (t *table) takeDueJob() *checkpoint.Job {
	now := time.Now()
	if t.active != nil || t.channel == nil || t.Replay != nil || t.SkipUntil != nil || now.Before(t.queue.retryAt) {
		return nil
	}
	// A job that rests does not hold up the ones behind it.
	jobs := t.Progress.Jobs
	at := slices.IndexFunc(jobs, func(job *checkpoint.Job) bool { return job.Open || !now.Before(job.NotBefore) })
	if at < 0 {
		return nil
	}
	job := jobs[at]
	t.Progress.Jobs = slices.Insert(slices.Delete(jobs, at, at+1), 0, job)
	return job
}

// openJob announces a job's mark, unless it has had one.
func (e *engine) openJob(ctx context.Context, t *table, job *checkpoint.Job) error {
	if job.Open {
		return nil
	}
	job.Open = true
	job.Began = time.Now()
	// Without a key, the rows that it publishes count twice until its sweep.
	job.Optional = job.Optional && len(t.key) > 0
	e.advanced[t] = struct{}{}
	if job.Scope == nil && len(job.Sinks) == 0 { // or else some sink keeps its older rows
		t.restartSpellings()
	}
	t.recount()
	return e.announceMarkOrSweep(ctx, t, change.Mark, job)
}

// startJob begins a table's first job, or goes on with it from its cursor.
func (e *engine) startJob(ctx context.Context, t *table, job *checkpoint.Job) error {
	if len(t.key) == 0 {
		job.Rewind() // it cannot go on from the middle, and only a new mark ends what it has published
	}
	if err := e.openJob(ctx, t, job); err != nil {
		return err
	}
	r := &activeJob{table: t, job: job, began: time.Now()}
	r.origin = func() change.Origin { return e.readOrigin(job.Sinks) }
	if job.Exact && slices.Equal(job.Scope.Columns, t.Definition.Key) {
		r.missing = map[string]change.Row{}
		for _, key := range job.Scope.Values {
			r.missing[key.Identity()] = key
		}
	}
	if job.Exact {
		// It has to see every key to tell which are missing.
		job.Cursor = nil
		job.Rows = 0
	}
	query := source.Query{Table: t.Definition, Scope: job.Scope, After: job.Cursor, Locking: job.Locking}
	if len(t.key) == 0 {
		r.counter = newRowCounter()
	}
	ctx, r.cancel = context.WithCancel(e.working)
	r.fetcher = &fetcher{
		session: e.session, query: query, job: r, hides: t.hidesColumns(),
		orders: make(chan source.Barrier, 1), chunks: e.chunks, panicProblem: e.panicProblem,
	}
	e.workers.Go(func() { r.fetcher.run(ctx) })
	t.active = r
	e.active = append(e.active, r)
	e.openWindow(r)
	return nil
}

// announceMarkOrSweep announces a job's mark or sweep, if it has them.
func (e *engine) announceMarkOrSweep(ctx context.Context, t *table, action change.Action, job *checkpoint.Job) error {
	if !job.Sweeps() {
		return nil
	}
	marker := e.markOrSweep(t, action, job)
	e.announce(t, marker)
	if job.SinksOnly {
		return nil
	}
	return t.channel.ReadBoundary(ctx, marker)
}

// markOrSweep returns a job's mark or sweep.
func (e *engine) markOrSweep(t *table, action change.Action, job *checkpoint.Job) change.Marker {
	marker := change.Marker{Action: action, Match: job.Match, Sinks: job.Sinks}
	if job.Prune == change.PruneOwned { // a stored job may have another value, which prunes nothing
		marker.Prune = change.PruneOwned
	}
	if action == change.Sweep {
		marker.Orders = job.Orders
	}
	if job.Scope == nil {
		for _, later := range t.Progress.Jobs {
			if action == change.Sweep && later.Scope != nil && later.Sweeps() {
				marker.Pending = append(marker.Pending, *e.markOrSweep(t, action, later).Scope)
			}
		}
		return marker
	}
	var visible bool
	marker.Scope, visible = t.channel.Plan.Scope(job.Scope)
	if !visible {
		// A sink cannot find those rows, and must not take all the others for stale.
		marker.Scope = &change.Scope{Columns: t.channel.Plan.Table.ColumnNames()[:1]}
	}
	return marker
}

// stopJob ends a table's read, if it has one. The job stays in the queue.
func (e *engine) stopJob(t *table) {
	if r := t.active; r != nil {
		r.cancel()
		t.active = nil
		e.active = without(e.active, r)
		e.round.read = without(e.round.read, r)
	}
}

// suspendJob stops a job at a row that cannot be published. It goes on from there after a pause.
func (e *engine) suspendJob(r *activeJob, fault *problem.Problem) {
	t, job := r.table, r.job
	if job.Fault == nil || job.Fault.Reason != fault.Reason {
		e.Log.Error("a row cannot be published; the table's read waits for it",
			"table", t.Name.String(), "error", fault.Error())
	}
	e.stopJob(t)
	job.Fault = fault
	t.queue.retryAt = time.Now().Add(faultInterval)
	if r.missing != nil && len(job.Orders) == 0 {
		job.Scope = &change.Scope{Columns: job.Scope.Columns, Values: slices.Collect(maps.Values(r.missing))}
	}
	if r.counter != nil { // each try publishes the rows before that one again
		t.rereadPause = min(max(longestHoldPause, 2*t.rereadPause), maxRest)
		t.queue.retryAt = time.Now().Add(t.rereadPause)
	}
}

// finishJob publishes a delete for each key that an exact job has not found, and announces the sweep.
func (e *engine) finishJob(ctx context.Context, r *activeJob) error {
	t := r.table
	for _, key := range r.missing {
		// Whoever cannot be given a delete of this key never got a row with it.
		err := r.publish(ctx, t.deletion(key, r.origin()))
		if faultOf(err) != nil {
			err = t.send(ctx, t.deletion(key, r.origin()), true)
		}
		if err != nil && faultOf(err) == nil {
			return err
		}
	}
	e.stopJob(t)
	t.Progress.Jobs = t.Progress.Jobs[1:]
	t.Progress.NoteRead(r.job)
	if isFirstRead(r.job) {
		clear(t.sent)
	}
	t.recount()
	if err := e.announceMarkOrSweep(ctx, t, change.Sweep, r.job); err != nil {
		return err
	}
	// Only the jobs that capture queues by itself have a NotBefore. See restFactor.
	if r.job.IsBroad() && !r.job.NotBefore.IsZero() {
		t.queue.restUntil = time.Now().Add(min(restFactor*time.Since(r.began), maxRest))
		for _, job := range t.Progress.Jobs {
			if job.IsBroad() && !job.NotBefore.IsZero() {
				job.NotBefore = t.queue.restUntil
			}
		}
	}
	// Its next job waits behind the other tables'.
	e.queue = append(without(e.queue, t), t)
	return nil
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}
