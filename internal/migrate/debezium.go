package migrate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/config"
)

type debeziumOptions struct {
	Schemas         *bool  `yaml:"schemas,omitempty"`
	Decimals        string `yaml:"decimals,omitempty"`
	Times           string `yaml:"times,omitempty"`
	UnsignedBigints string `yaml:"unsigned_bigints,omitempty"`
	Binaries        string `yaml:"binaries,omitempty"`
	Tombstones      *bool  `yaml:"tombstones,omitempty"`
	Truncates       *bool  `yaml:"truncates,omitempty"`
	NullAsDefault   bool   `yaml:"null_as_default,omitempty"`
	SchemaChanges   bool   `yaml:"schema_changes,omitempty"`
	Transactions    bool   `yaml:"transactions,omitempty"`
	Heartbeat       string `yaml:"heartbeat,omitempty"`
}

func (d *document) debeziumSource(s *settings) error {
	s.take("connector.class", "name")
	d.Name, d.Format = s.need("topic.prefix", "database.server.name"), config.FormatDebezium
	d.Source = &source{
		URL:         login("mysql", s.need("database.user"), s.take("database.password"), "SOURCE_PASSWORD", s.need("database.hostname"), cmp.Or(s.take("database.port"), "3306")),
		SignalTable: s.take("signal.data.collection"),
	}
	if mode := s.choice("database.ssl.mode", "disabled", "preferred", "required", "verify_ca", "verify_identity"); mode != "" && mode != "preferred" {
		d.Source.TLS = new(mode != "disabled")
	}
	switch s.choice("snapshot.mode", "initial", "when_needed", "no_data", "schema_only", "never") {
	case "when_needed":
		d.Source.OnBinlogLoss = config.LossResync
	case "no_data", "schema_only", "never":
		d.Source.Snapshot = config.SnapshotSchemaOnly
		s.note("snapshot.mode", "takes no snapshot, so changes since the connector stopped would be skipped; copy its offset into source.start")
	}
	d.Kafka.Brokers = s.list("bootstrap.servers", "schema.history.internal.kafka.bootstrap.servers", "database.history.kafka.bootstrap.servers")
	if len(d.Kafka.Brokers) == 0 {
		s.note("bootstrap.servers", "is the worker's setting; without kafka.brokers, binwake run uses its embedded broker")
	}
	d.Kafka.Partitions, d.Kafka.Replication = s.number("topic.creation.default.partitions"), s.number("topic.creation.default.replication.factor")
	d.debeziumTables(s)
	d.debeziumColumns(s)
	d.debeziumModes(s)
	d.sourceTransforms(s)
	return s.err
}

func (d *document) debeziumTables(s *settings) {
	databases, tables := s.patterns("database.include.list", "database.whitelist"), s.tables("table.include.list", "table.whitelist")
	if len(databases) == 0 {
		databases = []string{"*"}
	}
	if len(tables) == 0 {
		tables = []string{"*.*"}
	}
	for _, database := range databases {
		for _, table := range tables {
			if both, ok := intersect(database+".*", table); ok && !slices.Contains(d.Source.Tables, both) {
				d.Source.Tables = append(d.Source.Tables, both)
			}
		}
	}
	if len(d.Source.Tables) == 0 {
		s.fail("table.include.list", "names no table of a database in database.include.list; write each table as database.table")
	}
	d.Source.ExcludeTables = s.tables("table.exclude.list", "table.blacklist")
	for _, database := range s.patterns("database.exclude.list", "database.blacklist") {
		d.Source.ExcludeTables = append(d.Source.ExcludeTables, database+".*")
	}
}

var maskSetting = regexp.MustCompile(`^column\.mask\.(?:with\.(\d{1,4})\.chars|hash\..*)$`)

func (d *document) debeziumColumns(s *settings) {
	each := func(settingsFor func(columns []string) table, keys ...string) {
		for _, glob := range s.patterns(keys...) {
			at := strings.LastIndex(glob, ".")
			if at < 0 || strings.Contains(glob[at:], "*") {
				s.fail(keys[0], "has an entry without one column's name at its end; write each as database.table.column")
				return
			}
			d.rules = append(d.rules, rule{asTable(glob[:at]), settingsFor([]string{glob[at+1:]})})
		}
	}
	each(func(columns []string) table { return table{ExcludeColumns: columns} }, "column.exclude.list", "column.blacklist")
	if s.values["column.include.list"] != "" {
		s.note("column.include.list", "limits only the tables that it names; the others keep all their columns")
	}
	each(func(columns []string) table { return table{IncludeColumns: columns} }, "column.include.list")
	for _, key := range s.keys() {
		match := maskSetting.FindStringSubmatch(key)
		if match == nil {
			continue
		}
		m, stars := mask{HashKey: "${MASK_KEY}"}, 0
		if _, err := fmt.Sscan(match[1], &stars); err == nil {
			m = mask{Value: new(strings.Repeat("*", stars))}
		} else { // the key holds the salt
			s.note("column.mask.hash", "becomes a keyed hash, whose values differ from Debezium's; resync the table")
		}
		each(func(columns []string) table {
			return table{Transforms: []transform{{Mask: &mask{Columns: columns, Value: m.Value, HashKey: m.HashKey}}}}
		}, key)
	}
	for _, entry := range split(s.take("message.key.columns"), ";") {
		tables, columns, _ := strings.Cut(entry, ":")
		patterns, ok := globs(tables, true)
		if s.note("message.key.columns", "applies only to a table with no key of its own"); !ok {
			s.fail("message.key.columns", "has "+tables+", which cannot be written with * as the only wildcard; list the tables")
		}
		for _, pattern := range patterns {
			d.rules = append(d.rules, rule{asTable(pattern), table{Key: split(columns, ",")}})
		}
	}
}

func (d *document) debeziumModes(s *settings) {
	o := &d.Debezium
	o.Decimals = s.choice("decimal.handling.mode", "precise", "double", "string")
	o.Times = s.choice("time.precision.mode", "adaptive_time_microseconds", "connect", "isostring", "microseconds", "nanoseconds")
	o.Binaries = s.choice("binary.handling.mode", "bytes", "base64", "base64-url-safe", "hex")
	// Debezium's default is written out: it decides a column's type, and the partition of a key that has one.
	o.UnsignedBigints = cmp.Or(s.choice("bigint.unsigned.handling.mode", "long", "precise"), "long")
	o.SchemaChanges, o.Transactions = s.flag("include.schema.changes", true), s.flag("provide.transaction.metadata", false)
	o.NullAsDefault = s.flag("value.converter.replace.null.with.default", false)
	if !s.flag("tombstones.on.delete", true) {
		o.Tombstones = new(false)
	}
	if interval := s.number("heartbeat.interval.ms"); interval > 0 {
		o.Heartbeat = fmt.Sprintf("%dms", interval)
	}
	skipped := s.list("skipped.operations")
	if len(skipped) == 0 || slices.Contains(skipped, "t") { // its consumers have never seen one
		o.Truncates = new(false)
	}
	if slices.ContainsFunc(skipped, func(op string) bool { return op != "t" && op != "none" }) {
		s.leave("skipped.operations", "capture publishes every insert, update and delete; a sink has skip_operations")
	}
	d.converters(s)
}

func (d *document) converters(s *settings) {
	for _, key := range []string{"key.converter", "value.converter"} {
		if class := s.take(key); class != "" && !strings.HasSuffix(class, ".JsonConverter") {
			s.leave(key, "binwake writes and reads JSON only")
		}
	}
	schemas := s.flag("value.converter.schemas.enable", true)
	if s.flag("key.converter.schemas.enable", schemas) != schemas {
		s.leave("key.converter.schemas.enable", "keys have a schema exactly when values do, so keys may change partition")
	}
	if !schemas {
		d.Debezium.Schemas = new(false)
	}
}
