package control

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/sink"
)

// TableTopic is a table, and the topics that capture gave it.
type TableTopic struct {
	change.Name
	Topic string `json:"topic"`
	// Native is the topic that sinks read, where Topic is in another tool's format.
	Native string `json:"native,omitempty"`
	// Views lists the sinks that read topics of their own.
	Views []string `json:"views,omitempty"`
}

// Tables lists the published tables that the source still has.
func (c *Control) Tables(ctx context.Context) ([]TableTopic, error) {
	state, err := c.State(ctx)
	if err != nil {
		return nil, err
	}
	tables := []TableTopic{}
	views := slices.Sorted(maps.Keys(state.Views))
	for _, t := range state.Published() {
		if t.Definition == nil {
			continue
		}
		table := TableTopic{Name: t.Name, Topic: t.PublicTopic().Name, Views: views}
		if t.Compat.Name != "" {
			table.Native = t.Topic.Name
		}
		tables = append(tables, table)
	}
	return tables, nil
}

// TablesOf lists the published tables that a sink applies, each as that sink has it.
func TablesOf(state *checkpoint.State, settings *config.Sink) (tables []*checkpoint.Table) {
	for _, t := range state.Published() {
		if own := seenBy(t, settings); own != nil {
			tables = append(tables, own)
		}
	}
	return tables
}

// route is a table's way into a sink.
func (c *Control) route(sinkName string, t *checkpoint.Table) sink.Route {
	return sink.Route{Group: c.Cluster.Group(sinkName, t.Name), Topic: t.Topic.Name, Table: t.Name}
}

// findTable returns the published table that a user named as DB.TABLE, or by one of its topics.
func findTable(state *checkpoint.State, name string) (*checkpoint.Table, error) {
	var names []string
	for _, t := range state.Published() {
		if t.Name.String() == name || t.Topic.Name == name || t.Compat.Name == name {
			return t, nil
		}
		names = append(names, t.Name.String())
	}
	if held := listedAs(state, name); len(held) > 0 {
		return nil, fmt.Errorf("%s has not been published yet: %w", name, tableBlocker(held[0]))
	}
	if state.Log != nil && state.Log.Engine == "" { // there is no source
		return nil, usageErrorf("no sink reads %s; name one of %q", name, names[:min(len(names), 10)])
	}
	if state.Log == nil {
		return nil, fmt.Errorf("capture has not run yet, so it has no table %s; start it with binwake run", name)
	}
	return nil, usageErrorf("%s is not a captured table; name one as DB.TABLE, such as %q",
		name, names[:min(len(names), 10)])
}

// outboxOf returns the first outbox that has sent events to a topic. It is nil if a table has the same name.
func outboxOf(state *checkpoint.State, topic string) (outbox *checkpoint.Table) {
	for _, t := range state.Published() {
		if t.Name.String() == topic {
			return nil
		}
		if outbox == nil && slices.Contains(t.Progress.EventTopics, topic) {
			outbox = t
		}
	}
	return outbox
}

// currentTable is findTable in the latest state.
func (c *Control) currentTable(ctx context.Context, name string) (*checkpoint.Table, error) {
	state, err := c.State(ctx)
	if err != nil {
		return nil, err
	}
	return findTable(state, name)
}

// selectTables returns the table that a user named, or all of them for an empty name.
func selectTables(state *checkpoint.State, name string) ([]*checkpoint.Table, error) {
	if name == "" {
		return state.Published(), nil
	}
	t, err := findTable(state, name)
	if err != nil {
		return nil, err
	}
	return []*checkpoint.Table{t}, nil
}

func notApplied(sinkName string, table change.Name) error {
	return usageErrorf("sink %s does not apply %s; see its tables setting", sinkName, table)
}
