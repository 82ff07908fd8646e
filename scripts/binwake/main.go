// The binwake command.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/binwake/binwake/internal/cli"
	"github.com/binwake/binwake/internal/heap"
)

func main() {
	heap.Pad()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(cli.Main(ctx, os.Args[1:], os.Stdout, os.Stderr))
}
