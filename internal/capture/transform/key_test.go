package transform

import (
	"fmt"
	"slices"
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
)

var (
	byDatabase = config.Transform{Shard: &config.Shard{Column: "shard", From: config.ShardFromDatabase}}
	scrambling = config.Transform{Mask: &config.Mask{Columns: config.Columns{"id", "email"}, ScrambleKey: "0123456789abcdef"}}
)

func users(transforms ...config.Transform) (*Plan, error) {
	table := &change.Table{
		Name: change.Name{Database: "eu", Table: "users"}, Key: []string{"id"}, Columns: []change.Column{varchar, signed},
		Indexes: []change.Index{
			{Name: "PRIMARY", Kind: change.Primary, Parts: []change.IndexPart{{Column: "id"}}},
			{Name: "email", Kind: change.Unique, Parts: []change.IndexPart{{Column: "email", Prefix: 5}}},
		},
	}
	table.Columns[0].Name = "email"
	table.Columns[1].Name = "id"
	return New(table, Settings{Table: config.Table{Transforms: transforms}})
}

func TestAPublishedKeyLeadsBackToTheSources(t *testing.T) {
	p, err := users(scrambling, byDatabase, config.Transform{Rename: map[string]string{"shard": "region", "id": "n"}})
	if err != nil {
		t.Fatal(err)
	}
	const want = "[region n] [region n] [{region 0  false} {email 0  false}] &{[region] [[eu]]}"
	if got := fmt.Sprint(p.Table.Key, p.Table.Indexes[0].Columns(), p.Table.Indexes[1].Parts, p.Table.Shard); got != want {
		t.Errorf("the definition has %s, want %s", got, want)
	}
	source := change.Row{number("4711")}
	row, _ := p.Apply(change.Row{text("a@b.de"), source[0]})
	published, _ := p.PublishedKey(source)
	if !slices.Equal(published, change.Row{text("eu"), row[2]}) || row[2] == source[0] || p.KeepsKey() {
		t.Errorf("the row is %v, and its key %v", row, published)
	}
	if back, possible := p.SourceKey(published); !possible || !slices.Equal(back, source) {
		t.Errorf("%v comes back as %v", published, back)
	}
	if strays := p.SourceKeys([]change.Row{{text("us"), row[2]}, {text("eu"), text("x")}, {row[2]}}); strays != nil {
		t.Errorf("keys that no row can have lead to %v", strays)
	}
	scope, visible := p.Scope(&change.Scope{Columns: []string{"email"}, Values: []change.Row{{text("a@b.de")}, {{}}}})
	if got := fmt.Sprint(scope); !visible || got != fmt.Sprintf("&{[region email] [[eu %s] [eu NULL]]}", row[1]) {
		t.Errorf("the scope is %s", got)
	}
}

func TestNothingElseChangesAKey(t *testing.T) {
	for i, transforms := range [][]config.Transform{
		{{Mask: &config.Mask{Columns: config.Columns{"id"}, HashKey: "0123456789abcdef"}}},
		{byDatabase, byDatabase},
		{byDatabase, {Drop: config.Columns{"shard"}}},
		{byDatabase, {Mask: &config.Mask{Columns: config.Columns{"shard"}, ScrambleKey: "0123456789abcdef"}}},
	} {
		if _, err := users(transforms...); err == nil {
			t.Errorf("case %d was planned", i)
		}
	}
}
