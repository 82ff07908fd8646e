package control

import (
	"context"
	"slices"

	"github.com/binwake/binwake/internal/capture"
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
	foresight := capture.Foresee(c.Config, next, database.Rules(), state)
	steps := []TableStep{}
	for _, name := range slices.Compact(names) {
		was, is := c.Config.Source.Captures(name), next.Source.Captures(name)
		step := TableStep{Table: name.String()}
		if is {
			step.Step = foresight.Read(name)
		}
		switch {
		case step.Step != "":
			step.Step = "is read from the source: " + step.Step
			step.Reads = true
		case is && !was:
			step.Step = "is captured from now on, without its present rows"
		case was && !is:
			step.Step = "is no longer captured; its copies stay as they are"
		}
		if step.Step != "" {
			steps = append(steps, step)
		}
		for _, sink := range next.SinkNames() {
			if reason := foresight.ReadFor(next.Sinks[sink], name); reason != "" {
				steps = append(steps, TableStep{name.String(), sink, "is read from the source: " + reason, true})
			}
		}
	}
	return steps, nil
}
