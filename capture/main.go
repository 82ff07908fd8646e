// The capture service: it publishes a source's changes to Kafka, and applies none.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/binwake/binwake/internal/aws/function"
	"github.com/binwake/binwake/internal/capture"
	"github.com/binwake/binwake/internal/capture/progress"
	"github.com/binwake/binwake/internal/cli/heap"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/connectors"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/control/doctor"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/custom"
	"github.com/binwake/binwake/internal/source"
	"github.com/binwake/binwake/internal/web"
)

func main() {
	path := flag.String("config", "binwake.yaml", "the configuration `FILE`, unless BINWAKE_CONFIG holds its text")
	flag.Parse()
	heap.Pad()
	go heap.Pace()
	log := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	if err := run(*path, log); err != nil {
		log.Error("capture stopped", "error", err)
		if errors.As(err, new(*config.Error)) {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

func run(path string, log *slog.Logger) error {
	cfg, err := load(path)
	if err != nil {
		return err
	}
	if cfg.Kafka.Embedded() {
		return &config.Error{Message: "kafka.brokers is empty; name the brokers, or use binwake run for the embedded one"}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	database := source.Open(&cfg.Source)
	defer database.Close()
	defer capture.Guard(ctx, cfg, database, log)()
	ctl, err := control.Open(ctx, cfg, kafka.New(cfg))
	if err != nil {
		return err
	}
	defer ctl.Close()
	if err := doctor.Preflight(ctx, cfg, ctl.Cluster); err != nil {
		return err
	}
	service := &capture.Service{Config: cfg, Source: database, Cluster: ctl.Cluster, Log: log, Progress: progress.New(log, nil).Job}
	service.Leading = func(ctx context.Context) { ctl.RunBackground(ctx, log) }
	listener, err := web.Listen(cfg.HTTP)
	if err != nil {
		return err
	}
	pipeline := web.Pipeline{Control: func() *control.Control { return ctl }}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return service.Run(ctx) })
	group.Go(func() error { return web.Serve(ctx, listener, pipeline, web.Login{}, log) })
	return group.Wait()
}

func load(path string) (*config.Config, error) {
	if _, ok := os.LookupEnv("BINWAKE_CONFIG"); ok {
		kinds := connectors.All()
		kinds.Sinks = append(kinds.Sinks, sink.Kinds(custom.Unlinked)...)
		return function.Config(context.Background(), kinds)
	}
	return config.Load(path, connectors.All())
}
