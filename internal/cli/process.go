package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/binwake/binwake/internal/cli/heap"
	"github.com/binwake/binwake/internal/config"
)

// Run is the whole of the command's main: it runs the process's arguments, and exits.
func Run(kinds config.Kinds) {
	heap.Pad()
	go heap.Pace()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(Main(ctx, kinds, os.Args[1:], os.Stdout, os.Stderr))
}
