package web

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/binwake/binwake/internal/config"
)

const (
	// maxComparisons is how many jobs read whole tables at once.
	maxComparisons = 4
	// The queue holds so many jobs that have not ended, and so many that have.
	maxOpenJobs  = 100
	maxEndedJobs = 100
	// maxKeptDifferences bounds the memory of the jobs that have ended.
	maxKeptDifferences = 5 * maxListedDifferences
)

// order is what a job is to do.
type order struct {
	Action action `json:"action"`
	Table  string `json:"table,omitempty"`
	// Sink is empty for all of the table's.
	Sink    string `json:"sink,omitempty"`
	Prune   bool   `json:"prune,omitempty"`
	KeepOwn bool   `json:"keep_own,omitempty"`
	// Letter is the id of the dead letter to retry or discard.
	Letter int64 `json:"letter"`
	// Before keeps a discard of all letters to those that the operator was asked about. Later ones have this id or a higher one.
	Before int64 `json:"before,omitempty"`
}

// jobState is waiting, running, or how the job has ended.
type jobState string

const (
	jobWaiting jobState = "waiting"
	jobRunning jobState = "running"
	jobDone    jobState = "done"
	// jobDiffers and jobUnproven are comparisons that ran to their end.
	jobDiffers   jobState = "differs"
	jobUnproven  jobState = "not proven"
	jobFailed    jobState = "failed"
	jobCancelled jobState = "cancelled"
)

// progress is how far a job has got. Total is 0 where there is nothing to count.
type progress struct {
	Text  string `json:"text"`
	Done  int64  `json:"done"`
	Total int64  `json:"total"`
	// pastCancelling says that nothing is left which a cancellation could stop.
	pastCancelling bool
}

// result is how a job has ended.
type result struct {
	state jobState
	lines []string
	// differing counts the rows that a comparison has left different, and differences names the first of them.
	differing   int
	differences []string
}

// job is an action of the page. It belongs to the server, so every viewer sees it, and none has to stay for it.
type job struct {
	ID int64 `json:"id"`
	order
	State       jobState  `json:"state"`
	Began       time.Time `json:"began"`
	Ended       time.Time `json:"ended,omitzero"`
	Progress    progress  `json:"progress"`
	Cancellable bool      `json:"cancellable"`
	Lines       []string  `json:"lines"`
	Differing   int       `json:"differing"`

	differences []string
	stop        context.CancelFunc
}

func (j *job) isOpen() bool { return j.Ended.IsZero() }

// jobs runs each job to its end. Only a cancellation of that very job, or the server's own end, cuts one short.
type jobs struct {
	crew *crew
	work func(context.Context, order, func(progress)) result

	mu  sync.Mutex
	all []*job // the oldest first
	// lastID starts from the clock, so that a page which outlasts a restart takes no new job for one that it knew.
	lastID int64
}

func newJobs(crew *crew, work func(context.Context, order, func(progress)) result) *jobs {
	return &jobs{crew: crew, work: work, lastID: time.Now().UnixMilli()}
}

// add returns the open job for an order, which is a new one only if there is none yet.
func (q *jobs) add(o order) (job, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	open := 0
	for _, j := range q.all {
		if j.isOpen() && j.order == o {
			return *j, nil
		}
		if j.isOpen() {
			open++
		}
	}
	if open >= maxOpenJobs {
		return job{}, config.Mistake("wait for some, or cancel them", "%d jobs have not ended", open)
	}
	q.lastID++
	added := &job{
		ID: q.lastID, order: o, State: jobWaiting, Began: time.Now(), Lines: []string{},
		Progress: progress{Text: "after another comparison"}, Cancellable: o.Action.compares() || o.Action == resync,
	}
	q.all = append(q.all, added)
	q.dispatch()
	return *added, nil
}

// dispatch starts the jobs that may run now. Comparisons of one table take turns, as the later would otherwise
// prove a difference that the earlier is repairing.
func (q *jobs) dispatch() {
	var compared []string
	for _, j := range q.all {
		if j.State == jobRunning && j.Action.compares() {
			compared = append(compared, j.Table)
		}
	}
	for _, j := range q.all {
		blocked := j.Action.compares() && (len(compared) >= maxComparisons || slices.Contains(compared, j.Table))
		if j.State != jobWaiting || blocked {
			continue
		}
		if j.Action.compares() {
			compared = append(compared, j.Table)
		}
		q.start(j)
	}
}

func (q *jobs) start(j *job) {
	ctx, cancel := context.WithCancel(q.crew.ctx)
	j.State = jobRunning
	j.Progress = progress{}
	j.stop = cancel
	q.crew.start(func(context.Context) {
		defer cancel()
		ended := q.work(ctx, j.order, func(now progress) {
			q.mu.Lock()
			defer q.mu.Unlock()
			j.Progress = now
			j.Cancellable = j.Cancellable && !now.pastCancelling
		})
		q.mu.Lock()
		defer q.mu.Unlock()
		q.end(j, ended)
	})
}

func (q *jobs) end(j *job, ended result) {
	j.State = ended.state
	j.Ended = time.Now()
	j.Cancellable = false
	j.Lines = append(j.Lines, ended.lines...)
	j.Differing = ended.differing
	j.differences = ended.differences
	q.forgetOld()
	q.dispatch()
}

// forgetOld keeps the jobs that have ended last.
func (q *jobs) forgetOld() {
	ended := slices.DeleteFunc(slices.Clone(q.all), (*job).isOpen)
	slices.SortFunc(ended, func(a, b *job) int { return b.Ended.Compare(a.Ended) })
	differences := 0
	for i, j := range ended {
		differences += len(j.differences)
		if i >= maxEndedJobs || differences > maxKeptDifferences && len(j.differences) > 0 {
			q.all = slices.DeleteFunc(q.all, func(other *job) bool { return other == j })
		}
	}
}

// stop cuts a job short, unless it has ended.
func (q *jobs) stop(id int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, j := range q.all {
		switch {
		case j.ID != id:
		case j.State == jobRunning:
			j.stop()
			j.Cancellable = false
			j.Progress = progress{Text: "cancelling"}
			return
		case j.State == jobWaiting:
			q.end(j, result{state: jobCancelled})
			return
		}
	}
}

// list returns copies, the newest first.
func (q *jobs) list() []job {
	q.mu.Lock()
	defer q.mu.Unlock()
	copies := []job{}
	for _, j := range slices.Backward(q.all) {
		copies = append(copies, *j)
	}
	return copies
}
