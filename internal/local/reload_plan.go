package local

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/control/doctor"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/source"
)

// Plan is what a reload does.
type Plan struct {
	Changed config.Changes `json:"changed"`
	// Interrupts says that Kafka is connected to anew, so that every table stands still for a moment.
	Interrupts bool `json:"interrupts"`
	// Sinks and Tables list those for which something happens.
	Sinks  []SinkStep          `json:"sinks"`
	Tables []control.TableStep `json:"tables"`
	// Warnings is what doctor finds under the new configuration that refuses no reload.
	Warnings []doctor.Finding `json:"warnings"`
	// Pending says that the configuration is in force, but that capture had not got under way with it in time.
	Pending bool `json:"pending"`
}

// SinkStep is what a reload does to a sink.
type SinkStep struct {
	Sink string `json:"sink"`
	Step string `json:"step"`
}

// Values of SinkStep.Step.
const (
	Starts   = "starts"
	Restarts = "restarts"
	Stops    = "stops"
)

// plan checks a configuration against the servers, and changes nothing.
func (p *process) plan(ctx context.Context, cfg *config.Config) (*Plan, error) {
	current := p.control.Load()
	if err := checkIdentity(current.Config, cfg); err != nil {
		return nil, err
	}
	plan := &Plan{
		Changed: cfg.ChangesSince(current.Config), Interrupts: !p.base.suits(cfg),
		Sinks: []SinkStep{}, Tables: []control.TableStep{}, Warnings: []doctor.Finding{},
	}
	if len(plan.Changed) == 0 {
		return plan, nil
	}
	cluster := p.base.Cluster
	if plan.Interrupts && !cfg.Kafka.Embedded() {
		cluster = kafka.New(cfg)
	}
	next, err := control.Open(ctx, cfg, cluster)
	if err != nil {
		return nil, err
	}
	defer next.Close()
	if err := doctor.Preflight(ctx, cfg, cluster); err != nil {
		return nil, err
	}
	if err := checkTargets(ctx, next, plan.addSinks(*p.runners.Load(), cfg)); err != nil {
		return nil, err
	}
	if err := plan.addFindings(ctx, current, next); err != nil {
		return nil, err
	}
	plan.Tables, err = current.Foresee(ctx, cfg)
	return plan, err
}

// addSinks returns the sinks that are opened under new settings.
func (plan *Plan) addSinks(runners map[string]*runner, cfg *config.Config) (opened []string) {
	for _, name := range cfg.SinkNames() {
		switch r := runners[name]; {
		case r == nil:
			plan.Sinks = append(plan.Sinks, SinkStep{name, Starts})
		case !r.suits(cfg):
			plan.Sinks = append(plan.Sinks, SinkStep{name, Restarts})
		}
		if plan.Changed.Without("sinks." + name + ".tables").Touch("sinks." + name) {
			opened = append(opened, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(runners)) {
		if cfg.Sinks[name] == nil {
			plan.Sinks = append(plan.Sinks, SinkStep{name, Stops})
		}
	}
	return opened
}

// addFindings fails for an error that the change would bring to capture. One that is there already must not stand
// in the way of other changes, and what is wrong with a table on a target is for status, as it is after a start.
func (plan *Plan) addFindings(ctx context.Context, current, next *control.Control) (refusal error) {
	report := make(chan *doctor.Report, 1)
	go func() { report <- doctor.Check(ctx, next.Config, next.Cluster) }()
	var known []doctor.Finding
	for _, part := range doctor.Check(ctx, baseline(ctx, current.Config, next.Config), current.Cluster).Parts {
		known = append(known, part.Findings...)
	}
	for _, part := range (<-report).Parts {
		for _, found := range part.Findings {
			isNew := !slices.Contains(known, found)
			switch {
			case found.Level == doctor.Error && isNew && !part.IsSink():
				refusal = errors.Join(refusal, problem.New("", found.Problem, found.Fix))
			case found.Level == doctor.Error || isNew:
				found.Problem = part.Name + ": " + found.Problem
				plan.Warnings = append(plan.Warnings, found)
			}
		}
	}
	return refusal
}

// baseline is the configuration under which to look for the errors that are there already. That is the old one,
// but with the new login to the source if only that works, as after a password was changed.
func baseline(ctx context.Context, old, next *config.Config) *config.Config {
	answers := func(cfg *config.Config) bool {
		database := source.Open(&cfg.Source)
		defer database.Close()
		_, err := database.Head(ctx)
		return err == nil
	}
	if !next.ChangesSince(old).Touch("source") || answers(old) || !answers(next) {
		return old
	}
	renewed := *old
	renewed.Source.Settings = next.Source.Settings
	return &renewed
}
