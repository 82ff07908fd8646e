package importer

import (
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config/importer/nameset"
	"github.com/binwake/binwake/internal/format"
)

// Kafka Connect selects and names by topic, and binwake by table.

func routed(topic string, routes []*nameset.Route) string {
	for _, route := range routes {
		topic = route.Apply(topic)
	}
	return topic
}

func (p *pipeline) topicOf(table change.Name, routes []*nameset.Route) string {
	return routed(format.LegalTopic(p.Name+"."+table.String()), routes)
}

// tablesBehind returns the captured tables whose topics are in a set after some routes, if it can tell.
func (p *pipeline) tablesBehind(topics *nameset.Set, routes []*nameset.Route) (tables []*nameset.Set, ok bool) {
	if topics.Covers(nameset.Names) {
		return []*nameset.Set{everyTable}, true
	}
	sets := []*nameset.Set{topics}
	for _, route := range slices.Backward(routes) {
		var earlier []*nameset.Set
		for _, set := range sets {
			origins, ok := route.Origins(set)
			if !ok {
				return nil, false
			}
			earlier = append(earlier, origins...)
		}
		sets = earlier
	}
	for _, h := range nameset.Union(sets...).Cut() {
		if h.Before.Has(p.Name) && p.capturesAny(p.spelled(h.After)) && !nameset.Union(tables...).Covers(h.After, nameset.Tables) {
			tables = append(tables, h.After)
		}
	}
	return tables, true
}

// spelled reads _ in a topic as the character that it replaced, if the source's list shows one.
func (p *pipeline) spelled(tables *nameset.Set) *nameset.Set {
	if p.capturesAny(tables) {
		return tables
	}
	return tables.BeforeLegalizing()
}

// longName is in none of a name's own text, so it shows where a route puts that name.
var longName = nameset.Concat(nameset.Any, nameset.Literal("zq_zq"), nameset.Any)

// samples returns captured tables of a set that differ in each way that the set allows, and that each route treats differently.
func (p *pipeline) samples(tables *nameset.Set, routes []*nameset.Route) (samples []change.Name) {
	included := slices.DeleteFunc(slices.Clone(p.included), func(other *nameset.Set) bool { return !nameset.Overlap(tables, other) })
	in := []*nameset.Set{tables, nameset.Union(included...), nameset.PlainTables}
	names := nameset.Examples(4, in...)
	try := func(also *nameset.Set, out ...*nameset.Set) {
		name, _ := nameset.Example(append(slices.Clone(in), also), out...)
		names = append(names, name)
	}
	if len(names) > 1 {
		// Among listed tables, the first few may differ only in case.
		database, table, _ := strings.Cut(names[0], ".")
		try(nameset.Any, nameset.Join(nameset.Literal(database), nameset.Any).AnyCase())
		try(nameset.Any, nameset.Join(nameset.Any, nameset.Literal(table)).AnyCase())
		try(nameset.Join(longName, nameset.Any))
		try(nameset.Join(nameset.Any, longName))
		try(nameset.Join(nameset.Concat(longName, nameset.Literal("d")), longName))
		for i, route := range routes {
			matched, _ := p.tablesBehind(route.Match(), routes[:i])
			try(nameset.Union(matched...))
			try(nameset.Any, nameset.Union(matched...).AnyCase())
		}
	}
	for _, name := range names {
		if database, table, ok := strings.Cut(name, "."); ok {
			samples = append(samples, change.Name{Database: database, Table: table})
		}
	}
	return samples
}

func expand(template string, table change.Name) string {
	return strings.NewReplacer("{database}", table.Database, "{table}", table.Table).Replace(template)
}

// templateOf finds a text with {database} and {table} that gives each sample its name.
func templateOf(samples []change.Name, nameOf func(change.Name) string) (string, bool) {
	for _, sample := range slices.Backward(samples) {
		name := nameOf(sample)
		byTable := name
		if at := strings.LastIndex(name, sample.Table); at >= 0 {
			byTable = name[:at] + "{table}" + name[at+len(sample.Table):]
		}
		byDatabase := func(text string) string { return strings.Replace(text, sample.Database, "{database}", 1) }
		for _, template := range []string{name, byTable, byDatabase(name), byDatabase(byTable)} {
			if !slices.ContainsFunc(samples, func(other change.Name) bool { return expand(template, other) != nameOf(other) }) {
				return template, true
			}
		}
	}
	return "", false
}
