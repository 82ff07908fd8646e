package config

import (
	"cmp"

	"github.com/binwake/binwake/internal/change"
)

// Shard puts a column in front of a table's key, so that tables with the same keys can share a target.
type Shard struct {
	Column string `yaml:"column"`
	// From says which of the source's names the column holds.
	From string `yaml:"from"`

	pipeline string
}

// The values of Shard.From.
const (
	ShardFromDatabase = "database"
	ShardFromTable    = "table"
	ShardFromPipeline = "pipeline"
)

// Name is what the column holds in a table's rows.
func (s *Shard) Name(table change.Name) string {
	switch s.From {
	case ShardFromTable:
		return table.Table
	case ShardFromPipeline:
		return s.pipeline
	}
	return table.Database
}

func (s *Shard) complete(check *Checker, path string) {
	s.Column = cmp.Or(s.Column, "shard")
	s.pipeline = check.pipeline
	check.That(s.From == ShardFromDatabase || s.From == ShardFromTable || s.From == ShardFromPipeline, path+".from",
		"has to say which name tells the shards apart; use database, table or pipeline")
}
