package request

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/tests/golden"
)

var (
	orders = change.Name{Database: "shop", Table: "orders"}
	scope  = &change.Scope{Columns: []string{"id"}, Values: []change.Row{{change.NumberValue("7")}}}
	// Both formats' files end with these.
	sameInBoth = []Request{
		{Replay: &Replay{Sink: "dev", Tables: []change.Name{orders}, From: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}},
		{Answer: &Answer{Offset: 1, Error: "why"}},
		{Resolved: &Resolved{Spans: []Span{{Start: 0, End: 3}}}},
	}
)

func expectStored(t *testing.T, file string, first ...Request) {
	t.Helper()
	lines := slices.Collect(bytes.Lines(golden.Read(t, file)))
	for i, want := range slices.Concat(first, sameInBoth) {
		want.Format = Format
		if got := Decode(&kgo.Record{Value: lines[i]}); !reflect.DeepEqual(got, want) {
			t.Errorf("%s is read as %+v", lines[i], got)
		}
	}
}

func TestFormat1IsRead(t *testing.T) {
	// The stored one has "prune", which names no sink, and so is a plain resync.
	expectStored(t, "format1.jsonl", Request{Resync: &Resync{Table: orders, Scope: scope}})
}

func TestFormat2IsRead(t *testing.T) {
	prune := []change.Order{{ID: "A", Sink: "dev", Token: "B", Named: true, KeepOwn: true}}
	expectStored(t, "format2.jsonl",
		Request{Resync: &Resync{Table: orders, Scope: scope, Exact: true, Orders: prune, SinksOnly: true, StreamAfter: 5}},
		Request{Accept: &Accept{Table: orders, Times: 3, Stuck: true}})
}

func TestANewerFormatIsReportedAndAsksForNothing(t *testing.T) {
	for _, value := range []string{`{"format":99,"resync":{}}`, `{"resync":"of another type","format":99}`} {
		got := Decode(&kgo.Record{Value: []byte(value), Offset: 3})
		if got.Err == nil || !strings.Contains(got.Err.Error(), "upgrade binwake") || got != (Request{Offset: 3, Err: got.Err}) {
			t.Errorf("%s is read as %+v", value, got)
		}
	}
}

func TestOtherRecordsAskForNothing(t *testing.T) {
	for _, value := range []string{``, `not JSON`, `{"resync":{}}`, `{"format":2,"resync":{"exact":7}}`} {
		if got := Decode(&kgo.Record{Value: []byte(value), Offset: 3}); got != (Request{Offset: 3}) {
			t.Errorf("%s is read as %+v", value, got)
		}
	}
}
