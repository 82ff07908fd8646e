package redis

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/ledger"
)

// wholeKey is the placeholder for a row's ID.
const wholeKey = "key"

var placeholder = regexp.MustCompile(`\{[^{}]+\}`)

// template is the setting key: the placeholders that a row fills, and the text before, between and after them.
type template struct {
	placeholders []string
	literals     []string
}

func parseTemplate(text string) (t template) {
	from := 0
	for _, span := range placeholder.FindAllStringIndex(text, -1) {
		if name := text[span[0]+1 : span[1]-1]; name != "database" && name != "table" {
			t.placeholders = append(t.placeholders, name)
			t.literals = append(t.literals, text[from:span[0]])
			from = span[1]
		}
	}
	t.literals = append(t.literals, text[from:])
	return t
}

// hasColumns reports whether keys come from named columns, and so can change while a row keeps its ID.
func (t template) hasColumns() bool { return !slices.Contains(t.placeholders, wholeKey) }

// columns names those of a table's columns that make a key.
func (t template) columns(table *change.Table) []string {
	if t.hasColumns() {
		return caseless.Resolve(table, t.placeholders)
	}
	return table.Key
}

// Refusal implements ledger.Selective.
func (s *server) Refusal(table *change.Table) *problem.Problem {
	if !s.template.hasColumns() {
		return nil
	}
	otherKey := fmt.Sprintf("change sinks.%s.key or leave the table out of its tables, then start again or deploy",
		s.cfg.Name)
	for _, name := range s.template.placeholders {
		if caseless.Column(table, name) == nil {
			reason := fmt.Sprintf("table %s has no column %s for the sink's key, so it refuses the rows", table.Name, name)
			return problem.New(problem.NoKey, reason, otherKey)
		}
	}
	columns := s.template.columns(table)
	if table.HasUniqueWithin(columns) {
		return nil
	}
	list := strings.Join(columns, ", ")
	reason := fmt.Sprintf(
		"table %s has no unique index on (%s), so two rows could have one key, and the sink refuses them", table.Name, list)
	cure := "add a unique index on (" + list + ") on the source; if it has one, and a mask gives such a column " +
		"one value for all rows, give that mask a hash_key instead, then start again or deploy"
	return problem.New(problem.NoKey, reason, cure).Or(otherKey)
}

// keyPattern is the template for one table.
type keyPattern struct{ template }

func (s *server) patternOf(route sink.Route) keyPattern {
	target := s.cfg.Target(route.Table)
	names := strings.NewReplacer("{database}", ledger.Escape(target.Database), "{table}", ledger.Escape(target.Table))
	p := keyPattern{template{placeholders: s.template.placeholders}}
	for _, literal := range s.template.literals {
		p.literals = append(p.literals, names.Replace(literal))
	}
	return p
}

func (p keyPattern) prefix() string { return p.literals[0] }
func (p keyPattern) suffix() string { return p.literals[len(p.literals)-1] }

// key is the key of an ID, under a template without columns.
func (p keyPattern) key(id string) string { return p.prefix() + id + p.suffix() }

// id is the inverse of key. It reports whether a key starts and ends as the pattern does.
func (p keyPattern) id(key string) (id string, ok bool) {
	id, starts := strings.CutPrefix(key, p.prefix())
	id, ends := strings.CutSuffix(id, p.suffix())
	return id, starts && ends
}

func (p keyPattern) glob() string {
	parts := make([]string, len(p.literals))
	for i, literal := range p.literals {
		parts[i] = escapeGlob(literal)
	}
	return strings.Join(parts, "*")
}

// render is the key for the values of the template's columns. It is empty if one is NULL or unknown.
func (p keyPattern) render(values change.Row) string {
	if len(values) == 0 || !values.Complete() || slices.Contains(values, change.Value{}) {
		return ""
	}
	if len(p.placeholders) == 1 {
		return p.key(ledger.ID(values))
	}
	key := p.prefix()
	for i, v := range values {
		key += ledger.Escape(v.String()) + p.literals[i+1]
	}
	return key
}

// keyOf is the key of a table's row, or empty if it has none.
func (p keyPattern) keyOf(table *change.Table, row change.Row) string {
	positions, found := table.Positions(p.columns(table))
	if !found || row == nil {
		return ""
	}
	return p.render(row.Pick(positions))
}

// keyOfChange is the key of the row that a change holds, or empty if it has none.
func (p keyPattern) keyOfChange(row *ledger.Row) string {
	if p.hasColumns() {
		return p.keyOf(row.Definition, row.Values)
	}
	return p.key(row.ID)
}
