package importer

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/config/importer/nameset"
)

// allTables is also the target that keeps every name.
const allTables = "*.*"

// shorten leaves out of a sink what says nothing about the captured tables.
func (p *pipeline) shorten(k *sinkDraft) {
	if k.Topics != nil {
		return
	}
	k.Targets = byDatabase(k.Targets)
	renames := func(pattern string) bool { return !k.keepsNames(pattern, k.Targets[pattern]) }
	if !slices.ContainsFunc(slices.Collect(maps.Keys(k.Targets)), renames) {
		k.Targets = nil
	}
	// A table that someone adds to the source later must not end up in another's index or table.
	namesTable := k.Index == "" || strings.Contains(k.Index, "{table}")
	if all := slices.Compact(slices.Sorted(maps.Values(k.Targets))); len(all) == 1 && len(k.Targets) > 1 {
		k.Targets = map[string]string{allTables: all[0]}
		namesTable = strings.HasSuffix(all[0], "*")
	}
	if slices.Equal(k.Tables, []string{allTables}) || namesTable && p.Source != nil && !p.captures(nil, nameset.Union(k.tables...)) {
		k.Tables = nil
	}
}

// keepsNames reports whether an entry of targets gives each of the sink's tables its own name.
func (k *sinkDraft) keepsNames(pattern, target string) bool {
	database, table, _ := strings.Cut(target, ".")
	switch {
	case target == allTables:
		return true
	case table != "*" || strings.Contains(database, "*"):
		return false
	}
	inDatabase := nameset.Join(nameset.Literal(database), nameset.Any)
	return pattern == target || inDatabase.Covers(nameset.Union(k.tables...), nameset.PlainTables)
}

// byDatabase gives one entry to those tables of a database whose targets have one form. The others keep theirs,
// as an exact name wins. It needs an entry under the name of each of the sink's tables, and changes no other targets.
func byDatabase(targets map[string]string) map[string]string {
	forms := map[string]map[string][]string{} // the tables, by their database and their form
	for pattern, target := range targets {
		name, exact := config.ExactTable(pattern)
		if !exact {
			return targets
		}
		if forms[name.Database] == nil {
			forms[name.Database] = map[string][]string{}
		}
		form := targetForm(name, target)
		forms[name.Database][form] = append(forms[name.Database][form], pattern)
	}
	short := maps.Clone(targets)
	for database, tables := range forms {
		general := slices.DeleteFunc(slices.Sorted(maps.Keys(tables)), func(form string) bool { return !strings.Contains(form, "*") })
		if len(general) == 0 {
			continue
		}
		commonest := slices.MaxFunc(general, func(a, b string) int { return len(tables[a]) - len(tables[b]) })
		for _, table := range tables[commonest] {
			delete(short, table)
		}
		if commonest != database+".*" {
			short[database+".*"] = commonest
		}
	}
	return short
}

// targetForm puts * in place of a table's name in its target, where that stands as a word.
func targetForm(source change.Name, target string) string {
	word := regexp.MustCompile(`^([^.]*\.(?:.*[\W_])?)` + regexp.QuoteMeta(source.Table) + `([\W_].*)?$`)
	if parts := word.FindStringSubmatch(target); parts != nil {
		return parts[1] + "*" + parts[2]
	}
	return target
}
