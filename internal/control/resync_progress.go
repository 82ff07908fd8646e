package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// stuckLimit is how long a command waits for a pipeline that reports a problem.
const stuckLimit = 20 * time.Second

// ErrCancelled is in the error of following a resync that someone has cancelled.
var ErrCancelled = errors.New("was cancelled")

// ResyncProgress is how far a resync has got. FollowResync brings it up to date.
type ResyncProgress struct {
	Table change.Name `json:"table"`
	// Request is its offset in the control topic, and DeadLettersEnd the end of the dead-letter topic before it.
	Request        int64 `json:"request"`
	DeadLettersEnd int64 `json:"letters,omitempty"`
	// Order is the id of its orders.
	Order string `json:"order,omitempty"`
	// Whole says that it reads every row. Otherwise Keys shows the first of those that it reads.
	Whole    bool     `json:"whole,omitempty"`
	Keys     []string `json:"keys,omitempty"`
	Rows     int64    `json:"rows"`
	Estimate int64    `json:"estimate"`
	// Applied counts those of the rows that the slowest of its sinks has applied.
	Applied int64 `json:"applied"`
	// SinksOnly says that it need not reach the table's consumers.
	SinksOnly bool `json:"sinks_only,omitempty"`
	// Goal is set once capture has published it all. So is ViewGoals, for the sinks that read topics of their own.
	Goal      *Goal            `json:"goal,omitempty"`
	ViewGoals map[string]*Goal `json:"view_goals,omitempty"`
	// Sinks are those that it waits for.
	Sinks []Outcome `json:"sinks"`
	// Done says that each of them has dealt with it.
	Done bool `json:"done"`
	// Waiting says what it waits for, if that is something other than the work itself.
	Waiting    string    `json:"waiting,omitempty"`
	StuckSince time.Time `json:"stuck_since,omitzero"`
}

// Outcome is what a resync does to one sink.
type Outcome struct {
	Sink string `json:"sink"`
	// Prunes says that the sink was told to delete. If a prune passed it over, Note says why.
	Prunes  bool   `json:"prunes"`
	Note    string `json:"note,omitempty"`
	Deleted int64  `json:"deleted"`
	// Uncounted says that the sink does not tell how many rows it deletes.
	Uncounted bool `json:"uncounted,omitempty"`
	// Failure is why the sink did not do all of the work.
	Failure string `json:"failure,omitempty"`
}

// Failed reports whether some of the work did not happen.
func (progress ResyncProgress) Failed() bool {
	return slices.ContainsFunc(progress.Sinks, func(o Outcome) bool { return o.Failure != "" })
}

// FollowResync looks once at how far a resync has got. It fails once the resync has been stuck for a while.
func (c *Control) FollowResync(ctx context.Context, progress ResyncProgress) (ResyncProgress, error) {
	state, err := c.State(ctx)
	if err != nil {
		return progress, err
	}
	t := state.Tables[progress.Table]
	if t == nil || state.Log == nil || t.Definition == nil || !t.Captured {
		return progress, fmt.Errorf("%s was dropped on the source or is no longer captured, so it was not read",
			progress.Table)
	}
	var all []*observation
	for _, outcome := range progress.Sinks {
		all = append(all, c.newObservations(outcome.Sink, t)...)
	}
	read := readFor(t, all, progress.SinksOnly)
	if wasCancelled(read, progress.Order) {
		return progress, fmt.Errorf("the resync of %s %w", t.Name, ErrCancelled)
	}
	var blocker *problem.Problem
	if progress.published(state, read) {
		blocker, err = c.followSinks(ctx, &progress, t, all)
	} else {
		for _, each := range read {
			blocker = cmp.Or(blocker, captureBlocker(state, each))
		}
		c.countApplied(ctx, &progress, all)
	}
	switch {
	case blocker == nil:
		progress.Waiting = ""
		progress.StuckSince = time.Time{}
	case progress.StuckSince.IsZero():
		progress.Waiting = blocker.Reason
		progress.StuckSince = time.Now()
	case time.Since(progress.StuckSince) > stuckLimit:
		return progress, fmt.Errorf("the resync is stuck, and goes on once that is cured: %w", blocker)
	}
	return progress, err
}

// published reports whether capture has read and published all that was asked for, and sets the goal once it has.
func (progress *ResyncProgress) published(state *checkpoint.State, read []*checkpoint.Table) bool {
	if progress.Goal != nil {
		return true
	}
	busy := state.Log.NextRequest <= progress.Request
	var jobs []*checkpoint.Job
	for _, t := range read {
		jobs = append(jobs, t.Progress.Jobs...)
		busy = busy || t.Sink != "" && t.Held != nil
	}
	for _, job := range jobs {
		if job.Open && job.Scope == nil {
			progress.Rows = job.Rows
			progress.Estimate = job.Estimate
		}
		// Jobs that capture has scheduled by itself do not count, as under steady cascades there is always one.
		busy = busy || job.Requested || job.NotBefore.IsZero()
	}
	if busy {
		return false
	}
	if progress.Whole {
		progress.Rows = read[0].Progress.LastRows
		progress.Estimate = progress.Rows
	}
	progress.Goal = goalOf(read[0])
	progress.ViewGoals = map[string]*Goal{}
	for _, t := range read {
		if t.Sink != "" {
			progress.ViewGoals[t.Sink] = goalOf(t)
		}
	}
	return true
}

// goalFor is the goal in the topic that a sink reads.
func (progress *ResyncProgress) goalFor(o *observation) *Goal {
	return cmp.Or(progress.ViewGoals[o.Sink], progress.Goal)
}

// countApplied asks the sinks how far they are with a read that is under way.
func (c *Control) countApplied(ctx context.Context, progress *ResyncProgress, all []*observation) {
	reading := slices.DeleteFunc(slices.Clone(all), func(o *observation) bool { return !readsAllFor(o.table, o.Sink) })
	if progress.Rows > 0 {
		c.readBookkeeping(ctx, reading...)
	}
	progress.Applied = appliedRows(progress.Rows, reading, (*observation).goal)
}

// appliedRows counts how many of the rows that were read up to a goal all of some sinks have applied.
// It takes each record that waits for one of those rows, so under writes it is a little low.
func appliedRows(read int64, sinks []*observation, goal func(*observation) *Goal) int64 {
	applied := read
	for _, o := range sinks {
		b := o.backlog(goal(o))
		if b.unknown {
			return 0
		}
		applied = min(applied, read-b.coming-b.lost-o.bookkeeping.Parked)
	}
	return max(0, applied)
}

// followSinks completes a resync once its sinks have arrived, or says what holds one up.
func (c *Control) followSinks(
	ctx context.Context, progress *ResyncProgress, t *checkpoint.Table, all []*observation,
) (*problem.Problem, error) {
	if len(all) != len(progress.Sinks) {
		return nil, fmt.Errorf("the sinks of %s changed during the resync; see binwake status", t.Name)
	}
	if _, err := c.observe(ctx, all); err != nil {
		return nil, err
	}
	progress.Applied = appliedRows(progress.Rows, all, progress.goalFor)
	behind := slices.DeleteFunc(slices.Clone(all), func(o *observation) bool { return o.drained(progress.goalFor(o)) })
	for _, o := range behind {
		if blocker := c.waitBlocker(o); blocker != nil {
			blocker.Reason = "sink " + o.Sink + ": " + blocker.Reason
			return blocker, nil
		}
	}
	if len(behind) > 0 {
		return nil, nil
	}
	c.inspect(ctx, all)
	for i, o := range all {
		filter := DeadLetterFilter{Sink: o.Sink, Table: t.Name.String(), From: progress.DeadLettersEnd, Limit: 1}
		letters, err := c.DeadLetters(ctx, filter)
		if err != nil {
			return nil, err
		}
		progress.conclude(&progress.Sinks[i], o, len(letters) > 0)
	}
	if !progress.Failed() {
		progress.Applied = progress.Rows
	}
	progress.Done = true
	return nil, nil
}

// conclude finds out whether a sink did the work, now that it has passed the records.
func (progress *ResyncProgress) conclude(outcome *Outcome, o *observation, rejected bool) {
	at := slices.IndexFunc(o.bookkeeping.OrderResults, func(r sink.OrderResult) bool { return r.ID == progress.Order })
	if at >= 0 {
		outcome.Deleted = o.bookkeeping.OrderResults[at].Deleted
	}
	held := slices.ContainsFunc(progress.Keys, func(key string) bool { return o.bookkeeping.Held[key].Kind != "" })
	undone := slices.DeleteFunc(o.differences(0, false), func(p problem.Problem) bool {
		return !progress.concerns(p, outcome, held)
	})
	switch {
	case o.err != nil:
		outcome.Failure = sink.Unreachable(o.err).Error()
	case rejected:
		outcome.Failure = "some rows could not be applied; binwake dlq list says why"
	case len(undone) > 0:
		outcome.Failure = undone[0].Error()
	case outcome.Prunes && at < 0:
		outcome.Failure = "it did not prune, as the table or the sink's bookkeeping changed meanwhile; run the command again"
	}
}

// concerns reports whether a problem that is left means that the resync's work did not happen.
func (progress *ResyncProgress) concerns(p problem.Problem, outcome *Outcome, held bool) bool {
	switch p.Kind {
	case problem.FoundRows, problem.KeyCollision, problem.Referenced:
		return progress.Whole || held
	case problem.ExtraRows, problem.UnsortedRows, problem.SharedTarget:
		return progress.Whole && outcome.Prunes
	case problem.RecordsLost, problem.RowsLost, problem.StaleValues, problem.ParkedRows, problem.MissingColumn:
		return progress.Whole
	case problem.NoKey, problem.MissingTable:
		return true
	}
	return false
}
