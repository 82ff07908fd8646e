package doctor

import (
	"context"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/capture/privacy"
	"github.com/binwake/binwake/internal/capture/transform"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka"
)

// readState returns capture's state, for the tables' lineage. It is empty if it cannot be read,
// and the check of Kafka says why.
func readState(ctx context.Context, cfg *config.Config, cluster *kafka.Cluster) *checkpoint.State {
	reader := checkpoint.NewReader(cluster, cfg.DataDir)
	defer reader.Close()
	entries, _ := reader.Read(ctx)
	state, err := entries.State()
	if err != nil {
		return &checkpoint.State{}
	}
	return state
}

// checkHiding asks for the verdicts that capture will give on the tables of the watched databases.
func (c *checkup) checkHiding(part *Part, tables []*change.Table) {
	registry := privacy.New(c.cfg, c.source.Rules(), c.state)
	observe(part, registry, tables)
	for _, table := range tables {
		if !c.cfg.Source.Captures(table.Name) {
			continue
		}
		// After the first run, a name may be one that a column has had.
		own, exact := c.cfg.Tables[table.String()]
		if exact && c.state.Log == nil && part.failed(transform.Check(table, own)) {
			continue
		}
		if published := checkVerdict(part, registry, table); published != nil {
			c.published = append(c.published, published)
		}
	}
	for name, sink := range c.cfg.Sinks {
		if sink.Hides() {
			c.views[name] = c.checkView(c.sinkParts[name], registry, sink, tables)
		}
	}
}

// observe shows a registry the tables as they are now.
func observe(part *Part, registry *privacy.Registry, tables []*change.Table) {
	registry.Seed(tables)
	for _, table := range tables {
		registry.Observe(table.Name, table)
	}
	registry.Propagate()
	for _, reason := range registry.Unmatched() {
		part.add(Warning, "check its spelling", "%s", reason)
	}
}

// checkVerdict returns a table as it would be published, or nil if it would wait.
func checkVerdict(part *Part, registry *privacy.Registry, table *change.Table) *change.Table {
	verdict := registry.Judge(table.Name, table)
	for _, note := range verdict.Notes {
		part.add(Warning, "none is needed; to publish it, name it in reveal_columns under "+registry.Section()+"."+table.String(),
			"table %s: %s", table.Name, note)
	}
	if verdict.Unclear != nil {
		waiting := *verdict.Unclear
		waiting.Reason = "table " + table.String() + " waits: " + waiting.Reason
		part.failed(&waiting)
		return nil
	}
	plan, err := transform.New(transform.Keyed(table, verdict.Table), verdict.Settings)
	if part.failed(err) {
		return nil
	}
	return plan.Table
}
