package importer

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/config/importer/nameset"
)

// pipeline is a document in the making.
type pipeline struct {
	document
	// included and excluded select the tables that are captured.
	included, excluded []*nameset.Set
	rules              []rule
	// routes are the source's, in order.
	routes []*nameset.Route
	drafts []*sinkDraft
}

// rule is what one setting does to some tables.
type rule struct {
	setting string
	tables  *nameset.Set
	table
	// addsUp says that binwake applies it whichever entry is a table's closest, as it does with hiding by the source's names.
	addsUp bool
}

var everyTable = nameset.Join(nameset.Any, nameset.Any)

// captures reports whether a captured table is in all the sets, and in none of out.
func (p *pipeline) captures(in []*nameset.Set, out ...*nameset.Set) bool {
	out = slices.Concat(out, p.excluded)
	within := func(tables *nameset.Set) bool {
		_, found := nameset.Example(slices.Concat(in, []*nameset.Set{tables, nameset.Tables}), out...)
		return found
	}
	return within(everyTable) && slices.ContainsFunc(p.included, within) // the first saves going through a long list
}

func (p *pipeline) capturesAny(tables ...*nameset.Set) bool { return p.captures(tables) }

// narrow leaves out the tables that are not in a list.
func (p *pipeline) narrow(s *settings, key string, tables []*nameset.Set) {
	both, ok := nameset.Intersect(tables, p.included)
	switch {
	case !ok:
		s.refuse(key, "overlaps the other lists of databases and tables in a way that one list cannot say; "+
			"name each table in one list, and remove the others")
	case len(both) == 0:
		s.refuse(key, "selects no table that the other lists select; write each table as database.table")
	default:
		p.included = both
	}
}

// listEntry ends at a comma that is neither escaped nor in a count such as {1,3}.
var listEntry = regexp.MustCompile(`(?s)(?:\\.|\{\d+,\d*\}|[^,])+`)

// expressions takes a list of regular expressions that ignore case, as Debezium's and Canal's do.
func (s *settings) expressions(key string) (list []*nameset.Set) {
	text := s.take(key)
	for _, entry := range listEntry.FindAllString(text, -1) {
		if strings.TrimSpace(entry) != "" {
			list = append(list, s.expression(key, strings.TrimSpace(strings.ReplaceAll(entry, `\,`, ",")), nameset.Java).AnyCase())
		}
	}
	if text != "" && list == nil {
		s.refuse(key, "has commas and no entry; remove it")
	}
	return list
}

// expression refuses one that cannot be read, and lets the import go on to its other faults.
func (s *settings) expression(key, text string, parse func(string) (*nameset.Set, error)) *nameset.Set {
	set, err := parse(text)
	if err != nil {
		s.refuse(key, "has "+text+", which binwake cannot follow: "+err.Error()+"; list the names, or use a simpler expression")
		return nameset.Any
	}
	return set
}

// tables is expressions for a list of database.table.
func (s *settings) tables(key string) []*nameset.Set {
	list := s.expressions(key)
	for _, tables := range list {
		if !nameset.Overlap(tables, nameset.Tables) {
			s.refuse(key, "has "+strings.TrimPrefix(tables.String(), "(?i)")+", which can match no table; "+
				"write it as database.table, or remove it")
		}
	}
	return list
}

func patterns(sets []*nameset.Set) (list []string) {
	for _, set := range sets {
		if pattern := set.Pattern(); !slices.Contains(list, pattern) {
			list = append(list, pattern)
		}
	}
	return list
}

// writeTables gives the document its lists of tables, and an entry for the tables of each rule.
func (p *pipeline) writeTables(s *settings) {
	p.Source.Tables, p.Source.ExcludeTables = patterns(p.included), patterns(p.excluded)
	scopes := map[string]*nameset.Set{}
	for i, r := range p.rules {
		// Sets that differ only in names with dots are written alike, and have to share that entry.
		pattern := r.tables.Pattern()
		scopes[pattern] = cmp.Or(scopes[pattern], r.tables)
		p.rules[i].tables = scopes[pattern]
	}
	p.Tables = map[string]*table{}
	var closer []*nameset.Set
	for _, pattern := range slices.SortedFunc(maps.Keys(scopes), closestFirst) {
		p.Tables[pattern] = p.entry(s, scopes[pattern], closer)
		closer = append(closer, scopes[pattern])
	}
}

// closestFirst is the order in which a table looks for its entry.
func closestFirst(a, b string) int {
	vagueness := func(pattern string) int {
		if _, exact := config.ExactTable(pattern); exact {
			return 0
		}
		return 1
	}
	return cmp.Or(vagueness(a)-vagueness(b), len(b)-len(a), cmp.Compare(a, b))
}

// entry gathers the rules for some tables. It repeats the wider ones, since a table takes its transforms from one entry only.
// That includes a mask that hides more than the entry's own hash, which would otherwise win.
func (p *pipeline) entry(s *settings, tables *nameset.Set, closer []*nameset.Set) *table {
	t := &table{}
	for _, r := range p.rules {
		switch {
		case r.tables == tables:
		case r.addsUp && !r.masksHashOf(t):
			continue
		case !p.captures([]*nameset.Set{tables}, r.tables):
		case p.captures([]*nameset.Set{tables, r.tables}, closer...):
			s.refuse(r.setting, "applies to only some of the tables of "+tables.Pattern()+", which has settings of its own; "+
				"make one of the two cover the other. Debezium's lists ignore case, and a predicate does so only after (?i)")
			continue
		default:
			continue
		}
		if len(t.IncludeColumns) > 0 && len(r.IncludeColumns) > 0 {
			s.refuse(r.setting, "is a second list of the columns to keep for "+tables.Pattern()+"; join the two")
		}
		t.Key = append(t.Key, r.Key...)
		t.Transforms = append(t.Transforms, r.Transforms...)
		t.IncludeColumns = append(t.IncludeColumns, r.IncludeColumns...)
		t.ExcludeColumns = append(t.ExcludeColumns, r.ExcludeColumns...)
	}
	if len(t.IncludeColumns) > 0 && len(t.ExcludeColumns) > 0 { // an entry takes only one of the two
		t.Transforms, t.ExcludeColumns = slices.Insert(t.Transforms, 0, transform{Drop: t.ExcludeColumns}), nil
	}
	return t
}

// masksHashOf reports whether a rule gives one value to a column that an entry hashes.
func (r rule) masksHashOf(t *table) bool {
	for _, own := range t.Transforms {
		for _, other := range r.Transforms {
			hashAndValue := own.Mask != nil && own.Mask.HashKey != "" && other.Mask != nil && other.Mask.HashKey == ""
			if hashAndValue && nameset.Overlap(own.Mask.names.AnyCase(), other.Mask.names.AnyCase()) {
				return true
			}
		}
	}
	return false
}

// add makes the rules for the same tables share one set, and so one entry.
func (p *pipeline) add(r rule) {
	for _, earlier := range p.rules {
		if nameset.Overlap(earlier.tables, r.tables) &&
			earlier.tables.Covers(r.tables, nameset.Tables) && r.tables.Covers(earlier.tables, nameset.Tables) {
			r.tables = earlier.tables
			break
		}
	}
	p.rules = append(p.rules, r)
}
