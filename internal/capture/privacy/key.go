package privacy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/capture/transform"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
)

// RevealsKey reports whether the keys of the rows that a filter hides may be published.
func (v *Verdict) RevealsKey(definition *change.Table) bool {
	unrevealed := func(column string) bool { return !v.rules.reveals(column) }
	hides := len(v.rules.filters()) > 0 && slices.ContainsFunc(definition.Key, unrevealed)
	return !hides && (v.shared == nil || v.shared.RevealsKey(definition))
}

// checkKey finds a filter that would give away something of the rows that it hides. If an old row lacks a column that
// the filter reads, nothing tells whether the row was published, and so its key has to go out as a delete.
func (r *Registry) checkKey(v *Verdict, definition *change.Table, lacks map[string]string) *problem.Problem {
	if len(lacks) == 0 || len(v.rules.filters()) == 0 {
		return nil
	}
	keyed := transform.Keyed(definition, v.Table)
	plan, err := transform.New(keyed, v.Settings)
	if err != nil {
		return nil // whoever publishes by the verdict meets the same error
	}
	outbox := r.cfg.IsOutbox(definition.Name)
	telling := strings.Join(slices.DeleteFunc(slices.Clone(keyed.Key), v.rules.reveals), ", ")
	if outbox && !r.cfg.Applied(definition.Name) {
		telling = "" // only its inserts are published
	}
	for _, column := range plan.Deciding() {
		cure, lacking := lacks[column]
		switch {
		case !lacking:
		case outbox && keyed.Column(column).Native.Generated != "": // an event's row is never read again
			return problem.New(problem.TableHeld, fmt.Sprintf("a filter reads the generated column %s, which the %s "+
				"may leave out, so it could not tell which events are hidden", column, r.engine.LogName()), cure)
		case telling != "":
			reason := fmt.Sprintf("a filter reads column %s, which the %s leaves out of old rows, "+
				"so deletes would show the key (%s) of rows that are hidden", column, r.engine.LogName(), telling)
			reveal := fmt.Sprintf("if those keys may be published, set reveal_columns: [%s] under %s.%s, then start again",
				telling, r.Section(), v.lineage.Name)
			return problem.New(problem.TableHeld, reason, cure).Or(reveal)
		}
	}
	return nil
}
