//go:build sinks

package pgsink

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

const history = follow + ", mode: history"

// fromManual returns the manual's queries for the current rows and for those as of a time, on the table t.
func fromManual(t *testing.T) (current string, asOf func(time string) string) {
	page, err := os.ReadFile("../../docs/history.md")
	rig.Must(t, err)
	blocks := regexp.MustCompile("(?s)```sql\n(.*?);\n```").FindAllStringSubmatch(string(page), -1)
	narrow := strings.NewReplacer("*", "id, v", "shop.orders", "t")
	return narrow.Replace(blocks[0][1]) + " ORDER BY id", func(time string) string {
		return strings.ReplaceAll(narrow.Replace(blocks[1][1]), "2026-03-01 09:03:00", time) + " ORDER BY id"
	}
}

// pick returns the text for one of the engines.
func (e engine) pick(forMySQL, forPostgres string) string {
	if e == mysql {
		return forMySQL
	}
	return forPostgres
}

// addTables adds an entry for some of its tables to the configuration.
func (p *pair) addTables(pattern, settings string) {
	text, err := os.ReadFile(p.ConfigFile())
	rig.Must(p.t, err)
	rig.Must(p.t, os.WriteFile(p.ConfigFile(), fmt.Appendf(text, "tables: {'%s.%s': {%s}}\n", p.Name, pattern, settings), 0o600))
}

// giveUpVersions carries out the second cure for those that may hold what is hidden now.
func (p *pair) giveUpVersions() {
	p.t.Helper()
	exposed := p.AwaitKind(problem.Leftover, "may hold what is hidden now")
	if strings.Contains(exposed.Cure, "DELETE") {
		p.t.Fatalf("the first cure deletes the history: %s", exposed.Cure)
	}
	p.carryOut(strings.TrimPrefix(exposed.Alternative, "to give up all of those versions for good, "))
}

func TestAHistoryThroughATablesLife(t *testing.T) {
	t.Parallel()
	for _, engines := range [][2]engine{{mysql, postgres}, {postgres, mysql}, {mysql, mysql}, {postgres, postgres}} {
		from, to := engines[0], engines[1]
		t.Run(fmt.Sprint(from, " to ", to), func(t *testing.T) {
			p := newPair(t, from, to)
			if from == to {
				alterHistory(p, from)
			} else {
				keepHistory(p, from)
			}
		})
	}
}

func TestShardsShareAHistory(t *testing.T) {
	p := newPair(t, mysql, postgres)
	p.from.exec("CREATE TABLE t0 (id int PRIMARY KEY, v int)", "CREATE TABLE t1 LIKE t0",
		"INSERT INTO t0 VALUES (1, 0)", "INSERT INTO t1 VALUES (1, 1)")
	p.configure(fmt.Sprintf("%s, targets: {'%s.t*': %[2]s.t}", history, p.Name))
	p.addTables("t*", "transforms: [{shard: {from: table}}]")
	p.Start()
	p.to.await("SELECT count(*) FROM t", "2")
	p.AwaitHealthy()
	p.from.exec("UPDATE t0 SET v = 2", "TRUNCATE t1", "ALTER TABLE t0 RENAME COLUMN v TO w", "INSERT INTO t1 VALUES (1, 3)")
	const versions = "SELECT shard, v, w, __valid_to IS NULL FROM t ORDER BY shard, __version"
	const want = "t0 0 NULL false; t0 2 NULL false; t0 NULL 2 true; t1 1 NULL false; t1 3 NULL true"
	p.to.await(versions, want)
	p.AwaitHealthy()
	p.Run("replay", "copy")
	p.prove()
	p.to.expect(versions, want)
}

func keepHistory(p *pair, from engine) {
	current, asOf := fromManual(p.t)
	const versions = "SELECT id, v FROM t ORDER BY id, __version"
	// The source's clock is read after a transaction of its own, so that it is past the last commit's millisecond.
	clock := func() string {
		p.from.exec(from.pick("DO SLEEP(0.002)", "SELECT pg_sleep(0.002)"))
		defer p.from.exec(from.pick("DO SLEEP(0.002)", "SELECT pg_sleep(0.002)"))
		now := from.pick("CAST(UTC_TIMESTAMP(6) AS CHAR)", "(clock_timestamp() AT TIME ZONE 'UTC')::text")
		return p.from.text("SELECT "+now) + p.toEngine.pick("", "+00")
	}
	p.from.exec("CREATE TABLE t (id int PRIMARY KEY, v varchar(20) NOT NULL UNIQUE)", "INSERT INTO t VALUES (1, 'a'), (2, 'b')")
	p.start(history)
	p.to.await(current, "1 a; 2 b")
	p.AwaitHealthy()

	// The sink is down, so its own clock would put all of these at one time.
	p.Stop()
	first := clock()
	p.from.exec("BEGIN; UPDATE t SET v = 'c' WHERE id = 1; UPDATE t SET v = 'a' WHERE id = 1; UPDATE t SET v = 'd' WHERE id = 1; COMMIT")
	second := clock()
	p.from.exec("DELETE FROM t WHERE id = 2")
	third := clock()
	p.from.exec("INSERT INTO t VALUES (2, 'a')", "UPDATE t SET id = 3 WHERE id = 1")
	fourth := clock()
	p.from.exec("TRUNCATE t")
	fifth := clock()
	p.from.exec("INSERT INTO t VALUES (9, '0')")
	p.Start()
	want := "1 a; 1 c; 1 a; 1 d; 2 b; 2 a; 3 d; 9 0"
	p.to.await(versions, want)
	for time, rows := range map[string]string{first: "1 a; 2 b", second: "1 d; 2 b", third: "1 d", fourth: "2 a; 3 d", fifth: ""} {
		p.to.expect(asOf(time), rows)
	}

	// Each kill falls just after the sink has applied a change, which capture has then often yet to commit.
	for n := 1; n <= 30; n++ {
		p.from.exec(fmt.Sprintf("UPDATE t SET v = '%d'", n))
		want += fmt.Sprint("; 9 ", n)
		if n%10 == 0 {
			p.to.await(current, fmt.Sprint("9 ", n))
			p.Kill()
			p.Start()
		}
	}
	p.Run("resync", "{db}.t", "--wait")
	p.Run("replay", "copy")
	p.prove()
	p.to.expect(versions, want)

	p.to.exec("UPDATE t SET v = 'edited' WHERE __valid_to IS NULL")
	if result := p.Try("verify"); result.Code != 1 {
		p.t.Fatalf("verify does not find an edited version: %+v", result)
	}
	p.Run("resync", "{db}.t", "--wait")
	p.to.expect("SELECT v FROM t ORDER BY __version DESC LIMIT 2", "30; edited")

	// A history is never made into a copy.
	p.Stop()
	p.configure(follow)
	rig.Contains(p.t, p.Try("doctor").Stdout, "holds a history")
	p.Start()
	p.cure(problem.MissingTable, "holds a history")
	p.awaitSame("SELECT * FROM t")
	p.to.expect("SELECT count(*) FROM t_old", "39")
}

func alterHistory(p *pair, from engine) {
	p.from.exec("CREATE TABLE t (id int PRIMARY KEY, v varchar(20), gone int NOT NULL, secret varchar(80), private int)",
		"INSERT INTO t VALUES (1, '01', 7, 'hush', 1)", "CREATE TABLE parent (id int PRIMARY KEY)",
		"CREATE TABLE child (id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE)",
		"INSERT INTO parent VALUES (1), (2)", "INSERT INTO child VALUES (1, 1), (2, 2)")
	p.to.exec("CREATE TABLE parent (id int PRIMARY KEY)")
	p.start(history)
	p.cure(problem.MissingTable, "was not made for one")
	p.to.await("SELECT v FROM t", "01")
	p.AwaitHealthy()
	p.from.exec("UPDATE t SET v = '02'", "DELETE FROM parent WHERE id = 1")
	p.to.await("SELECT id FROM child WHERE __valid_to IS NULL", "2")
	p.to.await("SELECT v FROM t ORDER BY __version", "01; 02")

	p.from.exec("ALTER TABLE t ADD n int NOT NULL DEFAULT 5, DROP gone", "ALTER TABLE t RENAME COLUMN v TO w")
	p.to.await("SELECT w, gone, n FROM t ORDER BY __version", "01 7 NULL; 02 7 NULL; 02 NULL 5")
	p.from.exec("ALTER TABLE t " + from.pick("MODIFY w int", "ALTER w TYPE int USING w::int"))
	p.to.await("SELECT w__1, w FROM t ORDER BY __version", "01 NULL; 02 NULL; 02 NULL; NULL 2")
	p.from.exec("ALTER TABLE t " + from.pick("DROP PRIMARY KEY", "DROP CONSTRAINT t_pkey") + ", ADD PRIMARY KEY (id, n)")
	p.to.await("SELECT count(*), count(__valid_to) FROM t", "5 4")
	p.from.exec("DROP TABLE child")
	p.to.await("SELECT count(*), count(__valid_to) FROM child", "2 2")
	p.prove()

	const hidden = "exclude_columns: [private], transforms: [{mask: {columns: [secret], hash_key: a-key-that-is-long-enough}}]"
	p.Stop()
	if from == mysql {
		p.addTables("t", hidden)
		p.Start()
	} else { // the sink gets a stream of its own, which cannot say what the last one had
		p.configure(history + ", hide: {" + p.Name + ".t: {" + hidden + "}}")
		p.Start()
		for _, column := range []string{"private", "gone", "w__1"} {
			cure := p.AwaitKind(problem.Leftover, "column "+column).Cure
			rig.Contains(p.t, cure, "only if it is hidden now")
			_, statement, _ := strings.Cut(cure, "on the target: ")
			p.carryOut("on the target: " + statement)
		}
	}
	p.giveUpVersions()
	p.prove()
	p.to.expect("SELECT count(*), count(CASE WHEN secret = 'hush' THEN 1 END) FROM t", "1 0")
	rig.Contains(p.t, p.to.text("SELECT private FROM t"), from.pick("1054", "42703"))

	// New topics, as after a move to Kafka, hide nothing more.
	admin := kadm.NewClient(p.EmbeddedClient())
	for _, topic := range p.Topics() {
		if strings.HasSuffix(topic.Name, ".t") {
			_, err := admin.DeleteTopic(p.t.Context(), topic.Name)
			rig.Must(p.t, err)
		}
	}
	p.Stop()
	p.from.exec("UPDATE t SET w = 3")
	p.Start()
	p.to.await("SELECT w FROM t ORDER BY __version", "2; 3")
	p.prove()
}
