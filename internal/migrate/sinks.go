package migrate

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
)

type sink struct {
	Type            string            `yaml:"type"`
	URL             string            `yaml:"url"`
	Tables          []string          `yaml:"tables,flow"`
	Targets         map[string]string `yaml:"targets,omitempty"`
	Index           string            `yaml:"index,omitempty"`
	SchemaEvolution string            `yaml:"schema_evolution,omitempty"`
	Deletes         string            `yaml:"deletes,omitempty"`
	OnError         string            `yaml:"on_error,omitempty"`
	BatchSize       int               `yaml:"batch_size,omitempty"`

	routes []config.Transform
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_]`)

// newSink reads what all sinks have. Its result also names the variable for the password.
func (d *document) newSink(s *settings, kind string, deletes bool) (k *sink, passwordVariable string) {
	s.take("connector.class")
	name := config.LegalTopic(cmp.Or(s.take("name"), kind))
	if d.Sinks[name] != nil {
		s.fail("name", "is that of another sink; give each its own")
	}
	k = &sink{Type: kind, BatchSize: s.number("batch.size")}
	d.Sinks[name], d.Format = k, cmp.Or(d.Format, config.FormatDebezium)
	if s.choice("errors.tolerance", "none", "all") == "none" {
		k.OnError = config.OnErrorStop
	}
	d.sinkTables(s, k)
	for _, t := range s.steps() {
		switch {
		case t.values[t.prefix+"predicate"] != "":
			t.abandon("a sink's transforms have no predicates")
		case t.kind == "ExtractNewRecordState":
			if mode := t.deletes(); mode == config.FlattenRewrite || mode == config.FlattenBoth && !deletes {
				k.Deletes = config.DeletesSoft
			} else if mode == config.FlattenDrop {
				deletes = false
			}
		case t.kind == "RegexRouter":
			k.routes = append(k.routes, config.Transform{Route: t.route()})
		default:
			t.abandon("a sink applies rows as they are; add a transform under tables, which every consumer then sees")
		}
	}
	d.sinkDeletes(s, k, deletes)
	s.note("owns_rows", "is not set: a table that already has rows on the target waits until you set it, "+
		"to true if they all came from the source, or to false if some are the target's own")
	if d.Source == nil {
		d.Kafka.Brokers = s.list("bootstrap.servers", "consumer.override.bootstrap.servers")
		d.converters(s)
		d.noteModes(s)
	} else {
		s.take("key.converter", "value.converter", "key.converter.schemas.enable", "value.converter.schemas.enable") // they follow the source's
	}
	return k, strings.ToUpper(notInName.ReplaceAllString("sink_"+name+"_password", "_"))
}

// noteModes says what a sink's file cannot: the modes in which the source writes the records.
func (d *document) noteModes(s *settings) {
	if d.Debezium.Schemas != nil {
		s.note("value.converter.schemas.enable", "is false, so the sink refuses a DECIMAL or DATETIME whose scale or unit the source's modes leave open; "+
			"set decimals, times, unsigned_bigints and binaries under debezium to those modes")
	}
}

// sinkDeletes gives a sink the deletes that it had under the source's flatten. binwake's sinks
// read native records, which flatten does not reach.
func (d *document) sinkDeletes(s *settings, k *sink, deletes bool) {
	var dropping []string
	for _, r := range d.rules {
		for _, t := range r.Transforms {
			f := t.Flatten
			if f == nil || !config.Patterns(k.Tables).Overlap(r.pattern) {
				continue
			}
			if f.Deletes == config.FlattenRewrite || f.Deletes == config.FlattenBoth && !deletes {
				k.Deletes = config.DeletesSoft
			}
			if f.Deletes == config.FlattenDrop {
				dropping = append(dropping, r.pattern)
			}
			if len(f.Fields) > 0 {
				s.note("add.fields", "of the source reach its topics, and not this sink's tables")
			}
		}
	}
	keepsDeletes := func(pattern string) bool {
		return !slices.ContainsFunc(dropping, func(other string) bool { return covers(other, pattern) })
	}
	if len(dropping) > 0 && deletes && slices.ContainsFunc(k.Tables, keepsDeletes) {
		s.note("topics", "has tables whose deletes the source drops, so this sink ignores all deletes; give the other tables a sink of their own")
	}
	if len(dropping) > 0 || k.Deletes == "" && !deletes {
		k.Deletes = config.DeletesIgnore
	}
}

// star stands in for a wildcard while a name passes through regular expressions.
const star = "0anyname0"

// topicOf is a pattern's topic after the source's routes, and then after more.
func (d *document) topicOf(pattern string, more []config.Transform) string {
	var routes []config.Transform
	for _, r := range d.rules {
		for _, t := range r.Transforms {
			if t.Route != nil && covers(r.pattern, pattern) {
				routes = append(routes, config.Transform{Route: t.Route})
			}
		}
	}
	database, table, _ := strings.Cut(strings.ReplaceAll(pattern, "*", star), ".")
	cfg := config.Config{Name: d.Name, Tables: map[string]config.Table{"*.*": {Transforms: append(routes, more...)}}}
	cfg.Format = config.FormatDebezium
	return strings.ReplaceAll(cfg.ChosenTopic(change.Name{Database: database, Table: table}), star, "*")
}

// sinkTables finds the tables behind a sink's topics.
func (d *document) sinkTables(s *settings, k *sink) {
	topics := append(s.list("topics"), s.patterns("topics.regex")...)
	for _, topic := range topics {
		prefix, pattern, _ := strings.Cut(topic, ".")
		if d.Name == "" {
			d.Name = prefix
		}
		if topic == d.Name+"*" {
			prefix, pattern = d.Name, "*"
		}
		if pattern = asTable(pattern); d.Source == nil && prefix == d.Name && strings.Count(topic, ".") == 2 {
			k.Tables = append(k.Tables, pattern)
		}
		for _, captured := range cmp.Or(d.Source, &source{}).Tables {
			if both, ok := intersect(captured, pattern); ok && prefix == d.Name {
				k.Tables = append(k.Tables, both)
			} else if coversName(strings.ReplaceAll(topic, ".", "/"), strings.ReplaceAll(d.topicOf(captured, nil), ".", "/")) {
				k.Tables = append(k.Tables, captured)
			} else if name, ok := d.routedFrom(captured, topic); ok {
				k.Tables = append(k.Tables, name)
			}
		}
	}
	if slices.Sort(k.Tables); len(k.Tables) == 0 {
		s.fail("topics", "names no topic that is PREFIX.DATABASE.TABLE for a captured table; import the sink together with its source, and check the names")
	}
	k.Tables = slices.Compact(k.Tables)
}

// routedFrom returns the table, among those of a pattern, that the source's routes send to a topic.
func (d *document) routedFrom(pattern, topic string) (string, bool) {
	head, tail, _ := strings.Cut(d.topicOf(pattern, nil), "*")
	name := strings.Replace(pattern, "*", strings.TrimSuffix(strings.TrimPrefix(topic, head), tail), 1)
	return name, strings.Count(name, ".") == 1 && d.topicOf(name, nil) == topic
}

func (d *document) jdbcSink(s *settings) error {
	confluent := strings.Contains(s.values["connector.class"], "confluent")
	k, passwordVariable := d.newSink(s, "mysql", s.flag("delete.enabled", false))
	u, err := url.Parse(strings.TrimPrefix(s.need("connection.url"), "jdbc:"))
	if err != nil || u.Scheme != "mysql" && u.Scheme != "mariadb" {
		s.fail("connection.url", "is not jdbc:mysql://host:port/database; binwake writes to MySQL and MariaDB only")
		return s.err
	}
	options := u.Query()
	k.URL = login("mysql", cmp.Or(s.take("connection.username", "connection.user"), options.Get("user")),
		cmp.Or(s.take("connection.password"), options.Get("password")), passwordVariable, u.Hostname(), cmp.Or(u.Port(), "3306"))
	if options.Del("user"); len(options) > 1 || len(options) == 1 && !options.Has("password") {
		s.note("connection.url", "has options for Java's driver, which were not carried over")
	}
	k.SchemaEvolution = cmp.Or(s.choice("schema.evolution", "none", "basic"), config.EvolveNone)
	if create, evolve := s.flag("auto.create", false), s.flag("auto.evolve", false); create || evolve {
		k.SchemaEvolution = config.EvolveBasic
	}
	if strings.ToLower(s.take("insert.mode")) != "upsert" {
		s.leave("insert.mode", "binwake always upserts")
	}
	if strings.ToLower(s.take("primary.key.mode", "pk.mode")) != "record_key" {
		s.leave("primary.key.mode", "binwake always goes by the record's key")
	}
	template := cmp.Or(s.take("collection.name.format", "table.name.format"), "${topic}")
	k.Targets = map[string]string{}
	for _, pattern := range k.Tables {
		database, table, _ := strings.Cut(pattern, ".")
		topic := d.topicOf(pattern, k.routes)
		if !confluent {
			topic = strings.ReplaceAll(topic, ".", "_")
		}
		target := strings.NewReplacer("${topic}", topic, "${source.db}", database, "${source.table}", table).Replace(template)
		if !strings.Contains(target, ".") {
			target = strings.Trim(u.Path, "/") + "." + target
		}
		// In a target, * stands for a whole name.
		_, targetTable, _ := strings.Cut(target, ".")
		if strings.Contains(target, "${") || strings.Count(target, ".") > 1 || strings.Count(targetTable, "*") > strings.Count(table, "*") {
			s.fail("table.name.format", "gives "+pattern+" a name that binwake cannot spell; name each database in the source's list, and keep dots out of the table's name")
		}
		k.Targets[pattern] = strings.Replace(target, targetTable, strings.Replace(targetTable, table, cmp.Or(wildcard(table), table), 1), 1)
	}
	return s.err
}

func wildcard(glob string) string {
	if strings.Contains(glob, "*") {
		return "*"
	}
	return ""
}

func (d *document) searchSink(s *settings) error {
	k, passwordVariable := d.newSink(s, "opensearch", s.choice("behavior.on.null.values", "delete", "ignore", "fail") == "delete")
	addresses := split(s.need("connection.url"), ",")
	u, err := url.Parse(append(addresses, "")[0])
	if err != nil || u.Host == "" {
		s.fail("connection.url", "is not a URL; write it as https://host:9200")
		return s.err
	}
	if len(addresses) > 1 {
		s.note("connection.url", "lists several servers, of which binwake uses the first")
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	k.URL = login(u.Scheme, s.take("connection.username"), s.take("connection.password"), passwordVariable, u.Hostname(), port)
	if k.Deletes == config.DeletesSoft {
		k.Deletes = ""
		s.note("transforms", "keeps deleted rows with __deleted, and binwake deletes their documents")
	}
	if s.flag("key.ignore", false) {
		s.leave("key.ignore", "a document's id is always the row's key")
	}
	k.Index = strings.NewReplacer("0database0", "{database}", "0table0", "{table}").Replace(d.topicOf("0database0.0table0", k.routes))
	for _, pattern := range k.Tables {
		database, table, _ := strings.Cut(pattern, ".")
		switch topic := d.topicOf(pattern, k.routes); {
		case strings.NewReplacer("{database}", database, "{table}", table).Replace(k.Index) == topic:
		case len(k.Tables) == 1:
			k.Index = strings.Replace(topic, table, "{table}", 1)
		default:
			s.leave("transforms", "the index of "+pattern+" does not follow the others' form; give it a sink of its own")
		}
	}
	return s.err
}
