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

// cheapDDL spares a server the files and the waits that take most of the time of small DDL.
var cheapDDL = []string{"--innodb-file-per-table=OFF", "--innodb-flush-log-at-trx-commit=0", "--innodb-flush-method=nosync",
	"--innodb-stats-persistent=OFF", "--loose-innodb-log-writer-threads=OFF"}

// TestRandomTablesEndEqual draws $BINWAKE_TABLES tables, or only the one of $BINWAKE_TABLE_SEED.
func TestRandomTablesEndEqual(t *testing.T) {
	t.Parallel()
	source := rig.Own(t, rig.StartSource, cheapDDL...)
	if source.MariaDB || source.Version < 80023 {
		t.Skip("the tables and the settings need the syntax of MySQL 8.0.23")
	}
	target := rig.Own(t, rig.StartTarget, cheapDDL...)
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
	// pasted holds, by table, the steps of cures that were carried out, and how they ended.
	pasted map[string][]string
}

func newBatch(t *testing.T, source, target *server.MySQL) *batch {
	sink := func(name string) string {
		return fmt.Sprintf("%s:\n  type: mysql\n  url: %s\n  targets: {\"{db}.*\": \"{db}_%[1]s.*\"}\n", name, target.URL("root"))
	}
	b := &batch{t: t, pasted: map[string][]string{}, Pipeline: rig.New(t, rig.Options{
		Source: source, Target: target, Embedded: true, YAML: rig.NoAudit,
		Sinks: sink(basicSink) + sink(followSink) + "  schema_evolution: follow",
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
	b.Start()
	b.AwaitIdle(b.awaitsCure)
	if stopped {
		b.Stop()
	}
	for _, table := range b.tables {
		table.afterStart()
	}
	if stopped {
		b.Start()
	}
}

// awaitsCure reports whether a failing sink is expected to stay so, as nobody has done what it asks.
func (b *batch) awaitsCure(table, sink string) bool {
	return sink == basicSink && b.pasted[table] == nil
}

// judge reports each table that is wrong. The sink under `follow` comes first, as a cure for the other would mend it too.
func (b *batch) judge() {
	status := b.AwaitIdle(b.awaitsCure)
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
			status = b.AwaitIdle(b.awaitsCure)
		}
		unequal = b.cure(status, unequal, round == cureRounds)
	}
}

// cure pastes the cures of the tables that differ under `basic`, and returns those tables. It reports the ones that are past curing.
func (b *batch) cure(status control.Status, tables []*randomTable, last bool) (treated []*randomTable) {
	var pasting sync.WaitGroup
	outcomes := make([][]string, len(tables))
	for i, table := range tables {
		found := b.look(status, table, basicSink)
		switch {
		case found.difference == "":
		case len(found.problems) == 0 || last:
			b.report(table, basicSink, found)
		default:
			treated = append(treated, table)
			pasting.Go(func() { outcomes[i] = b.Paste(found.problems) })
		}
	}
	pasting.Wait()
	for i, table := range tables {
		name := b.Name + "." + table.table
		b.pasted[name] = append(b.pasted[name], outcomes[i]...)
	}
	return treated
}

// finding is how one table stands in one sink.
type finding struct {
	difference  string
	state       string
	problems    []problem.Problem
	deadLetters int
}

func (b *batch) look(status control.Status, table *randomTable, sink string) finding {
	options := compare.Options{TargetDatabase: b.Name + "_" + sink, RowsOnly: sink == basicSink, ByValue: sink == basicSink}
	found := finding{difference: compare.Table(b.t.Context(), b.Source.DB, b.Target.DB, b.Name, table.table, options), state: "not in status"}
	for _, listed := range status.Tables {
		if listed.Table != b.Name+"."+table.table {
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

func (b *batch) report(table *randomTable, sink string, found finding) {
	name := b.Name + "." + table.table
	lines := []string{
		fmt.Sprintf("BINWAKE_TABLE_SEED=%d under %s is %s: %s", table.seed, sink, found.state, cmp.Or(found.difference, "it is equal")),
		fmt.Sprintf("The table %s. Changed while binwake is down: %t.", table.origin, whileStopped(table.seed)),
	}
	for _, p := range found.problems {
		lines = append(lines, fmt.Sprintf("status: %s: %v %s", p.Kind, &p, p.Detail))
	}
	if found.deadLetters > 0 {
		lines = append(lines, fmt.Sprintf("dead letters: %.1500s", b.Try("dlq", "list", name, "--sink", sink).Stdout))
	}
	for _, step := range b.pasted[name] {
		lines = append(lines, "pasted: "+step)
	}
	b.t.Errorf("%s", strings.Join(append(lines, table.history...), "\n"))
}
