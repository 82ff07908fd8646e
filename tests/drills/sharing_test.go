package drills

import (
	"fmt"
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

const twoShards = `CREATE TABLE a (id INT PRIMARY KEY, w INT); CREATE TABLE b LIKE a; INSERT INTO b VALUES (1000, 7); INSERT INTO a SELECT n, n FROM `

func startShards(t *testing.T, sinkYAML string) *rig.Pipeline {
	t.Parallel()
	p := rig.New(t, rig.Options{SinkYAML: "targets: {'{db}.*': '{db}.t'}\n" + sinkYAML, YAML: "audit: {interval: 1s, share: 20%}"})
	p.From.Exec(twoShards + rig.Numbers(30))
	p.Start().To.Await("SELECT COUNT(*) FROM t", "31")
	p.AwaitHealthy()
	return p
}

func TestRowsThatMoveBetweenShardsArriveByThemselves(t *testing.T) {
	for name, c := range map[string]struct{ settings, alive string }{"deleted": {"", "TRUE"}, "kept": {"deletes: soft", "NOT __deleted"}} {
		t.Run(name, func(t *testing.T) {
			p := startShards(t, c.settings)
			// The inserts come first, so each collides until its delete has arrived.
			p.From.Exec("INSERT INTO b SELECT id, -w FROM a")
			p.AwaitProblem("has rows with the same keys")
			p.From.Exec("DELETE FROM a")
			p.To.Await("SELECT COUNT(*) FROM t WHERE w < 0 AND "+c.alive, "30")
			p.AwaitHealthy()
		})
	}
}

func TestASharedColumnGoesWithItsLastWriter(t *testing.T) {
	p := startShards(t, "")
	p.From.Exec("ALTER TABLE a DROP w; INSERT INTO a VALUES (500)")
	p.To.Await("SELECT * FROM t WHERE id >= 500 ORDER BY id", "500 NULL; 1000 7")
	p.AwaitHealthy()
	p.From.Exec("ALTER TABLE b DROP w")
	p.To.Await("SELECT * FROM t WHERE id >= 500 ORDER BY id", "500; 1000")
	p.AwaitHealthy()
}

func TestAForgottenPipelinesRowsOutlastATruncate(t *testing.T) {
	t.Parallel()
	first := rig.New(t, rig.Options{})
	first.From.Exec("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	first.Start().AwaitEqual()
	second := rig.New(t, rig.Options{SinkYAML: fmt.Sprintf("owns_rows: false\ntargets: {'{db}.t': %s.t}", first.Name)})
	second.From.Exec("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (2)")
	second.Start()
	first.To.Await("SELECT id FROM t ORDER BY id", "1; 2")
	first.Run("resync", "{db}.t", "--wait")
	second.Stop()
	second.Run("forget", "copy")
	first.From.Exec("TRUNCATE t; INSERT INTO t VALUES (3)")
	first.To.Await("SELECT id FROM t ORDER BY id", "2; 3")
	first.Run("verify")
}

func TestOnlyAFreshDeleteReachesTheTargetsOwnChildren(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{YAML: "audit: off"})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY)")
	p.Start().AwaitEqual()
	p.From.Exec("INSERT INTO t VALUES (1), (2); RENAME TABLE t TO u; CREATE TABLE t LIKE u; INSERT INTO t VALUES (1), (2); TRUNCATE t; INSERT INTO t VALUES (1), (2), (3)")
	p.AwaitEqual()
	p.To.Exec("CREATE TABLE notes (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE); INSERT INTO notes VALUES (1), (2)")
	p.Run("replay", "copy", "{db}.t")
	p.Run("resync", "{db}.t", "--wait")
	p.To.Expect("SELECT id FROM notes ORDER BY id", "1; 2")

	p.From.Exec("TRUNCATE t; INSERT INTO t VALUES (1), (4)")
	p.AwaitProblem("notes refer to them")
	p.To.Await("SELECT id FROM t ORDER BY id", "1; 2; 4")
	p.To.Expect("SELECT id FROM notes ORDER BY id", "1; 2")
	p.From.Exec("DELETE FROM t WHERE id = 1")
	p.To.Await("SELECT id FROM notes", "2")
}

func TestOwnRowsAreGuardedOnceTheSinkNoLongerOwnsTheTable(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{YAML: "audit: off"})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a')")
	p.Start().AwaitEqual()
	p.Stop()
	p.SinkYAML = "owns_rows: false"
	p.Configure()
	p.Start().To.Exec("INSERT INTO t VALUES (8, 'own'), (9, 'own')")
	rig.Contains(t, p.Run("verify"), "not proven", "2 rows that the source lacks may be the target's own")
	p.From.Exec("UPDATE t SET v = 'b'; INSERT INTO t VALUES (9, 'source')")
	p.AwaitProblem("other rows under the same keys: (9)")
	p.To.Expect("SELECT * FROM t ORDER BY id", "1 b; 8 own; 9 own")
}

func TestADeleteSparesAnotherRowUnderItsKey(t *testing.T) {
	t.Parallel()
	const schema = "CREATE TABLE t (id INT PRIMARY KEY, v TEXT)"
	p := rig.New(t, rig.Options{SourceYAML: "snapshot: schema_only", SinkYAML: "owns_rows: false"})
	p.From.Exec(schema + "; INSERT INTO t VALUES (1, 'a'), (2, 'b')")
	p.To.Create(schema, "INSERT INTO t VALUES (1, 'own'), (2, 'b')")
	p.Start().From.Exec("DELETE FROM t")
	p.To.Await("SELECT * FROM t", "1 own")
}

func TestWhatIsAcceptedReachesNoFurther(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Evolution: "basic", YAML: "audit: off"})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); CREATE TABLE old LIKE t; INSERT INTO t VALUES (1, 'a'); INSERT INTO old VALUES (1, 'kept')")
	p.Start().AwaitEqual()

	// A trigger's columns are passed over only while it exists.
	p.To.Exec("CREATE TRIGGER loud BEFORE INSERT ON t FOR EACH ROW SET NEW.v = UPPER(NEW.v)")
	p.Run("accept", "{db}.t")
	p.From.Exec("INSERT INTO t VALUES (2, 'b')")
	p.To.Await("SELECT v FROM t WHERE id = 2", "B")
	p.Run("verify")
	p.To.Exec("DROP TRIGGER loud; CREATE TRIGGER loud AFTER INSERT ON t FOR EACH ROW SET @seen = 1")
	p.AwaitProblem("its trigger loud")
	p.To.Exec("DROP TRIGGER loud")
	rig.Contains(t, p.Run("verify", "--repair"), "repaired 1 of 1")

	// Even the row by which the sink watches the table may be missing.
	p.To.Exec("DELETE FROM t")
	rig.Contains(t, p.Try("verify").Stdout, "2 missing")
	p.Run("accept", "{db}.t")
	p.AwaitHealthy()
	p.Run("accept", "{db}.t", "--undo")
	p.AwaitProblem("2 missing")

	p.From.Exec("DROP TABLE old")
	p.AwaitProblem("the source dropped the table")
	p.Run("accept", "{db}.old")
	p.From.Exec("CREATE TABLE old LIKE t; INSERT INTO old VALUES (2, 'new')")
	p.To.Await("SELECT v FROM old ORDER BY id", "kept; new")
}
