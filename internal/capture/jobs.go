package capture

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
)

const (
	// gatherTime is how long a job that capture made waits for more work to share its markers.
	gatherTime = 150 * time.Millisecond
	// maxJobTuples bounds one statement's list of values.
	maxJobTuples = 2000
	// maxBacklogBytes keeps a table's jobs within one record of the state topic. Past it the
	// whole table is read instead.
	maxBacklogBytes = 512 << 10
	// restFactor is how many times its own length a resync of a whole table rests before the next
	// that capture starts by itself, so that cascades cannot keep the source busy.
	restFactor = 4
)

// jobQueue is what capture knows of a table's jobs besides their stored form.
type jobQueue struct {
	gathered  map[string]struct{} // the tuples in jobs that are not yet open
	bytes     int                 // of all the jobs' tuples
	restUntil time.Time           // when the next resync that capture queues by itself may begin
	retryAt   time.Time           // when a job that has failed may go on
}

// wholeTable is a resync after which sinks may delete the rows that it did not bring.
func wholeTable(reason string) *checkpoint.Job {
	return &checkpoint.Job{Reason: reason, Prune: change.PruneOwned}
}

// untracedChange is a resync for a transaction that left no row event, so that a barrier may not cover it.
func untracedChange(reason string) *checkpoint.Job {
	job := wholeTable(reason)
	job.Locking = true
	return job
}

// readsAgain reports whether it is of use to read the table again unasked. One that is held will be read anyway.
func (t *table) readsAgain() bool { return t.channel != nil && (!t.outbox || t.Topic.Format == "") }

// queueResync queues a job that capture itself found necessary. Each is logged and counted.
func (e *engine) queueResync(t *table, job *checkpoint.Job) {
	if !t.readsAgain() {
		return
	}
	job.SinksOnly = job.SinksOnly || t.outbox
	job.NotBefore = time.Now().Add(gatherTime)
	if job.IsBroad() && t.queue.restUntil.After(job.NotBefore) {
		job.NotBefore = t.queue.restUntil
	}
	if e.enqueue(t, job) {
		t.Progress.Resyncs++
		t.Progress.LastResync = job.Reason
		e.Log.Info("resync: reading the source again",
			"table", t.Name.String(), "reason", job.Reason, "whole_table", job.Scope == nil)
	}
}

// enqueue adds a job, and reports whether it is new: a table has one whole-table job waiting at most.
func (e *engine) enqueue(t *table, job *checkpoint.Job) bool {
	e.advanced[t] = struct{}{}
	if job.Scope == nil || job.Requested { // rows may have changed in ways that the stream has not shown
		e.dropLinks(t)
	}
	for _, waiting := range t.Progress.Jobs {
		if job.Scope == nil && waiting.Scope == nil && !waiting.Open {
			if job.Prune == change.PruneOwned {
				waiting.Prune = job.Prune
			}
			waiting.Fault = cmp.Or(waiting.Fault, job.Fault)
			waiting.Orders = append(waiting.Orders, job.Orders...)
			waiting.Requested = waiting.Requested || job.Requested
			waiting.SinksOnly = waiting.SinksOnly && job.SinksOnly
			waiting.Sinks = waiting.Sinks.Union(job.Sinks)
			waiting.Asks = append(waiting.Asks, job.Asks...)
			waiting.Optional = waiting.Optional && job.Optional
			if job.NotBefore.Before(waiting.NotBefore) {
				waiting.NotBefore = job.NotBefore
			}
			waiting.Locking = waiting.Locking || job.Locking
			return false
		}
	}
	t.Progress.Jobs = append(t.Progress.Jobs, job)
	if !slices.Contains(e.queue, t) {
		e.queue = append(e.queue, t)
	}
	return true
}

// queueScoped adds a tuple to the scope of a waiting job like the given one, or to a new job.
func (e *engine) queueScoped(t *table, like checkpoint.Job, columns []string, tuple change.Row) {
	if !t.readsAgain() {
		return
	}
	b := &t.queue
	id := fmt.Sprint(like.Exact, like.Prune, columns, tuple.Identity())
	if _, queued := b.gathered[id]; queued {
		return
	}
	// Rows without a key cannot be told from those that were published before.
	_, visible := t.channel.Plan.Scope(&change.Scope{Columns: columns})
	if len(t.key) == 0 || !tuple.Complete() || b.bytes+tuple.Size() > maxBacklogBytes || !visible && !like.Exact {
		whole := wholeTable(like.Reason)
		whole.Locking = like.Locking
		whole.Fault = like.Fault
		e.queueResync(t, whole)
		return
	}
	if b.gathered == nil {
		b.gathered = map[string]struct{}{}
	}
	b.gathered[id] = struct{}{}
	b.bytes += detach(tuple)
	for _, job := range slices.Backward(t.Progress.Jobs) {
		// A requested job keeps its scope, since its orders must reach no further than the operator said.
		if !job.Open && !job.Requested && job.Scope != nil && job.Exact == like.Exact && job.Prune == like.Prune &&
			slices.Equal(job.Scope.Columns, columns) && len(job.Scope.Values) < maxJobTuples {
			job.Scope.Values = append(job.Scope.Values, tuple)
			job.Match = max(job.Match, like.Match)
			job.Fault = cmp.Or(job.Fault, like.Fault)
			job.Locking = job.Locking || like.Locking
			e.advanced[t] = struct{}{}
			return
		}
	}
	like.Scope = &change.Scope{Columns: columns, Values: []change.Row{tuple}}
	e.queueResync(t, &like)
}

// recount forgets the tuples of jobs that have opened or gone.
func (t *table) recount() {
	t.queue.gathered = nil
	t.queue.bytes = 0
	for _, job := range t.Progress.Jobs {
		if job.Scope != nil {
			for _, tuple := range job.Scope.Values {
				t.queue.bytes += tuple.Size()
			}
		}
	}
}

// clearJobs drops a table's jobs, when its rows are gone or will all be read again. Those that
// someone asked for begin again instead, for as long as there is a table to read. An outbox's first snapshot goes on.
func (e *engine) clearJobs(t *table) {
	jobs := t.Progress.Jobs
	t.Progress.Jobs = nil
	t.queue = jobQueue{}
	t.Progress.Problem = ""
	t.Progress.Cure = ""
	for _, job := range jobs {
		switch {
		case t.channel == nil:
		case job.Requested:
			e.requeue(t, job)
		case t.outbox && isFirstRead(job):
			e.enqueue(t, job)
		}
	}
	t.recount()
}

// rewindFirstRead makes an outbox's first snapshot begin again, as its cursor is of another key.
func (t *table) rewindFirstRead() {
	for _, job := range t.Progress.Jobs {
		if t.outbox && isFirstRead(job) {
			job.Rewind()
		}
	}
}

// refill queues the read that fills a stream whose first marker was just announced. The other jobs
// stay, as the public topic may still need them, and begin again, as their marks are in the old stream.
func (e *engine) refill(t *table, job *checkpoint.Job) {
	for _, earlier := range t.Progress.Jobs {
		earlier.Rewind()
	}
	e.queueResync(t, job)
	t.Marker.Resync = true
	t.Marker.Lax = true
	e.store(t)
}

// requeue has a requested job begin again under the table's present definition.
func (e *engine) requeue(t *table, job *checkpoint.Job) {
	job.Rewind()
	if scope := job.Scope; scope != nil && (!scope.Fits(t.Definition) || !e.rules.CanSelect(t.Definition, scope)) {
		// The orders are left out: they were for some rows, and must not delete among all of them.
		e.Log.Warn("the keys of a requested resync no longer fit the table; reading all of it, without a prune",
			"table", t.Name.String())
		job.Scope = nil
		job.Exact = false
		job.Orders = nil
	}
	e.enqueue(t, job)
}

// carryJobs takes a table's jobs across an ALTER.
func (e *engine) carryJobs(t *table, old *change.Table, renamed []change.Rename) {
	retyped := func(column string) bool {
		before, after := old.Column(column), t.Definition.Column(change.NewName(renamed, column))
		return before == nil || after == nil || !after.SameType(before)
	}
	var widened *checkpoint.Job
	var requested []*checkpoint.Job
	t.Progress.Jobs = slices.DeleteFunc(t.Progress.Jobs, func(job *checkpoint.Job) bool {
		// A cursor, and the keys that a sink has noted, hold only for the key's old type.
		if job.Open && slices.ContainsFunc(old.Key, retyped) {
			job.Rewind()
		}
		if job.Scope == nil {
			return false
		}
		stale := slices.ContainsFunc(job.Scope.Columns, retyped)
		job.Scope = &change.Scope{Columns: slices.Clone(job.Scope.Columns), Values: job.Scope.Values}
		for i, column := range job.Scope.Columns {
			job.Scope.Columns[i] = change.NewName(renamed, column)
		}
		if stale {
			widened = untracedChange(job.Reason)
		}
		if stale && job.Requested {
			job.Exact = false // its keys are spelled for the old type
			requested = append(requested, job)
		}
		return stale
	})
	for _, job := range requested {
		e.requeue(t, job)
	}
	t.recount()
	if widened != nil {
		e.queueResync(t, widened)
	}
}
