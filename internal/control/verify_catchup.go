package control

import (
	"context"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/source"
)

// CatchUp is a wait until a sink has applied all that the source had done when the wait began.
// Its fields are filled in as each stage is passed.
type CatchUp struct {
	// Head is the end of the source's log at the start, and NextRequest that of the control topic.
	Head        source.Position `json:"head"`
	NextRequest int64           `json:"next_request,omitempty"`
	// Reads is set once capture is past both. By then it may have queued reads of the table, as for a
	// cascade, and this is when the last of those is due.
	Reads *time.Time `json:"reads,omitempty"`
	// Goal is set once capture has published those reads too.
	Goal *Goal `json:"goal,omitempty"`
}

// newCatchUp begins a wait for what the source has done, and what was requested, up to now.
func (c *Control) newCatchUp(ctx context.Context) (wait *CatchUp, err error) {
	wait = &CatchUp{}
	_, wait.NextRequest, err = kafka.Bounds(ctx, c.client, c.Cluster.ControlTopic())
	if err != nil {
		return nil, err
	}
	wait.Head, err = c.source.Head(ctx)
	return wait, err
}

// caughtUp looks once at a wait. Its blocker is what keeps the pipeline from getting on, if anything does.
func (c *Control) caughtUp(
	ctx context.Context, state *checkpoint.State, o *observation, wait *CatchUp,
) (done bool, blocker *problem.Problem, err error) {
	if !c.published(state, o.table, wait) {
		return false, captureBlocker(state, o.table), c.followReset(ctx, state, wait)
	}
	// The bookkeeping alone can show that a sink has arrived, and that is by far the commonest answer.
	c.readBookkeeping(ctx, o)
	if o.reached(wait.Goal) && !o.isAheadOf(o.table) && o.bookkeeping.Diverged == nil {
		return true, nil, nil
	}
	if _, err := c.observe(ctx, []*observation{o}); err != nil {
		return false, nil, err
	}
	return o.drained(wait.Goal), c.waitBlocker(o), nil
}

// followReset keeps a wait from aiming for ever at a position that the source no longer has,
// because its log was reset or another server has taken its place.
func (c *Control) followReset(ctx context.Context, state *checkpoint.State, wait *CatchUp) error {
	if c.reaches(state.Log.Position, wait.Head) {
		return nil
	}
	head, err := c.source.Head(ctx)
	if err == nil && !c.reaches(head, wait.Head) {
		wait.Head = head
	}
	return err
}

// reaches reports whether a position is known to be at or past a goal. Every position reaches the zero one.
func (c *Control) reaches(position, goal source.Position) bool {
	order, known := c.source.Compare(position, goal)
	return goal.IsZero() || known && order >= 0
}

// waitBlocker is why a sink will not get any further without a person, or nil.
func (c *Control) waitBlocker(o *observation) *problem.Problem {
	if o.outOfOrder() {
		return problem.New(problem.OutOfOrder, sink.AheadReason, o.bookkeeping.ResyncCommand())
	}
	if o.paused() {
		return problem.New("", "the table is paused", o.resumeCommand())
	}
	return o.blocker(c.stallLimit(), c.stallLimit())
}

// published takes a wait through capture's stages, and reports whether it has its goal.
func (c *Control) published(state *checkpoint.State, t *checkpoint.Table, wait *CatchUp) bool {
	if wait.Reads == nil {
		if !c.reaches(state.Log.Position, wait.Head) || state.Log.NextRequest < wait.NextRequest {
			return false
		}
		wait.Reads = new(time.Time)
		for _, job := range t.Progress.Jobs {
			if job.NotBefore.After(*wait.Reads) {
				*wait.Reads = job.NotBefore
			}
		}
	}
	if wait.Goal == nil {
		// Under steady cascades there is always some job, so later ones do not count.
		awaited := func(job *checkpoint.Job) bool { return !job.NotBefore.After(*wait.Reads) }
		if slices.ContainsFunc(t.Progress.Jobs, awaited) {
			return false
		}
		wait.Goal = goalOf(t)
	}
	return true
}
