package cli

import (
	"fmt"
	"io"

	"github.com/binwake/binwake/internal/control"
)

type forgetCommand struct {
	Sink string `arg:"" help:"The sink."`
}

func (forgetCommand) Help() string {
	return `Stop whatever runs the sink first. Keep the sink in the configuration for this command, as that names its target.

Example:

	binwake forget dev`
}

func (c *forgetCommand) Run(e *env) error {
	return e.anywhere(func(p pipeline) error {
		done, err := control.ForgetCall.On(e.ctx, p, c.Sink)
		if err != nil {
			return err
		}
		return e.print(done, func(out io.Writer) {
			fmt.Fprintf(out, "Removed %d consumer groups.\n", len(done.Groups))
			if done.Bookkeeping {
				fmt.Fprintln(out, "Removed the sink's bookkeeping from its target. Its rows are untouched.")
			} else {
				fmt.Fprintln(out, "Its bookkeeping is still on its target; to remove that, run this with a configuration that has the sink.")
			}
		})
	})
}
