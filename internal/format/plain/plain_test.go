package plain_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format/plain"
)

const (
	logical = `"name":"org.apache.kafka.connect.data.`
	decimal = `"type":"bytes",` + logical + `Decimal","parameters":{"scale":"2"}`
)

func enveloped(fields, payload string) string {
	return `{"schema":{"type":"struct","fields":[` + fields + `]},"payload":` + payload + "}"
}

// describe shows a record's entry, or its error.
func describe(records plain.Records, key, value []byte) string {
	entries, err := records.NewDecoder().Decode(context.Background(), nil, key, value)
	if err != nil || len(entries) == 0 {
		return fmt.Sprint("none: ", err)
	}
	e := entries[0]
	return fmt.Sprint(e.Op, " ", e.Key.Values, " ", e.Row.Names, " ", e.Row.Values)
}

func TestRecordsAreReadAsTheSettingsSay(t *testing.T) {
	text, object := plain.Records{Key: plain.KeyString}, plain.Records{Key: plain.KeyJSON}
	schemas := plain.Records{Key: plain.KeyJSON, Schemas: true, KeySchemas: true}
	const key7 = `{"schema":{"type":"int32"},"payload":7}`
	for _, c := range []struct {
		records          plain.Records
		key, value, want string
	}{
		{text, `"a"`, `{"n": 1e400, "o": { "a": [1] }}`, `u ["a"] [n o] [1e400 {"a":[1]}]`},
		{text, "a", "null", "d [a]"},
		{text, "a", "", "is not JSON"},
		{text, "a", `{"a":1}{}`, "is not JSON"},
		{text, "a", "{\"a\":\"\xff\"}", "is not JSON"},
		{text, "a", "[1]", "not a JSON object"},
		{text, "\xff", "{}", "the key is no string"},
		{text, "", "{}", "has no key"},
		{text, "a", enveloped("", "{}"), "records.schemas to true"},
		{text, "a", `{"schema":"v1","payload":2}`, "u [a] [schema payload] [v1 2]"},
		{object, `"a"`, "{}", "u [a]"},
		{object, `{"b":1,"a":"x"}`, "{}", "u [x 1]"},
		{object, `a`, "{}", "the key is not JSON"},
		{object, `{"a":null}`, "{}", "not a string or a number"},
		{object, `{}`, "{}", "has no key"},
		{plain.Records{Key: plain.KeyJSON, KeyColumns: []string{"b"}}, `{"b":1,"a":2}`, "{}", "u [1]"},
		{plain.Records{Key: plain.KeyInt32}, "\xff\xff\xff\xfe", "{}", "u [-2]"},
		{plain.Records{Key: plain.KeyInt64}, "\xff\xff\xff\xfe", "{}", "the key is no int64"},
		{plain.Records{Key: plain.KeyValue, KeyColumns: []string{"id"}}, "", `{"id":3}`, "u [3] [id] [3]"},
		{plain.Records{Key: plain.KeyValue, KeyColumns: []string{"id"}}, "", `{"n":3}`, "lacks id"},
		{plain.Records{Key: plain.KeyOffset}, "t+0+1", "null", "none: <nil>"},
		{plain.Records{Key: plain.KeyOffset, KeyColumns: []string{"t", "p", "o"}, IntoTable: true}, "t+0+1", `{"p":9}`, "[p t o] [0 t 1]"},
		{schemas, key7, `{"schema":null,"payload":null}`, "d [7]"},
		{schemas, key7, `{"n":1}`, "remove the sink's records.schemas"},
		{schemas, "7", enveloped("", "{}"), "remove the sink's records.key_schemas"},
		{schemas, key7, enveloped(`{"field":"a","type":"int8"}`, `{"unlisted":1}`), "u [7] [a] [NULL]"},
		{schemas, key7, enveloped(`{"field":"a","type":"int8"}`, `{"a":"1"}`), "does not fit its schema"},
		{schemas, key7, enveloped(`{"field":"a",`+decimal+`},{"field":"b","type":"array","items":{`+decimal+`}}`,
			`{"a":"/w==","b":["BNI=",1.5]}`), "[-0.01 [12.34,1.5]]"},
	} {
		if got := describe(c.records, []byte(c.key), []byte(c.value)); !strings.Contains(got, c.want) {
			t.Errorf("%+v reads %q and %q as %s, want %s", c.records, c.key, c.value, got, c.want)
		}
	}
}

func TestAColumnGetsAValueExactlyOrNotAtAll(t *testing.T) {
	whole, money := change.Column{Type: change.Integer}, change.Column{Type: change.Decimal, Length: 9, Scale: 2}
	moment := change.Column{Type: change.DateTime, Scale: 3}
	const count = `"type":"int64",` + logical
	for _, c := range []struct {
		column              change.Column
		schema, value, want string // want is empty for a refusal
	}{
		{whole, "", "1.2e3", "1200"},
		{whole, "", `"12"`, "12"},
		{whole, "", `"012"`, ""},
		{whole, "", "1e-1", ""},
		{whole, "", "1e999999999", ""},
		{money, "", "1.500", "1.500"},
		{money, "", "15e-3", ""},
		{money, decimal, `"BNI="`, "12.34"},
		{moment, "", `"2026-01-01T01:00:00.120+01:00"`, "2026-01-01 00:00:00.12"},
		{moment, "", `"2026-01-01 00:00:00.1234"`, ""},
		{moment, "", "1767225600000", ""},
		{moment, count + `Timestamp"`, "1767225600001", "2026-01-01 00:00:00.001"},
		{change.Column{Type: change.Date}, count + `Date"`, "-1", "1969-12-31"},
		{change.Column{Type: change.Date}, "", `"2026-01-01T10:00:00Z"`, ""},
		{change.Column{Type: change.Time}, count + `Time"`, "61000", "00:01:01"},
		{change.Column{Type: change.JSON}, "", `"a"`, `"a"`},
		{change.Column{Type: change.Boolean}, "", "2", ""},
		{change.Column{Type: change.Binary}, `"type":"bytes"`, `"YQ=="`, "a"},
	} {
		records, value := plain.Records{Key: plain.KeyString, Schemas: c.schema != ""}, `{"v":`+c.value+"}"
		if records.Schemas {
			value = enveloped(`{"field":"v",`+c.schema+"}", value)
		}
		entries, err := records.NewDecoder().Decode(t.Context(), nil, []byte("k"), []byte(value))
		if err != nil {
			t.Fatal(err)
		}
		c.column.Name = "v"
		got, err := entries[0].ReadValue(&c.column, entries[0].Row.Values[0])
		if (err != nil) != (c.want == "") || err == nil && got.Data != c.want {
			t.Errorf("%s for a %s column gives %q, %v; want %q", c.value, c.column.Type, got.Data, err, c.want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(`{"schema":{"type":"map","keys":{`+decimal+`}},"payload":[["AQ==",1]]}`, enveloped(`{"field":"a",`+decimal+"}", `{"a":"AQ=="}`))
	f.Fuzz(func(t *testing.T, key, value string) {
		for _, schemas := range []bool{false, true} {
			records := plain.Records{Key: plain.KeyJSON, Schemas: schemas, KeySchemas: schemas}
			entries, err := records.NewDecoder().Decode(t.Context(), nil, []byte(key), []byte(value))
			if err == nil && len(entries) > 0 && len(entries[0].Key.Values) == 0 {
				t.Error("an entry has no key")
			}
		}
	})
}
