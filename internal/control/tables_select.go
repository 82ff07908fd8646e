package control

import (
	"context"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/config"
)

// Selection is the tables that a command was given, as names or as patterns like those of source.tables.
type Selection struct {
	Tables []string `json:"tables"`
	// Sink, if set, keeps patterns to the tables that it applies, and Applied to those that any sink does.
	Sink    string `json:"sink,omitempty"`
	Applied bool   `json:"applied,omitempty"`
}

// IsPattern reports whether a table's name on a command line may stand for several.
func IsPattern(name string) bool { return strings.Contains(name, "*") || config.IsExpression(name) }

// Select returns the names of the selected tables, each once. It fails if a name or a pattern selects none.
func (c *Control) Select(ctx context.Context, s Selection) (names []string, _ error) {
	if err := c.needSource("this command"); err != nil {
		return nil, err
	}
	state, err := c.State(ctx)
	if err != nil {
		return nil, err
	}
	if s.Sink != "" {
		if _, err := c.Config.Sink(s.Sink); err != nil {
			return nil, err
		}
	}
	seen := map[*checkpoint.Table]bool{}
	for _, name := range s.Tables {
		tables, err := c.selectByName(state, name, s)
		if err != nil {
			return nil, err
		}
		for _, t := range tables {
			if !seen[t] {
				names = append(names, t.Name.String())
			}
			seen[t] = true
		}
	}
	return names, nil
}

// selectByName takes a table's own name first, since that may have a * in it.
func (c *Control) selectByName(state *checkpoint.State, name string, s Selection) ([]*checkpoint.Table, error) {
	t, err := findTable(state, name)
	switch {
	case err == nil && s.Sink != "" && !c.Config.Sinks[s.Sink].Tables.Match(t.Name):
		return nil, notApplied(s.Sink, t.Name)
	case err == nil:
		return []*checkpoint.Table{t}, nil
	case !IsPattern(name) || state.Log == nil:
		return nil, err
	}
	if err := config.CheckPattern(name); err != nil {
		return nil, err
	}
	tables := slices.DeleteFunc(state.Published(), func(t *checkpoint.Table) bool {
		unapplied := (s.Sink != "" || s.Applied) && len(c.newObservations(s.Sink, t)) == 0
		return !t.Captured || t.Definition == nil || !config.MatchTable(name, t.Name) || unapplied
	})
	if len(tables) == 0 {
		return nil, usageErrorf("%s selects no table that is captured and applied; binwake status lists the tables and their sinks", name)
	}
	return tables, nil
}
