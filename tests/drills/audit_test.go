package drills

import (
	"encoding/json"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/kafka/board"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

const repairingAudit = "audit: {interval: 1s, share: 50%, repair: true}"

func provenEqual(p *rig.Pipeline) time.Time { return p.Status().Tables[0].Sinks[0].ProvenEqual }

func TestTheAuditFindsEachKindOfDifferenceAndALaterProofClearsIt(t *testing.T) {
	t.Parallel()
	p := copying(t, rig.Options{YAML: rig.QuickAudit})
	p.AwaitProof()
	for _, c := range []struct{ damage, found, mending string }{
		{"UPDATE t SET v = 'edited' WHERE id = 1", "1 changed, 0 missing and 0 extra", "UPDATE t SET v = 'a' WHERE id = 1"},
		{"DELETE FROM t WHERE id = 2", "0 changed, 1 missing and 0 extra", "INSERT INTO t VALUES (2, 'b')"},
		{"INSERT INTO t VALUES (60, 'stray')", "0 changed, 0 missing and 1 extra", "DELETE FROM t WHERE id = 60"},
	} {
		p.To.Exec(c.damage)
		damaged := p.To.Text(allRows)
		p.AwaitKind(problem.RowsDiffer, c.found)
		p.To.Expect(allRows, damaged)
		p.To.Exec(c.mending)
		p.AwaitHealthy()
	}
	p.AwaitProof()
}

// The bookkeeping is in another database, so it shows nothing.
func TestTheAuditFindsThatOnlyTheCopiedDatabaseWasRestored(t *testing.T) {
	t.Parallel()
	p := copying(t, rig.Options{YAML: rig.QuickAudit})
	p.From.Exec("UPDATE t SET v = 'newer' WHERE id = 2; INSERT INTO t VALUES (4, 'd')")
	p.AwaitEqual()
	p.To.Exec("CREATE TABLE restored LIKE t; INSERT INTO restored VALUES (1, 'a'), (2, 'b'), (3, 'c'); RENAME TABLE t TO gone, restored TO t; DROP TABLE gone")
	p.Follow(p.AwaitKind(problem.RowsDiffer, "1 changed, 1 missing").Cure)
	p.AwaitEqual()
}

func TestAProofClearsADivergenceThatLostNothing(t *testing.T) {
	t.Parallel()
	p := prepared(t, rig.Options{SinkYAML: "owns_rows: true"})
	p.To.Create(threeRows, "INSERT INTO t VALUES (60, 'stray')")
	p.Start().AwaitKind(problem.ExtraRows)
	p.To.Exec("DELETE FROM t WHERE id = 60")
	p.AwaitKind(problem.ExtraRows)
	p.YAML = rig.QuickAudit
	p.Restart().AwaitEqual()
}

func TestTheAuditRepairsOnlyTheSinksOwnRows(t *testing.T) {
	t.Parallel()
	p, guest := ownerAndGuest(t)
	p.YAML = repairingAudit
	p.Restart()
	const damage = "UPDATE t SET v = 'edited' WHERE id = 2; DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (60, 'added')"
	p.To.Exec(damage)
	guest.Exec(damage)
	unlogged(p, "DELETE FROM t WHERE id = 1")
	guest.Await(allRows, "2 b; 3 c; 50 mine; 60 added")
	p.AwaitEqual()
	p.AwaitProof()
	guest.Expect(allRows, "2 b; 3 c; 50 mine; 60 added")
}

func TestTheAuditDoesNotRepairOverARowThatWasFound(t *testing.T) {
	t.Parallel()
	p := prepared(t, rig.Options{SinkYAML: "owns_rows: false", YAML: repairingAudit})
	p.To.Create(emptyTable, "INSERT INTO t VALUES (2, 'found')")
	p.Start().AwaitKind(problem.FoundRows)
	p.To.Await(allRows, "1 a; 2 found; 3 c")
	p.To.Exec("UPDATE t SET v = 'edited' WHERE id = 3")
	p.To.Await(allRows, "1 a; 2 found; 3 c")
	p.AwaitKind(problem.FoundRows)
}

// By default the first pass begins after 15 seconds. A pipeline beside it that has made its own shows that this one has had the time.
func TestAnAuditThatIsOffComparesNothing(t *testing.T) {
	t.Parallel()
	off := copying(t, rig.Options{YAML: rig.NoAudit})
	usual := copying(t, rig.Options{YAML: "audit: {share: 50%}"})
	usual.Eventually(func() string {
		if provenEqual(usual).IsZero() {
			return "the other pipeline's audit has made no pass"
		}
		return ""
	})
	if at := provenEqual(off); !at.IsZero() {
		t.Errorf("it was proven equal at %s", at)
	}
}

func TestResultsOutlastARestart(t *testing.T) {
	t.Parallel()
	p := copying(t, rig.Options{YAML: rig.QuickAudit})
	p.AwaitProof()
	p.To.Exec("UPDATE t SET v = 'edited' WHERE id = 1")
	p.AwaitKind(problem.RowsDiffer)
	before := provenEqual(p)
	p.Kill()
	p.YAML = rig.NoAudit
	p.Configure()
	p.Start().AwaitKind(problem.RowsDiffer)
	if after := provenEqual(p); before.IsZero() || !after.Equal(before) {
		t.Errorf("it was proven equal at %s, and after a restart at %s", before, after)
	}
}

// A proof carries the time at which its pass began, so one from before the restart was resumed.
func TestAProofIsNotForAnotherTarget(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true, YAML: rig.NoAudit})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	p.Start().AwaitEqual()
	isProven := func() bool { return !p.AwaitHealthy().Tables[0].Sinks[0].ProvenEqual.IsZero() }
	p.Run("verify")
	if !isProven() {
		t.Fatal("verify has left no proof")
	}
	p.Target = rig.Own(t, rig.StartTarget)
	p.To = rig.Use(t, p.Target, p.Name)
	p.Configure()
	p.Run("reload")
	p.Run("resync", "{db}.t", "--prune", "--wait")
	if isProven() {
		t.Error("the old target's proof stands for the new one")
	}
	p.Run("verify")
	if !isProven() {
		t.Error("the new target cannot be proven")
	}
}

func TestTheAuditGoesOnFromItsBookmark(t *testing.T) {
	t.Parallel()
	const total = 60_000
	p := prepared(t, rig.Options{})
	p.From.Exec("INSERT INTO t SELECT n + 3, 'x' FROM " + rig.Numbers(total))
	p.Start().To.Await("SELECT COUNT(*) - 3 FROM t", strconv.Itoa(total))
	p.AwaitHealthy()

	// The audit leaves a bookmark after each step, and rests for seconds between its turns.
	p.YAML = "audit: {interval: 4ms, share: 3%}"
	p.Restart()
	notes := board.InFolder(filepath.Join(p.Dir, ".binwake", "board"))
	bookmark := func() (marked control.Comparison) {
		all, err := notes.Read(t.Context())
		rig.Must(t, err)
		for _, entry := range all.Places {
			if entry.Bookmark != nil {
				rig.Must(t, json.Unmarshal(entry.Bookmark.Comparison, &marked))
			}
		}
		return marked
	}
	p.Eventually(func() string {
		if rows := bookmark().Rows; rows == 0 || rows > total/2 {
			return "the audit has no bookmark in the first half"
		}
		return ""
	})
	p.Kill()
	marked := bookmark()
	if marked.Rows == 0 {
		t.Fatal("the pass ended before the kill")
	}

	// A pass that began again would find this.
	p.To.Exec("UPDATE t SET v = 'edited' WHERE id = 1")
	p.YAML = rig.QuickAudit
	p.Configure()
	p.Start().AwaitKind(problem.RowsDiffer)
	if at := provenEqual(p); !at.Equal(marked.Pass.Began) {
		t.Errorf("the pass began at %s, and the proof is of %s", marked.Pass.Began, at)
	}
}
