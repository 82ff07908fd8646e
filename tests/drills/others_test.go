package drills

import (
	"testing"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

const asStatement = "SET binlog_format = STATEMENT;"

func TestAFirstRunLeavesATableWithOtherRowsUntouched(t *testing.T) {
	for _, evolution := range []string{"basic", "follow"} {
		t.Run(evolution, func(t *testing.T) {
			t.Parallel()
			p := prepared(t, rig.Options{Evolution: evolution})
			p.From.Exec("CREATE TABLE bystander (id INT PRIMARY KEY)")
			p.To.Create(emptyTable, "INSERT INTO t VALUES (2, 'found'), (50, 'mine')")
			p.Start().AwaitKind(problem.OwnerUnknown)

			// A statement has capture read the tables again, and end with a sweep.
			p.From.Session().Exec(asStatement + "INSERT INTO bystander VALUES (1)")
			p.To.Await("SELECT id FROM bystander", "1")
			p.To.Expect(allRows, "2 found; 50 mine")

			// That sweep is still in the topic when the table stops waiting.
			p.SinkYAML = "owns_rows: false"
			p.Restart().From.Exec("INSERT INTO t VALUES (4, 'd')")
			p.To.Await(allRows, "1 a; 2 found; 3 c; 4 d; 50 mine")
			p.AwaitKind(problem.FoundRows)
		})
	}
}

func TestAFirstRunFromAPositionFillsTheTableThatItCreates(t *testing.T) {
	t.Parallel()
	p := prepared(t, rig.Options{Evolution: "basic"})
	file, offset := rig.BinlogEnd(t, p.Source)
	p.From.Exec("UPDATE t SET v = 'later' WHERE id = 1")
	p.SourceYAML = `start: {position: "` + file + ":" + offset + `"}`
	p.Configure()
	p.Start().AwaitEqual()
}

func TestADeleteCarriesOutTheForeignKeysOfTheTargetsOwnTables(t *testing.T) {
	t.Parallel()
	p := prepared(t, rig.Options{Evolution: "basic"})
	p.To.Create(emptyTable, `CREATE TABLE badges (id INT PRIMARY KEY, holder INT, FOREIGN KEY (holder) REFERENCES t (id) ON DELETE CASCADE);
		CREATE TABLE notes (id INT PRIMARY KEY, author INT, FOREIGN KEY (author) REFERENCES t (id) ON DELETE SET NULL)`)
	p.Start().AwaitRows(allRows, "1 a; 2 b; 3 c")
	p.To.Exec("INSERT INTO badges VALUES (7, 1), (8, 2); INSERT INTO notes SELECT * FROM badges")
	p.From.Exec("DELETE FROM t WHERE id = 1")
	p.AwaitRows(allRows, "2 b; 3 c")
	p.To.Expect("SELECT * FROM badges", "8 2")
	p.To.Expect("SELECT * FROM notes ORDER BY id", "7 NULL; 8 2")
}

func TestAGuestKeepsTheTargetsRowThroughASwap(t *testing.T) {
	t.Parallel()
	p := copying(t, rig.Options{SinkYAML: "owns_rows: false"})
	p.To.Exec("INSERT INTO t VALUES (50, 'mine')")
	swap(p, "TRUE")
	p.From.Exec("INSERT INTO t VALUES (4, 'd')")
	p.AwaitRows(allRows, "1 a; 2 b; 3 c; 4 d; 50 mine")
}

func TestAGuestReportsTheRowThatASwapLeftOut(t *testing.T) {
	t.Parallel()
	p := copying(t, rig.Options{SinkYAML: "owns_rows: false"})
	p.To.Exec("INSERT INTO t VALUES (50, 'mine')")
	swap(p, "id > 1")
	p.Follow(p.AwaitKind(problem.ExtraRows).Cure)
	p.AwaitRows(allRows, "2 b; 3 c; 50 mine")
}

func TestOneSinksCureSparesAnothersRows(t *testing.T) {
	t.Parallel()
	p := prepared(t, rig.Options{Target: rig.Target(t), Sinks: mysqlSink(t, "copy", "owns_rows: true") + mysqlSink(t, "guest", guestSettings)})
	guest := guestDatabase(t, p)
	p.To.Create(threeRows, "INSERT INTO t VALUES (60, 'stray')")
	p.Follow(p.Start().AwaitKind(problem.ExtraRows).Cure)
	p.AwaitEqual()
	guest.Expect(allRows, "1 a; 2 b; 3 c; 50 mine")
}

func TestATruncateOfOneShardSparesTheOther(t *testing.T) {
	t.Parallel()
	p := prepared(t, rig.Options{SinkYAML: `targets: {"{db}.t*": "{db}.t"}`})
	p.From.Exec("CREATE TABLE t2 LIKE t; INSERT INTO t2 VALUES (20, 'x')")
	p.Start().AwaitRows(allRows, "1 a; 2 b; 3 c; 20 x")
	p.From.Exec("TRUNCATE t")
	p.AwaitRows(allRows, "20 x")
	p.Run("resync", "{db}.t", "--prune", "--sink", "copy", "--wait")
	p.AwaitRows(allRows, "20 x")
}

func TestOnePipelinesSweepsSpareAnothersRows(t *testing.T) {
	t.Parallel()
	first := copying(t, rig.Options{Evolution: "basic"})
	second := rig.New(t, rig.Options{Embedded: true, YAML: rig.NoAudit, SinkYAML: "owns_rows: false\n" + `targets: {"{db}.*": "` + first.Name + `.*"}`})
	second.From.Exec(emptyTable + "; INSERT INTO t VALUES (20, 'x'), (21, 'y')")
	second.Start().AwaitHealthy()
	first.AwaitRows(allRows, "1 a; 2 b; 3 c; 20 x; 21 y")

	first.From.Session().Exec(asStatement + "DELETE FROM t WHERE id = 1")
	first.AwaitRows(allRows, "2 b; 3 c; 20 x; 21 y")
	swap(first, "id = 3")
	first.AwaitRows(allRows, "3 c; 20 x; 21 y")
	second.From.Exec("DELETE FROM t WHERE id = 20")
	first.AwaitRows(allRows, "3 c; 21 y")
	second.AwaitHealthy()
}
