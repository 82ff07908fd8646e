package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/config/importer/nameset"
	plaintopic "github.com/binwake/binwake/internal/format/plain"
)

// A sink's file does not say who writes its topics. They are taken for Debezium's if they are named as those are,
// or if the connector unwraps its envelopes, and otherwise for plain ones.

var (
	debeziumTopic   = regexp.MustCompile(`^[\w.-]+\.[\w-]+\.[\w-]+$`)
	debeziumPattern = regexp.MustCompile(`^\W*[\w-]*[A-Za-z0-9][)\\[]*\.`)
)

// keyForms has the converters of keys that are no JSON.
var keyForms = map[string]string{
	"StringConverter": plaintopic.KeyString, "IntegerConverter": plaintopic.KeyInt32, "LongConverter": plaintopic.KeyInt64,
}

func className(class string) string { return class[strings.LastIndex(class, ".")+1:] }

func (s *settings) readsPlainTopics() bool {
	for key, value := range s.values {
		if (key == "connector.class" || strings.HasSuffix(key, ".type")) && strings.Contains(value, "io.debezium.") {
			return false
		}
	}
	ignoresKeys := strings.EqualFold(s.values["key.ignore"], "true") || strings.EqualFold(s.values["pk.mode"], "kafka")
	switch {
	case ignoresKeys, keyForms[className(s.values["key.converter"])] != "":
		return true
	case s.has("topics.regex"):
		return !debeziumPattern.MatchString(s.values["topics.regex"])
	}
	return !slices.ContainsFunc(split(s.values["topics"], ","), debeziumTopic.MatchString)
}

// plainTopics reads what all sinks of plain topics have.
func (p *pipeline) plainTopics(s *settings, k *sinkDraft, name string, deletes bool) {
	p.Name = cmp.Or(p.Name, name)
	key := s.need(s.either("topics", "topics.regex"))
	if key == "topics" {
		k.Topics = s.list(key)
	} else {
		k.Topics = []string{"/" + s.expression(key, s.take(key), nameset.Java).String() + "/"}
	}
	s.note(key, "is read from the start, as a plain topic of JSON records; the connector's offsets are not taken over")
	if len(p.Kafka.Brokers) == 0 {
		s.note("bootstrap.servers", "is the worker's setting; without kafka.brokers, binwake run uses its embedded broker")
	}
	if !deletes {
		k.Deletes = config.DeletesIgnore
	}
	k.plainConverters(s)
	k.plainTransforms(s)
}

// plainConverters takes a converter that is left to the worker for the one that most plain topics need.
func (k *sinkDraft) plainConverters(s *settings) {
	const json = "JsonConverter"
	switch class := className(s.take("value.converter")); class {
	case json, "":
		if class == "" && !s.has("value.converter.schemas.enable") {
			s.note("value.converter", "is the worker's setting, and is taken to be JSON without schemas; "+
				"if values have a schema and a payload, set records.schemas")
		}
		k.Records.Schemas = s.flag("value.converter.schemas.enable", class == json)
		s.choice("value.converter.decimal.format", "base64", "numeric")
	default:
		s.discard("value.converter.")
		s.refuse("value.converter", "is not JsonConverter, and binwake reads JSON only; remove it once the producer writes that")
	}
	if s.flag("value.converter.replace.null.with.default", false) {
		s.refuse("value.converter.replace.null.with.default", "is true, and binwake keeps a null; set it to false")
	}
	switch class := className(s.take("key.converter")); {
	case class == json, class == "" && s.has("key.converter.schemas.enable"):
		k.Records.Key = plaintopic.KeyJSON
		k.Records.KeySchemas = s.flag("key.converter.schemas.enable", true)
	case class == "" || keyForms[class] != "":
		k.Records.Key = keyForms[class]
		s.raw("key.converter.schemas.enable")
	default:
		k.keyConverter = class // it may not matter
		s.discard("key.converter.")
	}
}

// plainTransforms follows those that choose a record's key or its target.
func (k *sinkDraft) plainTransforms(s *settings) {
	for _, t := range s.steps() {
		switch {
		case t.has(t.prefix + "predicate"):
			t.abandon("under a predicate, which a sink's transforms lack; list only the topics that it selects, and remove it")
		case t.kind == "RegexRouter" && config.IsExpression(cmp.Or(k.Topics...)):
			t.abandon("and binwake cannot follow it for topics.regex; list the topics by name")
		case t.kind == "RegexRouter":
			t.route(&k.routes, nameset.Any, "regex", "replacement")
		case t.kind == "ValueToKey":
			k.keyBy(plaintopic.KeyValue, t.list(t.need(t.prefix+"fields")))
		case t.kind == "ExtractField$Key":
			k.Records.Key = cmp.Or(k.Records.Key, plaintopic.KeyJSON)
			k.Records.KeyColumns = []string{t.take(t.need(t.prefix + "field"))}
		default:
			t.abandon("and binwake applies a plain topic's records as they are; have the producer do that, or remove it")
		}
		t.finish()
	}
}

// keyBy has the sink pass over the records' own keys.
func (k *sinkDraft) keyBy(key string, columns []string) {
	k.keyConverter = ""
	k.Records = plaintopic.Records{Key: key, KeyColumns: columns, Schemas: k.Records.Schemas}
}

// checkPlainKey comes when all that can choose the key has been read.
func (k *sinkDraft) checkPlainKey(s *settings) {
	switch {
	case k.keyConverter != "":
		s.refuse("key.converter", "is "+k.keyConverter+", which binwake cannot read; use JSON, a string or a whole number")
	case k.Records.Key == "":
		s.note("key.converter", "is the worker's setting, and keys are taken to be strings; for JSON or a number, set records.key")
	}
}

func (k *sinkDraft) plainSearch(s *settings) {
	if s.flag("key.ignore", false) {
		k.keyBy(plaintopic.KeyOffset, nil)
	}
	k.checkPlainKey(s)
	if key := s.either("write.method", "index.write.method"); s.choice(key, "insert", "upsert") == "upsert" {
		s.refuse(key, "merges a record into its document, and binwake replaces the document; "+
			"set it to insert if each record is whole")
	}
	if !s.flag("compact.map.entries", true) {
		s.refuse("compact.map.entries", "writes a map as a list of entries, and binwake as an object; remove it")
	}
	goesOn := cmp.Or(s.choice("behavior.on.malformed.documents", "fail", "ignore", "warn"), "fail") != "fail"
	if s.flag("drop.invalid.message", false) || goesOn {
		k.OnError = ""
	}
	template, ok := k.topicTemplate(func(topic string) string { return routed(topic, k.routes) }, "{table}")
	if !ok {
		s.refuse("topics", "go to indexes whose names have no form in common, or to one index; give each a sink of its own")
	}
	k.Index = template
}

// topicTemplate finds a text with a placeholder for the topic, which gives each of the sink's topics its name.
func (k *sinkDraft) topicTemplate(nameOf func(topic string) string, placeholder string) (string, bool) {
	first := cmp.Or(k.Topics...)
	template := strings.Replace(nameOf(first), first, placeholder, 1)
	differs := func(topic string) bool { return strings.Replace(template, placeholder, topic, 1) != nameOf(topic) }
	return template, !slices.ContainsFunc(k.Topics, differs) && (len(k.Topics) < 2 || strings.Contains(template, placeholder))
}

// plainTables takes a JDBC sink's settings.
func (k *sinkDraft) plainTables(s *settings, database string) {
	for _, key := range []string{"auto.create", "auto.evolve"} {
		if s.flag(key, false) {
			s.refuse(key, "is true, and binwake writes a plain topic only into the columns that exist; "+
				"create those, and set it to false")
		}
	}
	for _, key := range []string{"db.timezone", "date.timezone"} {
		s.choice(key, "utc", "db_timezone")
	}
	if s.choice("insert.mode", "upsert", "insert") != "upsert" {
		s.note("insert.mode", "is not upsert, and binwake always upserts")
	}
	fields := s.list("pk.fields")
	switch mode := s.choice(s.need("pk.mode"), "record_key", "record_value", "kafka"); {
	case mode == "kafka" && fields == nil:
		k.keyBy(plaintopic.KeyOffset, []string{"__connect_topic", "__connect_partition", "__connect_offset"})
	case mode == "kafka":
		k.keyBy(plaintopic.KeyOffset, fields)
	case mode == "record_value":
		k.keyBy(plaintopic.KeyValue, fields)
	case fields != nil && k.Records.KeyColumns != nil && !slices.Equal(fields, k.Records.KeyColumns):
		s.refuse("pk.fields", "names other fields than a transform makes the key of; give both the same")
	case fields != nil:
		k.Records.KeyColumns = fields
	}
	if k.Records.Key == "" && len(k.Records.KeyColumns) != 1 { // only a structure names its own columns
		k.Records.Key = plaintopic.KeyJSON
	}
	k.checkPlainKey(s)
	k.plainTargets(s, database)
}

func (k *sinkDraft) plainTargets(s *settings, database string) {
	const key = "table.name.format"
	format := cmp.Or(s.take(key, "${topic}"), "${topic}")
	targetOf := func(topic string) string {
		if config.IsExpression(topic) {
			topic = "*"
		}
		name := strings.ReplaceAll(format, "${topic}", routed(topic, k.routes))
		if !strings.Contains(name, ".") {
			name = database + "." + name
		}
		if strings.Count(name, ".") > 1 || name[0] == '.' {
			s.refuse(key, "gives "+name+", which is no table; name a database in connection.url, and keep dots out of a table's name")
		}
		return name
	}
	template, ok := k.topicTemplate(targetOf, "*")
	if before, _, _ := strings.Cut(template, "."); ok && !strings.Contains(before, "*") {
		k.Targets = map[string]string{"*": template}
		return
	}
	k.Targets = map[string]string{}
	for _, topic := range k.Topics {
		k.Targets[topic] = targetOf(topic)
	}
}

// deadLetterTopic is the pipeline's, so its sinks have to agree.
func (p *pipeline) deadLetterTopic(s *settings) {
	const key = "errors.deadletterqueue.topic.name"
	name := s.take(key)
	if earlier := p.Kafka.DeadLetterTopic; name != "" && earlier != "" && name != earlier {
		s.refuse(key, "is not another sink's, and a pipeline has one dead-letter topic; give them the same, or remove it")
	}
	p.Kafka.DeadLetterTopic = cmp.Or(p.Kafka.DeadLetterTopic, name)
}
