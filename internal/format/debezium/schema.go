// Package debezium writes and reads the JSON records of Debezium's MySQL connector.
//
// For the same change and modes, a record equals Debezium's apart from its times, its version and
// the position of a snapshot. The tests in tests/peers hold it against the real one.
package debezium

import (
	"bytes"
	"encoding/json"
	"strings"
)

// schema is Kafka Connect's, with its members in the order that Connect writes them.
type schema struct {
	Type       string          `json:"type"`
	Fields     []schema        `json:"fields,omitempty"`
	Items      *schema         `json:"items,omitempty"`
	Optional   bool            `json:"optional"`
	Name       string          `json:"name,omitempty"`
	Version    int             `json:"version,omitempty"`
	Doc        string          `json:"doc,omitempty"`
	Parameters *parameters     `json:"parameters,omitempty"`
	Default    json.RawMessage `json:"default,omitempty"`
	Field      string          `json:"field,omitempty"`
}

type parameters struct {
	Scale     string  `json:"scale,omitempty"`
	Precision string  `json:"connect.decimal.precision,omitempty"`
	Length    string  `json:"length,omitempty"`
	Allowed   *string `json:"allowed,omitempty"`
}

// The prefixes of semantic types' names.
const (
	data    = "io.debezium.data."
	times   = "io.debezium.time."
	connect = "org.apache.kafka.connect.data."
)

// field reads "name type", with a "?" after a type that is optional.
func field(spec string) schema {
	name, kind, _ := strings.Cut(spec, " ")
	kind, optional := strings.CutSuffix(kind, "?")
	return schema{Field: name, Type: kind, Optional: optional}
}

// fields reads specs that commas separate.
func fields(specs string) (list []schema) {
	for spec := range strings.SplitSeq(specs, ", ") {
		list = append(list, field(spec))
	}
	return list
}

func structure(name string, members ...schema) schema {
	return schema{Type: "struct", Name: name, Version: 1, Fields: members}
}

func semantic(kind, name string) schema { return schema{Type: kind, Name: name, Version: 1} }

func (s schema) as(name string, optional bool) schema {
	s.Field, s.Optional = name, optional
	return s
}

func arrayOf(items schema) schema { return schema{Type: "array", Items: &items} }

func marshal[T any](v T) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // this package's types always encode
	return bytes.TrimSpace(out.Bytes())
}

// wrapper is what goes before a payload: its schema, or nothing where schemas are off.
type wrapper string

func (w wrapper) open() []byte { return append(make([]byte, 0, len(w)+512), w...) }

func (w wrapper) close(out []byte) []byte {
	if w == "" {
		return out
	}
	return append(out, '}')
}

func (w wrapper) around(payload []byte) []byte { return w.close(append([]byte(w), payload...)) }

func sourceSchema() schema {
	members := fields("version string, connector string, name string, ts_ms int64, snapshot string?, db string, sequence string?, ts_us int64?, " +
		"ts_ns int64?, table string?, server_id int64, gtid string?, file string, pos int64, row int32, thread int64?, query string?")
	snapshot := &members[4]
	snapshot.Name, snapshot.Version, snapshot.Default = data+"Enum", 1, json.RawMessage(`"false"`)
	snapshot.Parameters = &parameters{Allowed: new("true,first,first_in_data_collection,last_in_data_collection,last,false,incremental")}
	return structure("io.debezium.connector.mysql.Source", members...).as("source", false)
}
