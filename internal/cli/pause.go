package cli

import (
	"fmt"
	"io"

	"github.com/binwake/binwake/internal/aws/controlfn"
	"github.com/binwake/binwake/internal/control"
)

// pauseArguments are those of both pause and resume.
type pauseArguments struct {
	Sink  string `arg:"" help:"The sink."`
	Table string `arg:"" help:"Only this table, as DB.TABLE." optional:""`
}

type pauseCommand struct{ pauseArguments }

func (pauseCommand) Help() string {
	return `It returns once the sink has stopped writing. Capture goes on, and the pause lasts over restarts.

Example:

	binwake pause dev shop.orders`
}

func (c *pauseCommand) Run(e *env) error {
	return c.run(e, true, "is paused. Its records wait in Kafka, for as long as their retention.")
}

type resumeCommand struct{ pauseArguments }

func (resumeCommand) Help() string {
	return `Without a table, it resumes all of the sink's.

Example:

	binwake resume dev`
}

func (c *resumeCommand) Run(e *env) error {
	return c.run(e, false, "is resumed; binwake status shows its progress.")
}

func (a pauseArguments) run(e *env, paused bool, outcome string) error {
	pause := control.Pause{Sink: a.Sink, Table: a.Table, Paused: paused}
	return e.anywhere(func(p pipeline) error {
		if err := e.setPause(p, pause); err != nil {
			return err
		}
		return e.print(pause, func(out io.Writer) {
			if a.Table == "" {
				fmt.Fprintln(out, "Sink", a.Sink, outcome)
			} else {
				fmt.Fprintln(out, printable(a.Table), "in", a.Sink, outcome)
			}
		})
	})
}

func (e *env) setPause(p pipeline, pause control.Pause) (err error) {
	switch {
	case p.stack != nil:
		e.log.Info("changing the sink's event source mappings, which can take a few minutes")
		_, err = controlfn.PauseCall.On(e.ctx, p, pause)
	case p.broker.Borrowed:
		_, err = p.NotePause(e.ctx, pause)
	default:
		err = p.Pause(e.ctx, pause)
	}
	return err
}
