package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/binwake/binwake/internal/aws/controlfn"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/kafka/request"
	"github.com/binwake/binwake/internal/sink"
)

type replayCommand struct {
	Sink  string `arg:"" help:"The sink."`
	Table string `arg:"" help:"Only this table, as DB.TABLE." optional:""`
	From  string `help:"Start at a time, such as 2026-12-01T09:00:00Z, or so long ago, such as 2h." placeholder:"TIME"`
}

func (replayCommand) Help() string {
	return `It rebuilds an emptied target without reading the source. It exits with 1 if a topic no longer holds everything.

Example:

	binwake replay dev shop.orders`
}

func (c *replayCommand) from() (time.Time, error) {
	var ago config.Duration
	if ago.UnmarshalText([]byte(c.From)) == nil {
		return time.Now().Add(-time.Duration(ago)), nil
	}
	from, err := time.Parse(time.RFC3339, c.From)
	if err != nil && c.From != "" {
		return from, &config.Error{
			Message: fmt.Sprintf("--from %q is not a time with its zone; "+
				"write it like 2026-12-01T09:00:00Z, or as 2h for two hours ago", c.From),
		}
	}
	return from, nil
}

func (c *replayCommand) Run(e *env) error {
	from, err := c.from()
	if err != nil {
		return err
	}
	return e.anywhere(func(p pipeline) error {
		plan, err := control.PlanReplayCall.On(e.ctx, p, control.Replay{Sink: c.Sink, Table: c.Table, From: from})
		if err == nil {
			err = e.rewind(p, plan)
		}
		if err == nil {
			err = e.print(plan, func(out io.Writer) { printReplay(out, plan) })
		}
		if err == nil && len(plan.Incomplete) > 0 {
			return errReported
		}
		return err
	})
}

// rewind leaves the work to a `binwake run` that is polling, since it has to stop first.
func (e *env) rewind(p pipeline, plan *control.ReplayPlan) error {
	if p.stack != nil {
		e.log.Info("pausing the sink's event source mappings, which can take a few minutes")
		_, err := controlfn.RewindCall.On(e.ctx, p, plan.Replay)
		return err
	}
	state, err := p.State(e.ctx)
	if err != nil {
		return err
	}
	if p.broker.Borrowed || !p.Cluster.Embedded() && state.Health.Stopped {
		return p.Rewind(e.ctx, plan.Replay)
	}
	return p.AskRunner(e.ctx, request.Request{Replay: &plan.Replay})
}

func printReplay(out io.Writer, plan *control.ReplayPlan) {
	fmt.Fprintf(out,
		"Sink %s was rewound for %d tables; binwake status shows its progress.\n", plan.Sink, len(plan.Tables))
	for _, table := range plan.Incomplete {
		if plan.Sourceless {
			fmt.Fprintf(out, "The topic of %s no longer holds everything, and only its producer can send the rest again.\n",
				printable(table))
			continue
		}
		fmt.Fprintf(out,
			"The topic of %s no longer holds everything, so the replay cannot rebuild it; run: binwake resync %s\n",
			printable(table), printable(sink.ShellWord(table)))
	}
}
