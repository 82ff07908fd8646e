//go:build sinks

package sinks

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/tests/rig"
)

func (h *target) beginReindex(into string) (name string, since sink.StreamVersion) {
	h.t.Helper()
	name, err := h.Sink.(sink.Reindexer).BeginReindex(h.t.Context(), h.route(), h.marker.Table, into)
	rig.Must(h.t, err)
	return name, sink.StreamVersion{Stream: h.stream, Version: h.marker.Version + 1}
}

// reindex takes the command's steps, but for the proof. What happens meanwhile comes after the rows were read.
func (h *target) reindex(into string, meanwhile func()) (kept string) {
	h.t.Helper()
	reindexer := h.Sink.(sink.Reindexer)
	name, since := h.beginReindex(into)
	h.resync(change.PruneNever)
	meanwhile()
	h.flush()
	_, err := reindexer.CarryOver(h.t.Context(), h.route(), name, since)
	rig.Must(h.t, err)
	kept, err = reindexer.FinishReindex(h.t.Context(), h.route(), name)
	rig.Must(h.t, err)
	return kept
}

func indexCount(t *testing.T, table change.Name) int {
	return strings.Count(string(request(t, http.MethodGet, index(t, table)+"*/_alias?expand_wildcards=all", "")), `"aliases"`)
}

func TestSearchReindexKeepsSettingsAliasesAndOthersDocuments(t *testing.T) {
	t.Parallel()
	h := newTarget(t, openSearchKind, "owns_rows: false")
	filtered := change.Name{Database: h.Table.Database, Table: "filtered"}
	request(t, http.MethodPut, index(t, h.Table), `{"settings":{"number_of_shards":2},"aliases":{"`+filtered.String()+
		`":{"filter":{"term":{"owner":1}}}},"mappings":{"_meta":{"team":"search"},"properties":{"name":{"type":"keyword"}}}}`)
	request(t, http.MethodPut, index(t, h.Table)+"/_doc/theirs?routing=x", "{\n\"id\":77}")
	h.create(2)
	h.fill(9, "Two Words")
	h.flush()
	h.beginReindex("") // which is cut off
	for round := range 2 {
		h.reindex("", func() {
			h.put(4, "changed")
			h.remove(round)
			h.cascade(2, func() {})
		})
		expect(t, "the count of indexes", indexCount(t, h.Table), 1)
	}
	h.put(10, "afterwards")
	h.flush()
	expectFound(t, h.Table, map[string]string{`{"match_all":{}}`: "10 3 4 6 7 77", `{"term":{"name":"Two Words"}}`: "3 6 7"})
	expect(t, "the filtered alias", found(t, filtered, `{"match_all":{}}`), "10 4 7")
	rig.Contains(t, string(request(t, http.MethodGet, index(t, h.Table), "")), `"team":"search"`, `"number_of_shards":"2"`)
	expect(t, "the problems", fmt.Sprint(h.problems()), "[]")
}

func TestSearchReindexTakesATemplateOrTheOperatorsIndex(t *testing.T) {
	t.Parallel()
	h := newTarget(t, openSearchKind, "")
	h.create(1, column("price", "int", 0, 0))
	h.put(0, "Two Words", number(1))
	h.flush()
	h.retypeLast(column("price", "decimal", 9, 2), change.TextValue("1.50"))
	h.flush()
	template := func(properties string) {
		request(t, http.MethodPut, openSearchServer(t).Address+"/_index_template/"+h.Table.Database, `{"index_patterns":["`+
			h.Table.String()+`*"],"template":{"settings":{"number_of_shards":3},"mappings":{"properties":{`+properties+`}}}}`)
	}
	template(`"price":{"type":"long"}`)
	_, err := h.Sink.(sink.Reindexer).BeginReindex(t.Context(), h.route(), h.marker.Table, "")
	rig.Contains(t, fmt.Sprint(err), "no better", "correct the index template")
	expect(t, "the count of indexes", indexCount(t, h.Table), 1)
	template(`"name":{"type":"keyword"}`)
	h.reindex("", func() {})
	expectFound(t, h.Table, map[string]string{`{"term":{"name":"Two Words"}}`: "0", `{"range":{"price":{"gt":1.25}}}`: "0"})
	rig.Contains(t, string(request(t, http.MethodGet, index(t, h.Table), "")), `"number_of_shards":"3"`)

	own := h.Table.String() + "-own"
	request(t, http.MethodPut, index(t, h.Table)+"-own", `{"mappings":{"properties":{"name":{"type":"text"}}}}`)
	expect(t, "the index that is kept", h.reindex(own, func() { h.put(1, "more words") }), "")
	expect(t, "a word's rows", found(t, h.Table, `{"match":{"name":"words"}}`), "0 1")
	expect(t, "the index that is kept", h.reindex("", func() {}), own)
	h.expectInStep()
}

func TestSearchReindexThatWasAbandonedCannotFinish(t *testing.T) {
	t.Parallel()
	h := newTarget(t, openSearchKind, "")
	h.create(1)
	h.fill(3, "row")
	h.flush()
	reindexer := h.Sink.(sink.Reindexer)
	name, _ := h.beginReindex("")
	rig.Must(t, reindexer.AbandonReindex(t.Context(), h.route(), ""))
	h.remove(1)
	h.flush()
	_, err := reindexer.FinishReindex(t.Context(), h.route(), name)
	rig.Contains(t, fmt.Sprint(err), "no longer being filled")
	expect(t, "the count of indexes", indexCount(t, h.Table), 1)
	h.expectInStep()
}

func TestSearchWriteThatTheEndOfAReindexOvertakesIsKept(t *testing.T) {
	t.Parallel()
	for _, suffix := range []string{".binwake-next/_bulk", "things/_bulk"} {
		h := newTarget(t, openSearchKind, "")
		h.create(1)
		h.fill(3, "row")
		h.flush()
		name, _ := h.beginReindex("")
		h.resync(change.PruneNever)
		h.flush()
		h.put(0, "held up")
		h.remove(1)
		records, trap, ended := h.take(), h.relay.set(suffix), make(chan error, 1)
		go func() { ended <- h.invoke(records) }()
		awaitCatch(t, trap, ended)
		_, err := h.Sink.(sink.Reindexer).FinishReindex(t.Context(), h.route(), name)
		close(trap.release)
		rig.Must(t, err)
		rig.Must(t, <-ended)
		h.expectInStep()
		expect(t, "the count of indexes", indexCount(t, h.Table), 1)
	}
}

func TestSearchIsCuredByTheCommandUnderWritesAndKills(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Partitions: 3, Sinks: sinksOf(t, []kind{openSearchKind})})
	table := change.Name{Database: p.Name, Table: "t"}
	p.From.Exec(`CREATE TABLE t (id INT PRIMARY KEY, price INT, code INT, place POINT SRID 4326, attrs JSON, tags SET('new', 'sale'));
		INSERT INTO t SELECT n, 10, n, ST_GeomFromText('POINT(47 8)', 4326), JSON_OBJECT('n', n), 'new,sale' FROM ` + rig.Numbers(200))
	awaitSettled(p.Start(), p.From)
	p.From.Exec("ALTER TABLE t MODIFY price DECIMAL(10, 2), MODIFY code VARCHAR(9); INSERT INTO t (id, price, code) VALUES (900, 0.99, 'refused')")
	p.Eventually(func() string {
		if status := p.Try("status").Stdout; !strings.Contains(status, "binwake reindex opensearch "+table.String()) {
			return status
		}
		return ""
	})

	stop, stopped := make(chan struct{}), make(chan error, 1)
	go func() {
		var err error
		for n := 0; err == nil; n++ {
			select {
			case <-stop:
				stopped <- nil
				return
			default:
			}
			_, err = p.From.Pool().Exec("REPLACE INTO t (id, price, code) VALUES (?, ? / 100 + SLEEP(0.01), 'x')", 100+n%150, n)
			if err == nil {
				_, err = p.From.Pool().Exec("DELETE FROM t WHERE id = ?", 100+n*7%150)
			}
		}
		stopped <- err
	}()
	cutOff := exec.CommandContext(t.Context(), rig.Build(t, "scripts/binwake"), "--config", p.ConfigFile(), "reindex", "opensearch", table.String())
	rig.Must(t, cutOff.Start())
	p.Eventually(func() string {
		if aliases := string(request(t, http.MethodGet, index(t, table)+"/_alias", "")); !strings.Contains(aliases, ".binwake-") {
			return aliases
		}
		return ""
	})
	_ = cutOff.Process.Kill() // unless it has ended
	_ = cutOff.Wait()
	p.Kill()
	p.Start()
	rig.Contains(t, p.Run("reindex", "opensearch", "{db}.t"), "is now the index")
	close(stop)
	rig.Must(t, <-stopped)

	awaitSettled(p, p.From)
	p.Run("verify")
	want := query(t, p.From.Pool(), "SELECT SUM(price) AS total, COUNT(place) AS places FROM t")[0]
	expect(t, "the sum", sum(t, table, "price"), want["total"])
	expect(t, "the places", fmt.Sprint(len(search(t, table, `{"geo_distance":{"distance":"1km","place":{"lat":47,"lon":8}}}`))), want["places"])
	expectFound(t, table, map[string]string{
		`{"match":{"code":"refused"}}`: "900", `{"bool":{"filter":[{"term":{"attrs.n":7}},{"term":{"tags":"sale"}}]}}`: "7",
	})
	expect(t, "the count of indexes", indexCount(t, table), 1)
}

func TestOpenSearchReindexThatCannotBeProvenChangesNothing(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Sinks: sinksOf(t, []kind{openSearchKind}), YAML: rig.NoAudit})
	table := change.Name{Database: p.Name, Table: "t"}
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, name TEXT); INSERT INTO t VALUES (1, 'shoes')")
	awaitSettled(p.Start(), p.From)
	request(t, http.MethodPut, openSearchServer(t).Address+"/_ingest/pipeline/"+p.Name, `{"processors":[{"uppercase":{"field":"name"}}]}`)
	request(t, http.MethodPut, index(t, table)+"-loud", `{"settings":{"default_pipeline":"`+p.Name+`"}}`)
	result := p.Try("reindex", "opensearch", "{db}.t", "--into", table.String()+"-loud")
	expect(t, "the exit code", result.Code, 1)
	rig.Contains(t, result.Stderr, "1 changed", "differ in name", "the live one stays")
	expect(t, "the live index", render(openSearchKind.read(t, table)), `id="1" name="shoes" `)
	p.AwaitHealthy()
}
