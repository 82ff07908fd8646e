//go:build chaos

// Package chaos runs random writers and DDL under random faults, and then compares the tables.
//
// TestChaos draws crashes, which binwake has to outlast by itself. TestOperators draws what people
// do to a pipeline, which it has to report with a cure. TestDeployed strikes the built functions in mid-batch.
package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
	"github.com/binwake/binwake/tests/workload"
)

func TestMain(m *testing.M) { rig.Main(m) }

// faultsPerRound is how many faults pass between two comparisons, so that later writes cannot cover up much.
const faultsPerRound = 50

// quickAudit has the audit compare every table many times between two faults.
const quickAudit = "audit: {interval: 1s, share: 50%}"

// alarm matches what the audit logs of a difference, with its table and its sink.
var alarm = regexp.MustCompile(`the audit found rows that differ.* table=(\S+) sink=(\S+)`)

// awaitProof waits until every table was proven equal by a comparison that began after some time.
func awaitProof(p *rig.Pipeline, after time.Time) {
	p.Eventually(func() string {
		for _, table := range p.Status().Tables {
			for _, sink := range table.Sinks {
				if !sink.ProvenEqual.After(after) {
					return fmt.Sprintf("the audit has not proven %s in %s equal: %v", table.Table, sink.Sink, sink.Problems)
				}
			}
		}
		return ""
	})
}

func TestChaos(t *testing.T) {
	faults := rig.Count(t, "BINWAKE_FAULTS", 40)
	if faults == 0 {
		t.Skip("no crash was asked for")
	}
	for i, partitions := range []int{1, 6} {
		t.Run(fmt.Sprint(partitions, " partitions"), func(t *testing.T) {
			t.Parallel()
			var flags []string
			if partitions > 1 {
				flags = rig.GTIDFlags
			}
			// Durable, since the source is killed too.
			source := rig.Own(t, rig.StartSource, append(flags, "--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1")...)
			target, random := rig.Own(t, rig.StartTarget), rig.Random(t)
			for left := (faults + i) / 2; left > 0; left -= faultsPerRound {
				t.Run("round", func(t *testing.T) {
					round(t, random, rig.Options{Source: source, Target: target, Partitions: partitions, Embedded: true, YAML: quickAudit,
						SinkYAML: fmt.Sprint("batch_size: ", rig.Pick(random, 7, 100, 10_000))}, min(left, faultsPerRound))
				})
			}
		})
	}
}

func round(t *testing.T, random *rand.Rand, options rig.Options, faults int) {
	p := rig.New(t, options)
	writers := workload.Start(t, p.From, workload.Options{Rows: 3000, DDL: true, Pause: 15 * time.Millisecond})
	c := chaos{Pipeline: p.Start(), t: t, random: random}
	tally := map[string]int{}
	for range faults {
		writers.AwaitMore(t, 1+random.Int64N(30))
		tally[c.strike()]++
	}
	tally[c.reload()]++ // however few faults are drawn
	tally[c.pause()]++
	done := writers.Stop()
	expectUnharmed(t, p)
	t.Logf("equal after %d faults and %d transactions: %v", faults, done, tally)
}

// expectUnharmed is for faults that make no row differ. The audit has to prove each table without one alarm.
func expectUnharmed(t *testing.T, p *rig.Pipeline) {
	t.Helper()
	p.AwaitEqual()
	expectNoAlarm(t, p)
}

func expectNoAlarm(t *testing.T, p *rig.Pipeline) {
	t.Helper()
	awaitProof(p, time.Now())
	if alarms := alarm.FindAllString(p.Log(), -1); len(alarms) > 0 {
		t.Errorf("false alarms: %q", alarms)
	}
	if letters := p.Run("dlq", "list", "--json"); strings.TrimSpace(letters) != "[]" {
		t.Errorf("dead letters: %s", letters)
	}
}

type chaos struct {
	*rig.Pipeline
	t      *testing.T
	random *rand.Rand
}

// strike causes one fault, ends it, and names it.
func (c chaos) strike() string {
	ctx := c.t.Context()
	switch dice := c.random.IntN(130); {
	case dice >= 115:
		return c.reload()
	case dice >= 100:
		return c.pause()
	case dice < 35:
		c.Kill()
		c.Launch()
		return "kill binwake"
	case dice < 40:
		rig.Must(c.t, c.Process.End(ctx, syscall.SIGTERM))
		c.Launch()
		return "stop binwake"
	case dice < 45:
		c.Run("resync", "{db}.users", "--prune")
		c.Kill()
		c.Launch()
		return "kill binwake in a resync"
	case dice < 60:
		c.cut(c.Source, "user = 'capture'")
		return "cut the source's connections"
	case dice < 80:
		c.cut(c.Target, "user = 'root'")
		return "cut the target's connections"
	case dice < 94:
		victim := rig.Pick[server.Host](c.random, c.Process, c.Source, c.Target)
		rig.Must(c.t, victim.Freeze(ctx))
		time.Sleep(time.Duration(c.random.IntN(800)) * time.Millisecond) // the fault's length
		rig.Must(c.t, victim.Thaw(ctx))
		return "freeze"
	case dice < 97:
		c.restart(ctx, c.Source)
		return "kill the source"
	}
	c.restart(ctx, c.Target)
	return "kill the target"
}

func (c chaos) cut(m *server.MySQL, who string) {
	db := rig.Use(c.t, m, "mysql").Session()
	for id := range strings.SplitSeq(db.Text("SELECT id FROM information_schema.processlist WHERE id <> CONNECTION_ID() AND "+who), "; ") {
		_, _ = db.Pool().Exec("KILL " + id) // it may have ended by itself
	}
	_ = db.Pool().Close()
}

func (c chaos) restart(ctx context.Context, m *server.MySQL) {
	rig.Must(c.t, m.Kill(ctx))
	rig.Must(c.t, m.Start(ctx))
	rig.Must(c.t, m.Await(ctx))
}
