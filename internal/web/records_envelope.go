package web

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"unicode/utf8"
)

// member is one column of a record. Its sides are JSON, or nil where the record has none.
type member struct {
	name          string
	before, after json.RawMessage
}

// envelope holds what the native, Debezium, Maxwell and Canal formats say of a row.
type envelope struct {
	Op     string          `json:"op"`
	Type   string          `json:"type"`
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
	Old    json.RawMessage `json:"old"`
	Data   json.RawMessage `json:"data"`
}

var opNames = map[string]string{
	"c": "insert", "u": "update", "d": "delete", "r": "read", "m": "marker", "t": "truncate",
	"INSERT": "insert", "UPDATE": "update", "DELETE": "delete",
}

// recordReader takes a record's value apart.
type recordReader struct {
	// bare says that a value is the row or the event itself, whatever its members are called.
	bare bool
}

// read returns the operation and the columns. A value that has none is its own one member.
func (r recordReader) read(value []byte) (op string, _ []member) {
	if value == nil {
		return "tombstone", nil
	}
	value = withoutSchema(value)
	e := envelope{After: value}
	if !r.bare {
		e = envelope{}
		_ = json.Unmarshal(value, &e) // what is not JSON has no columns
	}
	op = cmp.Or(e.Op, e.Type)
	op = cmp.Or(opNames[op], op, "record")
	if members := e.members(op); len(members) > 0 {
		return op, members
	}
	return op, []member{asOneMember(value)}
}

// withoutSchema returns the payload of a key or a value that is in Kafka Connect's wrapping, and any other as it is.
func withoutSchema(data []byte) []byte {
	var wrapping map[string]json.RawMessage
	_ = json.Unmarshal(data, &wrapping) // what is no object is not wrapped
	if len(wrapping) == 2 && bytes.HasPrefix(wrapping["schema"], []byte("{")) && wrapping["payload"] != nil {
		return wrapping["payload"]
	}
	return data
}

func asOneMember(value []byte) member {
	name := "value"
	var indented bytes.Buffer
	if !utf8.Valid(value) {
		name = "value, in base64"
		value = base64.StdEncoding.AppendEncode(nil, value)
	} else if json.Indent(&indented, value, "", "  ") == nil {
		value = indented.Bytes()
	}
	text, _ := json.Marshal(string(value)) // a string always can be
	return member{name: name, after: text}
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

// eachMember visits, in order, the members of an object, or of an array's only object. It visits none of
// anything else, as a part would pass for the whole.
func eachMember(row json.RawMessage, visit func(name string, value json.RawMessage)) {
	var rows []json.RawMessage
	if json.Unmarshal(row, &rows) == nil && len(rows) == 1 {
		row = rows[0]
	}
	if !json.Valid(row) {
		return
	}
	decoder := json.NewDecoder(bytes.NewReader(row))
	first, _ := decoder.Token()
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
