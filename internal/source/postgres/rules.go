package postgres

import (
	"regexp"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/catalog"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/source"
)

// Rules implements source.Rules.
type Rules struct{}

// Engine implements source.Rules.
func (Rules) Engine() change.Engine { return change.Postgres }

// LogName implements source.Rules.
func (Rules) LogName() string { return "WAL" }

// Traits implements source.Rules.
func (Rules) Traits(table *change.Table) source.Traits {
	defers := func(x change.Index) bool { return x.Deferrable && slices.Equal(x.Columns(), table.Key) }
	physical := catalog.Describe(table)
	traits := source.Traits{DefersKey: slices.ContainsFunc(table.Indexes, defers)}
	traits.OldRowLacks = oldRowLacks(table, physical)
	for _, p := range physical.Partitions {
		traits.Partitions = append(traits.Partitions, change.Name{Database: p.Schema, Table: p.Name})
	}
	return traits
}

// oldRowLacks returns the columns that the old row of an update or a delete comes without, each with its cure.
func oldRowLacks(table *change.Table, physical *catalog.Physical) map[string]string {
	full := "run ALTER TABLE " + sqltext.Table(table.Name) + " REPLICA IDENTITY FULL"
	if physical.Partitioned {
		full = "give each of its partitions REPLICA IDENTITY FULL, with ALTER TABLE"
	}
	identity := table.NaturalKey()
	lacks := map[string]string{}
	for i, attribute := range physical.Columns {
		switch name := table.Columns[i].Name; {
		case attribute.Unsent:
			lacks[name] = "filter by the columns that " + name + " is computed from, then start again"
		case !physical.Full && !slices.Contains(identity, name):
			lacks[name] = full
		}
	}
	return lacks
}

// Reconcile implements source.Rules. It finds nothing, as the stream compares the catalog itself,
// and can tell a rename.
func (Rules) Reconcile(known, _ *change.Table) (updated *change.Table, contradiction string) {
	return known, ""
}

// CanSelect implements source.Rules.
func (Rules) CanSelect(table *change.Table, scope *change.Scope) bool {
	for _, tuple := range scope.Values {
		for i, value := range tuple {
			if !suits(table.Column(scope.Columns[i]), value) {
				return false
			}
		}
	}
	return true
}

var (
	wholeNumber = regexp.MustCompile(`^-?\d+$`)
	uuid        = regexp.MustCompile(`^[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}$`)
)

// suits reports false for a value of one of the usual types of key that the server would refuse to read.
func suits(c *change.Column, v change.Value) bool {
	switch {
	case v.Kind == change.Null:
		return true
	case c.Type == change.Integer:
		return wholeNumber.MatchString(v.Data)
	case c.Native.Type == "uuid":
		return uuid.MatchString(v.Data)
	case c.Type == change.Enum:
		return slices.Contains(c.Members, v.Data)
	}
	return c.HoldsBytes() || !strings.Contains(v.Data, "\x00")
}

// Holds implements source.Rules. A change that shortens or converts values rewrites the table, which shows by itself.
func (Rules) Holds(column, old *change.Column) bool {
	isText := func(c *change.Column) bool { return c.Native.Type == "text" || c.Native.Type == "varchar" }
	lost := func(label string) bool { return !slices.Contains(column.Members, label) }
	return column.Type == old.Type && column.Element == old.Element && column.Scale == old.Scale &&
		(column.Native.Type == old.Native.Type || isText(column) && isText(old)) && !slices.ContainsFunc(old.Members, lost)
}

// Filling implements source.Rules. Where a default is worked out for each row, the table is rewritten and read again.
func (Rules) Filling(column *change.Column) (change.Value, bool) {
	native := &column.Native
	if native.Missing != nil {
		return *native.Missing, true
	}
	return change.Value{}, column.Nullable && native.Generated == "" && !native.AutoIncrement
}

// Match implements source.Rules.
func (Rules) Match(column *change.Column, spelling change.Spelling) change.Match {
	switch {
	case !column.Caseless:
		return change.MatchBytes
	case spelling&change.HasOther != 0:
		return change.MatchCollation
	}
	return change.MatchCase
}

// token matches a literal, a quoted name or a word, in an expression as the server prints it.
var token = regexp.MustCompile(`'(?:[^']|'')*'|"(?:[^"]|"")*"|[\w$[:^ascii:]]+`)

// Inputs implements source.Rules. A default cannot name a column.
func (Rules) Inputs(column *change.Column) (words []string) {
	for _, word := range token.FindAllString(column.Native.Generated, -1) {
		switch word[0] {
		case '\'':
		case '"':
			words = append(words, strings.ReplaceAll(word[1:len(word)-1], `""`, `"`))
		default:
			words = append(words, word)
		}
	}
	return words
}
