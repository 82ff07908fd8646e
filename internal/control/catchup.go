package control

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/catalog"
	"github.com/binwake/binwake/internal/checkpoint"
)

// CatchUp is a wait until a sink has applied all that the source had done when the wait began.
// Its fields are filled in as each stage is passed.
type CatchUp struct {
	// Head is the end of the binlog at the start, and NextRequest that of the control topic.
	Head        checkpoint.Position `json:"head"`
	NextRequest int64               `json:"next_request,omitempty"`
	// Reads is when the last of the reads is due that capture had queued once it was past those.
	Reads *time.Time `json:"reads,omitempty"`
	Goal  *Goal      `json:"goal,omitempty"`
}

// head returns the present end of the source's binlog.
func (c *Control) head(ctx context.Context) (checkpoint.Position, error) {
	server, err := c.describeSource(ctx)
	if err != nil {
		return checkpoint.Position{}, err
	}
	file, offset, err := server.BinlogEnd(ctx, c.source)
	return checkpoint.Position{File: file, Offset: offset}, err
}

func (c *Control) describeSource(ctx context.Context) (*catalog.Server, error) {
	if server := c.server.Load(); server != nil {
		return server, nil
	}
	server, err := catalog.Describe(ctx, c.source)
	if err == nil {
		c.server.Store(server)
	}
	return server, err
}

// caughtUp looks once at a wait. Its problem is what keeps the pipeline from getting on, if anything does.
func (c *Control) caughtUp(ctx context.Context, state *checkpoint.State, t *checkpoint.Table, sinkName string, wait *CatchUp) (done bool, problem error) {
	if stopped := captureStatus(state).Problem; stopped != nil {
		problem = errors.New(stopped.Reason + "; " + stopped.Cure)
	} else if t.Progress.Problem != "" {
		problem = errors.New("capture cannot read the table: " + t.Progress.Problem)
	}
	if wait.Reads == nil {
		if state.Log.Position.Before(wait.Head) || state.Log.NextRequest < wait.NextRequest {
			return false, problem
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
		if slices.ContainsFunc(t.Progress.Jobs, func(job *checkpoint.Job) bool { return !job.NotBefore.After(*wait.Reads) }) {
			return false, problem
		}
		wait.Goal = GoalOf(t)
	}
	done, failure := c.reachedBy(ctx, sinkName, t, wait.Goal)
	if failure != "" {
		problem = errors.New(failure)
	}
	return done, problem
}
