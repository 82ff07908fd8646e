package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	maxRecords    = 30
	maxShownRunes = 2000
)

// record is one record as the page shows it. Values are text, as JavaScript would round large numbers.
type record struct {
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	Time      time.Time `json:"time"`
	Key       string    `json:"key"`
	Op        string    `json:"op"`
	Fields    []field   `json:"fields"`
	// Raw is the value of a record that has no before and after.
	Raw string `json:"raw,omitempty"`
}

// field is one column. Its sides are JSON, or empty where the record has none.
type field struct {
	Name    string `json:"name"`
	Before  string `json:"before"`
	After   string `json:"after"`
	Changed bool   `json:"changed"`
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

func (s *site) records(r *http.Request) ([]record, error) {
	fetched, err := s.Control().LastRecords(r.Context(), r.URL.Query().Get("table"), maxRecords)
	records := make([]record, len(fetched))
	for i := range fetched {
		records[i] = show(fetched[i])
	}
	return records, err
}

func show(fetched *kgo.Record) record {
	var e envelope
	_ = json.Unmarshal(fetched.Value, &e) // what is not JSON is shown raw
	if e.Payload != nil {
		e = *e.Payload
	}
	op := cmp.Or(e.Op, e.Type)
	shown := record{
		Partition: fetched.Partition, Offset: fetched.Offset, Time: fetched.Timestamp, Key: shorten(string(fetched.Key)),
		Op: cmp.Or(opNames[op], op, "record"), Fields: []field{},
	}
	side := func(row json.RawMessage, set func(f *field, value string)) {
		eachMember(row, func(name, value string) {
			at := slices.IndexFunc(shown.Fields, func(f field) bool { return f.Name == name })
			if at < 0 {
				at = len(shown.Fields)
				shown.Fields = append(shown.Fields, field{Name: name})
			}
			set(&shown.Fields[at], value)
		})
	}
	before := func(f *field, value string) { f.Before = value }
	after := func(f *field, value string) { f.After = value }
	side(e.After, after)
	side(e.Before, before)
	if shown.Op != "delete" {
		side(e.Data, after)
	}
	if shown.Op == "delete" || shown.Op == "update" {
		side(e.Data, before)
		side(e.Old, before) // only the columns that changed
	}
	for i, f := range shown.Fields {
		changed := f.Before != f.After && f.Before != "" && f.After != ""
		shown.Fields[i] = field{f.Name, shorten(f.Before), shorten(f.After), changed}
	}
	if len(shown.Fields) == 0 {
		shown.Raw = cmp.Or(shorten(string(fetched.Value)), "null")
	}
	return shown
}

// eachMember visits, in order, the members of an object or of the first object in an array.
func eachMember(row json.RawMessage, visit func(name, value string)) {
	decoder := json.NewDecoder(bytes.NewReader(row))
	opening, _ := decoder.Token()
	if opening == json.Delim('[') {
		opening, _ = decoder.Token()
	}
	for opening == json.Delim('{') && decoder.More() {
		var value json.RawMessage
		token, _ := decoder.Token()
		name, ok := token.(string)
		if !ok || decoder.Decode(&value) != nil {
			return
		}
		visit(name, string(value))
	}
}

func shorten(text string) string {
	runes := 0
	for at := range text {
		runes++
		if runes > maxShownRunes {
			return text[:at] + "…"
		}
	}
	return text
}
