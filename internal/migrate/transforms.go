package migrate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/config"
)

// step is one of a connector's transforms.
type step struct {
	*settings
	prefix string // of its settings
	kind   string // its class, without the package
}

func (s *settings) steps() (steps []step) {
	for _, name := range s.list("transforms") {
		prefix := "transforms." + name + "."
		class := s.need(prefix + "type")
		steps = append(steps, step{s, prefix, class[strings.LastIndex(class, ".")+1:]})
	}
	return steps
}

func (t step) get(names ...string) string {
	for i := range names {
		names[i] = t.prefix + names[i]
	}
	return t.take(names...)
}

func (t step) pairs(name string) map[string]string {
	pairs := map[string]string{}
	for _, pair := range split(t.get(name), ",") {
		from, to, ok := strings.Cut(pair, ":")
		if pairs[strings.TrimSpace(from)] = strings.TrimSpace(to); !ok {
			t.fail(t.prefix+name, "has an entry without a colon; write each as field:value")
		}
	}
	return pairs
}

// abandon lists a transform as a whole.
func (t step) abandon(why string) {
	for _, key := range t.keys() {
		if strings.HasPrefix(key, t.prefix) {
			t.take(key)
		}
	}
	t.leave(t.prefix+"*", why)
}

// deletes returns what ExtractNewRecordState does with a delete, under its present option or the two before it.
func (t step) deletes() string {
	present := t.choice(t.prefix+"delete.tombstone.handling.mode", "tombstone", "delete-to-tombstone", "drop", "rewrite", "rewrite-with-tombstone")
	old, tombstones := t.choice(t.prefix+"delete.handling.mode", "drop", "rewrite", "none"), !t.flag(t.prefix+"drop.tombstones", true)
	switch {
	case present != "":
		return strings.TrimPrefix(present, "delete-to-")
	case old == "rewrite" && tombstones:
		return config.FlattenBoth
	case old == "rewrite", old == "drop" && !tombstones:
		return old
	case old == "" && !tombstones:
		t.note(t.prefix+"type", "names no mode for deletes, so they are kept; Debezium before 3.2 dropped them")
	}
	return config.FlattenTombstone
}

func (t step) route() *config.Route {
	return &config.Route{Match: t.need(t.prefix + "regex"), Topic: t.need(t.prefix + "replacement")}
}

// scope returns the tables that a transform's predicate selects.
func (d *document) scope(t step) ([]string, bool) {
	name := t.get("predicate")
	if name == "" {
		return []string{"*.*"}, true
	}
	class, expression := t.values["predicates."+name+".type"], t.values["predicates."+name+".pattern"]
	patterns, ok := globs(expression, true)
	for i := range patterns {
		patterns[i] = asTable(strings.TrimPrefix(patterns[i], d.Name+"."))
		ok = ok && strings.Count(patterns[i], ".") == 1
	}
	return patterns, ok && strings.HasSuffix(class, "TopicNameMatches") && !t.flag(t.prefix+"negate", false)
}

func (d *document) sourceTransforms(s *settings) {
	flat := false
	for _, t := range s.steps() {
		patterns, ok := d.scope(t)
		if !ok {
			t.abandon("its predicate is not a TopicNameMatches that names tables")
			continue
		}
		if strings.HasSuffix(t.kind, "$Value") && !flat {
			t.abandon("it works on the envelope, and binwake's transforms on the row")
			continue
		}
		flat = flat || t.kind == "ExtractNewRecordState"
		if t.kind == "EventRouter" && slices.Equal(patterns, []string{"*.*"}) {
			patterns = d.Source.Tables
		}
		if converted := t.convert(); len(converted.Transforms)+len(converted.IncludeColumns) > 0 {
			for _, pattern := range patterns {
				d.rules = append(d.rules, rule{pattern, converted})
			}
		}
	}
	for _, name := range s.list("predicates") {
		s.take("predicates."+name+".type", "predicates."+name+".pattern")
	}
}

func (t step) convert() (converted table) {
	add := func(one transform) { converted.Transforms = append(converted.Transforms, one) }
	switch t.kind {
	case "ExtractNewRecordState":
		add(transform{Flatten: &config.Flatten{Deletes: t.deletes(), Fields: split(t.get("add.fields"), ","), Headers: split(t.get("add.headers"), ",")}})
	case "RegexRouter":
		add(transform{Route: t.route()})
	case "ByLogicalTableRouter":
		add(transform{Route: &config.Route{Match: t.get("topic.regex"), Topic: t.get("topic.replacement")}})
		if t.flag(t.prefix+"key.enforce.uniqueness", true) {
			t.leave(t.prefix+"key.enforce.uniqueness", "keys do not gain the table's name")
		}
	case "MaskField$Value":
		m := &mask{Columns: split(t.get("fields"), ",")}
		if value := t.get("replacement"); value != "" {
			m.Value = &value
		} else {
			t.note(t.prefix+"fields", "become NULL, where Kafka Connect writes 0 or an empty text")
		}
		add(transform{Mask: m})
	case "ReplaceField$Value":
		converted.IncludeColumns = split(t.get("include", "whitelist"), ",")
		if columns := split(t.get("exclude", "blacklist"), ","); len(columns) > 0 {
			add(transform{Drop: columns})
		}
		if renames := t.pairs("renames"); len(renames) > 0 {
			add(transform{Rename: renames})
		}
	case "Cast$Value":
		types := t.pairs("spec")
		add(transform{Cast: types})
		if slices.Contains(slices.Collect(maps.Values(types)), "string") {
			t.note(t.prefix+"spec", "casts to string, which gives a binary column's bytes as text, and never as base64")
		}
	case "InsertField$Value":
		if name := strings.TrimRight(t.get("static.field"), "!?"); name != "" {
			add(transform{Add: map[string]string{name: t.get("static.value")}})
		}
	case "InsertHeader":
		add(transform{Header: map[string]string{t.need(t.prefix + "header"): t.get("value.literal")}})
	case "EventRouter":
		add(transform{Outbox: t.outbox()})
	case "Filter":
		if t.values[t.prefix+"condition"] != "" {
			t.abandon("its condition is a script; write it as a filter transform")
		} else {
			add(transform{Filter: "false"})
		}
	default:
		t.abandon("binwake has no transform like " + t.kind)
	}
	return converted
}

func (t step) outbox() *config.Outbox {
	o := &config.Outbox{
		ID: t.get("table.field.event.id"), Key: t.get("table.field.event.key"), Payload: t.get("table.field.event.payload"), RouteBy: t.get("route.by.field"),
		Topic: strings.ReplaceAll(t.get("route.topic.replacement"), "${routedByValue}", "{value}"), ExpandJSON: t.flag(t.prefix+"table.expand.json.payload", false),
	}
	for _, placement := range split(t.get("table.fields.additional.placement"), ",") {
		if parts := append(strings.Split(placement, ":"), "", ""); parts[1] == "header" {
			o.Headers = append(o.Headers, parts[0]+":"+cmp.Or(parts[2], parts[0]))
		} else {
			t.leave(t.prefix+"table.fields.additional.placement", "column "+parts[0]+" can only go in a header")
		}
	}
	return o
}
