package cli

import (
	"fmt"
	"io"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/source"
)

type retireCommand struct{}

func (retireCommand) Help() string {
	return `Stop capture first. Topics and targets stay as they are. The changes from then on are lost to this pipeline,
which can only go on by reading every table again. It drops the slot that the configuration names, whichever
pipeline has made it.

Example:

	binwake retire`
}

func (retireCommand) Run(e *env) error {
	done, err := retire(e)
	if err != nil {
		return err
	}
	return e.print(done, func(out io.Writer) {
		if done.Slot == "" {
			fmt.Fprintln(out, "The source keeps nothing for this pipeline.")
		} else {
			fmt.Fprintf(out, "Dropped the replication slot %s. The source keeps no WAL for this pipeline any more.\n", done.Slot)
		}
	})
}

func retire(e *env) (done control.Retired, err error) {
	if e.flags.Stack != "" {
		err = e.anywhere(func(p pipeline) (err error) {
			done, err = control.RetireCall.On(e.ctx, p, control.None{})
			return err
		})
		return done, err
	}
	// The brokers may be gone already.
	cfg, err := config.Load(e.flags.Config, e.kinds)
	if err != nil {
		return done, err
	}
	from := source.Open(&cfg.Source)
	defer from.Close()
	return control.Retire(e.ctx, from)
}
