package drills

import (
	"fmt"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/tests/rig"
)

// holdReads keeps every read of t from getting a row, until the returned function is called.
func holdReads(p *rig.Pipeline) (release func()) {
	session := p.From.Session()
	session.Exec("LOCK TABLES t WRITE")
	return func() { session.Exec("UNLOCK TABLES") }
}

// awaitMark waits until a sink has begun a resync of t, or has none any more.
func awaitMark(p *rig.Pipeline, want string) {
	p.To.Await(`SELECT state LIKE '%"mark"%' FROM _binwake.routes WHERE target = CONCAT(DATABASE(), '.t')`, want)
}

func readRecords(p *rig.Pipeline) int {
	ends := p.Topics()[0].Ends
	return strings.Count(p.Run("tail", "{db}.t", "--from-beginning", "--max", fmt.Sprint(ends[0])), `"op":"r"`)
}

func TestResyncAndVerifyTakePatternsAndSeveralTables(t *testing.T) {
	t.Parallel()
	p := prepared(t, rig.Options{Target: rig.Target(t), Sinks: mysqlSink(t, "copy", "") + mysqlSink(t, "few", `tables: ["{db}.t"], `+into("few"))})
	p.From.Exec("CREATE TABLE u LIKE t; INSERT INTO u SELECT * FROM t; CREATE TABLE other LIKE t")
	p.Start().AwaitEqual()
	few := databaseOf(t, p, "few")
	const damage = "UPDATE t SET v = 'edited' WHERE id = 1"
	p.To.Exec(damage + "; INSERT INTO u VALUES (60, 'stray')")
	few.Exec(damage)

	type results struct{ Tables []control.ResyncProgress }
	done := decode[results](t, p.Run("resync", "{db}.*", "--sink", "few", "--wait", "--json")).Tables
	if len(done) != 1 || done[0].Rows != 3 || done[0].Applied != 3 {
		t.Errorf("the resync gives %+v", done)
	}
	few.Expect(allRows, "1 a; 2 b; 3 c")
	p.To.Expect(allRows, "1 edited; 2 b; 3 c")
	result := p.Try("verify", `/{db}\.[tu]/`, "{db}.t", "--sink", "copy")
	if result.Code != 1 || strings.Count(result.Stdout, " in copy: ") != 2 {
		t.Errorf("verify gives %+v", result)
	}
	rig.Contains(t, p.Run("resync", "{db}.t", "{db}.u", "--prune", "--dry-run"), "write 1 rows", "and delete 1")
	rig.Contains(t, p.Run("resync", "{db}.t", "{db}.u", "--prune", "--wait"), ".t was read again", "deleted 1 rows")
	p.Run("verify", "{db}.*")

	for _, wrong := range [][]string{
		{"resync", "{db}.t", "{db}.none"}, {"resync", "{db}.x*"}, {"verify", "/(/"}, {"resync", "{db}.*", "--key", "1"},
		{"resync", "{db}.t", "{db}.u", "--sink", "few"}, {"resync", "{db}.t", "--cancel", "--prune"},
	} {
		if result := p.Try(wrong...); result.Code != 2 || result.Stdout != "" {
			t.Errorf("%q gives %+v", wrong, result)
		}
	}
}

func TestAResyncIsReadOnceForTwoAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	p := copying(t, rig.Options{})
	p.To.Exec("INSERT INTO t VALUES (60, 'stray')")
	release := holdReads(p)
	p.Run("resync", "{db}.t", "--prune")
	awaitMark(p, "1")
	waited := make(chan rig.Result, 1)
	go func() { waited <- p.Try("resync", "{db}.t", "--prune", "--wait") }()
	p.AwaitLog("begins again")
	rig.Contains(t, p.Run("resync", "{db}.*", "--cancel"), "was cancelled")
	if result := <-waited; result.Code != 1 || !strings.Contains(result.Stderr, "was cancelled") {
		t.Errorf("the command that waited gives %+v", result)
	}
	awaitMark(p, "0")
	p.AwaitHealthy()
	rig.Contains(t, p.Run("resync", "{db}.t", "--cancel"), "no resync is")

	// One that is cancelled while nothing runs does not even begin.
	p.Run("resync", "{db}.t", "--prune")
	awaitMark(p, "1")
	p.Kill()
	release()
	p.Run("resync", "{db}.t", "--cancel")
	p.Start().AwaitRows(allRows, "1 a; 2 b; 3 c; 60 stray")

	// The second asker's prune is carried out by the one read.
	release = holdReads(p)
	p.Run("resync", "{db}.t")
	awaitMark(p, "1")
	p.Run("resync", "{db}.t", "--prune")
	p.Eventually(func() string {
		if strings.Count(p.Log(), "begins again") < 2 {
			return "capture has not taken the second request"
		}
		return ""
	})
	release()
	p.AwaitEqual()
	if read := readRecords(p); read != 6 {
		t.Errorf("the topic has %d rows that were read, want those of the snapshot and of one resync", read)
	}
}

func TestASinkThatCountedOnACancelledResyncIsFilled(t *testing.T) {
	t.Parallel()
	p := copying(t, rig.Options{})
	p.To.Exec("DROP TABLE t")
	release := holdReads(p)
	p.Run("resync", "{db}.t")
	awaitMark(p, "1") // which has created the table, empty
	p.Run("resync", "{db}.t", "--cancel")
	p.AwaitLog("reading a table again")
	p.Eventually(func() string {
		if result := p.Try("resync", "{db}.t", "--cancel"); result.Code != 1 || !strings.Contains(result.Stdout, "cannot be cancelled") {
			return fmt.Sprintf("to cancel the fill gives %+v", result)
		}
		return ""
	})
	release()
	p.AwaitEqual()
}
