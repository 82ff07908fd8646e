package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/problem"
)

// startLimit is how long a reload waits for capture and the sinks to go on.
const startLimit = 30 * time.Second

// Reload asks `binwake run` to read its configuration again.
type Reload struct {
	// File is an absolute path. It has to be the process's own file, unless this is a dry run.
	File string `json:"file"`
	// Variables take the place of the process's own.
	Variables map[string]string `json:"variables"`
	DryRun    bool              `json:"dry_run"`
}

// reload leaves the old configuration in force if it returns an error.
func (p *process) reload(ctx context.Context, r Reload) (*Plan, error) {
	restore := setVariables(r.Variables)
	plan, err := p.tryReload(ctx, r)
	if err != nil || r.DryRun {
		restore()
	}
	switch {
	case r.DryRun:
	case err != nil:
		p.Log.Error("the reload is refused, and the old configuration goes on", "error", err)
	default:
		p.Log.Info("the configuration was reloaded", "changed", plan.Changed)
		for _, warning := range plan.Warnings {
			p.Log.Warn("the new configuration needs a look", "error", warning.Problem, "fix", warning.Fix)
		}
	}
	return plan, err
}

func (p *process) tryReload(ctx context.Context, r Reload) (*Plan, error) {
	if !r.DryRun && !isSameFile(r.File, p.File) {
		return nil, config.Mistake("edit that one, as its next start reads it too", "binwake run has the file %s", p.File)
	}
	cfg, err := config.Load(r.File, p.Kinds)
	if err != nil {
		return nil, err
	}
	plan, err := p.plan(ctx, cfg)
	if err != nil || r.DryRun || len(plan.Changed) == 0 {
		return plan, err
	}
	old := p.control.Load()
	before, err := old.State(ctx)
	if err != nil {
		return nil, err
	}
	err = p.start(ctx, cfg)
	if err == nil {
		plan.Pending, err = p.awaitCapture(ctx, before)
	}
	if err != nil {
		return nil, errors.Join(err, p.goOn(ctx, old.Config))
	}
	p.startRunners(ctx)
	p.awaitRunners(ctx)
	return plan, nil
}

// awaitCapture waits until capture has started, and knows which records hold what is hidden now. If that takes long,
// it reports that capture is still at it. It fails if capture cannot go on with all that it published before.
func (p *process) awaitCapture(ctx context.Context, before *checkpoint.State) (pending bool, _ error) {
	const interval = 100 * time.Millisecond
	ctl := p.control.Load()
	limit := time.After(startLimit)
	// On Kafka a commit shows to readers a moment after capture has told of it.
	var again <-chan time.Time
	for {
		select {
		case <-p.captureMoved:
		case <-again:
		case err := <-p.failed:
			return false, err
		case <-limit:
			return true, nil
		case <-ctx.Done():
			return true, nil
		}
		state, err := ctl.State(ctx)
		if err == nil && state.Health.Time.After(p.captureBegan) && control.HasSettled(state, ctl.Config) {
			return false, newHold(before, state)
		}
		again = time.After(interval)
	}
}

// newHold returns why a table is held that was published before, or nil.
func newHold(before, after *checkpoint.State) error {
	for _, t := range after.Published() {
		if was := before.Tables[t.Name]; t.Held != nil && was != nil && was.Captured && was.Held == nil {
			return fmt.Errorf("capture could not publish %s: %w", t.Name, t.Held)
		}
	}
	return nil
}

// awaitRunners waits until each has had its first look.
func (p *process) awaitRunners(ctx context.Context) {
	const interval = 10 * time.Millisecond
	deadline := time.Now().Add(startLimit)
	for _, r := range *p.runners.Load() {
		for r.seen.Load() == nil && ctx.Err() == nil && time.Now().Before(deadline) {
			time.Sleep(interval)
		}
	}
}

// checkIdentity refuses a configuration that is another pipeline's.
func checkIdentity(old, cfg *config.Config) error {
	if cfg.Name == old.Name && cfg.DataDir == old.DataDir {
		return nil
	}
	return problem.Errorf("set them back, or stop binwake run and start it again",
		"name and data_dir cannot change in a reload, as they say which pipeline this is")
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return a == b || firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// setVariables changes the process's environment, and returns what changes it back.
func setVariables(variables map[string]string) (restore func()) {
	var undo []func() error
	for name, value := range variables {
		if old, wasSet := os.LookupEnv(name); wasSet {
			undo = append(undo, func() error { return os.Setenv(name, old) })
		} else {
			undo = append(undo, func() error { return os.Unsetenv(name) })
		}
		_ = os.Setenv(name, value) // they come from another process's environment, so they are valid
	}
	return func() {
		for _, step := range undo {
			_ = step()
		}
	}
}
