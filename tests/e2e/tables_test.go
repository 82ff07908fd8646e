package e2e

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/compare"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

const (
	tablesInBatch = 50
	// cureRounds allows for a cure that lets the sink go on to the next change that it declines.
	cureRounds = 6
)

// thrifty spares a server the files, the flushes and the spinning that take most of the time of small statements.
var thrifty = []string{"--innodb-file-per-table=OFF", "--innodb-flush-log-at-trx-commit=0", "--innodb-flush-method=nosync",
	"--innodb-stats-persistent=OFF", "--loose-innodb-log-writer-threads=OFF", "--innodb-sync-spin-loops=0", "--innodb-spin-wait-delay=0",
	"--table-open-cache-instances=1", "--thread-cache-size=200", "--loose-internal-tmp-mem-storage-engine=MEMORY", "--innodb-buffer-pool-size=512M"}

// TestRandomTablesEndEqual draws $BINWAKE_TABLES tables, or only the one of $BINWAKE_TABLE_SEED.
func TestRandomTablesEndEqual(t *testing.T) {
	t.Parallel()
	source := rig.Own(t, rig.StartSource, thrifty...)
	if source.MariaDB || source.Version < 80023 {
		t.Skip("the tables and the settings need the syntax of MySQL 8.0.23")
	}
	target := rig.Own(t, rig.StartTarget, thrifty...)
	g, counts := newGenerator(t, rig.Use(t, source, "mysql")), &tallies{}
	batches := drawSeeds(t, g)
	t.Cleanup(func() {
		t.Logf("the source accepted %s tables, %s ALTERs and %s writes", &counts.creates, &counts.alters, &counts.writes)
		for _, count := range []*tally{&counts.creates, &counts.alters, &counts.writes} {
			// The margin is for the chance in a short run.
			if tried := float64(count.tried.Load()); float64(count.accepted.Load()) < tried/2-math.Sqrt(tried) {
				t.Errorf("%s is too few", count)
			}
		}
	})
	for i, seeds := range batches {
		t.Run(fmt.Sprint("batch ", i), func(t *testing.T) {
			t.Parallel()
			b := newBatch(t, source, target)
			for _, seed := range seeds {
				b.tables = append(b.tables, newRandomTable(t, g, seed, b.From, counts))
			}
			b.play(whileStopped(seeds[0]))
			b.judge()
		})
	}
}

// whileStopped reports whether a table is changed while binwake is down. Its seed says so, so that it is the same alone.
func whileStopped(seed int) bool { return seed%2 == 1 }

// drawSeeds returns the seeds of each batch's tables. Every other batch is changed while binwake is down.
func drawSeeds(t *testing.T, g generator) (batches [][]int) {
	alone := rig.Count(t, "BINWAKE_TABLE_SEED", -1)
	if alone >= 0 {
		return [][]int{{alone}}
	}
	count := rig.Count(t, "BINWAKE_TABLES", 24)
	for seeds := range slices.Chunk(make([]int, count), min(tablesInBatch, (count+1)/2)) {
		for i := range seeds {
			seeds[i] = 2*g.IntN(1<<40) + len(batches)%2
		}
		batches = append(batches, seeds)
	}
	return batches
}

// The sinks, each of which writes to a database with its name at the end.
const (
	followSink = "follow"
	basicSink  = "basic"
)

// batch is some tables that share a pipeline.
type batch struct {
	*rig.Pipeline
	t       *testing.T
	tables  []*randomTable
	targets []*rig.DB
}

func sinkYAML(name string, target *server.MySQL) string {
	return fmt.Sprintf("%s:\n  type: mysql\n  url: %s\n  targets: {\"{db}.*\": \"{db}_%[1]s.*\"}\n", name, target.URL("root"))
}

func newBatch(t *testing.T, source, target *server.MySQL) *batch {
	b := &batch{t: t, Pipeline: rig.New(t, rig.Options{
		Source: source, Target: target, Embedded: true, YAML: rig.NoAudit,
		Sinks: sinkYAML(basicSink, target) + sinkYAML(followSink, target) + "  schema_evolution: follow",
	})}
	for _, name := range []string{followSink, basicSink} {
		b.targets = append(b.targets, rig.Use(t, target, b.Name+"_"+name).Create().Session())
	}
	t.Cleanup(func() {
		rig.Must(t, b.Process.Kill(context.Background()))
		for _, db := range append(b.targets, b.From) {
			db.Exec("DROP DATABASE " + db.Name)
		}
	})
	return b
}

func (b *batch) play(stopped bool) {
	for _, table := range b.tables {
		table.beforeStart(b.targets)
	}
	b.From.Exec("CREATE TABLE " + lastTable + " (id INT PRIMARY KEY) SELECT 1 id")
	b.Start()
	b.awaitLastTable()
	if stopped {
		b.Stop()
	}
	for _, table := range b.tables {
		table.afterStart()
	}
	b.From.Exec("INSERT INTO " + lastTable + " VALUES (2)")
	if stopped {
		b.Start()
	}
	b.awaitLastTable()
}

// lastTable is an ordinary table, which sorts after the others. Capture meets what is done to it after all that came before.
const lastTable = "zz"

// awaitLastTable waits until its rows have reached both sinks, which costs far less than asking status.
func (b *batch) awaitLastTable() {
	const count = "SELECT COUNT(*) FROM " + lastTable
	want := b.From.Text(count)
	b.Eventually(func() string {
		if slices.ContainsFunc(b.targets, func(db *rig.DB) bool { return db.Text(count) != want }) {
			return "the rows of an ordinary table have not arrived"
		}
		return ""
	})
}

// judge reports each table that is wrong. The sink under `follow` comes first, as a cure for the other would mend it too.
func (b *batch) judge() {
	status := b.AwaitIdle(followSink)
	if status.Capture.Problem != nil || len(status.Warnings) > 0 {
		b.t.Errorf("status has %v %v", status.Capture.Problem, status.Warnings)
	}
	for _, table := range b.tables {
		found := b.look(status, table, followSink)
		if found.difference != "" || len(found.problems) > 0 || found.state != control.InStep {
			b.report(table, followSink, found)
		}
	}
	unequal := b.tables
	for round := 0; len(unequal) > 0; round++ {
		if round > 0 {
			status = b.awaitCures(unequal)
		}
		unequal = b.cure(status, unequal, round == cureRounds)
	}
}

// awaitCures waits until what was pasted for some tables has had its effect.
func (b *batch) awaitCures(tables []*randomTable) control.Status {
	// Commands now get a configuration with only these tables in it, which makes status cheap. The running binwake keeps its own.
	names := []string{b.Name + "." + lastTable}
	for _, table := range tables {
		names = append(names, table.name)
	}
	b.Sinks = sinkYAML(basicSink, b.Target) + "  tables: [" + strings.Join(names, ", ") + "]"
	b.Configure()
	// Status does not show a request until capture has taken it up, which it does in their order.
	b.Run("resync", names[0], "--wait")
	return b.AwaitIdle(basicSink)
}

// cure pastes the cures of the tables that differ under `basic`, and returns those tables. It reports the ones that are past curing.
func (b *batch) cure(status control.Status, tables []*randomTable, last bool) (treated []*randomTable) {
	var pasting sync.WaitGroup
	for _, table := range tables {
		found := b.look(status, table, basicSink)
		wrong := found.summary()
		switch {
		case found.difference == "":
		case len(found.problems) == 0 || wrong == table.treatedFor || last:
			b.report(table, basicSink, found)
		default:
			treated, table.treatedFor = append(treated, table), wrong
			pasting.Go(func() { table.pasted = append(table.pasted, b.Paste(found.problems)...) })
		}
	}
	pasting.Wait()
	return treated
}

// finding is how one table stands in one sink.
type finding struct {
	difference  string
	state       string
	problems    []problem.Problem
	deadLetters int
}

// summary stays the same while cures change nothing.
func (f finding) summary() string {
	summary := f.difference
	for _, p := range f.problems {
		summary += "\n" + p.Cure
	}
	return summary
}

func (b *batch) look(status control.Status, table *randomTable, sink string) finding {
	options := compare.Options{TargetDatabase: b.Name + "_" + sink, RowsOnly: sink == basicSink, ByValue: sink == basicSink}
	found := finding{difference: compare.Table(b.t.Context(), b.Source.DB, b.Target.DB, b.Name, table.table, options), state: "not in status"}
	for _, listed := range status.Tables {
		if listed.Table != table.name {
			continue
		}
		if listed.Problem != nil {
			found.problems = append(found.problems, *listed.Problem)
		}
		own := listed.Sinks[slices.IndexFunc(listed.Sinks, func(s control.SinkStatus) bool { return s.Sink == sink })]
		found.state, found.deadLetters = own.State, own.DeadLetters
		found.problems = append(found.problems, own.Problems...)
	}
	return found
}

// isUnreadable reports whether the source fails any reader of the table, and status says so. A JSON
// path in a VIRTUAL column does that if it was typed under SET NAMES binary.
func (f finding) isUnreadable() bool {
	return strings.Contains(f.difference, ": source: Error 3144") &&
		slices.ContainsFunc(f.problems, func(p problem.Problem) bool { return p.Kind == problem.TableUnreadable })
}

func (b *batch) report(table *randomTable, sink string, found finding) {
	if found.isUnreadable() {
		return
	}
	lines := []string{
		fmt.Sprintf("BINWAKE_TABLE_SEED=%d under %s is %s: %s", table.seed, sink, found.state, cmp.Or(found.difference, "it is equal")),
		fmt.Sprintf("The table %s. Changed while binwake is down: %t.", table.origin, whileStopped(table.seed)),
	}
	for _, p := range found.problems {
		lines = append(lines, fmt.Sprintf("status: %s: %v %s", p.Kind, &p, p.Detail))
	}
	if found.deadLetters > 0 {
		lines = append(lines, fmt.Sprintf("dead letters: %.1500s", b.Try("dlq", "list", table.name, "--sink", sink).Stdout))
	}
	for _, step := range table.pasted {
		lines = append(lines, "pasted: "+step)
	}
	b.t.Errorf("%s", strings.Join(append(lines, table.history...), "\n"))
}
