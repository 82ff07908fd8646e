package config_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/connectors"
)

func TestChangesNameTheSettingsThatDiffer(t *testing.T) {
	const text = `
name: p
source: {url: "mysql://u:${CHANGES_PASSWORD}@localhost", tables: [a.b]}
tables: {a.b: {transforms: [{drop: [x]}, {rename: {y: x}}]}}
sinks: {dev: {type: mysql, url: "mysql://u@localhost:1"}}
`
	parse := func(text, password string) *config.Config {
		t.Setenv("CHANGES_PASSWORD", password)
		cfg, err := config.Parse("binwake.yaml", []byte(text), connectors.All())
		if err != nil {
			t.Fatal(err)
		}
		return cfg
	}
	old := parse(text, "old")
	if got := config.VariablesIn(text + "$${ESCAPED}"); !slices.Equal(got, []string{"CHANGES_PASSWORD"}) {
		t.Errorf("variables: %q", got)
	}
	for _, c := range []struct{ from, to, password, want string }{
		{"name: p", "name:   'p' # the same", "old", ""},
		{"", "", "new", "source.url"},
		{"{drop: [x]}, {rename: {y: x}}", "{rename: {y: x}}, {drop: [x]}", "old", "tables.a.b.transforms"},
		{"dev:", "qa:", "old", "sinks.dev.type sinks.dev.url sinks.qa.type sinks.qa.url"},
	} {
		changes := parse(strings.Replace(text, c.from, c.to, 1), c.password).ChangesSince(old)
		if got := strings.Join(changes, " "); got != c.want {
			t.Errorf("%q for %q: got %q, want %q", c.to, c.from, got, c.want)
		}
		if changes.Touch("sinks.dev") != (c.from == "dev:") || changes.Touch("sinks.de") {
			t.Errorf("%q is taken for another sink's", changes)
		}
	}
}
