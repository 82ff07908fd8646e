package capture

import (
	"context"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/request"
)

// An operator's resync is an ask. Every row is read after the ask came, so one read can serve two asks only
// if it begins after the second. An ask can be cancelled, and its job goes with it unless something else needs that.

const (
	// maxCancelled is how many ids a table keeps for the commands that wait.
	maxCancelled = 32
	// requestsLimit is how long jobs wait at a start for the requests from before it.
	requestsLimit = 5 * time.Second
)

// takeAsk makes a job an operator's. If it is for the whole table, the read that is open for an earlier ask
// begins again, and enqueue then makes one job of the two.
func (e *engine) takeAsk(t *table, job *checkpoint.Job, id string) {
	job.Asks = []checkpoint.Ask{{ID: id, Sinks: job.Sinks}}
	job.Optional = true
	whole := slices.DeleteFunc(slices.Clone(t.Progress.Jobs), func(j *checkpoint.Job) bool { return j.Scope != nil })
	if job.Scope != nil || len(whole) != 1 {
		return
	}
	open := whole[0]
	// Asks that keep coming must not keep the read from ever ending.
	if !open.Open || len(open.Asks) == 0 || open.Discarded+open.Rows > open.Estimate {
		return
	}
	e.Log.Info("the resync under way begins again, to serve both requests", "table", t.Name.String(), "rows", open.Rows)
	e.stopJob(t)
	open.Discarded += open.Rows
	open.Rewind()
}

// serveCancel cancels in the views too, and in one commit.
func (e *engine) serveCancel(ctx context.Context, r *request.Cancel) error {
	for _, each := range e.engines {
		if t := each.tables[r.Table]; t != nil {
			each.cancelAsks(t, r)
		}
	}
	return e.commitIfDue(ctx)
}

// cancelAsks takes back some asks with their orders, and drops the jobs that were for nothing else.
func (e *engine) cancelAsks(t *table, r *request.Cancel) {
	var cancelled []string
	var dropped []*checkpoint.Job
	for _, job := range t.Progress.Jobs {
		job.Asks = slices.DeleteFunc(job.Asks, func(ask checkpoint.Ask) bool {
			selected := r.Sink == "" || slices.Contains(ask.Sinks, r.Sink)
			if selected {
				cancelled = append(cancelled, ask.ID)
			}
			return selected
		})
		// A marker that is stored may share the list.
		job.Orders = slices.DeleteFunc(slices.Clone(job.Orders), func(o change.Order) bool {
			return slices.Contains(cancelled, o.ID)
		})
		if job.Optional && len(job.Asks) == 0 {
			dropped = append(dropped, job)
		}
	}
	if len(cancelled) == 0 {
		return
	}
	e.Log.Info("a resync was cancelled", "table", t.Name.String())
	ids := slices.Concat(t.Progress.Cancelled, slices.Compact(cancelled), []string{r.ID})
	t.Progress.Cancelled = ids[max(0, len(ids)-maxCancelled):]
	e.advanced[t] = struct{}{}
	for _, job := range dropped {
		e.dropJob(t, job)
	}
	// A job that was rewound is not open, and has had a mark all the same. Another job's mark has ended that one.
	marked := slices.ContainsFunc(t.Progress.Jobs, func(job *checkpoint.Job) bool { return job.Open && job.Sweeps() })
	if len(dropped) > 0 && !marked && t.channel != nil {
		e.announce(t, change.Marker{Action: change.Cancel})
	}
}

func (e *engine) dropJob(t *table, job *checkpoint.Job) {
	if job == t.Progress.Jobs[0] {
		e.stopJob(t)
		t.Progress.Problem = ""
		t.Progress.Cure = ""
	}
	if job.Scope == nil && !job.Began.IsZero() { // the notes began afresh, and lack the rows that it has not read
		t.Progress.Spellings = nil
	}
	t.Progress.Jobs = without(t.Progress.Jobs, job)
	t.recount()
}

// awaitsRequests reports whether requests from before the start are still unread. One may cancel a job, or join it.
func (e *engine) awaitsRequests() bool {
	root := e.root()
	return root.nextRequest < root.requestsAtStart && time.Since(root.began) < requestsLimit
}
