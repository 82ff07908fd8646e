package config

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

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
	Start        Start  `yaml:"start"`
	// SignalTable is where an inserted row asks for a resync, in Maxwell's or Debezium's form.
	SignalTable string `yaml:"signal_table"`
	// LeavesUnread says that Snapshot is schema_only only because of Start: nobody asked for sinks without the old rows.
	LeavesUnread bool `yaml:"-"`
}

// Start is where a first run begins, if not at the present. One of its fields is set.
type Start struct {
	// Position is FILE:OFFSET, at the start of a transaction.
	Position string `yaml:"position"`
	// GTIDs is the set of transactions to pass over.
	GTIDs string `yaml:"gtids"`
	// Maxwell takes the position that Maxwell has saved on the source.
	Maxwell MaxwellClient `yaml:"maxwell"`
}

// MaxwellClient is one Maxwell, by its schema_database and its client_id.
type MaxwellClient struct {
	Database string `yaml:"database"`
	ClientID string `yaml:"client_id"`
}

// Place splits Position. The offset is 0 if it is malformed.
func (s Start) Place() (file string, offset uint64) {
	file, digits, _ := strings.Cut(s.Position, ":")
	offset, _ = strconv.ParseUint(digits, 10, 63)
	return file, offset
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
	if !check.has("source") && (check.has("format") || check.forSink) {
		return // another program captures
	}
	s.Database.complete(check, "source")
	file, offset := s.Start.Place()
	check.that(s.Start.Position == "" || file != "" && offset >= 4, "source.start.position", "is not FILE:OFFSET; write it like binlog.000003:812")
	check.that(s.Start.Position == "" || s.Start.GTIDs == "", "source.start", "has both position and gtids; keep one")
	if check.has("source.start.maxwell") {
		check.that(s.Start.Position == "" && s.Start.GTIDs == "", "source.start", "has both maxwell and a position or gtids; keep one")
		maxwell := &s.Start.Maxwell
		maxwell.Database, maxwell.ClientID = cmp.Or(maxwell.Database, "maxwell"), cmp.Or(maxwell.ClientID, "maxwell")
	}
	if s.Start != (Start{}) && s.Snapshot == "" {
		s.Snapshot, s.LeavesUnread = SnapshotSchemaOnly, true
	}
	if s.SignalTable != "" {
		check.tableName("source.signal_table", s.SignalTable)
	}
	check.that(len(s.Tables) > 0, "source.tables", `is missing; list the tables to capture, such as [shop.orders, "crm.*"]`)
	check.pattern("source.tables", s.Tables...)
	check.pattern("source.exclude_tables", s.ExcludeTables...)
	check.choice("source.snapshot", &s.Snapshot, SnapshotInitial, SnapshotSchemaOnly)
	check.choice("source.on_binlog_loss", &s.OnBinlogLoss, LossStop, LossResync)
}
