package mysql

import (
	"cmp"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
)

// sortForIndex puts changes to distinct keys in about the order of the target's index, which
// InnoDB writes an eighth faster. Any order gives the same rows, but only the source's lets a
// unique value pass from one row to another without a conflict. So a route that has met one keeps that order.
func (r *run) sortForIndex(records []*sink.Record) {
	if _, contested := r.contested.Load(r.id); !contested && !r.exclusive {
		slices.SortFunc(records, func(a, b *sink.Record) int { return slices.CompareFunc(a.Key.Values, b.Key.Values, compareValues) })
	}
}

func compareValues(a, b change.Value) int {
	if a.Kind == change.Number && len(a.Data) != len(b.Data) {
		return cmp.Compare(len(a.Data), len(b.Data))
	}
	return cmp.Compare(a.Data, b.Data)
}
