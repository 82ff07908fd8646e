package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/workload"
)

func TestSnapshotUnderConcurrentWriters(t *testing.T) {
	for _, c := range []struct {
		partitions int
		gtids      bool
	}{{1, false}, {6, false}, {6, true}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			options := rig.Options{Partitions: c.partitions}
			if c.gtids {
				options.Source = rig.GTIDSource(t)
			}
			p := rig.New(t, options)
			writers := workload.Start(t, p.From, workload.Options{Rows: 12_000})
			p.Start()
			awaitReads(p, "users", 1)
			// Again, now with a mark and a sweep that could take a live row for a stale one.
			p.Run("resync", "{db}.users", "--prune")
			awaitReads(p, "users", 2)
			if done := writers.Done(); done < 50 {
				t.Fatalf("only %d transactions ran beside the snapshots", done)
			}
			// These come behind the sweep. More would only outrun the sink on a slow machine.
			writers.AwaitMore(t, 50)
			writers.Stop()
			p.AwaitEqual()
		})
	}
}

// awaitReads waits until capture has read a table so many times.
func awaitReads(p *rig.Pipeline, table string, times int) {
	p.Eventually(func() string {
		if n := strings.Count(p.Log(), `msg="read the table" table=`+p.Name+"."+table); n < times {
			return fmt.Sprintf("%s was read %d times, want %d", table, n, times)
		}
		return ""
	})
}

func TestResyncEndsWhileTheSourceKeepsChanging(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Partitions: 6})
	writers := workload.Start(t, p.From, workload.Options{Rows: 500, Pause: 200 * time.Millisecond})
	p.Start()
	awaitReads(p, "users", 1)
	p.Run("resync", "{db}.users", "--prune", "--wait")
	writers.AwaitMore(t, 5)
	writers.Stop()
	p.AwaitEqual()
}

// With this delay a transaction is in the binlog for a second before SELECT sees it.
const slowCommits = "SET GLOBAL sync_binlog = 0, binlog_group_commit_sync_delay = 1000000"

func TestSnapshotWaitsUntilStreamedChangesAreVisible(t *testing.T) {
	for name, flags := range map[string][]string{"positions": nil, "gtids": rig.GTIDFlags} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := rig.Own(t, rig.StartSource, flags...)
			for _, partitions := range []int{1, 6} {
				p := rig.New(t, rig.Options{Source: source, Partitions: partitions})
				p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0), (2, 0)")
				p.From.Exec(slowCommits)

				// The race at the start: the position is read while the row is still the old one.
				commit := logWithoutShowing(t, p.From, 1)
				p.Launch()
				commit()
				p.AwaitEqual()

				// The race in a resync: the chunk is read after the change was published.
				for v := 2; v <= 3; v++ {
					commit = logWithoutShowing(t, p.From, v)
					p.Run("resync", "{db}.t", "--wait")
					commit()
					p.AwaitEqual()
				}
				p.From.Exec("SET GLOBAL binlog_group_commit_sync_delay = 0")
			}
		})
	}
}

// logWithoutShowing returns once an update is in the binlog, having seen that it is not yet visible.
func logWithoutShowing(t *testing.T, db *rig.DB, v int) (awaitCommit func()) {
	t.Helper()
	for range 10 { // a stalled machine can miss the second in which that holds
		db.Exec("UPDATE t SET v = -1 WHERE id = 1 AND v = ?", v)
		before, done := db.Text("SHOW BINARY LOGS"), make(chan error, 1)
		go func() {
			_, err := db.Pool().Exec("UPDATE t SET v = ? WHERE id = 1", v)
			done <- err
		}()
		rig.Eventually(t, func() string {
			if db.Text("SHOW BINARY LOGS") == before {
				return "the binlog has not grown"
			}
			return ""
		})
		if db.Text("SELECT v FROM t WHERE id = 1") != fmt.Sprint(v) {
			return func() { rig.Must(t, <-done) }
		}
		rig.Must(t, <-done)
	}
	t.Fatal("the update was always visible as soon as it was in the binlog")
	return nil
}

func TestSchemaOnlyThenResync(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{SourceYAML: "snapshot: schema_only", Partitions: 3})
	p.From.Exec(`CREATE TABLE t (region CHAR(3), id INT, v INT, PRIMARY KEY (region, id));
		INSERT INTO t VALUES ('a,b', 1, 10), ('eu', 1, 20), ('eu', 2, 30)`)
	p.Start()
	p.From.Exec("INSERT INTO t VALUES ('us', 1, 40)")
	const values = "SELECT v FROM t ORDER BY v"
	p.To.Await(values, "40")

	p.Run("resync", "{db}.t", "--key", `"a,b",1`, "--key", "eu,2", "--wait")
	p.To.Expect(values, "10; 30; 40")

	p.To.Exec("INSERT INTO t VALUES ('xx', 1, 98), ('xx', 2, 99); UPDATE t SET v = 41 WHERE v = 40")
	p.Run("resync", "{db}.t", "--key", "xx,1", "--prune", "--wait")
	p.To.Expect(values, "10; 30; 41; 99")

	p.Run("resync", "{db}.t", "--wait")
	p.To.Expect(values, "10; 20; 30; 40; 99")
	p.AwaitProblem("the target has rows that the source does not", "binwake resync {db}.t --prune")

	p.Run("resync", "{db}.t", "--prune", "--wait")
	p.To.Expect(values, "10; 20; 30; 40")
	p.AwaitEqual()

	for _, args := range [][]string{{"resync", "{db}.nope"}, {"resync", "{db}.t", "--key", "eu"}, {"resync", "{db}.t", "--key", "eu,1 OR 1"}} {
		if result := p.Try(args...); result.Code != 2 {
			t.Errorf("%v: %+v, want exit code 2", args, result)
		}
	}
}

func TestSnapshotPagesThroughKeysOfEveryType(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Partitions: 2})
	// Each has more rows than a first chunk, and an order that its text does not give.
	keys := map[string]string{
		"ENUM('z', '10', 'a', '2')":             "1 + n % 4",
		"SET('z', 'a', 'm')":                    "n % 8",
		"FLOAT":                                 "1 + n % 7 / 3",
		"DOUBLE":                                "n % 7 / 3e0",
		"DECIMAL(40, 20)":                       "12345678901234567890 + n % 5 * 0.00000000000000000001",
		"BIGINT UNSIGNED":                       "18446744073709551615 - n % 5",
		"BIT(64)":                               "18446744073709551615 - n % 5",
		"VARCHAR(5) COLLATE utf8mb4_general_ci": "ELT(1 + n % 4, 'a', 'B', 'é', '')",
		"VARCHAR(5) CHARACTER SET latin1":       "ELT(1 + n % 4, 'å', 'z', 'Ä', '€')",
		"VARCHAR(5) CHARACTER SET sjis":         "ELT(1 + n % 3, _sjis X'815F', _sjis X'5C', _sjis X'955C')",
		"CHAR(2) CHARACTER SET utf16":           "ELT(1 + n % 3, 'a', 'Ω', 'z')",
		"BINARY(3)":                             "UNHEX(HEX(n % 5 * 60))",
		"VARBINARY(3)":                          "REPEAT(X'00', n % 4)",
		"TIME(2)":                               "SEC_TO_TIME((n % 5 - 2) * 100000.25)",
		"DATETIME(6)":                           "'2020-01-01' + INTERVAL n % 5 MICROSECOND",
		"TIMESTAMP(3) NOT NULL DEFAULT '2020-01-01'": "'2020-01-01' + INTERVAL n % 5 HOUR",
		"YEAR": "IF(n % 3 = 0, 0, 1990 + n % 3)",
		"DATE": "ELT(1 + n % 3, '0000-00-00', '2020-00-00', '2020-02-30')",
	}
	session, i := p.From.Session(), 0
	session.Exec("SET sql_mode = 'ALLOW_INVALID_DATES'")
	for kind, value := range keys {
		i++
		session.Exec(fmt.Sprintf(`CREATE TABLE t%d (k %s, id INT, v INT, PRIMARY KEY (k, id));
			INSERT INTO t%[1]d SELECT %[3]s, n, 0 FROM (SELECT CAST(n AS SIGNED) n FROM %[4]s) signed`, i, kind, value, rig.Numbers(400)))
	}
	p.Start().AwaitEqual()
	for ; i > 0; i-- {
		// A sweep has to find rows by the same keys. They go in while the sink is idle, or the two could deadlock.
		p.To.Exec(fmt.Sprintf("SET sql_mode = 'ALLOW_INVALID_DATES'; INSERT INTO t%d SELECT k, -id, 9 FROM t%[1]d WHERE id %% 7 = 1", i))
		session.Exec(fmt.Sprintf("UPDATE t%d SET v = 1 WHERE id %% 5 = 0; DELETE FROM t%[1]d WHERE id %% 3 = 0", i))
		p.Run("resync", fmt.Sprintf("{db}.t%d", i), "--prune")
	}
	p.AwaitEqual()
}
