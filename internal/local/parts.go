package local

import (
	"context"
	"sync"
	"time"

	"github.com/binwake/binwake/internal/capture"
	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/capture/progress"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/control/doctor"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/source"
	"github.com/binwake/binwake/internal/web"
)

// start brings all parts but the runners under a configuration, from whatever state they are in. The mappings
// that exist go on meanwhile, unless Kafka's settings change.
func (p *process) start(ctx context.Context, cfg *config.Config) (err error) {
	p.stopCapture(capture.ErrHandover)
	for _, r := range *p.runners.Load() {
		r.task.stop(nil)
	}
	database := source.Open(&cfg.Source)
	endGuard := capture.Guard(ctx, cfg, database, p.Log)
	p.closeSource = sync.OnceFunc(func() {
		endGuard()
		database.Close()
	})
	if p.base == nil || !p.base.suits(cfg) {
		p.closeBase()
		if err := moveToKafka(ctx, cfg, p.Log); err != nil {
			return err
		}
		p.base, err = openBase(ctx, cfg, p.Log)
		if err != nil {
			return err
		}
	}
	ctl, err := control.Open(ctx, cfg, p.base.Cluster)
	if err != nil {
		return err
	}
	if old := p.control.Swap(ctl); old != nil {
		old.Close()
	} else if err := checkAtStart(ctx, ctl); err != nil {
		return err
	}
	if err := p.startWeb(ctx, cfg.HTTP); err != nil {
		return err
	}
	if !cfg.Sourceless() {
		p.startCapture(ctx, ctl, database)
	} else if err := p.startWithoutSource(ctx, ctl); err != nil {
		return err
	}
	tidier := &janitor{control: ctl, broker: p.base.Trimmer(), log: p.Log}
	p.janitor = p.spawn(ctx, func(ctx context.Context) error {
		tidier.run(ctx)
		return nil
	})
	return nil
}

// checkAtStart also stops a first run at a target that cannot be reached, since the configuration is
// then the likelier cause. Later runs retry.
func checkAtStart(ctx context.Context, ctl *control.Control) error {
	if err := doctor.Preflight(ctx, ctl.Config, ctl.Cluster); err != nil {
		return err
	}
	state, err := ctl.State(ctx)
	if err != nil || state.Log != nil {
		return err
	}
	return checkTargets(ctx, ctl, ctl.Config.SinkNames())
}

func checkTargets(ctx context.Context, ctl *control.Control, sinks []string) error {
	for _, name := range sinks {
		if _, err := ctl.Sinks[name].Status(ctx, sink.Route{}); err != nil {
			return err
		}
	}
	return nil
}

func (p *process) startCapture(ctx context.Context, ctl *control.Control, database source.Source) {
	moved := make(chan struct{}, 1)
	service := &capture.Service{
		Config: ctl.Config, Source: database, Cluster: ctl.Cluster, Seat: &p.base.seat,
		Log: p.Log, Progress: progress.New(p.Log, p.Terminal).Job,
	}
	service.Committed = func(only ...*checkpoint.Table) {
		for _, r := range *p.runners.Load() {
			r.nudge(only)
		}
		if len(only) == 0 {
			signal(moved)
		}
	}
	service.Leading = func(ctx context.Context) { ctl.RunBackground(ctx, p.Log) }
	p.captureBegan = time.Now()
	p.captureMoved = moved
	p.capture = p.spawn(ctx, service.Run)
}

// startWithoutSource takes the place of startCapture.
func (p *process) startWithoutSource(ctx context.Context, ctl *control.Control) error {
	if err := ctl.CreateTopicsWithoutSource(ctx); err != nil {
		return err
	}
	p.captureMoved = make(chan struct{}, 1)
	signal(p.captureMoved)
	p.capture = p.spawn(ctx, func(ctx context.Context) error {
		ctl.WatchWithoutSource(ctx, p.Log)
		return nil
	})
	return nil
}

// signal wakes whoever reads a channel with room for one. It never waits.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func (p *process) stopCapture(cause error) {
	p.capture.stop(cause)
	p.janitor.stop(nil)
	if p.closeSource != nil {
		p.closeSource()
	}
}

// startWeb leaves the server alone if its settings are the same, so that logins last.
func (p *process) startWeb(ctx context.Context, settings config.HTTP) error {
	if p.web != nil && p.webSettings == settings {
		return nil
	}
	p.web.stop(nil)
	p.web = nil
	listener, err := web.Listen(settings)
	if err != nil {
		return err
	}
	pipeline := web.Pipeline{Control: p.control.Load, Restart: p.restart}
	login := web.Login{Secret: p.base.secret, Terminal: p.Terminal}
	p.webSettings = settings
	p.web = p.spawn(ctx, func(ctx context.Context) error { return web.Serve(ctx, listener, pipeline, login, p.Log) })
	return nil
}

// startRunners gives each sink a runner. That of a sink whose settings are the same keeps its mappings.
func (p *process) startRunners(ctx context.Context) {
	ctl := p.control.Load()
	runners := map[string]*runner{}
	for name, r := range *p.runners.Load() {
		if r.suits(ctl.Config) {
			runners[name] = r
		} else {
			r.close()
		}
	}
	for _, name := range ctl.Config.SinkNames() {
		if runners[name] == nil {
			runners[name] = &runner{name: name, base: p.base, log: p.Log.With("sink", name), changed: make(chan struct{}, 1)}
		}
		runners[name].control = ctl
	}
	p.runners.Store(&runners)
	for _, r := range runners {
		r.seen.Store(nil)
		r.task = p.spawn(ctx, r.run)
	}
}

// closeBase closes the runners too, which need it.
func (p *process) closeBase() {
	var closing sync.WaitGroup
	for _, r := range *p.runners.Swap(&map[string]*runner{}) {
		closing.Go(r.close)
	}
	closing.Wait()
	if p.base != nil {
		p.base.close()
		p.base = nil
	}
}

// restart implements web.Pipeline.Restart.
func (p *process) restart(ctx context.Context, sinkName string) error {
	return p.do(ctx, func(running context.Context) error {
		p.Log.Info("a restart was requested", "sink", sinkName)
		if r := (*p.runners.Load())[sinkName]; r != nil {
			r.close()
			r.task = p.spawn(running, r.run)
			return nil
		}
		return p.goOn(running, p.control.Load().Config)
	})
}

// goOn starts again under a configuration that has worked. If it no longer does, the process ends.
func (p *process) goOn(ctx context.Context, cfg *config.Config) error {
	if err := p.start(ctx, cfg); err != nil {
		p.fail(err)
		return err
	}
	p.startRunners(ctx)
	return nil
}
