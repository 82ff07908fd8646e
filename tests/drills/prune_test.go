package drills

import (
	"fmt"
	"testing"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

// prune runs a dry run, which must change nothing, and then the prune itself. Both must count the wanted deletes.
func prune(t *testing.T, p *rig.Pipeline, guest *rig.DB, want string, flags ...string) {
	t.Helper()
	command := append([]string{"resync", "{db}.t", "--prune", "--json"}, flags...)
	state := func() string {
		status := p.AwaitHealthy().Tables[0]
		return fmt.Sprint(p.To.Text(allRows), guest.Text(allRows), status.Sinks[0].Applied, status.Sinks[1].Applied)
	}
	before := state()
	foreseen, done := map[string]int64{}, map[string]int64{}
	for _, effect := range decode[control.Preview](t, p.Run(append(command, "--dry-run")...)).Sinks {
		foreseen[effect.Sink] = effect.Deleted
	}
	if after := state(); after != before {
		t.Fatalf("a dry run changed %s to %s", before, after)
	}
	for _, outcome := range decode[control.ResyncProgress](t, p.Run(append(command, "--wait")...)).Sinks {
		done[outcome.Sink] = outcome.Deleted
	}
	if fmt.Sprint(foreseen) != want || fmt.Sprint(done) != want {
		t.Fatalf("with %q the dry run counts %v and the prune %v, want %s", flags, foreseen, done, want)
	}
}

func TestAPruneDeletesWhatItsDryRunCountsInTheSinksThatItIsFor(t *testing.T) {
	t.Parallel()
	p, guest := ownerAndGuest(t)
	p.To.Exec("INSERT INTO t VALUES (60, 'stray'), (61, 'stray')")
	prune(t, p, guest, "map[copy:2 guest:0]")
	p.To.Expect(allRows, "1 a; 2 b; 3 c")
	guest.Expect(allRows, "1 a; 2 b; 3 c; 50 mine")

	unlogged(p, "DELETE FROM t WHERE id = 1")
	p.To.Exec("DELETE FROM t WHERE id = 1")
	prune(t, p, guest, "map[guest:1]", "--sink", "guest", "--keep-own")
	guest.Expect(allRows, "2 b; 3 c; 50 mine")

	p.To.Exec("INSERT INTO t VALUES (62, 'stray')")
	prune(t, p, guest, "map[guest:1]", "--sink", "guest")
	guest.Expect(allRows, "2 b; 3 c")
	p.Run("resync", "{db}.t", "--sink", "copy", "--wait")
	p.AwaitKind(problem.ExtraRows)
	p.To.Expect(allRows, "2 b; 3 c; 62 stray")
	rig.Contains(t, p.Run("resync", "{db}.t", "--prune", "--wait"), "copy: deleted 1 rows", "guest: deletes no rows")
}

func TestADryRunCountsTheRowsThatItWouldWrite(t *testing.T) {
	t.Parallel()
	p := copying(t, rig.Options{})
	p.To.Exec("UPDATE t SET v = 'edited' WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (60, 'stray')")
	rig.Contains(t, p.Run("resync", "{db}.t", "--dry-run"), "copy: write 2 rows that differ, and delete 0")
	rig.Contains(t, p.Run("resync", "{db}.t", "--dry-run", "--prune", "--key", "60"), "copy: write 0 rows that differ, and delete 1")
	p.To.Expect(allRows, "1 edited; 3 c; 60 stray")
}

func TestAPruneIsObeyedOnce(t *testing.T) {
	t.Parallel()
	p, guest := ownerAndGuest(t)
	p.Run("resync", "{db}.t", "--prune", "--sink", "guest", "--wait")
	guest.Expect(allRows, "1 a; 2 b; 3 c")
	guest.Exec("INSERT INTO t VALUES (51, 'mine')")

	p.Run("replay", "guest")
	p.From.Exec("UPDATE t SET v = 'replayed' WHERE id = 1")
	guest.Await(allRows, "1 replayed; 2 b; 3 c; 51 mine")
	p.AwaitEqual()

	p.Sinks = mysqlSink(t, "copy", "") + mysqlSink(t, "renamed", guestSettings)
	p.Restart().From.Exec("UPDATE t SET v = 'renamed' WHERE id = 1")
	guest.Await(allRows, "1 renamed; 2 b; 3 c; 51 mine")
	p.AwaitEqual()
}

func TestASinkThatIsAddedDoesNotObeyAnEarlierPrune(t *testing.T) {
	t.Parallel()
	p := copying(t, rig.Options{})
	p.Run("resync", "{db}.t", "--prune", "--wait")
	guest := guestDatabase(t, p)
	p.Sinks = mysqlSink(t, "copy", "") + mysqlSink(t, "guest", guestSettings)
	p.Restart().From.Exec("INSERT INTO t VALUES (4, 'd')")
	guest.Await(allRows, "1 a; 2 b; 3 c; 4 d; 50 mine")
	p.AwaitEqual()
}

func TestWaitingFailsIfTheWorkDidNotHappen(t *testing.T) {
	for name, c := range map[string]struct{ onTarget, says string }{
		"a row is held":    {"CREATE TABLE notes (about INT, FOREIGN KEY (about) REFERENCES t (id)); INSERT INTO notes VALUES (1)", "refer to them"},
		"a row is refused": {"UPDATE t SET v = 'z'; ALTER TABLE t MODIFY v ENUM('z')", "could not be applied"},
		"a column is gone": {"ALTER TABLE t DROP v", "column v was dropped on the target"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := prepared(t, rig.Options{Evolution: "none"})
			p.To.Create(emptyTable)
			p.Start().AwaitEqual()
			p.To.Exec(c.onTarget)
			unlogged(p, "DELETE FROM t WHERE id = 1")
			result := p.Try("resync", "{db}.t", "--prune", "--wait")
			rig.Contains(t, result.Stdout, "not all of it was applied", c.says)
			if result.Code != 1 {
				t.Errorf("the exit code is %d", result.Code)
			}
		})
	}
}

func TestWaitingFailsWhileNothingRuns(t *testing.T) {
	t.Parallel()
	p := copying(t, rig.Options{})
	p.Stop()
	p.To.Exec("INSERT INTO t VALUES (60, 'stray')")
	if result := p.Try("resync", "{db}.t", "--prune", "--wait"); result.Code != 1 {
		t.Errorf("%+v, want exit code 1", result)
	}
	// The order stands.
	p.Start().AwaitEqual()
}
