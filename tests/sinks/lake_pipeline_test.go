//go:build sinks

package sinks

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/workload"
)

// lakeSink is the YAML of a sink named lake, with some more settings.
func lakeSink(t testing.TB, more string) string {
	return "lake: {" + s3Kind.settings(s3Address(t)) + ", batch_window: 1s, " + more + "}\n"
}

func inLake(p *rig.Pipeline, table string) change.Name {
	return change.Name{Database: p.Name, Table: table}
}

// expectLakeEqual compares as text.
func expectLakeEqual(t *testing.T, p *rig.Pipeline, tables ...string) {
	t.Helper()
	for _, table := range tables {
		want := render(query(t, p.From.Pool(), "SELECT * FROM "+table))
		expect(t, table+" in the lake", render(s3Kind.read(t, inLake(p, table))), want)
	}
}

func TestLakeManualsExampleGivesItsAnswer(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/s3.md")
	rig.Must(t, err)
	p := rig.New(t, rig.Options{Sinks: lakeSink(t, "")}).Start()
	p.From.Exec(string(regexp.MustCompile(`(?s)mysql shop -e "(.*?)"`).FindSubmatch(page)[1]))
	awaitSettled(p, p.From)
	var want []row
	for _, cells := range regexp.MustCompile(`(?m)^\| (\d+) \| (\d+) \| ([\d.]+) \|$`).FindAllStringSubmatch(string(page), -1) {
		want = append(want, row{"id": cells[1], "customer": cells[2], "total": cells[3]})
	}
	expect(t, "the answer", render(s3Kind.read(t, inLake(p, "orders"))), render(want))
}

func TestLakeIsCuredOfOldColumnsAsStatusSays(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Sinks: lakeSink(t, ""), YAML: rig.NoAudit})
	p.From.Exec(`CREATE TABLE t (id INT PRIMARY KEY, quantity VARCHAR(9), at BIGINT, gone INT, old INT);
		INSERT INTO t VALUES (1, '9', 20260329120000, 1, 1), (2, '100', 20260330120000, 2, 2);
		CREATE TABLE u (id INT PRIMARY KEY); INSERT INTO u VALUES (1); CREATE TABLE v LIKE u; INSERT INTO v VALUES (1)`)
	awaitSettled(p.Start(), p.From)
	p.From.Exec("ALTER TABLE t MODIFY quantity INT, MODIFY at DATETIME, DROP gone, CHANGE old new INT")
	found := p.AwaitKind(problem.Leftover, "another type for at, quantity")
	damaged := s3Address(t) + "/lake/cdc/" + p.Name + "/u/binwake_date=2026-01-02/damaged.parquet"
	request(t, http.MethodPut, damaged, "no Parquet")
	result := p.Try("verify")
	expect(t, "verify's exit code", result.Code, 1)
	rig.Contains(t, result.Stdout, ".t in lake: not compared", found.Cure, "damaged.parquet", ".v in lake: equal")
	p.AwaitProblem("damaged.parquet", "delete that file")
	request(t, http.MethodDelete, damaged, "")
	p.Run("verify", "{db}.u")
	p.Follow(found.Cure)
	p.AwaitHealthy()
	expect(t, "the largest", render(readLake(t, inLake(p, "t"), "max(quantity)::VARCHAR AS n")), `n="100" `)
	expectLakeEqual(t, p, "t")
	expectErased(t, inLake(p, "t"), "gone", "old")
	p.Run("verify")
}

func TestLakeErasesAPersonAndAHiddenColumnForGood(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Partitions: 2, Sinks: lakeSink(t, "")})
	p.From.Exec(`CREATE TABLE people (email VARCHAR(40) PRIMARY KEY, ssn VARCHAR(20));
		CREATE TABLE posts (id INT PRIMARY KEY, email VARCHAR(40), FOREIGN KEY (email) REFERENCES people (email) ON DELETE CASCADE);
		CREATE TABLE clicks (email VARCHAR(40)); CREATE TABLE old (email VARCHAR(40) PRIMARY KEY);
		INSERT INTO people VALUES ('erased@x', 'secret-1'), ('kept@x', 'secret-2');
		INSERT INTO posts VALUES (1, 'ERASED@x'), (2, 'erased@x'), (3, 'kept@x');
		INSERT INTO clicks VALUES ('erased@x'), ('kept@x'), ('kept@x'); INSERT INTO old VALUES ('erased@x')`)
	awaitSettled(p.Start(), p.From)
	rig.Contains(t, lakeText(t, inLake(p, "people")), "secret-2")
	p.Stop()
	rig.Contains(t, p.Try("compact", "lake").Stderr, "is not running")
	p.YAML = "tables: {'{db}.people': {transforms: [{mask: {columns: [ssn]}}]}}"
	p.Sinks += strings.NewReplacer("lake:", "later:", "lake/cdc'", "lake/cdc/"+p.Name+"'").Replace(lakeSink(t, ""))
	p.Configure()
	p.Start()
	p.AwaitProblem("may hold values that have been hidden since", "binwake compact lake {db}.people")
	// Nothing waits for these to be published.
	p.From.Exec("DELETE FROM people WHERE email = 'erased@x'; DELETE FROM clicks WHERE email = 'erased@x'; DROP TABLE old")
	rig.Contains(t, p.Run("compact", "lake"), "people was compacted", "old was compacted")
	expectGone := func() {
		t.Helper()
		for _, table := range []string{"people", "posts", "clicks", "old"} {
			expectErased(t, inLake(p, table), "erased", "ERASED", "secret")
		}
		expectLakeEqual(t, p, "posts", "clicks")
		expect(t, "the people", render(readLake(t, inLake(p, "people"), "email")), `email="kept@x" `)
	}
	expectGone()
	p.Run("replay", "lake")
	awaitSettled(p, p.From)
	expectGone()

	// A lake that was added after the mask never had the clear values.
	dir, names := download(t, change.Name{Database: p.Name, Table: p.Name + "/people"})
	expect(t, "having files", len(names) > 0, true)
	unmasked := duck(t, "FROM read_parquet('"+dir+"/*/*.parquet', union_by_name = true) WHERE ssn LIKE 'secret%'")
	expect(t, "the later lake's clear values", render(unmasked), "")
}

func TestLakeReportsWhatWasHiddenLaterUntilItIsCompacted(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Sinks: lakeSink(t, ""), YAML: rig.NoAudit})
	p.From.Exec(`CREATE TABLE users (id INT PRIMARY KEY, a TEXT, b TEXT);
		INSERT INTO users VALUES (1, 'secret-a', 'secret-b'), (2, 'secret-a', 'secret-b')`)
	awaitSettled(p.Start(), p.From)
	p.From.Exec("RENAME TABLE users TO people")
	awaitSettled(p, p.From)
	hide := func(columns string) {
		p.YAML = rig.NoAudit + "\ntables: {'{db}.people': {transforms: [{mask: {columns: [" + columns + "]}}]}}"
		p.Restart().AwaitProblem("hidden since", "binwake compact lake {db}.people")
	}
	hide("a")
	p.AwaitProblem("binwake compact lake {db}.users")
	p.Run("compact", "lake", "{db}.users")
	expectErased(t, inLake(p, "users"), "secret")
	p.Run("accept", "{db}.people")
	p.AwaitHealthy()

	hide("a, b")
	p.Run("compact", "lake", "{db}.people")
	p.AwaitHealthy()
	expectErased(t, inLake(p, "people"), "secret")
}

func TestLakeThatSharesItsFolderWithAnotherSinkIsNotCompacted(t *testing.T) {
	t.Parallel()
	lines := strings.Replace(lakeSink(t, "file_format: jsonl"), "lake:", "lines:", 1)
	p := rig.New(t, rig.Options{Sinks: lakeSink(t, "") + lines, YAML: rig.NoAudit})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	p.Start().AwaitHealthy()
	for name, other := range map[string]string{"lake": "lines", "lines": "lake"} {
		rig.Contains(t, p.Try("compact", name).Stdout, "sink "+other+" writes to the same place")
	}
}

func TestLakeIsCompactedAndKilledUnderWrites(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Partitions: 3, Sinks: lakeSink(t, "")})
	random := rig.Random(t)
	writers := workload.Start(t, p.From, workload.Options{Rows: 200, Pause: 300 * time.Millisecond, Yield: 10})
	p.Start()
	writers.AwaitMore(t, 10)
	began := time.Now()
	p.Run("compact", "lake")
	took := time.Since(began)
	for range 2 {
		command := exec.CommandContext(t.Context(), p.Process.Argv[0], "-c", p.ConfigFile(), "compact", "lake")
		command.Dir = p.Dir
		rig.Must(t, command.Start())
		time.AfterFunc(time.Duration(random.Int64N(int64(took))), func() { _ = command.Process.Kill() })
		_ = command.Wait()
	}
	writers.Stop()
	awaitSettled(p, p.From)
	tables := []string{"users", "grants", "tags", "events"}
	count := func(table string) {
		want := query(t, p.From.Pool(), "SELECT count(*) AS n FROM "+table)
		expect(t, "the rows of "+table, render(readLake(t, inLake(p, table), "count(*)::VARCHAR AS n")), render(want))
	}
	for _, table := range tables {
		count(table)
	}
	p.Run("verify")
	p.Run("compact", "lake")
	p.Run("verify")
	for _, table := range tables {
		count(table)
		if _, names := download(t, inLake(p, table)); len(names) > 4 { // two for each day
			t.Errorf("%s has the files %v", table, names)
		}
	}
}

func TestLakeRefusesASecondTableInAFolderAndFillsItsOwn(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Sinks: lakeSink(t, "targets: {'{db}.orders_*': '{db}.orders'}"), YAML: rig.NoAudit})
	p.From.Exec(`CREATE TABLE orders_0 (id INT PRIMARY KEY); INSERT INTO orders_0 VALUES (1), (2);
		CREATE TABLE orders_1 (id INT PRIMARY KEY); INSERT INTO orders_1 VALUES (101), (102)`)
	p.Start().AwaitProblem("holds the log of", "a folder of its own")
	refusal := p.Try("compact", "lake")
	expect(t, "compact's exit code", refusal.Code, 1)
	rig.Contains(t, refusal.Stdout, "goes to the same place")
	p.Sinks = lakeSink(t, "")
	p.Restart()
	// The table that had the folder is quiet, so only a resync can bring its rows to the new one.
	p.Eventually(func() string {
		problems := rig.Problems(p.Status())
		if len(problems) == 0 {
			return ""
		}
		lost := slices.DeleteFunc(slices.Clone(problems), func(p problem.Problem) bool { return p.Kind != problem.RowsLost })
		return fmt.Sprint(problems, p.Paste(lost))
	})
	awaitSettled(p, p.From)
	expectLakeEqual(t, p, "orders_0", "orders_1")

	// Another format is another place too, and a compaction takes away the files of the first.
	p.Sinks = lakeSink(t, "file_format: jsonl")
	p.Restart().Run("compact", "lake")
	p.AwaitHealthy()
	expectLakeEqual(t, p, "orders_0")
}

func TestLakeThatKeepsDeletedRowsIsNotCompacted(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Sinks: lakeSink(t, "deletes: ignore")}).Start()
	refusal := p.Try("compact", "lake")
	expect(t, "compact's exit code", refusal.Code, 2)
	rig.Contains(t, refusal.Stderr, "would lose them")
}

func TestLakeGathersATrickleAndSaysThatItWaits(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Sinks: strings.Replace(lakeSink(t, ""), "1s", "5m", 1), YAML: "stall_limit: 10m\n" + rig.NoAudit})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY)")
	awaitSettled(p.Start(), p.From)
	_, before := download(t, inLake(p, "t"))
	const rows = 5
	for id := 1; id <= rows; id++ {
		p.From.Exec("INSERT INTO t VALUES (?)", id)
		p.Eventually(func() string {
			if status := p.Try("status", "--json").Stdout; !regexp.MustCompile(fmt.Sprintf(`"lag_records": ?%d\b`, id)).MatchString(status) {
				return "the rows do not show as lag: " + status
			}
			return ""
		})
	}
	rig.Contains(t, p.Try("status").Stdout, "catching up")
	p.From.Exec("ALTER TABLE t COMMENT 'a marker ends the wait', ADD INDEX (id)")
	awaitSettled(p, p.From)
	expectLakeEqual(t, p, "t")
	_, after := download(t, inLake(p, "t"))
	expect(t, "the count of new files", len(after)-len(before), 1)
}

func TestLakeIsVerifiedAndAudited(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"parquet", "jsonl"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			p := rig.New(t, rig.Options{Sinks: lakeSink(t, "file_format: "+format), YAML: "audit: {interval: 1s, share: 1}"})
			p.From.Exec(`SET sql_mode = ''; CREATE TABLE owners (id INT PRIMARY KEY); INSERT INTO owners VALUES (1), (2);
				CREATE TABLE odd (a VARBINARY(4), b VARCHAR(4), c DATE, d DECIMAL(6,2), e BIGINT UNSIGNED, f FLOAT, g JSON,
					h DATETIME(3), i ENUM('x'), j POINT, k BIT(3), l DECIMAL(60,5), PRIMARY KEY (a, b, c, d, e));
				INSERT INTO odd VALUES (x'ff00', 'a:%', '0000-00-00', -1.5, 18446744073709551615, 0.1, '{"a": [1]}',
					'2026-01-02 03:04:05.6', 'x', POINT(1, 2), 5, 1.5), ('', '', '2026-01-02', 0, 0, NULL, 'null', 0, '', NULL, NULL, NULL);
				CREATE TABLE t (id INT PRIMARY KEY, v TEXT, owner INT, FOREIGN KEY (owner) REFERENCES owners (id) ON DELETE CASCADE);
				INSERT INTO t VALUES (7001, 'a', 1), (7002, 'b', 1), (7003, 'c', 1), (7004, 'd', 2)`)
			awaitSettled(p.Start(), p.From)
			_, before := download(t, inLake(p, "t"))
			p.From.Exec(`UPDATE t SET v = 'new' WHERE id = 7001; DELETE FROM t WHERE id = 7002; INSERT INTO t VALUES (7005, 'e', 1);
				DELETE FROM owners WHERE id = 2; SET sql_log_bin = 0; DELETE FROM odd WHERE b = 'a:%'; SET sql_log_bin = 1`)
			p.AwaitKind(problem.RowsDiffer)
			rig.Contains(t, p.Try("verify", "--repair").Stdout, "0000-00-00")
			p.Run("verify")

			_, names := download(t, inLake(p, "t"))
			for _, name := range names {
				if !strings.Contains(strings.Join(before, " "), name) {
					request(t, http.MethodDelete, s3Address(t)+"/lake/cdc/"+p.Name+"/t/"+name, "")
				}
			}
			p.AwaitKind(problem.RowsDiffer)
			result := p.Try("verify")
			expect(t, "verify's exit code", result.Code, 1)
			rig.Contains(t, result.Stdout, "7001", "7002", "7004", "7005")
			expect(t, "naming a row that is right", strings.Contains(result.Stdout, "7003"), false)
			p.Try("verify", "--repair")
			p.Run("verify")
			expectLakeEqual(t, p, "t")
		})
	}
}
