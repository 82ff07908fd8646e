//go:build sinks

package pgsink

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/connectors"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/deadletter"
	"github.com/binwake/binwake/internal/sink/handler"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/stores"
)

// reasons notes why records were rejected.
type reasons []string

func (r *reasons) Keep(_ context.Context, letters []deadletter.Letter) error {
	for _, letter := range letters {
		*r = append(*r, letter.Reason)
	}
	return nil
}

// applyDebeziums applies the first record that the real Debezium wrote for a table, in one of the peers' modes.
func applyDebeziums(t *testing.T, db *database, mode, table, options string) (rejected reasons) {
	t.Helper()
	saved, err := os.ReadFile("../peers/testdata/" + mode + ".jsonl")
	rig.Must(t, err)
	var first struct {
		Topic      string
		Key, Value json.RawMessage
	}
	for line := range strings.Lines(string(saved)) {
		rig.Must(t, json.Unmarshal([]byte(line), &first))
		if first.Topic == mode+".shop."+table {
			break
		}
	}
	h := newHandler(t, table, "name: "+rig.Unique("p")+"\nformat: debezium\ndebezium: {"+options+"}\n"+
		"sinks: {copy: {type: postgres, url: '"+db.url+"', owns_rows: true}}")
	h.DeadLetters = &rejected
	apply(t, h, event.Record{Topic: "any", Timestamp: 1, Key: first.Key, Value: first.Value})
	return rejected
}

// newHandler runs a configuration's sink copy for a table of shop, without a broker.
func newHandler(t *testing.T, table, configuration string) *handler.Handler {
	t.Helper()
	cfg, err := config.Parse("test", []byte(configuration), connectors.All())
	rig.Must(t, err)
	opened, err := sink.Open(cfg.Sinks["copy"])
	rig.Must(t, err)
	t.Cleanup(opened.Close)
	return &handler.Handler{
		Cluster: kafka.New(cfg), Config: cfg.Sinks["copy"], Sink: opened, Compat: cfg.CompatForSinks(),
		Table: change.Name{Database: "shop", Table: table}, Log: slog.New(slog.DiscardHandler),
	}
}

func apply(t *testing.T, h *handler.Handler, records ...event.Record) {
	t.Helper()
	_, err := h.Invoke(t.Context(), (&event.Event{Source: event.SelfManaged, Records: records}).Append(nil))
	rig.Must(t, err)
}

func TestDebeziumsOwnRecords(t *testing.T) {
	t.Parallel()
	db := newPostgres(t, stores.PostgresServer(t), rig.Unique("t"))
	applyDebeziums(t, db, "usual", "types", "unsigned_bigints: long")
	db.expect("SELECT concat_ws('|', bit10::int8, money, name, lump, doc, clock6, at6, ts3) FROM shop.types",
		`513|12.34|Zoë 😀 "q" \ </>|\xdeadbeef|{"a": [1, true, null, 2.5], "b": "x, y: z"}|03:04:05.00012|`+
			"1969-12-31 23:59:59.999999|2026-01-02 03:04:05.12+00")

	// Without a schema, only the column tells that the number is a time.
	db.exec("CREATE TABLE shop.edges (id int PRIMARY KEY, span interval, day date, at timestamp(0), ts timestamptz)")
	if rejected := applyDebeziums(t, db, "strings", "edges", "schemas: false, times: microseconds"); len(rejected) > 0 {
		t.Fatal(rejected)
	}
	db.expect("SELECT span::text FROM shop.edges", "-838:59:58.5")

	db.exec("DELETE FROM shop.types; ALTER TABLE shop.types ALTER money TYPE numeric(12,1)")
	rig.Contains(t, strings.Join(applyDebeziums(t, db, "usual", "types", "unsigned_bigints: long"), "\n"),
		"column money is numeric(12,1)")
	db.expect("SELECT count(*) FROM shop.types", "0")
}
