package control

import (
	"context"
	"slices"

	"github.com/binwake/binwake/internal/capture"
	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/source"
)

// TableStep is what a new configuration does to a table, or to a table in one sink.
type TableStep struct {
	Table string `json:"table"`
	Sink  string `json:"sink,omitempty"`
	// Step reads on from the table's name.
	Step string `json:"step"`
	// Reads says that all of the table is read from the source.
	Reads bool `json:"reads"`
}

// Foresee says what would happen to each table under another configuration.
func (c *Control) Foresee(ctx context.Context, next *config.Config) ([]TableStep, error) {
	if c.Config.Sourceless() || next.Sourceless() {
		return []TableStep{}, nil
	}
	entries, err := c.state.Read(ctx)
	if err != nil {
		return nil, err
	}
	state, err := entries.State() // not the shared one, as its lineage is changed
	if err != nil {
		return nil, err
	}
	database := source.Open(&next.Source)
	defer database.Close()
	names, _ := database.Tables(ctx) // a source that is down hides only the tables that are new
	for _, t := range state.Published() {
		if t.Definition != nil {
			names = append(names, t.Name)
		}
	}
	slices.SortFunc(names, change.Name.Compare)
	names = slices.Compact(names)
	foresight := capture.Foresee(c.Config, next, database.Rules(), state)
	steps := []TableStep{}
	var unread []change.Name // of those that are captured
	for _, name := range names {
		was, is := c.Config.Source.Captures(name), next.Source.Captures(name)
		switch {
		case is && foresight.Read(name) != "":
			steps = append(steps, readStep(name, "", foresight.Read(name)))
		case is && !was:
			steps = append(steps, TableStep{Table: name.String(), Step: "is captured from now on, without its present rows"})
		case is:
			unread = append(unread, name)
		case was:
			steps = append(steps, TableStep{Table: name.String(), Step: "is no longer captured; its copies stay as they are"})
		}
	}
	for _, name := range next.SinkNames() {
		sink := next.Sinks[name]
		if sink.Hides() || state.Views[name] != nil {
			steps = append(steps, viewSteps(foresight, sink, names)...)
			continue
		}
		fills, err := c.fillSteps(ctx, state, sink, unread)
		if err != nil {
			return nil, err
		}
		steps = append(steps, fills...)
	}
	return steps, nil
}

func readStep(table change.Name, sink, reason string) TableStep {
	return TableStep{Table: table.String(), Sink: sink, Step: "is read from the source: " + reason, Reads: true}
}

func viewSteps(foresight *capture.Foresight, sink *config.Sink, names []change.Name) (steps []TableStep) {
	for _, name := range names {
		if reason := foresight.ReadFor(sink, name); reason != "" {
			steps = append(steps, readStep(name, sink.Name, reason))
		}
	}
	return steps
}

// fillSteps says how a sink gets those of some tables that are new to it, or that go to a new place in it.
func (c *Control) fillSteps(
	ctx context.Context, state *checkpoint.State, sink *config.Sink, names []change.Name,
) (steps []TableStep, _ error) {
	old := c.Config.Sinks[sink.Name]
	var added []*checkpoint.Table
	for _, name := range names {
		t := state.Tables[name]
		switch {
		case t == nil || t.Marker == nil || !sink.Tables.Match(name):
		case old == nil || !old.Tables.Match(name):
			added = append(added, t)
		case old.Target(name) != sink.Target(name):
			steps = append(steps, readStep(name, sink.Name, "it goes to "+sink.Target(name).String()))
		}
	}
	fills, err := c.planFills(ctx, sink, added)
	for i, fill := range fills {
		step := TableStep{Table: added[i].Name.String(), Sink: sink.Name, Step: "is " + string(fill)}
		step.Reads = fill == FillByRead
		steps = append(steps, step)
	}
	return steps, err
}
