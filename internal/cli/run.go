package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/binwake/binwake/internal/local"
)

type runCommand struct{}

func (runCommand) Help() string {
	return `It runs until it is stopped, and goes on where it left off when it is started again.
binwake reload, or SIGHUP, has it take a changed configuration.
On a terminal it prints a link that logs a browser in to the web page.

Example:

	binwake run --config binwake.yaml`
}

func (runCommand) Run(e *env) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	options := local.Options{File: e.flags.Config, Kinds: e.kinds, Hangups: hangups, Log: e.log, Terminal: e.terminal()}
	if err := local.Run(e.ctx, options); e.ctx.Err() == nil {
		return err
	}
	e.log.Info("stopped", "cause", context.Cause(e.ctx))
	return nil
}
