package control

import (
	"fmt"
	"testing"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/connectors"
	"github.com/binwake/binwake/internal/problem"
)

func TestEachPatternThatSelectsNothingIsNamed(t *testing.T) {
	cfg, err := config.Parse("f", []byte(`name: a
source: {url: 'mysql://u@localhost', tables: [shop.*, shop.held, shop.gone, shop.parent, crm.*, '/shop\.u.*/', '/x.*/']}
sinks:
  all: {type: mysql, url: 'mysql://u@127.0.0.1:1'}
  some: {type: mysql, url: 'mysql://u@127.0.0.1:2', tables: [shop.users, shop.user]}`), connectors.All())
	if err != nil {
		t.Fatal(err)
	}
	state := &checkpoint.State{Tables: map[change.Name]*checkpoint.Table{}}
	if found := unmatchedPatterns(cfg, state); found != nil {
		t.Errorf("before capture has run, it names %v", found)
	}
	state.Log = &checkpoint.Log{}
	for name, table := range map[string]*checkpoint.Table{
		"users":  {Captured: true, Definition: &change.Table{}},
		"held":   {Captured: true, Held: &problem.Problem{}},
		"gone":   {Captured: true},
		"parent": {Definition: &change.Table{}},
	} {
		table.Name = change.Name{Database: "shop", Table: name}
		state.Tables[table.Name] = table
	}
	const want = "[{source.tables shop.gone} {source.tables shop.parent} {source.tables crm.*} {source.tables /x.*/} " +
		"{sinks.some.tables shop.user}]"
	if got := fmt.Sprint(unmatchedPatterns(cfg, state)); got != want {
		t.Errorf("it names %s", got)
	}
}
