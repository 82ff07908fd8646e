package migrate

import (
	"cmp"
	"net"
	"strings"

	"github.com/binwake/binwake/internal/config"
)

func (d *document) canal(s *settings) error {
	const instance = "canal.instance."
	host, port, err := net.SplitHostPort(s.need(instance + "master.address"))
	if err != nil {
		s.fail(instance+"master.address", "is not host:port; write it like 127.0.0.1:3306")
	}
	d.Name, d.Format = "canal", config.FormatCanal
	d.Source = &source{
		URL:    login("mysql", s.need(instance+"dbUsername"), s.take(instance+"dbPassword"), "SOURCE_PASSWORD", host, port),
		Tables: s.tables(instance + "filter.regex"), ExcludeTables: s.tables(instance + "filter.black.regex"),
	}
	if len(d.Source.Tables) == 0 {
		d.Source.Tables = []string{"*.*"}
	}
	start := &d.Source.Start
	if start.GTIDs = s.take(instance + "master.gtid"); start.GTIDs == "" && s.values[instance+"master.journal.name"] != "" {
		start.Position = s.take(instance+"master.journal.name") + ":" + cmp.Or(s.take(instance+"master.position"), "4")
	}
	if start.GTIDs == "" && start.Position == "" {
		d.Source.Snapshot = config.SnapshotSchemaOnly
		s.note(instance+"master.position", "is not set, so changes since Canal stopped would be skipped; "+
			"copy its position from meta.dat or ZooKeeper into source.start")
	}
	for _, entry := range s.list(instance + "filter.field") {
		name, columns, _ := strings.Cut(entry, ":")
		d.rules = append(d.rules, rule{name, table{IncludeColumns: split(columns, "/")}})
	}
	for _, entry := range s.list(instance + "filter.black.field") {
		name, columns, _ := strings.Cut(entry, ":")
		d.rules = append(d.rules, rule{name, table{ExcludeColumns: split(columns, "/")}})
	}
	d.canalQueue(s)
	return s.err
}

func (d *document) canalQueue(s *settings) {
	const mq = "canal.mq."
	if d.Kafka.Brokers = s.list("kafka.bootstrap.servers", mq+"servers"); len(d.Kafka.Brokers) == 0 {
		s.note("kafka.bootstrap.servers", "is in canal.properties; without kafka.brokers, binwake run uses its embedded broker")
	}
	if !s.flag(mq+"flatMessage", true) {
		s.leave(mq+"flatMessage", "binwake writes flat messages only")
	}
	if s.number(mq+"partition") != 0 {
		s.leave(mq+"partition", "rows that are not hashed go to partition 0")
	}
	d.Topic, d.Kafka.Partitions = cmp.Or(s.take(mq+"topic"), "example"), s.number(mq+"partitionsNum")
	switch s.take(mq + "dynamicTopic") {
	case "":
	case `.*\..*`:
		d.Topic = "{database}_{table}"
	case `.*`:
		d.Topic = "{database}"
	default:
		s.leave(mq+"dynamicTopic", "it has rules for single tables; write those as route transforms")
	}
	p, rules := &d.Partition, s.list(mq+"partitionHash")
	if p.WithoutDatabase = !s.flag(mq+"database.hash", true); len(rules) == 0 {
		return
	}
	tables, columns, _ := strings.Cut(rules[0], ":")
	switch columns {
	case "":
		p.By = config.ByTable
	case "$pk$":
		p.By = config.ByPrimaryKey
	default:
		p.By, p.Columns = config.ByColumn, split(columns, "^")
	}
	if len(rules) > 1 || tables != `.*\..*` {
		s.note(mq+"partitionHash", "was not carried over whole: its first rule now holds for every table, so other tables' rows may change partition")
	}
}
