package doctor

import (
	"cmp"
	"slices"

	"github.com/binwake/binwake/internal/capture/privacy"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
)

// checkView is checkHiding for a sink's own entries, given the pipeline's registry. It returns the tables as the sink gets them.
func (c *checkup) checkView(
	part *Part, pipeline *privacy.Registry, sink *config.Sink, tables []*change.Table,
) (published []*change.Table) {
	registry := pipeline.View(sink, cmp.Or(c.state.Views[sink.Name], pipeline.Fork()))
	observe(part, registry, tables)
	for _, table := range tables {
		// What keeps a table from every sink was said already.
		isShared := func(other *change.Table) bool { return other.Name == table.Name }
		if !sink.Tables.Match(table.Name) || !slices.ContainsFunc(c.published, isShared) {
			continue
		}
		if own := checkVerdict(part, registry, table); own != nil {
			published = append(published, own)
		}
	}
	return published
}
