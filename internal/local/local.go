// Package local runs a whole pipeline in one process: the broker, capture, and a poller for each sink.
//
// Its sinks are reached only through the Lambda handler, so what works here works there. A reload starts the parts
// that a change concerns as a new process would, so it never has another effect than a restart.
package local

import (
	"context"
	"io"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
)

// Options is what Run is given.
type Options struct {
	// File is the configuration's path.
	File  string
	Kinds config.Kinds
	// Hangups asks for a reload with each signal.
	Hangups <-chan os.Signal
	Log     *slog.Logger
	// Terminal may be nil.
	Terminal io.Writer
}

// process is the parts of a running pipeline. Only Run's goroutine starts and stops them.
type process struct {
	Options
	// control has the configuration that is in force.
	control atomic.Pointer[control.Control]
	// runners is by the sinks' names. It is replaced, and never changed.
	runners atomic.Pointer[map[string]*runner]

	base         *base
	closeSource  func()
	capture      *task
	janitor      *task
	web          *task
	webSettings  config.HTTP
	captureBegan time.Time
	captureMoved chan struct{} // capture has started, or has settled what is hidden

	// errands is work that other goroutines have for Run's.
	errands chan func(context.Context)
	// failed has the error of a part that needs a person.
	failed chan error
}

// Run runs the pipeline until ctx ends, or until capture meets something that needs a person.
func Run(ctx context.Context, options Options) error {
	cfg, err := config.Load(options.File, options.Kinds)
	if err != nil {
		return err
	}
	p := &process{Options: options, errands: make(chan func(context.Context)), failed: make(chan error, 1)}
	p.runners.Store(&map[string]*runner{})
	defer p.close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := p.start(ctx, cfg); err != nil {
		return err
	}
	p.startRunners(ctx)
	defer p.listenForReloads(ctx, cfg.DataDir)()
	for {
		select {
		case <-p.Hangups:
			_, _ = p.reload(ctx, Reload{File: p.File}) // it logs the outcome
		case errand := <-p.errands:
			errand(ctx)
		case err := <-p.failed:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}

// do has Run's goroutine do some work, and waits for it unless ctx ends first.
func (p *process) do(ctx context.Context, work func(running context.Context) error) error {
	outcome := make(chan error, 1)
	select {
	case p.errands <- func(running context.Context) { outcome <- work(running) }:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// fail ends the process with an error, unless another came first.
func (p *process) fail(err error) {
	select {
	case p.failed <- err:
	default:
	}
}

func (p *process) close() {
	p.web.stop(nil)
	p.stopCapture(nil)
	p.closeBase()
	if ctl := p.control.Load(); ctl != nil {
		ctl.Close()
	}
}
