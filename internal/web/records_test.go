package web

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// spell writes a field with its changes in brackets.
func spell(f field) string {
	side := func(v *value) string {
		switch {
		case v == nil:
			return "absent"
		case v.Null:
			return "NULL"
		}
		return strings.ReplaceAll(v.Lead+"["+v.Change+"]"+v.Tail, "[]", "")
	}
	return fmt.Sprintf("%s %s %s %t", f.Name, side(f.Before), side(f.After), f.Changed)
}

func spellRecord(reader recordReader, value string) string {
	op, members := reader.read([]byte(value))
	for _, m := range members {
		op += "; " + spell(fieldOf(m, false))
	}
	return op
}

func TestEveryFormatShowsBeforeAndAfter(t *testing.T) {
	const want = `update; id 18446744073709551615 18446744073709551615 false; a NULL ["é"] true`
	const before, after = `{"id":18446744073709551615,"a":null}`, `{"id":18446744073709551615,"a":"\"\u00e9\""}`
	for _, value := range []string{
		`{"op":"u","before":` + before + `,"after":` + after + `}`,
		`{"schema":{},"payload":{"op":"u","before":` + before + `,"after":` + after + `}}`,
		`{"type":"update","data":` + after + `,"old":{"a":null}}`,
		`{"type":"UPDATE","data":[` + after + `],"old":[{"a":null}]}`,
	} {
		if got := spellRecord(recordReader{}, value); got != want {
			t.Errorf("%s shows as %s", value, got)
		}
	}
}

func TestOtherRecordsShowWhatTheyHold(t *testing.T) {
	if got := spellRecord(recordReader{}, `{"after":`); got != `record; value absent {"after": false` {
		t.Errorf("a broken record shows as %s", got)
	}
	if got := spellRecord(recordReader{bare: true}, `{"type":"delete","data":1}`); got != "record; type absent delete false; data absent 1 false" {
		t.Errorf("a plain record shows as %s", got)
	}
}

func TestALongValueShowsItsChange(t *testing.T) {
	quote := func(text string) json.RawMessage { return json.RawMessage(`"` + text + `"`) }
	lead, tail := strings.Repeat("ä", 5000), strings.Repeat("z", 5000)
	m := member{"v", quote(lead + "old" + tail), quote(lead + "new" + tail)}
	short := fieldOf(m, false).After
	if short.Change != "new" || !short.Cut || short.Length != 10_003 || len(short.Lead+short.Tail) > 300 {
		t.Errorf("unasked, it is %+v", short)
	}
	if whole := fieldOf(m, true).Before; whole.Lead+whole.Change+whole.Tail != lead+"old"+tail || whole.Cut {
		t.Error("the whole value is another")
	}
	// The common beginning and end must not overlap.
	if got := spell(fieldOf(member{"v", quote("aa"), quote("aaa")}, false)); got != "v aa aa[a] true" {
		t.Errorf("a repeated letter shows as %s", got)
	}
}

func TestNoPartOfABareValuePassesForTheWhole(t *testing.T) {
	for value, want := range map[string]string{
		`{"schema":{},"payload":{"op":"d"}}`: "record; op absent d false",
		`{"schema":"a","payload":1}`:         "record; schema absent a false; payload absent 1 false",
		`[{"a":1},2]`:                        "record; value absent [\n  {\n    \"a\": 1\n  },\n  2\n] false",
		`{"a":1,"b`:                          `record; value absent {"a":1,"b false`,
		"\xff\x00":                           "record; value, in base64 absent /wA= false",
	} {
		if got := spellRecord(recordReader{bare: true}, value); got != want {
			t.Errorf("%q shows as %q", value, got)
		}
	}
}

func TestAKeyCanBeRead(t *testing.T) {
	for key, want := range map[string]string{
		`{"schema":{"type":"struct"},"payload":{"id":1}}`: `{"id":1}`,
		`{"id":"é"}`:       `{"id":"é"}`,
		"\x00\x00\x00\x07": "0x00000007",
		"":                 "",
	} {
		if got := keyText([]byte(key)); got != want {
			t.Errorf("%q shows as %q", key, got)
		}
	}
}
