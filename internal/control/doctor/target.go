package doctor

import (
	"context"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/source"
)

func (c *checkup) checkSink(ctx context.Context, part *Part, settings *config.Sink) {
	target, err := sink.Open(settings)
	if part.failed(err) {
		return
	}
	defer target.Close()
	examiner, ok := target.(sink.Examiner)
	if !ok {
		_, err := target.Status(ctx, sink.Route{})
		part.failed(err)
		return
	}
	c.checkLoop(ctx, part, settings, target)
	tables := slices.DeleteFunc(slices.Clone(c.published), func(t *change.Table) bool {
		return !settings.Tables.Match(t.Name)
	})
	if settings.Hides() {
		tables = c.views[settings.Name]
	}
	found, err := examiner.Examine(ctx, tables, func(table change.Name) sink.Route {
		return sink.Route{Group: kafka.Names{Pipeline: c.cfg.Name}.Group(settings.Name, table), Table: table}
	})
	for _, finding := range found {
		level := Error
		if finding.Warning {
			level = Warning
		}
		part.add(level, finding.Cure, "%s", finding.Reason)
	}
	part.failed(err)
}

// checkLoop finds a sink that would write over the source's own rows, or capture its own writes without end.
func (c *checkup) checkLoop(ctx context.Context, part *Part, settings *config.Sink, target sink.Sink) {
	identifier, identifies := c.source.(source.Identifier)
	observer, observes := target.(source.LockObserver)
	if c.cfg.Sourceless() || !identifies || !observes || !identifier.SameServer(ctx, observer) {
		return
	}
	names, _ := c.source.Tables(ctx) // checkSource says why there are none
	applied := func(name change.Name) bool { return c.cfg.Source.Captures(name) && settings.Tables.Match(name) }
	for _, name := range names {
		if written := identifier.Fold(ctx, settings.Target(name)); applied(name) && applied(written) {
			part.add(Error,
				"point its url at another server, or use targets to send the tables to a database that is not captured",
				"the target of sink %s is the source itself, where it would write %s to %s and then apply its own writes",
				settings.Name, name, written)
			return
		}
	}
}
