package config

import (
	"slices"

	"github.com/binwake/binwake/internal/change"
)

// Source is the server to capture from, and what to capture.
type Source struct {
	Database      `yaml:",inline"`
	Tables        Patterns `yaml:"tables"`
	ExcludeTables Patterns `yaml:"exclude_tables"`
	Snapshot      string   `yaml:"snapshot"`
	// OnBinlogLoss says what to do when the source no longer has the changes since the checkpoint.
	OnBinlogLoss string `yaml:"on_binlog_loss"`
}

// Values of Source.Snapshot and Source.OnBinlogLoss.
const (
	SnapshotInitial    = "initial"
	SnapshotSchemaOnly = "schema_only"
	LossStop           = "stop"
	LossResync         = "resync"
)

// BookkeepingDatabase holds a MySQL sink's own tables. It is never captured.
const BookkeepingDatabase = "_binwake"

var systemDatabases = []string{"mysql", "sys", "information_schema", "performance_schema", BookkeepingDatabase}

// Captures reports whether a table's changes are published.
func (s *Source) Captures(name change.Name) bool {
	return s.Watches(name.Database) && s.Tables.Match(name) && !s.ExcludeTables.Match(name)
}

// Watches reports whether a database may hold a captured table.
func (s *Source) Watches(database string) bool {
	return s.Tables.MatchDatabase(database) && !slices.Contains(systemDatabases, database)
}

func (s *Source) complete(check *checker) {
	s.Database.complete(check, "source")
	check.that(len(s.Tables) > 0, "source.tables", `is missing; list the tables to capture, such as [shop.orders, "crm.*"]`)
	check.pattern("source.tables", s.Tables...)
	check.pattern("source.exclude_tables", s.ExcludeTables...)
	check.choice("source.snapshot", &s.Snapshot, SnapshotInitial, SnapshotSchemaOnly)
	check.choice("source.on_binlog_loss", &s.OnBinlogLoss, LossStop, LossResync)
}
