//go:build sinks

package sinks

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/tests/rig"
)

// refuse publishes the record that stands for a row which is too large to be read again.
func (p *topic) refuse(id int) {
	c := change.Change{Op: change.Read, After: p.rows[id]}
	p.add(0, p.encoder.AppendKey(nil, c.After), func(stamp change.Stamp) []byte {
		return p.encoder.AppendRefusal(nil, &c, "it is too large", stamp, time.Now())
	})
}

func TestAPruneKeepsARowWhoseRecordIsADeadLetter(t *testing.T) {
	contract(t, func(t *testing.T, h *target) {
		h.fill(3, "old")
		h.flush()
		gone := h.rows[2]
		for _, apply := range []func(){func() { h.flush() }, func() { h.flushApart() }} {
			delete(h.rows, 2)
			h.mark(change.Marker{Action: change.Mark, Prune: change.PruneOwned})
			h.send(change.Change{Op: change.Read, After: h.rows[0]})
			h.refuse(1)
			h.mark(change.Marker{Action: change.Sweep, Prune: change.PruneOwned})
			apply()
			if h.kind.name == s3Kind.name { // one row of its log ends all older ones, or none
				h.rows[2] = gone
				h.expectDiverged("may have rows that the source does not")
			}
			h.expectRows()
		}
		expect(t, "the count of dead letters", len(h.letters), 2)
		delete(h.rows, 2)
		h.prune()
		h.flush()
		h.expectInStep()
	})
}

func TestSearchKeepsTheRowsThatAnOldFieldRefusesUntilAReindex(t *testing.T) {
	t.Parallel()
	for _, count := range []int{5, 1100} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			t.Parallel()
			p := rig.New(t, rig.Options{Partitions: 3, Sinks: sinksOf(t, []kind{openSearchKind}), YAML: rig.NoAudit})
			table := change.Name{Database: p.Name, Table: "t"}
			p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, placed BIGINT); INSERT INTO t SELECT n, 20260102030405 FROM " +
				rig.Numbers(count))
			awaitSettled(p.Start(), p.From)
			p.From.Exec(`SET sql_log_bin = 0; DELETE FROM t WHERE id = 3; SET sql_log_bin = 1;
				ALTER TABLE t MODIFY placed DATETIME`)
			p.AwaitKind(problem.DeadLetters)
			p.Try("resync", "{db}.t", "--prune", "--wait")
			// The row that is gone can be told from the others only while they are few.
			expect(t, "the count of rows", len(openSearchKind.read(t, table)), map[int]int{5: 4, 1100: 1100}[count])

			expect(t, "copying documents", strings.Contains(p.Run("reindex", "opensearch", "{db}.t"), "were copied"), false)
			p.AwaitHealthy()
			expectFound(t, table, map[string]string{
				`{"bool":{"filter":[{"range":{"id":{"gte":2,"lte":4}}},{"range":{"placed":{"gte":"2026-01-02 00:00:00"}}}]}}`: "2 4",
			})
			p.Run("verify")
		})
	}
}

func TestSearchReindexPrunesItsNewIndexAndLeavesTheLiveOneWhole(t *testing.T) {
	t.Parallel()
	h := newTarget(t, openSearchKind, "")
	h.create(1, column("placed", "bigint", 0, 0))
	dates := slices.Repeat([]change.Value{change.TextValue("2026-01-02 03:04:05")}, 1002)
	h.fill(len(dates), "row")
	h.flush()
	h.retypeLast(column("placed", "datetime", 0, 0), dates...)
	h.flush()
	letters := len(h.letters)
	everywhere := change.Name{Database: h.Table.Database, Table: "*"}
	const first = `{"range":{"id":{"lt":3}}}`

	name, _ := h.beginReindex("")
	h.resync(change.PruneOwned)
	delete(h.rows, 1)
	h.resync(change.PruneOwned)
	h.flush()
	expect(t, "the new dead letters", len(h.letters)-letters, 0)
	expect(t, "the live rows, by a wildcard", found(t, everywhere, first), "0 1 2")
	h.expectDiverged("may have rows that the source does not")

	reindexer := h.Sink.(sink.Reindexer)
	carried, err := reindexer.CarryOver(t.Context(), h.route(), name, sink.StreamVersion{})
	rig.Must(t, err)
	expect(t, "the count of copied documents", carried, 0)
	_, err = reindexer.FinishReindex(t.Context(), h.route(), name)
	rig.Must(t, err)
	expect(t, "the new rows, by a wildcard", found(t, everywhere, first), "0 2")
}

func TestSearchReindexFollowsOtherWritersToItsLastMoment(t *testing.T) {
	t.Parallel()
	h := newTarget(t, openSearchKind, "owns_rows: false")
	for _, id := range []string{"70", "71", "72"} {
		request(t, http.MethodPut, index(t, h.Table)+"/_doc/their"+id, `{"id":`+id+`}`)
	}
	h.create(1)
	h.put(1, "row")
	h.flush()
	reindexer := h.Sink.(sink.Reindexer)
	name, since := h.beginReindex("")
	h.resync(change.PruneNever)
	h.flush()
	_, err := reindexer.CarryOver(t.Context(), h.route(), name, since)
	rig.Must(t, err)
	request(t, http.MethodDelete, index(t, h.Table)+"/_doc/their70", "")

	block, ended := h.relay.set("/_block/write"), make(chan error, 1)
	go func() {
		_, err := reindexer.FinishReindex(t.Context(), h.route(), name)
		ended <- err
	}()
	awaitCatch(t, block, ended)
	request(t, http.MethodDelete, index(t, h.Table)+"/_doc/their71", "")
	request(t, http.MethodPut, index(t, h.Table)+"/_doc/their73", `{"id":73}`)
	swap := h.relay.set("POST /_aliases")
	close(block.release)
	awaitCatch(t, swap, ended)
	problems := fmt.Sprint(h.problems())
	close(swap.release)
	rig.Must(t, <-ended)
	rig.Contains(t, problems, "takes no writes", "binwake reindex")

	request(t, http.MethodPut, index(t, h.Table)+"/_doc/their74", `{"id":74}`)
	expect(t, "the documents", found(t, h.Table, `{"match_all":{}}`), "1 72 73 74")

	h.beginReindex("") // which is cut off in its last step
	request(t, http.MethodPut, index(t, h.Table)+"/_block/write", "")
	rig.Must(t, reindexer.AbandonReindex(t.Context(), h.route(), ""))
	h.put(2, "row")
	h.flush()
	expect(t, "the problems", fmt.Sprint(h.problems()), "[]")
}

func TestCacheLosesTheKeysOfAColumnThatIsMaskedLater(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"mode: value", "mode: hash, owns_rows: false", "skip_operations: [update]"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			p := rig.New(t, rig.Options{YAML: rig.NoAudit, Sinks: "cache: {" + redisKind.settings(redisKind.address(t)) +
				", tables: ['*.users'], key: '{database}:user:{email}', " + mode + "}"})
			p.From.Exec("CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(20) UNIQUE); INSERT INTO users VALUES (1, 'secret')")
			p.Start().AwaitHealthy()
			client := redisClient(t)
			keys := func() []string { return client.Keys(t.Context(), p.Name+":user:*").Val() }
			expect(t, "the count of keys", len(keys()), 1)
			mask := func(with string) {
				p.YAML = rig.NoAudit + "\ntables: {'{db}.users': {transforms: [{mask: {columns: [email], " + with + "}}]}}"
				p.Restart()
			}
			mask("value: hidden")
			p.AwaitProblem("no unique index", "hash_key")
			if strings.Contains(mode, "owns_rows") { // such a sink prunes only on an order
				p.AwaitProblem("binwake resync {db}.users --prune --sink cache --keep-own")
				p.Run("resync", "{db}.users", "--prune", "--sink", "cache", "--keep-own")
			}
			p.Eventually(func() string { return strings.Join(keys(), " ") })

			mask("hash_key: 0123456789abcdef0123456789abcdef")
			p.AwaitHealthy()
			expect(t, "the count of keys", len(keys()), 1)
			expect(t, "a clear key", strings.Contains(keys()[0], "secret"), false)
		})
	}
}

func TestLakeThatNoResyncCuresReportsRowsWithoutAKeyThatCameAgain(t *testing.T) {
	t.Parallel()
	h := newLake(t, "deletes: ignore")
	table := &change.Table{Name: h.Table, Columns: []change.Column{text("page")}}
	h.mark(change.Marker{Action: change.Create, Partitions: 1, Table: table})
	h.rows[0] = change.Row{change.TextValue("a")}
	h.resync(change.PruneNever)
	h.flush()
	h.expectInStep()

	h.resync(change.PruneNever)
	h.flush()
	findings, err := h.Sink.Inspect(t.Context(), h.route())
	rig.Must(t, err)
	rig.Contains(t, fmt.Sprint(h.problems()), "count twice", "targets")
	rig.Must(t, h.Sink.Amend(t.Context(), h.route(), func(s *sink.TargetState) {
		s.Accepted.Subjects = []string{findings[0].Subject}
	}))
	expect(t, "the problems", fmt.Sprint(h.problems()), "[]")

	h.send(change.Change{Op: change.Insert, After: h.rows[0]})
	again := h.flush()
	again[0].Offset++
	h.apply(again)
	rig.Contains(t, fmt.Sprint(h.problems()), "count twice")
}

func TestLakeWithADamagedFileIsReportedByTheAudit(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Sinks: lakeSink(t, ""), YAML: "audit: {interval: 1s, share: 1}"})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	awaitSettled(p.Start(), p.From)
	_, names := download(t, inLake(p, "t"))
	p.Run("resync", "{db}.t", "--wait") // which ends the rows of that file
	file := s3Address(t) + "/lake/cdc/" + p.Name + "/t/" + slices.Min(names)
	request(t, http.MethodPut, file, "damaged")
	p.AwaitProblem("cannot be compared", slices.Min(names), "delete that file")
	request(t, http.MethodDelete, file, "")
	p.Run("compact", "lake", "{db}.t")
	p.Run("verify")
	p.AwaitHealthy()
	expectLakeEqual(t, p, "t")
}

func TestSearchReindexFollowsADocumentWhoseVersionBeganAgain(t *testing.T) {
	t.Parallel()
	h := newTarget(t, openSearchKind, "owns_rows: false")
	their := index(t, h.Table) + "/_doc/their"
	request(t, http.MethodPut, their+"1", `{"id":70}`)
	request(t, http.MethodPut, their+"2", "{\n\"id\":80}")
	h.create(1)
	h.flush()
	reindexer := h.Sink.(sink.Reindexer)
	name, since := h.beginReindex("")
	_, err := reindexer.CarryOver(t.Context(), h.route(), name, since)
	rig.Must(t, err)
	request(t, http.MethodPut, index(t, h.Table)+"/_settings", `{"index.gc_deletes":"0s"}`) // as if 20 minutes passed
	// The server forgets a deleted document's version by a clock that ticks a few times a second.
	for deadline := time.Now().Add(time.Minute); ; {
		request(t, http.MethodDelete, their+"1", "")
		request(t, http.MethodPost, index(t, h.Table)+"/_refresh", "")
		if strings.Contains(string(request(t, http.MethodPut, their+"1", `{"id":71}`)), `"_version":1,`) {
			break
		}
		if time.Now().After(deadline) {
			t.Fatal("the server has not forgotten the document's version")
		}
	}
	_, err = reindexer.FinishReindex(t.Context(), h.route(), name)
	rig.Must(t, err)
	expect(t, "the documents", found(t, h.Table, `{"match_all":{}}`), "71 80")
	rig.Contains(t, string(request(t, http.MethodGet, their+"2", "")), `"_version":1,`)
}

func TestSearchReindexThatLeavesItsIndexHiddenIsReported(t *testing.T) {
	t.Parallel()
	h := newTarget(t, openSearchKind, "")
	h.create(1)
	h.put(1, "row")
	h.flush()
	h.reindex("", func() {})
	expect(t, "the problems", fmt.Sprint(h.problems()), "[]")

	settings := index(t, h.Table) + "/_settings"
	request(t, http.MethodPut, settings, `{"index.hidden":true}`) // as when the command is cut off just after step 4
	const cure = `{"index.hidden": null}`
	rig.Contains(t, fmt.Sprint(h.problems()), "is hidden", "PUT /"+h.Table.String()+"/_settings "+cure)
	request(t, http.MethodPut, settings, cure)
	expect(t, "the problems", fmt.Sprint(h.problems()), "[]")
}

func TestSearchVerifyFindsARowUnderAnotherID(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Sinks: sinksOf(t, []kind{openSearchKind}), YAML: rig.NoAudit})
	table := change.Name{Database: p.Name, Table: "t"}
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	awaitSettled(p.Start(), p.From)
	for _, row := range []string{`{"id":99}`, `{"id":1}`} { // one that the source lacks, and one that then counts twice
		request(t, http.MethodPut, index(t, table)+"/_doc/mine?refresh=true", row)
		expect(t, "verify's failure", p.Try("verify").Code != 0, true)
		p.AwaitKind(problem.RowsDiffer)
		p.Run("resync", "{db}.t", "--prune", "--wait")
		p.Run("verify")
		p.AwaitHealthy()
		expect(t, "the documents", found(t, table, `{"match_all":{}}`), "1")
	}
}
