package control

import (
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
)

// A sink that hides something reads a view, in which each table has its own topic, jobs, cutoff and hold.
// Every command gets a sink's tables through seenBy, so that none of them can hand it a shared topic.

// seenBy returns a table as a sink has it, or nil if the sink does not apply it.
func seenBy(t *checkpoint.Table, sink *config.Sink) *checkpoint.Table {
	view := t.Views[sink.Name]
	switch {
	case !t.Captured || !sink.Tables.Match(t.Name), t.Sink != "" && t.Sink != sink.Name:
		return nil
	case t.Sink != "", view == nil && !sink.Hides():
		return t
	}
	// This stands in for a table of which the view has nothing. It has no topic.
	own := checkpoint.Table{Name: t.Name, Definition: t.Definition, Sink: sink.Name}
	if view != nil && view.Tables[t.Name] != nil {
		own = *view.Tables[t.Name]
	}
	settled := view != nil && view.Schema.Hiding == sink.Hiding() && own.Captured
	switch {
	case own.Marker == nil && t.Definition == nil:
		// It was dropped before the view had it. Only the sink's bookkeeping tells whether it got the drop.
		own = checkpoint.Table{Name: t.Name, Sink: sink.Name}
	case settled && own.Marker != nil:
		return &own
	case !settled || own.Held == nil:
		own.Held = problem.New(problem.TableHeld,
			fmt.Sprintf("it has yet to catch up under what this configuration hides from sink %s", sink.Name),
			"start or deploy capture with this configuration; the sink goes on by itself")
	}
	if own.Marker == nil {
		own.Marker = &change.Marker{Table: t.Marker.Table}
		own.Topic = checkpoint.Topic{}
	}
	own.Captured = true
	own.HidingUnclear = true
	return &own
}

// HasSettled reports whether capture knows which records hold what a configuration hides, from any sink.
func HasSettled(state *checkpoint.State, cfg *config.Config) bool {
	for name, sink := range cfg.Sinks {
		if view := state.Views[name]; view == nil && sink.Hides() || view != nil && view.Schema.Hiding != sink.Hiding() {
			return false
		}
	}
	return state.Schema.Hiding == cfg.Hiding()
}

// lacksTopic reports whether a table is of a view that has published nothing of it.
func lacksTopic(t *checkpoint.Table) bool { return t.Sink != "" && t.Topic.Name == "" }

// viewProblem is what keeps capture from publishing a table for this sink alone, or nil.
func (o *observation) viewProblem() *problem.Problem {
	if o.table.Sink == "" {
		return nil
	}
	return tableBlocker(o.table)
}

// viewsAmong lists the tables that some observations have from their sinks' views.
func viewsAmong(all []*observation) (tables []*checkpoint.Table) {
	for _, o := range all {
		if o.table.Sink != "" {
			tables = append(tables, o.table)
		}
	}
	return tables
}

// readFor lists what has to be read for a resync to reach some sinks of a table: each one's view, and the
// table itself. That is left out if the resync is for sinks alone, and none of these reads its topic.
func readFor(t *checkpoint.Table, sinks []*observation, sinksOnly bool) []*checkpoint.Table {
	views := viewsAmong(sinks)
	if sinksOnly && len(views) > 0 && len(views) == len(sinks) {
		return views
	}
	return slices.Insert(views, 0, t)
}

// viewJobs lists the reads that the views still need of a table. Those of a view that holds it are not due.
func viewJobs(t *checkpoint.Table, sinks []string) (jobs []*checkpoint.Job) {
	for _, sink := range sinks {
		if view := t.Views[sink]; view != nil && view.Tables[t.Name] != nil && view.Tables[t.Name].Held == nil {
			jobs = append(jobs, view.Tables[t.Name].Progress.Jobs...)
		}
	}
	return jobs
}

// topicOfSink returns the topic that a sink reads of a table.
func (c *Control) topicOfSink(t *checkpoint.Table, sinkName string) (string, error) {
	settings, err := c.Config.Sink(sinkName)
	if err != nil {
		return "", err
	}
	switch own := seenBy(t, settings); {
	case own == nil:
		return "", notApplied(sinkName, t.Name)
	case lacksTopic(own) && own.Held == nil:
		return "", fmt.Errorf("%s was dropped before sink %s had topics of its own", t.Name, sinkName)
	case lacksTopic(own):
		return "", fmt.Errorf("sink %s has no topic for %s: %w", sinkName, t.Name, own.Held)
	default:
		return own.Topic.Name, nil
	}
}
