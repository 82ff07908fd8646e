package cures

import (
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

// definitionCases has the problems of a target's definition.
var definitionCases = map[problem.Kind]func(*testing.T){
	problem.NoKey: ways(map[string]func(*testing.T){"added": keyIsAdded, "named": keyIsNamed}),
	problem.MissingTable: ways(map[string]func(*testing.T){
		"never created": tableIsNeverCreated, "dropped": tableIsDroppedOnTheTarget, "dropped on both": tableIsDroppedOnBoth,
	}),
	problem.MissingColumn: ways(map[string]func(*testing.T){
		"never added": columnIsNeverAdded,
		"dropped": either(columnIsDroppedOnTheTarget, endsEqual, func(p *rig.Pipeline, alternative string) {
			p.Follow(alternative, rig.ByHand("drop it on the source too", func() { p.From.Exec("ALTER TABLE t DROP v; INSERT INTO t VALUES (5)") }))
			p.AwaitEqual()
		}),
	}),
	problem.MissingKey:   keyIsDroppedOnTheTarget,
	problem.NarrowColumn: columnIsWidenedOnTheSourceOnly,
	problem.Leftover:     either(columnIsDroppedOnTheSourceOnly, endsEqual, endsWith("1 a; 2 b; 3 c")),
	problem.AlterFailed:  targetRefusesAnAlter,
}

func keyless(t *testing.T) (*rig.Pipeline, problem.Problem) {
	t.Helper()
	p := prepared(t, rig.Options{}, "CREATE TABLE t (id INT NOT NULL, v INT); INSERT INTO t VALUES (1, 1), (2, 2)")
	return p, p.Start().AwaitKind(problem.NoKey)
}

func keyIsAdded(t *testing.T) {
	p, found := keyless(t)
	p.Follow(found.Cure, rig.ByHand("add a primary key on the source", func() { p.From.Exec("ALTER TABLE t ADD PRIMARY KEY (id)") }))
	p.AwaitEqual()
}

func keyIsNamed(t *testing.T) {
	p, found := keyless(t)
	p.Follow(found.Alternative, rig.ByHand("name the columns in tables."+p.Name+".t.key", func() {
		p.YAML += "\ntables: {\"{db}.t\": {key: [id]}}"
	}), restarting(p))
	p.AwaitRows(allRows, "1 1; 2 2")
}

// unmanaged returns a running pipeline whose sink changes no definition.
func unmanaged(t *testing.T) *rig.Pipeline {
	t.Helper()
	p := prepared(t, rig.Options{Evolution: "none"}, threeRows)
	p.To.Create(emptyTable)
	p.Start().AwaitEqual()
	return p
}

func tableIsNeverCreated(t *testing.T) {
	p := prepared(t, rig.Options{Evolution: "none"}, threeRows)
	endsEqual(p, p.Start().AwaitKind(problem.MissingTable, "the target has no table").Cure)
}

func tableIsDroppedOnTheTarget(t *testing.T) {
	p := copying(t, rig.Options{Evolution: "basic"})
	p.To.Exec("DROP TABLE t")
	p.From.Exec("INSERT INTO t VALUES (4, 'd')")
	p.AwaitLog("applying records failed")
	endsEqual(p, p.AwaitKind(problem.MissingTable).Cure)
}

// A row that cannot be written stands before the source's drop.
func tableIsDroppedOnBoth(t *testing.T) {
	p := copying(t, rig.Options{})
	p.To.Exec("DROP TABLE t")
	p.From.Exec("INSERT INTO t VALUES (4, 'd')")
	p.AwaitLog("applying records failed")
	p.From.Exec("DROP TABLE t")
	p.Eventually(func() string {
		if tables := p.Status().Tables; len(tables) == 0 || !tables[0].Dropped {
			return "status does not show the dropped table"
		}
		return ""
	})
	endsEqual(p, p.AwaitKind(problem.MissingTable, "the target has no table").Cure)
}

func columnIsNeverAdded(t *testing.T) {
	p := unmanaged(t)
	p.From.Exec("ALTER TABLE t ADD w INT DEFAULT 5; INSERT INTO t VALUES (4, 'd', 6)")
	endsEqual(p, p.AwaitKind(problem.MissingColumn).Cure)
}

func columnIsDroppedOnTheTarget(t *testing.T) (*rig.Pipeline, problem.Problem) {
	p := copying(t, rig.Options{Evolution: "basic"})
	p.To.Exec("ALTER TABLE t DROP v")
	p.From.Exec("INSERT INTO t VALUES (4, 'd')")
	p.To.Await(allRows, "1; 2; 3; 4")
	return p, p.AwaitKind(problem.MissingColumn)
}

func keyIsDroppedOnTheTarget(t *testing.T) {
	p := unmanaged(t)
	p.To.Exec("ALTER TABLE t DROP PRIMARY KEY")
	p.From.Exec("UPDATE t SET v = 'new' WHERE id = 1; INSERT INTO t VALUES (4, 'd')")
	p.Eventually(func() string {
		if sink := p.Status().Tables[0].Sinks[0]; sink.LastError == "" && p.To.Text("SELECT v FROM t WHERE id = 4") == "" {
			return "the sink has not tried the changes"
		}
		return ""
	})
	p.Follow(p.AwaitKind(problem.MissingKey).Cure)
	p.AwaitRows(allRows, "1 new; 2 b; 3 c; 4 d")
}

func columnIsWidenedOnTheSourceOnly(t *testing.T) {
	p := unmanaged(t)
	p.From.Exec("ALTER TABLE t MODIFY v VARCHAR(50)")
	p.Follow(p.AwaitKind(problem.NarrowColumn).Cure)
	p.From.Exec("INSERT INTO t VALUES (4, REPEAT('d', 50))")
	p.AwaitEqual()
}

func columnIsDroppedOnTheSourceOnly(t *testing.T) (*rig.Pipeline, problem.Problem) {
	p := copying(t, rig.Options{Evolution: "basic"})
	p.From.Exec("ALTER TABLE t DROP v")
	return p, p.AwaitKind(problem.Leftover)
}

// The column's name has the word "partition", which the server's refusal quotes. That is no reason to remove the target's partitions.
func targetRefusesAnAlter(t *testing.T) {
	p := prepared(t, rig.Options{}, "CREATE TABLE t (id INT PRIMARY KEY, partition_id INT); INSERT INTO t VALUES (1, 10)")
	p.To.Create("CREATE TABLE t (id INT PRIMARY KEY, partition_id INT, next INT AS (partition_id + 1)) PARTITION BY KEY (id) PARTITIONS 3")
	p.Start().AwaitRows(allRows, "1 10 11")
	p.From.Exec("ALTER TABLE t DROP partition_id; INSERT INTO t VALUES (2)")
	p.Follow(p.AwaitKind(problem.AlterFailed).Cure, onTarget(p, "remove its cause", "ALTER TABLE t DROP next"))
	p.AwaitRows(allRows, "1; 2")
	p.To.Expect("SELECT COUNT(partition_name) FROM information_schema.partitions WHERE table_schema = DATABASE()", "3")
}

func TestATargetThatKeepsNoRowsIsCured(t *testing.T) {
	t.Parallel()
	for _, engine := range []string{"BLACKHOLE", "MERGE UNION=(member) INSERT_METHOD=LAST"} {
		t.Run(strings.Fields(engine)[0], func(t *testing.T) {
			t.Parallel()
			p := prepared(t, rig.Options{}, "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
			p.To.Create().Exec("CREATE TABLE member (id INT PRIMARY KEY) ENGINE=MyISAM; CREATE TABLE t (id INT PRIMARY KEY) ENGINE=" + engine)
			p.Follow(p.Start().AwaitKind(problem.MissingTable, strings.Fields(engine)[0]).Cure)
			p.AwaitRows("SELECT id FROM t ORDER BY id", "1; 2")
			p.To.Expect("SELECT COUNT(*) FROM member", "0")
		})
	}
}

func TestRowsThatShareAKeyInAMergeTableAreReported(t *testing.T) {
	t.Parallel()
	p := prepared(t, rig.Options{}, `CREATE TABLE a (id INT PRIMARY KEY) ENGINE=MyISAM; CREATE TABLE b LIKE a; INSERT INTO a VALUES (1);
		CREATE TABLE m (id INT PRIMARY KEY) ENGINE=MERGE UNION=(a, b) INSERT_METHOD=LAST`)
	p.Start().AwaitRows("SELECT id FROM m", "1")
	p.From.Exec("INSERT INTO m VALUES (1)")
	p.AwaitKind(problem.TableUnreadable, "the same key")
	p.From.Exec("UPDATE b SET id = 2")
	p.AwaitRows("SELECT id FROM m ORDER BY id", "1; 2")
}
