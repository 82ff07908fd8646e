package kafka

import (
	"context"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
)

// ForeignTables returns the tables of a pipeline without a source, each with its topic.
// A topic that does not exist has no partitions.
func (a *Admin) ForeignTables(ctx context.Context, cfg *config.Config) (_ map[change.Name]TopicInfo, err error) {
	var existing, wanted []string
	if cfg.SelectsByPattern() {
		existing, err = a.TopicNames(ctx)
		if err != nil {
			return nil, err
		}
	}
	names := cfg.TablesIn(existing)
	for _, name := range names {
		wanted = append(wanted, cfg.ChosenTopic(name))
	}
	slices.Sort(wanted)
	topics, err := a.Topics(ctx, slices.Compact(wanted)...)
	tables := map[change.Name]TopicInfo{}
	for _, name := range names {
		tables[name] = topics[cfg.ChosenTopic(name)]
	}
	return tables, err
}
