package capture

import (
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
)

// A child may spell its parent's key in another way, such as Malaga for Málaga. After a cascade the
// source no longer shows which children did, and few sinks know the collation. So capture notes how
// the text in each foreign key was spelled, which tells when a sink can find the children by itself.

// restartSpellings begins the notes afresh, for a table whose rows will all be published from here on.
func (t *table) restartSpellings() {
	t.Progress.Spellings = map[string]change.Spelling{}
	for _, key := range t.Definition.ForeignKeys {
		for _, name := range key.Columns {
			if c := caseless.Column(t.Definition, name); c != nil && c.Type == change.String {
				t.Progress.Spellings[c.Name] = 0
			}
		}
	}
}

// noteSpellings takes in a row that is published.
func (t *table) noteSpellings(row change.Row) {
	for name := range t.Progress.Spellings {
		if at := t.Definition.Position(name); at >= 0 && row != nil {
			t.Progress.Spellings[name] |= change.SpellingOf(row[at])
		}
	}
}

// matchFor says what it takes to find the published rows whose columns equal one of some tuples.
func (e *engine) matchFor(t *table, columns []string, tuples []change.Row) (match change.Match) {
	for i, name := range columns {
		c := t.Definition.Column(name)
		spelling, noted := t.Progress.Spellings[c.Name]
		if !noted {
			spelling = change.AnySpelling
		}
		for _, tuple := range tuples {
			spelling |= change.SpellingOf(tuple[i])
		}
		match = max(match, e.rules.Match(c, spelling))
	}
	return match
}

// sinksCanMatch reports whether every sink of a table can find rows by some columns in that way.
func (e *engine) sinksCanMatch(t *table, columns []string, match change.Match) bool {
	// Texts that differ in case stay alike when they are scrambled, and those that differ in accents do not.
	if match == change.MatchCollation && t.channel != nil && slices.ContainsFunc(columns, t.channel.Plan.Scrambles) {
		return false
	}
	return match == change.MatchBytes || !slices.ContainsFunc(e.Config.SinkNames(), func(name string) bool {
		settings := e.Config.Sinks[name]
		return settings.Tables.Match(t.Name) && !settings.CanMatch(match)
	})
}
