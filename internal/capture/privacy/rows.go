package privacy

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
)

// Rows are hidden by source.exclude_tables and by filters.

// FilterDigests tells apart the filters that apply to a table, without the values that they name.
func (v *Verdict) FilterDigests() []string {
	var digests []string
	if v.shared != nil {
		digests = v.shared.FilterDigests()
	}
	for _, filter := range v.rules.filters() {
		digests = append(digests, fmt.Sprintf("%.8x", sha256.Sum256([]byte(filter))))
	}
	return digests
}

// checkRows finds a table that may hold rows which another hides.
func (r *Registry) checkRows(v *Verdict) *problem.Problem {
	name := v.lineage.Name
	if excluded, found := r.excludedOrigin(v.lineage); found {
		reason := fmt.Sprintf("it may hold rows of %s, which source.exclude_tables hides", excluded)
		return r.unclearRows(reason, fmt.Sprintf("add %s to source.exclude_tables", name), name, excluded)
	}
	if len(v.rules.filters()) > 0 || v.rules.revealsRows() {
		return nil
	}
	for _, suspect := range v.lineage.Suspects {
		if len(rulesOf(r.cfg, suspect).filters()) > 0 && !v.rules.revealsRowsFrom(suspect) {
			reason := fmt.Sprintf("it may hold rows of %s, some of which a filter hides", suspect)
			return r.unclearRows(reason, fmt.Sprintf("add a filter under %s.%s", r.Section(), name), name, suspect)
		}
	}
	return nil
}

// checkFilters finds a filter whose column was renamed, and has left its name to another.
func (r *Registry) checkFilters(v *Verdict) *problem.Problem {
	l := v.lineage
	if v.rules.revealsRowsFrom(l.Name) {
		return nil
	}
	for _, filter := range v.rules.filters() {
		for _, c := range l.Columns {
			taken := func(former string) bool { return l.Column(former) != nil && mentions(filter, former) }
			if at := slices.IndexFunc(c.Former, taken); at >= 0 && !mentions(filter, c.Name) {
				reason := fmt.Sprintf("a filter reads the column %s, and the one that had that name is now %s", c.Former[at], c.Name)
				return r.unclearRows(reason, "write "+c.Name+" in the filter", l.Name, l.Name)
			}
		}
	}
	return nil
}

func mentions(filter, column string) bool {
	return regexp.MustCompile(`(?:^|[^\pL\d_])` + regexp.QuoteMeta(column) + `(?:$|[^\pL\d_])`).MatchString(filter)
}

func (r *Registry) unclearRows(reason, hide string, table, origin change.Name) *problem.Problem {
	reveal := fmt.Sprintf("if its rows may be published, set reveal_rows_from: [%s] under %s.%s, then start again",
		origin, r.Section(), table)
	return problem.New(problem.TableHeld, reason, hide+", then start again").Or(reveal)
}

// excludedOrigin returns the excluded table that a table is, was, or may have its rows from.
func (r *Registry) excludedOrigin(l *checkpoint.Lineage) (change.Name, bool) {
	names := l.Names()
	for _, origin := range slices.Concat(names, l.Suspects) {
		if !r.cfg.Source.ExcludeTables.Match(origin) {
			continue
		}
		// Such a table is excluded as noise, and holds what is about to be, or was, the other's.
		staging := slices.ContainsFunc(names, func(name change.Name) bool { return isStaging(origin, name) })
		if !staging && (origin == l.Name || !r.rulesFor(l).revealsRowsFrom(origin)) {
			return origin, true
		}
	}
	return change.Name{}, false
}

// hiddenRows returns the table by whose name some or all of a table's rows are hidden.
func (r *Registry) hiddenRows(l *checkpoint.Lineage) (change.Name, bool) {
	if origin, excluded := r.excludedOrigin(l); excluded {
		return origin, true
	}
	for _, name := range l.Names() {
		if len(rulesOf(r.cfg, name).filters()) > 0 {
			return name, true
		}
	}
	return change.Name{}, false
}

// suspectExcluded notes the excluded tables that have a column of some name. Each of their columns is
// hidden, but a name that a published table has too says nothing, and neither does one that any may have.
func (r *Registry) suspectExcluded(l *checkpoint.Lineage, column string) {
	if len(r.cfg.Source.ExcludeTables) == 0 || commonName.MatchString(column) {
		return
	}
	var excluded []change.Name
	for _, other := range r.sorted(func(other *checkpoint.Lineage) bool { return other.Column(column) != nil }) {
		origin, hidden := r.excludedOrigin(other)
		switch {
		case !hidden && r.cfg.Source.Captures(other.Name):
			return
		case hidden && !isToolTable(other.Name):
			excluded = append(excluded, origin)
		}
	}
	l.Suspects = with(l.Suspects, excluded...)
}
