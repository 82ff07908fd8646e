package drills

import (
	"fmt"
	"testing"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

const (
	intoOneTable = "targets: {'{db}.*': '{db}.t'}"
	byTable      = "\ntables: {'{db}.*': {transforms: [{shard: {from: table}}]}}"
	shardRows    = "SELECT shard, id FROM t ORDER BY shard, id"
)

func TestShardsWithTheSameKeysShareATable(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{
		Embedded: true, Partitions: 2, Tables: "['{db}.a', '{db}.b', '{db}.c']", SinkYAML: intoOneTable, YAML: rig.NoAudit + byTable,
	})
	p.From.Exec(`CREATE TABLE teams (id INT PRIMARY KEY); INSERT INTO teams VALUES (1), (2); CREATE TABLE teams_b LIKE teams;
		INSERT INTO teams_b VALUES (1), (2)`)
	for table, parent := range map[string]string{"a": "teams", "b": "teams_b", "c": "teams_b"} {
		p.From.Exec(fmt.Sprintf(`CREATE TABLE %s (id INT AUTO_INCREMENT PRIMARY KEY, v VARCHAR(5) UNIQUE, team INT,
			FOREIGN KEY (team) REFERENCES %s (id) ON DELETE CASCADE); INSERT INTO %[1]s VALUES (1, 'x', 1), (2, 'y', 2), (3, 'z', 2)`,
			table, parent))
	}
	p.Start().AwaitRows("SELECT COUNT(*) FROM t", "9")

	p.From.Exec("DELETE FROM teams WHERE id = 1; DELETE FROM b WHERE id = 2; DROP TABLE c")
	p.AwaitRows(shardRows, "a 2; a 3; b 1; b 3")
	p.From.Exec(`TRUNCATE a; INSERT INTO a VALUES (1, 'x', 2), (4, 'w', 2);
		CREATE TABLE next LIKE b; INSERT INTO next VALUES (1, 'x', 1), (4, 'w', 1); RENAME TABLE b TO old, next TO b`)
	p.AwaitRows(shardRows, "a 1; a 4; b 1; b 4")

	p.To.Exec("INSERT INTO t (shard, id) VALUES ('a', 8), ('b', 8), ('b', 9), ('own', 8); UPDATE t SET v = 'no' WHERE id = 4")
	p.Run("resync", "{db}.b", "--key", "9", "--key", "4", "--prune", "--wait")
	p.To.Expect("SELECT shard, id FROM t WHERE id > 4 OR v = 'no' ORDER BY shard, id", "a 4; a 8; b 8; own 8")
	rig.Contains(t, p.Run("verify", "{db}.a", "--repair"), "shard=a, id=8", "repaired 2 of 2")
	p.Run("resync", "{db}.b", "--prune", "--wait")
	p.To.Expect(shardRows, "a 1; a 4; b 1; b 4; own 8")

	// A migration reaches one shard, and the other goes on writing until it reaches that too.
	const migration = "ALTER TABLE %s RENAME COLUMN team TO squad, MODIFY v VARCHAR(9), ADD n INT NOT NULL"
	p.From.Exec(fmt.Sprintf(migration, "a") + "; INSERT INTO a VALUES (5, 'long text', 2, 7)")
	p.To.Await("SELECT v FROM t WHERE id = 5", "long text")
	p.From.Exec("INSERT INTO b VALUES (5, 'b', 1); ALTER TABLE b ADD INDEX (v, team); UPDATE b SET team = 2")
	p.AwaitRows("SELECT COUNT(*) FROM t WHERE shard = 'b' AND team = 2", "3")
	p.From.Exec(fmt.Sprintf(migration, "b"))
	p.AwaitRows("SELECT * FROM t WHERE id = 5 ORDER BY shard", "a 5 long text 2 7; b 5 b 2 0")
	p.Run("verify")
}

func TestPipelinesMergeIntoATableThatOneHadToItself(t *testing.T) {
	t.Parallel()
	const byPipeline = rig.NoAudit + "\ntables: {'{db}.t': {transforms: [{shard: {column: site, from: pipeline}}]}}"
	first := copying(t, rig.Options{})
	first.YAML = byPipeline
	first.Restart().AwaitRows("SELECT COUNT(*), MIN(site) FROM t", "3 "+first.Name)

	second := prepared(t, rig.Options{SinkYAML: fmt.Sprintf("targets: {'{db}.t': %s.t}", first.Name), YAML: byPipeline})
	second.Run("doctor")
	second.Start()
	ids := fmt.Sprintf("SELECT site = '%s' AS later, id FROM t ORDER BY later, id", second.Name)
	first.AwaitRows(ids, "0 1; 0 2; 0 3; 1 1; 1 2; 1 3")
	second.From.Exec("TRUNCATE t; INSERT INTO t VALUES (2, 'new')")
	first.AwaitRows(ids, "0 1; 0 2; 0 3; 1 2")
	second.Run("verify")
	second.Stop()
	second.Run("forget", "copy")
	first.From.Exec("TRUNCATE t; INSERT INTO t VALUES (4, 'new')")
	first.AwaitRows(ids, "0 4; 1 2")
	first.Run("verify")
}

func TestTwoWritersUnderOneShardsNameHarmNoRow(t *testing.T) {
	t.Parallel()
	first := prepared(t, rig.Options{YAML: rig.NoAudit + byTable})
	first.Start().AwaitRows(shardRows, "t 1; t 2; t 3")
	second := rig.New(t, rig.Options{
		Embedded: true, YAML: rig.NoAudit + byTable, SinkYAML: fmt.Sprintf("owns_rows: true\ntargets: {'{db}.t': %s.t}", first.Name),
	})
	second.From.Exec(emptyTable + "; INSERT INTO t VALUES (1, 'other')")
	second.Start().AwaitProblem("has rows with the same keys", "shard")
	first.To.Expect("SELECT v FROM t ORDER BY id", "a; b; c")

	second.YAML = rig.NoAudit + "\ntables: {'{db}.t': {transforms: [{shard: {from: database}}]}}"
	second.Restart()
	first.AwaitRows("SELECT v FROM t ORDER BY v", "a; b; c; other")
	second.AwaitHealthy()
}

func TestTablesThatShareATargetBecomeShards(t *testing.T) {
	for _, evolution := range []string{"basic", "follow"} {
		t.Run(evolution, func(t *testing.T) {
			t.Parallel()
			p := rig.New(t, rig.Options{Embedded: true, Evolution: evolution, SinkYAML: intoOneTable, YAML: rig.NoAudit})
			p.From.Exec(`CREATE TABLE a (id INT AUTO_INCREMENT PRIMARY KEY, v CHAR(1) UNIQUE); CREATE TABLE b LIKE a;
				INSERT INTO a VALUES (1, 'x'); INSERT INTO b VALUES (2, 'y')`)
			p.Start().AwaitRows("SELECT id FROM t ORDER BY id", "1; 2")
			p.YAML += byTable
			p.Restart()
			if evolution == "basic" {
				p.AwaitIdle("")
				p.Follow(p.AwaitKind(problem.Leftover).Cure)
				// The first table's rows met their own older ones, which only the last table's sweep removed.
				t.Log(p.Paste(rig.Problems(p.Status())))
			}
			p.From.Exec("INSERT INTO a VALUES (2, 'y')")
			p.AwaitRows(shardRows, "a 1; a 2; b 2")
			p.Run("verify")
		})
	}
}
