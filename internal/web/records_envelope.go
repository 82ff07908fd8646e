package web

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/binwake/binwake/internal/config"
)

// member is one column of a record. Its sides are JSON, or nil where the record has none.
type member struct {
	name          string
	before, after json.RawMessage
}

// envelope holds what the native, Debezium, Maxwell and Canal formats say of a row.
type envelope struct {
	Payload *envelope       `json:"payload"`
	Op      string          `json:"op"`
	Type    string          `json:"type"`
	Before  json.RawMessage `json:"before"`
	After   json.RawMessage `json:"after"`
	Old     json.RawMessage `json:"old"`
	Data    json.RawMessage `json:"data"`
}

var opNames = map[string]string{
	"c": "insert", "u": "update", "d": "delete", "r": "read", "m": "marker", "t": "truncate",
	"INSERT": "insert", "UPDATE": "update", "DELETE": "delete",
}

// recordReader takes a record's value apart.
type recordReader struct {
	// plain says that a value is the row itself, whatever its members are called.
	plain bool
}

func readerOf(cfg *config.Config) recordReader { return recordReader{plain: cfg.ReadsPlainTopics()} }

// read returns the operation and the columns. A value that has none is its own one member.
func (r recordReader) read(value []byte) (op string, _ []member) {
	if value == nil {
		return "tombstone", nil
	}
	e := envelope{After: value}
	if !r.plain {
		e = envelope{}
		_ = json.Unmarshal(value, &e) // what is not JSON has no columns
	}
	if e.Payload != nil {
		e = *e.Payload
	}
	op = cmp.Or(e.Op, e.Type)
	op = cmp.Or(opNames[op], op, "record")
	if members := e.members(op); len(members) > 0 {
		return op, members
	}
	var indented bytes.Buffer
	if json.Indent(&indented, value, "", "  ") == nil {
		value = indented.Bytes()
	}
	text, _ := json.Marshal(string(value)) // a string always can be
	return op, []member{{name: "value", after: text}}
}

func (e envelope) members(op string) (all []member) {
	places := map[string]int{}
	side := func(row json.RawMessage, set func(*member, json.RawMessage)) {
		eachMember(row, func(name string, value json.RawMessage) {
			if _, known := places[name]; !known {
				places[name] = len(all)
				all = append(all, member{name: name})
			}
			set(&all[places[name]], value)
		})
	}
	before := func(m *member, value json.RawMessage) { m.before = value }
	after := func(m *member, value json.RawMessage) { m.after = value }
	side(e.After, after)
	side(e.Before, before)
	if op != "delete" {
		side(e.Data, after)
	}
	if op == "delete" || op == "update" {
		side(e.Data, before)
		side(e.Old, before) // only the columns that changed
	}
	return all
}

// eachMember visits, in order, the members of an object or of the first object in an array.
func eachMember(row json.RawMessage, visit func(name string, value json.RawMessage)) {
	decoder := json.NewDecoder(bytes.NewReader(row))
	first, _ := decoder.Token()
	if first == json.Delim('[') {
		first, _ = decoder.Token()
	}
	for first == json.Delim('{') && decoder.More() {
		var value json.RawMessage
		token, _ := decoder.Token()
		name, ok := token.(string)
		if !ok || decoder.Decode(&value) != nil {
			return
		}
		visit(name, value)
	}
}
