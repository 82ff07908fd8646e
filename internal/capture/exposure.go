package capture

import (
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/ddl"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/transform"
)

// A column that the settings hide by its name would come to light under another. So such a rename
// holds the table until the settings deal with it, or the column is dropped, whatever becomes of the table meanwhile.

// noteRenames keeps track of the hidden columns that the source has renamed.
func (e *engine) noteRenames(t *table, old *change.Table, effect ddl.Effect) {
	t.Exposed = slices.DeleteFunc(t.Exposed, func(r change.Rename) bool { return change.ContainsName(effect.Dropped, r.To) })
	for i := range t.Exposed {
		t.Exposed[i].To = change.NewName(effect.Renamed, t.Exposed[i].To)
	}
	for _, r := range effect.Renamed {
		if old != nil && e.hidesByName(old, r.From) {
			t.Exposed = append(t.Exposed, r)
		}
	}
}

// hidesByName reports whether a table's settings would hide a column of some name.
func (e *engine) hidesByName(definition *change.Table, column string) bool {
	settings := e.Config.Table(definition.Name)
	if definition.Column(column) == nil {
		definition = definition.Clone()
		definition.Columns = append(definition.Columns, change.Column{Name: column, Type: "text"})
	}
	steps := slices.DeleteFunc(slices.Clone(settings.Transforms), func(step config.Transform) bool { return step.Filter != "" })
	plan, err := transform.New(definition, config.Table{Transforms: steps})
	return change.ContainsName(settings.ExcludeColumns, column) || err != nil || plan.Hides(column)
}

// checkExposed refuses a table in which a hidden column may have come to light.
func (e *engine) checkExposed(t *table) *problem.Problem {
	if t.Definition == nil {
		return nil
	}
	t.Exposed = slices.DeleteFunc(t.Exposed, func(r change.Rename) bool {
		unlisted := t.Definition.Column(r.To) != nil && t.channel.Plan.Hides(r.To)
		return unlisted || e.hidesByName(t.Definition, r.To) || !e.hidesByName(t.Definition, r.From)
	})
	if len(t.Exposed) == 0 {
		return nil
	}
	r := t.Exposed[0]
	return problem.New(problem.TableHeld, fmt.Sprintf("the excluded, masked or dropped column %s was renamed to %s", r.From, r.To),
		"add that name beside the old one in the table's settings, or remove the old one, then start again")
}
