package cures

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

// lossCases has the problems of changes that did not reach a target.
var lossCases = map[problem.Kind]func(*testing.T){
	problem.RecordsLost: targetIsPutBack,
	problem.RowsLost:    ways(map[string]func(*testing.T){"emptied": targetIsEmptied, "discarded": letterIsDiscarded}),
	problem.StaleValues: columnIsRenamedOnTheSourceOnly,
	problem.OutOfOrder:  ways(map[string]func(*testing.T){"other data_dir": dataDirIsSwappedBack, "older data_dir": dataDirIsPutBack}),
	problem.ParkedRows:  uniqueValueIsTaken,
	problem.DeadLetters: func(t *testing.T) {
		p := refusingARow(t, rig.Options{})
		retryLetters(p, p.AwaitKind(problem.DeadLetters).Cure)
	},
	problem.RowsDiffer: either(targetIsEdited, endsEqual, endsWith("1 edited; 3 c; 50 added")),
}

func targetIsPutBack(t *testing.T) {
	p := copying(t, rig.Options{})
	p.To.Exec("CREATE TABLE saved SELECT * FROM _binwake.partitions WHERE id = (SELECT id FROM _binwake.routes WHERE target = CONCAT(DATABASE(), '.t'))")
	p.From.Exec("DELETE FROM t WHERE id = 1")
	p.AwaitRows(allRows, "2 b; 3 c")
	p.Stop()
	p.To.Exec("INSERT INTO t VALUES (1, 'a'); REPLACE INTO _binwake.partitions SELECT * FROM saved; DROP TABLE saved")
	endsEqual(p, p.Start().AwaitKind(problem.RecordsLost).Cure)
}

func targetIsEmptied(t *testing.T) {
	p := copying(t, rig.Options{})
	p.To.Exec("TRUNCATE t")
	p.From.Exec("INSERT INTO t VALUES (4, 'd')")
	p.To.Await(allRows, "4 d")
	endsEqual(p, p.AwaitKind(problem.RowsLost).Cure)
}

func letterIsDiscarded(t *testing.T) {
	p := refusingARow(t, rig.Options{})
	p.AwaitKind(problem.DeadLetters)
	p.Run("dlq", "discard")
	p.To.Exec(dropCheck)
	problems := rig.Problems(p.Status())
	if len(problems) == 0 {
		t.Fatal("the target lacks a row, and status is healthy")
	}
	endsEqual(p, problems[0].Cure)
}

func columnIsRenamedOnTheSourceOnly(t *testing.T) {
	p := copying(t, rig.Options{Evolution: "basic"})
	p.From.Exec("ALTER TABLE t CHANGE v w VARCHAR(20)")
	p.Follow(p.AwaitKind(problem.StaleValues).Cure)
	p.To.Await("SELECT w FROM t ORDER BY id", "a; b; c")
	endsEqual(p, p.AwaitKind(problem.Leftover).Cure)
}

func dataDirIsSwappedBack(t *testing.T) {
	p := copying(t, rig.Options{})
	usual := p.YAML
	p.YAML += "\ndata_dir: mistaken"
	p.Restart().From.Exec("INSERT INTO t VALUES (4, 'd')")
	p.AwaitEqual()
	p.YAML = usual
	p.Restart().From.Exec("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (5, 'e')")
	endsEqual(p, p.AwaitKind(problem.OutOfOrder).Cure)
}

// The sink is out of order, and no resync can read a table that is gone.
func dropIsMissed(t *testing.T) {
	p := copying(t, rig.Options{})
	usual := p.YAML
	p.YAML += "\ndata_dir: mistaken"
	p.Restart().From.Exec("INSERT INTO t VALUES (4, 'd')")
	p.AwaitEqual()
	p.YAML = usual
	p.Restart().From.Exec("DROP TABLE t")
	p.Follow(p.AwaitKind(problem.DroppedTable).Cure, onTarget(p, "delete its rows on the target", "DROP TABLE t"))
	p.AwaitEqual()
}

// The copy's records get the offsets of others that the sink has applied.
func dataDirIsPutBack(t *testing.T) {
	p := copying(t, rig.Options{})
	p.Stop()
	live, backup := filepath.Join(p.Dir, ".binwake"), filepath.Join(p.Dir, "backup")
	rig.Must(t, os.CopyFS(backup, os.DirFS(live)))
	p.Start().Run("resync", "{db}.t", "--wait")
	p.Stop()
	rig.Must(t, os.RemoveAll(live))
	rig.Must(t, os.Rename(backup, live))
	p.From.Exec("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (4, 'd')")
	endsEqual(p, p.Start().AwaitKind(problem.OutOfOrder).Cure)
}

func uniqueValueIsTaken(t *testing.T) {
	const unique = "ALTER TABLE t ADD UNIQUE (v)"
	p := prepared(t, rig.Options{SinkYAML: "owns_rows: false"}, threeRows+";"+unique)
	p.To.Create(emptyTable, unique, "INSERT INTO t VALUES (50, 'd')")
	p.Start().AwaitRows(allRows, "1 a; 2 b; 3 c; 50 d")
	p.From.Exec("INSERT INTO t VALUES (4, 'd')")
	p.Follow(p.AwaitKind(problem.ParkedRows).Cure, onTarget(p, "change or delete those other rows", "UPDATE t SET v = 'mine' WHERE id = 50"))
	p.AwaitRows(allRows, "1 a; 2 b; 3 c; 4 d; 50 mine")
}

func TestRowsThatOnlyTheTargetsCollationConfusesAreCured(t *testing.T) {
	t.Parallel()
	p := prepared(t, rig.Options{Evolution: "basic"}, "CREATE TABLE t (k VARCHAR(9) PRIMARY KEY) COLLATE utf8mb4_general_ci; INSERT INTO t VALUES ('a')")
	p.Start().AwaitEqual()
	p.From.Exec("ALTER TABLE t CONVERT TO CHARACTER SET latin1 COLLATE latin1_bin; INSERT INTO t VALUES ('A')")
	p.Follow(p.AwaitKind(problem.ParkedRows).Alternative, onTarget(p, "the source's collations", "ALTER TABLE t MODIFY k VARCHAR(9) COLLATE latin1_bin"))
	p.AwaitRows("SELECT k FROM t ORDER BY k", "A; a")
}

func retryLetters(p *rig.Pipeline, cure string) {
	p.Follow(cure, onTarget(p, "remove the cause", dropCheck))
	p.AwaitEqual()
}

func targetIsEdited(t *testing.T) (*rig.Pipeline, problem.Problem) {
	p := copying(t, rig.Options{})
	p.To.Exec("UPDATE t SET v = 'edited' WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (50, 'added')")
	if result := p.Try("verify"); result.Code != 1 {
		t.Fatalf("verify gives %+v", result)
	}
	return p, p.AwaitKind(problem.RowsDiffer, "1 changed, 1 missing and 1 extra")
}
