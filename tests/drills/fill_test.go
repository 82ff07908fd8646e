package drills

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/connectors"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/local/broker"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

// into is the settings of a sink that writes to a database of its own.
func into(suffix string) string { return `targets: {"{db}.*": "{db}_` + suffix + `.*"}` }

func databaseOf(t *testing.T, p *rig.Pipeline, suffix string) *rig.DB {
	return rig.Use(t, p.Target, p.Name+"_"+suffix)
}

// expectFill checks how a sink of some name would be given the table t.
func expectFill(t *testing.T, p *rig.Pipeline, name string, want control.Fill) {
	t.Helper()
	cfg, err := config.Load(p.ConfigFile(), connectors.All())
	rig.Must(t, err)
	b, err := broker.Reach(t.Context(), cfg, slog.New(slog.DiscardHandler))
	rig.Must(t, err)
	defer b.Close()
	ctl, err := control.Open(t.Context(), cfg, b.Cluster)
	rig.Must(t, err)
	defer ctl.Close()
	next := *cfg
	next.Sinks = map[string]*config.Sink{name: {Name: name, Tables: config.Patterns{"*.*"}}}
	got, err := ctl.Foresee(t.Context(), &next)
	if len(got) != 1 || got[0].Sink != name || got[0].Step != "is "+string(want) || err != nil {
		t.Fatalf("sink %s would get %+v (%v), want %q", name, got, err, want)
	}
}

func TestSinksThatTheTopicCannotFillShareOneReadForWhichNoOtherPays(t *testing.T) {
	t.Parallel()
	first := mysqlSink(t, "copy", "")
	p := prepared(t, rig.Options{
		Target: rig.Target(t), Partitions: 2, YAML: rig.NoAudit + "\nformat: debezium",
		Sinks: first + mysqlSink(t, "guest", guestSettings) + mysqlSink(t, "old", into("moved")),
	})
	guest := guestDatabase(t, p)
	p.Start().AwaitEqual()
	p.Run("resync", "{db}.t", "--prune", "--wait")
	expectFill(t, p, "late", control.FillFromTopic)

	p.Sinks = first
	p.Restart().From.Exec("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (4, 'd')")
	p.AwaitEqual()
	p.Expire()
	expectFill(t, p, "late", control.FillByRead)
	expectFill(t, p, "guest", control.FillByRead)
	p.To.Exec("UPDATE t SET v = 'edited' WHERE id = 2")
	late := databaseOf(t, p, "late").Create(emptyTable, "INSERT INTO t VALUES (60, 'mine')")
	compat := fmt.Sprint(p.Topics()[0].Ends)

	// One comes back, one has a new name, and two are new.
	p.Sinks += mysqlSink(t, "guest", guestSettings) + mysqlSink(t, "renamed", into("moved")) +
		mysqlSink(t, "late", "owns_rows: false, "+into("late")) + mysqlSink(t, "empty", into("empty"))
	p.Configure()
	p.Start().AwaitLog("reading a table again")
	p.Kill()
	status := p.Start().AwaitFilled("copy", "guest", "renamed", "late", "empty")

	guest.Expect(allRows, "2 b; 3 c; 4 d; 50 mine")
	late.Expect(allRows, "2 b; 3 c; 4 d; 60 mine")
	databaseOf(t, p, "moved").Expect(allRows, "2 b; 3 c; 4 d")
	databaseOf(t, p, "empty").Expect(allRows, "2 b; 3 c; 4 d")
	p.To.Expect(allRows, "2 edited; 3 c; 4 d")
	if reads, now := status.Tables[0].Resyncs, fmt.Sprint(p.Topics()[0].Ends); reads != 1 || now != compat {
		t.Errorf("the table was read %d times, and the compat topic went from %s to %s", reads, compat, now)
	}

	// The topic now has every row, but only for others.
	expectFill(t, p, "last", control.FillByRead)
	p.Sinks += mysqlSink(t, "last", into("last")) + mysqlSink(t, "changes", "skip_operations: [read], "+into("changes"))
	p.Restart().AwaitFilled("last", "changes")
	databaseOf(t, p, "last").Expect(allRows, "2 b; 3 c; 4 d")
	p.From.Exec("INSERT INTO t VALUES (5, 'e')")
	databaseOf(t, p, "changes").Await(allRows, "5 e")
	p.AwaitRows(allRows, "2 edited; 3 c; 4 d; 5 e")
	if strings.Contains(p.Log(), "sink=changes") {
		t.Error("the table was read for a sink that skips reads")
	}
}

func TestUnderSchemaOnlyNoSinkIsGivenTheOlderRowsUnasked(t *testing.T) {
	t.Parallel()
	p := prepared(t, rig.Options{Target: rig.Target(t), SourceYAML: "snapshot: schema_only", Sinks: mysqlSink(t, "copy", "")})
	p.Start().From.Exec("INSERT INTO t VALUES (4, 'd')")
	p.AwaitRows(allRows, "4 d")
	p.Sinks += mysqlSink(t, "second", into("second"))
	p.Restart().AwaitFilled("second")
	databaseOf(t, p, "second").Expect(allRows, "4 d")

	p.Expire()
	expectFill(t, p, "third", control.NoFill)
	p.Sinks += mysqlSink(t, "third", into("third"))
	p.Configure()
	p.Follow(p.Start().AwaitKind(problem.RecordsLost).Cure)
	databaseOf(t, p, "third").Await(allRows, "1 a; 2 b; 3 c; 4 d")
	p.AwaitRows(allRows, "4 d")
}
