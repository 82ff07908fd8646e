package privacy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/capture/transform"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
)

// checkKey finds a filter that would give away the keys of the rows that it hides. If an old row lacks a column that
// the filter reads, nothing tells whether the row was published, and so its key has to go out as a delete.
func (r *Registry) checkKey(v *Verdict, definition *change.Table, lacks map[string]string) *problem.Problem {
	// An outbox's key only names an event.
	if len(lacks) == 0 || len(v.rules.filters()) == 0 || r.cfg.IsOutbox(definition.Name) {
		return nil
	}
	keyed := transform.Keyed(definition, v.Table)
	telling := slices.DeleteFunc(slices.Clone(keyed.Key), func(column string) bool {
		return isOpaque(keyed.Column(column)) || v.rules.reveals(column)
	})
	if len(telling) == 0 {
		return nil
	}
	plan, err := transform.New(keyed, v.Settings)
	if err != nil {
		return nil // whoever publishes by the verdict meets the same error
	}
	for _, column := range plan.Deciding() {
		if cure, lacking := lacks[column]; lacking {
			list := strings.Join(telling, ", ")
			reason := fmt.Sprintf("a filter reads column %s, which the %s leaves out of old rows, "+
				"so deletes would show the key (%s) of rows that are hidden", column, r.engine.LogName(), list)
			reveal := fmt.Sprintf("if those keys may be published, set reveal_columns: [%s] under tables.%s, then start again",
				list, v.lineage.Name)
			return problem.New(problem.TableHeld, reason, cure).Or(reveal)
		}
	}
	return nil
}

// isOpaque reports whether a key's column is of a type that numbers rows, and tells only that a row exists.
func isOpaque(c *change.Column) bool { return c.Type == change.Integer || c.Native.Type == "uuid" }
