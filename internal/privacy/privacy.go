// Package privacy decides what of each table is hidden. Nothing else does.
//
// Hiding follows the data: a column is hidden if any entry hides it under any name that it or its
// table has had, or if it is computed from such a column. Entries add up, unless a closer one
// reveals by name. Where a table may hold hidden data and nothing shows whether it does, the verdict
// is a doubt, and nothing of the table is published until an entry settles it.
//
// The lineage holds names, and the configuration is asked about them at each verdict. So an entry
// that is written later also reaches the data that has moved since.
package privacy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/checkpoint"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/transform"
)

// Registry is the lineage of a source's tables under one configuration. It is not safe for concurrent use.
type Registry struct {
	cfg    *config.Config
	hides  bool // whether the configuration hides anything
	tables map[change.Name]*checkpoint.Lineage
	// names are those by which the configuration hides something, and met the ones that the source was seen to have.
	names []hidingName
	met   map[string]bool
	// Changed, if set, is told of each table's new lineage, which is nil if it is forgotten.
	Changed func(change.Name, *checkpoint.Lineage)
}

// New returns the registry of a state, which it leaves as it is.
func New(cfg *config.Config, state *checkpoint.State) *Registry {
	r := &Registry{cfg: cfg, hides: cfg.Hiding() != "", names: hidingNames(cfg), met: map[string]bool{}}
	r.tables = make(map[change.Name]*checkpoint.Lineage, len(state.Lineage))
	for name, lineage := range state.Lineage {
		r.tables[name] = lineage
	}
	for _, key := range state.Schema.Met {
		r.met[key] = true
	}
	return r
}

// Verdict is how a table may be published.
type Verdict struct {
	transform.Settings
	// Doubt is why it may not be published at all, or nil.
	Doubt *problem.Problem
	// Notes says what its lineage hides, which no entry shows.
	Notes []string

	rules   rules
	lineage *checkpoint.Lineage
}

// Hides reports whether a column is left out or masked. It also takes a name that a column has had.
func (v *Verdict) Hides(column string) bool { return v.fateOf(column).hidden() }

// Omits is Hides for the columns that are left out.
func (v *Verdict) Omits(column string) bool { return v.fateOf(column).omitted }

func (v *Verdict) fateOf(column string) fate {
	at := slices.IndexFunc(v.lineage.Columns, func(c checkpoint.ColumnLineage) bool { return change.ContainsName(c.Former, column) })
	if at >= 0 && v.lineage.Column(column) == nil {
		column = v.lineage.Columns[at].Name
	}
	return v.rules.fateOf(v.lineage, column)
}

// HidesAnything reports whether the table is subject to any hiding.
func (v *Verdict) HidesAnything() bool {
	hidden := func(c checkpoint.ColumnLineage) bool { return v.Hides(c.Name) }
	return v.Doubt != nil || len(v.rules.filters()) > 0 || slices.ContainsFunc(v.lineage.Columns, hidden)
}

// Judge says how a table may be published under a definition, which is nil if it is gone. The
// definition need not be the one that was last observed: what the lineage does not explain is suspect.
func (r *Registry) Judge(name change.Name, definition *change.Table) *Verdict {
	lineage := r.observed(name, definition, true)
	own := r.cfg.Entry(name)
	v := &Verdict{Settings: transform.Settings{Table: own.Table}, rules: r.rulesFor(lineage), lineage: lineage}
	filters := v.rules.filters()
	v.Unfiltered = slices.ContainsFunc(own.Filters(), func(filter string) bool { return !slices.Contains(filters, filter) })
	v.Filters = slices.DeleteFunc(filters, func(filter string) bool { return !v.Unfiltered && slices.Contains(own.Filters(), filter) })
	if definition == nil {
		return v
	}
	for _, column := range definition.ColumnNames() {
		v.treat(column, own.Treats(column))
	}
	for _, doubt := range []func(*Verdict) *problem.Problem{r.doubtRows, r.doubtColumns, r.doubtSpelling} {
		if v.Doubt == nil {
			v.Doubt = doubt(v)
		}
	}
	return v
}

// treat adds to the table's own entry what it lacks for a column, or takes away what is revealed.
func (v *Verdict) treat(column string, own config.Treatment) {
	fate := v.rules.fateOf(v.lineage, column)
	ownOmits := own.Omitted || own.Unlisted
	if !fate.omitted && (ownOmits || own.Mask != nil && own.Mask != fate.mask) {
		v.Revealed = append(v.Revealed, column)
		own = config.Treatment{}
	}
	switch {
	case fate.omitted && !ownOmits:
		v.Omitted = append(v.Omitted, column)
	case !fate.omitted && fate.mask != own.Mask:
		v.Masks = append(v.Masks, config.Mask{Columns: config.Columns{column}, Value: fate.mask.Value, HashKey: fate.mask.HashKey})
	default:
		return
	}
	if fate.cause.Table != v.lineage.Name || fate.cause.Column != column {
		v.Notes = append(v.Notes, fmt.Sprintf("column %s is hidden, as it has its values from %s.%s", column, fate.cause.Table, fate.cause.Column))
	}
}

// doubtRows finds a table that may hold rows which another hides.
func (r *Registry) doubtRows(v *Verdict) *problem.Problem {
	name := v.lineage.Name
	reveal := fmt.Sprintf("if its rows may be published, set reveal_rows: true under tables.%s, then start again", name)
	if excluded, found := r.excludedOrigin(v.lineage); found {
		reason := fmt.Sprintf("it may hold rows of %s, which source.exclude_tables hides", excluded)
		return problem.New(problem.TableHeld, reason, fmt.Sprintf("add %s to source.exclude_tables, then start again", name)).Or(reveal)
	}
	if v.rules.revealsRows() || len(v.rules.filters()) > 0 {
		return nil
	}
	for _, suspect := range v.lineage.Suspects {
		if len(rulesOf(r.cfg, suspect).filters()) > 0 {
			reason := fmt.Sprintf("it may hold rows of %s, some of which a filter hides", suspect)
			return problem.New(problem.TableHeld, reason, fmt.Sprintf("add a filter under tables.%s, then start again", name)).Or(reveal)
		}
	}
	return nil
}

// excludedOrigin returns the excluded table that a table is, was, or may have its rows from.
func (r *Registry) excludedOrigin(l *checkpoint.Lineage) (change.Name, bool) {
	names := l.Names()
	for _, origin := range slices.Concat(names, l.Suspects) {
		// Such a table is excluded as noise, and holds what is about to be, or was, the other's.
		staging := slices.ContainsFunc(names, func(name change.Name) bool { return isStaging(origin, name) })
		if r.cfg.Source.ExcludeTables.Match(origin) && !staging {
			return origin, origin == l.Name || !r.rulesFor(l).revealsRows()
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

// doubtColumns finds the columns that would be published, and may hold the values of a hidden one.
func (r *Registry) doubtColumns(v *Verdict) *problem.Problem {
	var columns, reasons []string
	for _, c := range v.lineage.Columns {
		if origin, found := r.hiddenOrigin(v.lineage, v.rules, c.Name); found && !v.Hides(c.Name) {
			columns = append(columns, c.Name)
			reasons = append(reasons, fmt.Sprintf("column %s may hold the values of %s.%s, which is hidden", c.Name, origin.Table, origin.Column))
		}
	}
	if len(columns) == 0 {
		return nil
	}
	list, name := strings.Join(columns, ", "), v.lineage.Name
	cure := fmt.Sprintf("exclude or mask %s under tables.%s, then start again", list, name)
	reveal := fmt.Sprintf("if those values may be published, set reveal_columns: [%s] under tables.%s, then start again", list, name)
	return problem.New(problem.TableHeld, strings.Join(reasons, ", and "), cure).Or(reveal)
}

// hiddenOrigin returns the column that an entry hides by name, and whose values a column holds or may hold.
func (r *Registry) hiddenOrigin(l *checkpoint.Lineage, rules rules, column string) (checkpoint.ColumnRef, bool) {
	if fate := rules.fateOf(l, column); fate.hidden() {
		return fate.cause, true
	}
	c := l.Column(column)
	if c == nil || slices.ContainsFunc(c.Names(), rules.reveals) {
		return checkpoint.ColumnRef{}, false
	}
	suspects := slices.Clone(c.Suspects)
	for _, input := range c.Inputs { // those that include_columns leaves out, beside a column that it lists
		suspects = append(suspects, checkpoint.ColumnRef{Column: input})
	}
	for _, suspect := range suspects {
		asked := rules
		if suspect.Table != (change.Name{}) {
			asked = rulesOf(r.cfg, suspect.Table)
		}
		if fate := asked.byName(suspect.Column, suspect.Column); fate.hidden() {
			return fate.cause, true
		}
	}
	return checkpoint.ColumnRef{}, false
}

func (r *Registry) rulesFor(l *checkpoint.Lineage) rules { return rulesOf(r.cfg, l.Names()...) }
