package doctor

import (
	"context"
	"maps"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka"
)

// checkForeignTopics takes the place of the checks that are for capture's sake, where there is no source.
func (c *checkup) checkForeignTopics(ctx context.Context, part *Part, admin *kafka.Admin) {
	tables, err := admin.ForeignTables(ctx, c.cfg)
	if part.failed(err) {
		return
	}
	const fix = "check the name; if it is right, the sink starts once a producer has created the topic"
	names := slices.SortedFunc(maps.Keys(tables), change.Name.Compare)
	for _, name := range names {
		if tables[name].Partitions == 0 {
			part.add(Warning, fix, "topic %s does not exist", c.cfg.ChosenTopic(name))
		}
	}
	for _, sink := range c.cfg.SinkNames() {
		settings := c.cfg.Sinks[sink]
		for i, pattern := range settings.Tables {
			if slices.ContainsFunc(names, config.Patterns{pattern}.Match) {
				continue
			}
			if settings.ReadsPlainTopics() {
				pattern = settings.Topics[i]
			}
			part.add(Warning, fix, "no topic matches %s", pattern)
		}
	}
}

// checkDeadLetterTopic looks at one that someone else may have created. Not every user may describe it.
func checkDeadLetterTopic(ctx context.Context, part *Part, admin *kafka.Admin, name string) {
	found, _, _ := admin.Describe(ctx, name)
	topic := found[name]
	if topic != nil && (topic.Configs["retention.ms"] != "-1" || topic.Configs["cleanup.policy"] != "delete") {
		part.add(Warning, "give it retention.ms=-1 and cleanup.policy=delete",
			"the dead-letter topic %s lets letters go that nobody has dealt with, and status then forgets them", name)
	}
}
