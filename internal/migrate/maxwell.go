package migrate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/binwake/binwake/internal/config"
)

func (d *document) maxwell(s *settings) error {
	if s.values["config"] != "" {
		s.leave("config", "add the options of the file that it names to this one")
	}
	d.Name, d.Format = cmp.Or(s.take("client_id"), "maxwell"), config.FormatMaxwell
	own := cmp.Or(s.take("schema_database"), "maxwell")
	// With replication_host, Maxwell keeps its own database on the server that host names.
	elsewhere := s.values["replication_host"] != "" && (s.values["replication_host"] != cmp.Or(s.values["host"], "localhost") ||
		cmp.Or(s.values["replication_port"], "3306") != cmp.Or(s.values["port"], "3306"))
	d.Source = &source{
		URL: login("mysql", s.need("replication_user", "user"), s.take("replication_password", "password"), "SOURCE_PASSWORD",
			cmp.Or(s.take("replication_host", "host"), "localhost"), cmp.Or(s.take("replication_port", "port"), "3306")),
		SignalTable: own + ".bootstrap",
	}
	if mode := s.choice("ssl", "disabled", "preferred", "required", "verify_ca", "verify_identity"); mode != "" && mode != "preferred" {
		d.Source.TLS = new(mode != "disabled")
	}
	start, parts := &d.Source.Start, split(s.take("init_position"), ":")
	switch {
	case len(parts) > 0:
		start.Position = strings.Join(parts[:min(len(parts), 2)], ":") // a third part is Maxwell's heartbeat
	case elsewhere:
		start.Position = "FILE:OFFSET" // the result does not load until this is filled in
		s.note("replication_host", "is not where Maxwell saves its position; stop Maxwell, and copy that from "+own+".positions into source.start")
	default:
		start.Maxwell.Database, start.Maxwell.ClientID = own, d.Name
	}
	d.maxwellFilter(s, own)
	for _, expression := range s.list("exclude_columns") {
		column := strings.Trim(expression, "/^$")
		if regexp.QuoteMeta(column) != column {
			s.fail("exclude_columns", "has "+expression+", which is not a column's name; list the names")
		}
		d.rules = append(d.rules, rule{"*.*", table{ExcludeColumns: []string{column}}})
	}
	d.maxwellRecords(s)
	d.maxwellProducer(s)
	return s.err
}

func (d *document) maxwellRecords(s *settings) {
	for _, option := range [][2]string{
		{"binlog_position", "position"}, {"gtid_position", "gtid"}, {"server_id", "server_id"}, {"thread_id", "thread_id"},
		{"push_timestamp", "push_ts"}, {"primary_keys", "primary_key"}, {"primary_key_columns", "primary_key_columns"},
	} {
		if s.flag("output_"+option[0], false) {
			d.Maxwell.Include = append(d.Maxwell.Include, option[1])
		}
	}
	for _, option := range []string{"commit_info", "xoffset", "nulls"} {
		if !s.flag("output_"+option, true) {
			d.Maxwell.Omit = append(d.Maxwell.Omit, option)
		}
	}
	if s.flag("output_null_zerodates", false) {
		d.Maxwell.Omit = append(d.Maxwell.Omit, "zero_dates")
	}
	d.Maxwell.DDL = s.flag("output_ddl", false)
}

func (d *document) maxwellProducer(s *settings) {
	template := func(keys ...string) string {
		text := strings.ReplaceAll(s.take(keys...), "%{", "{")
		if strings.Contains(text, "{type}") {
			s.fail(keys[0], "has %{type}, and binwake keeps a table's changes together; remove it")
		}
		return text
	}
	switch producer := cmp.Or(s.take("producer"), config.OutputStdout); producer {
	case config.OutputKafka:
		d.Topic, d.Kafka.Brokers = cmp.Or(template("kafka_topic"), "maxwell"), split(s.need("kafka.bootstrap.servers"), ",")
		if d.Maxwell.Key = s.choice("kafka_key_format", "hash", "array"); d.Maxwell.DDL {
			d.Maxwell.DDLTopic = template("ddl_kafka_topic")
		}
		p, key := &d.Partition, "producer_partition_by"
		p.By = s.choice(key, config.ByDatabase, config.ByTable, config.ByPrimaryKey, config.ByTransaction, config.ByThread, config.ByColumn)
		if p.By == config.ByColumn {
			p.Columns, p.Fallback = s.list("producer_partition_columns"), s.choice(key+"_fallback", config.ByDatabase, config.ByTable, config.ByPrimaryKey)
		}
		p.Hash = strings.TrimPrefix(s.choice("kafka_partition_hash", "default", "murmur3"), "default")
	case config.OutputRedis:
		o := &d.Output
		o.URL = login("redis", "", s.take("redis_auth"), "REDIS_PASSWORD", cmp.Or(s.take("redis_host"), "localhost"), cmp.Or(s.take("redis_port"), "6379"))
		o.Type, o.URL = producer, fmt.Sprintf("%s/%d", o.URL, s.number("redis_database"))
		o.Mode = strings.Replace(cmp.Or(s.choice("redis_type", "pubsub", "lpush", "rpush", "xadd"), "pubsub"), "xadd", "stream", 1)
		o.Key, o.Field = cmp.Or(template("redis_key", "redis_pub_channel", "redis_list_key"), "maxwell"), s.take("redis_stream_json_key")
	case config.OutputStdout:
		d.Output.Type = producer
	default:
		s.fail("producer", "is not one that binwake has; use kafka, redis or stdout")
	}
}

// A name in a filter is quoted, a regular expression or plain.
const filterName = "(`[^`]*`|'[^']*'|\"[^\"]*\"|/[^/]*/|[^\\s.,=]+)"

var filterRule = regexp.MustCompile(`^\s*(include|exclude|blacklist)\s*:\s*` + filterName + `\.` + filterName + `(?:\.(\w+)\s*=\s*` + filterName + `)?\s*(?:,|$)`)

// maxwellFilter follows rules of which the last that matches wins.
func (d *document) maxwellFilter(s *settings, ownDatabase string) {
	names := func(text string) []string {
		if !strings.HasPrefix(text, "/") {
			return []string{strings.Trim(text, "`'\"")}
		}
		list, ok := globs(strings.Trim(text, "/"), false)
		if !ok {
			s.fail("filter", "has "+text+", which cannot be written with * as the only wildcard; list the names")
		}
		return list
	}
	src, conditions := d.Source, map[string]string{}
	src.Tables = []string{"*.*"}
	for rest := s.take("filter"); strings.TrimSpace(rest) != ""; {
		match := filterRule.FindStringSubmatch(rest)
		if match == nil {
			s.fail("filter", "is not a list like exclude: *.*, include: shop.orders; remove any quotes around it, and correct it")
			return
		}
		rest = rest[len(match[0]):]
		for _, database := range names(match[2]) {
			for _, table := range names(match[3]) {
				pattern, includes := database+"."+table, match[1] == "include"
				if match[4] == "" {
					delete(conditions, pattern)
					src.follow(s, pattern, includes)
					continue
				}
				value := strings.Trim(match[5], "`'\"")
				test := fmt.Sprintf("string(%s) == %s", match[4], strconv.Quote(value))
				if match[5] == "null" {
					test = match[4] + " == nil"
				}
				if strings.Contains(pattern, "*") || value == "*" || strings.HasPrefix(value, "/") {
					s.fail("filter", "tests column "+match[4]+" with a wildcard; name one table and one value, or remove the rule and write a filter transform")
				}
				was := cmp.Or(conditions[pattern], fmt.Sprint(src.captures(pattern)))
				if conditions[pattern] = strings.TrimPrefix("("+was+") && ", "(true) && ") + "!(" + test + ")"; includes {
					conditions[pattern] = strings.TrimPrefix(was+" || ", "false || ") + test
					src.follow(s, pattern, true)
				}
			}
		}
	}
	for pattern, condition := range conditions {
		d.rules = append(d.rules, rule{pattern, table{Transforms: []transform{{Filter: condition}}}})
	}
	if (config.Patterns(src.Tables)).MatchDatabase(ownDatabase) {
		src.ExcludeTables = append(src.ExcludeTables, ownDatabase+".*")
	}
}

func (src *source) captures(pattern string) bool {
	covering := func(other string) bool { return covers(other, pattern) }
	return slices.ContainsFunc(src.Tables, covering) && !slices.ContainsFunc(src.ExcludeTables, covering)
}

// follow takes in a rule that overrides those before it.
func (src *source) follow(s *settings, pattern string, includes bool) {
	covered := func(other string) bool { return covers(pattern, other) }
	overlaps := func(other string) bool { _, ok := intersect(pattern, other); return ok }
	src.ExcludeTables = slices.DeleteFunc(src.ExcludeTables, covered)
	if src.Tables = slices.DeleteFunc(src.Tables, covered); !includes && slices.ContainsFunc(src.Tables, overlaps) {
		src.ExcludeTables = append(src.ExcludeTables, pattern)
	}
	if includes && slices.ContainsFunc(src.ExcludeTables, overlaps) {
		s.fail("filter", "includes "+pattern+" again after excluding it, and in binwake an exclusion always wins; start with exclude: *.*, and include what you need")
	}
	if includes && !src.captures(pattern) {
		src.Tables = append(src.Tables, pattern)
	}
}
