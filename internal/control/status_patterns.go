package control

import (
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
)

// Unmatched is an entry in a list of tables that selects none.
type Unmatched struct {
	Setting string `json:"setting"`
	Pattern string `json:"pattern"`
}

// Problem says what to do about it.
func (u Unmatched) Problem() *problem.Problem {
	reason := fmt.Sprintf("%s has %s, which matches no captured table", u.Setting, u.Pattern)
	return problem.New("", reason, "correct or remove it, then binwake reload").
		Or("if the table exists, check source.exclude_tables, and that the source's user may read it")
}

// unmatchedPatterns has none to report until capture has listed the source's tables.
func unmatchedPatterns(cfg *config.Config, state *checkpoint.State) (found []Unmatched) {
	if cfg.Sourceless() || state.Log == nil {
		return nil
	}
	exists := func(t *checkpoint.Table) bool {
		return t != nil && t.Captured && (t.Definition != nil || t.Held != nil)
	}
	tables := state.Sorted(exists)
	matches := func(pattern string) bool {
		// A long list names its tables one by one, and each is then found without a search.
		if name, ok := config.ExactTable(pattern); ok {
			return exists(state.Tables[name])
		}
		return slices.ContainsFunc(tables, func(t *checkpoint.Table) bool { return config.MatchTable(pattern, t.Name) })
	}
	check := func(setting string, patterns config.Patterns) {
		for _, pattern := range patterns {
			if !matches(pattern) {
				found = append(found, Unmatched{setting, pattern})
			}
		}
	}
	check("source.tables", cfg.Source.Tables)
	if len(tables) == 0 {
		return found // every sink would only repeat it
	}
	for _, name := range cfg.SinkNames() {
		check("sinks."+name+".tables", cfg.Sinks[name].Tables)
	}
	return found
}
