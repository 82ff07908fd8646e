// Package faults breaks real processes and servers, and checks that nothing is lost silently.
package faults

import (
	"regexp"
	"strconv"
	"testing"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
	"github.com/binwake/binwake/tests/workload"
)

func TestMain(m *testing.M) { rig.Main(m) }

const simple = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)"

func TestKillDuringWritesAndDDL(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Partitions: 6, Embedded: true})
	writers := workload.Start(t, p.From, workload.Options{Rows: 2000, DDL: true})
	random := rig.Random(t)
	for range 4 {
		p.Start()
		writers.AwaitMore(t, 1+random.Int64N(100))
		p.Kill()
	}
	writers.Stop()
	p.Start().AwaitEqual()
}

func TestASnapshotGoesOnFromItsCursor(t *testing.T) {
	t.Parallel()
	const rows = 20_000
	p := rig.New(t, rig.Options{Embedded: true})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t SELECT n, 0 FROM " + rig.Numbers(rows))
	p.Start().AwaitEqual()

	// A statement makes capture read with share locks, so one held row stops it in the middle. That
	// row follows the first chunk. Towards a later one each retry would read a little further, and a
	// kill could fall between those rows and their commit, after which they rightly come twice.
	const firstChunk = 64
	holder := p.From.Session()
	holder.Exec("BEGIN; SELECT * FROM t WHERE id = " + strconv.Itoa(firstChunk+1) + " FOR UPDATE")
	p.From.Session().Exec("SET binlog_format = STATEMENT; UPDATE t SET v = 1 WHERE id = 1")
	p.AwaitProblem("capture cannot read the table")
	cursor := p.Status().Tables[0].Snapshot.Rows
	if cursor != firstChunk {
		t.Fatalf("the snapshot is at row %d, and should be at %d", cursor, firstChunk)
	}
	p.Kill()
	holder.Exec("COMMIT")
	p.Start().AwaitEqual()

	p.Stop()
	reads := regexp.MustCompile(`"op":"r"`).FindAllString(p.Run("tail", "{db}.t", "--from-beginning"), -1)
	if len(reads) != 2*rows {
		t.Errorf("two snapshots of %d rows published %d", rows, len(reads))
	}
}

func TestStopsInTheMiddleOfATransaction(t *testing.T) {
	t.Parallel()
	const rows = 60_000
	p := rig.New(t, rig.Options{Embedded: true})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, pad CHAR(200))")
	p.Start().AwaitEqual()
	p.From.Exec("INSERT INTO t SELECT n, REPEAT('x', 200) FROM " + rig.Numbers(rows))
	p.To.Await("SELECT COUNT(*) > 0 FROM t", "1")
	p.Stop()
	p.Start().AwaitEqual()
	p.Stop()
	// A clean stop sends nothing twice.
	if inserts := regexp.MustCompile(`"op":"c"`).FindAllString(p.Run("tail", "{db}.t", "--from-beginning"), -1); len(inserts) != rows {
		t.Errorf("%d inserts were published, want %d", len(inserts), rows)
	}
}

func TestServersGoAwayAndComeBack(t *testing.T) {
	for _, role := range []string{"source", "target"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			var victim *server.MySQL
			options, logged, shown := rig.Options{Embedded: true}, "capture is interrupted; retrying", "capture: retrying"
			if role == "source" {
				victim = rig.Own(t, rig.StartSource)
				options.Source = victim
			} else {
				victim = rig.Own(t, rig.StartTarget)
				options.Target, logged, shown = victim, "applying records failed; retrying", "failing"
			}
			p := rig.New(t, options)
			p.From.Exec(simple)
			p.Start().AwaitEqual()
			for step, fault := range []struct{ begin, end func() error }{
				{func() error { return victim.Freeze(t.Context()) }, func() error { return victim.Thaw(t.Context()) }},
				{func() error { return victim.Kill(t.Context()) }, func() error { return victim.Start(t.Context()) }},
			} {
				rig.Must(t, fault.begin())
				if role == "target" {
					p.From.Exec("UPDATE t SET v = v + 1")
				}
				p.AwaitLog(logged)
				p.AwaitProblem(shown)
				if step == 0 { // it stops in time and starts again while the server is silent
					p.Stop()
					p.Launch()
				}
				rig.Must(t, fault.end())
				rig.Must(t, victim.Await(t.Context()))
				p.From.Exec("INSERT INTO t VALUES (" + strconv.Itoa(10+step) + ", 0)")
				p.AwaitEqual()
			}
		})
	}
}

func TestASecondRunOnOneDataDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true})
	p.Start()
	if result := p.Try("run"); result.Code != 1 {
		t.Errorf("%+v, want exit code 1", result)
	} else {
		rig.Contains(t, result.Stderr, "another binwake run is using")
	}
	p.Kill()
	if result := p.Try("status"); result.Code != 1 {
		t.Errorf("with binwake run killed, status gives %+v", result)
	}
}
