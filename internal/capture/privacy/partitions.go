package privacy

import (
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
)

// checkPartitions finds something that is hidden under a partition's name, and would be published under the table's.
func (r *Registry) checkPartitions(v *Verdict, partitions []change.Name) *problem.Problem {
	name, filters := v.lineage.Name, v.rules.filters()
	unapplied := func(filter string) bool { return !slices.Contains(filters, filter) }
	for _, partition := range partitions {
		own := rulesOf(r.cfg, partition)
		switch {
		case v.rules.revealsRowsFrom(partition):
		case r.cfg.Source.ExcludeTables.Match(partition):
			reason := fmt.Sprintf("it holds the rows of its partition %s, which source.exclude_tables hides", partition)
			return r.unclearRows(reason, fmt.Sprintf("add %s to source.exclude_tables", name), name, partition)
		case slices.ContainsFunc(own.filters(), unapplied) && !v.rules.revealsRows():
			reason := fmt.Sprintf("it holds the rows of its partition %s, some of which a filter hides", partition)
			return r.unclearRows(reason, fmt.Sprintf("move that filter to %s.%s", r.Section(), name), name, partition)
		}
		for _, c := range v.lineage.Columns {
			if own.byName(c.Name, c.Name).hidden() && !v.Hides(c.Name) && !v.rules.reveals(c.Name) {
				reason := fmt.Sprintf("column %s is hidden only in its partition %s", c.Name, partition)
				return r.unclearColumns(reason, c.Name, name)
			}
		}
	}
	return nil
}
