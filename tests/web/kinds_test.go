//go:build web

package web

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/tests/rig"
)

func TestThePageShowsUnusualTablesAsTheyAre(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true, Sinks: "{}", YAML: `format: debezium
tables:
  "{db}.outbox": {transforms: [outbox: {key_format: raw, payload_format: raw}]}
  "{db}.flat": {transforms: [flatten: {}]}
  "{db}.held": {exclude_columns: [misspelled]}`})
	p.From.Exec(`CREATE TABLE flat (id INT PRIMARY KEY, type TEXT); INSERT INTO flat VALUES (1, 'delete');
		CREATE TABLE outbox (id CHAR(36) PRIMARY KEY, aggregatetype VARCHAR(40), aggregateid VARCHAR(40), payload JSON)`)
	b := openAs(t, p.Start(), p.DataFile("secret"))
	p.From.Exec(`INSERT INTO outbox VALUES ('e1', 'order', '7', '{"type": "delete", "total": 99, "data": {"a": 1}}')`)
	b.visit("?table=" + p.Name + ".outbox")
	b.await("#record", "type delete", "total 99")
	b.expect(".headings", "record 7")
	b.visit("?table=" + p.Name + ".flat")
	b.await("#record", "id 1", "type delete")
	b.expect(".headings", `record {"id":1}`)

	p.From.Exec("DROP TABLE flat")
	b.await("main", "the pipeline has no table")
	b.awaitCount("main button", 0)

	p.From.Exec("CREATE TABLE held (id INT PRIMARY KEY)")
	b.visit("?table=" + p.Name + ".held")
	b.await("#table", "It has not been published yet", "Table held")
	b.awaitCount("main button, #records", 0)
	rig.Contains(t, p.Try("resync", "{db}.held").Stderr, "has not been published yet", "misspelled")
}

func TestAnAnswerThatCannotBeDrawnLeavesNothingGreen(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true, Sinks: "{}"})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY)")
	b := openAs(t, p.Start(), p.DataFile("secret"))
	b.await("#health", "healthy")
	shown := b.eval(`Promise.all([import('./pipeline.js'), import('./screen.js')]).then(([{overview}, {draw}]) => {
		const answer = overview.value;
		overview.value = {...answer, lag: null};
		try { draw() } catch {}
		overview.value = answer;
		return document.title + document.body.innerText;
	})`)
	if strings.Contains(shown, "healthy") || !strings.Contains(shown, "It cannot be drawn") {
		t.Errorf("the page says: %s", shown)
	}
	b.await("#health", "healthy")
}

func TestThePageOfAPipelineWithoutASource(t *testing.T) {
	t.Parallel()
	target := rig.Target(t)
	to := rig.Use(t, target, rig.Unique("t")).Create("CREATE TABLE orders (id VARCHAR(20) PRIMARY KEY, total INT)")
	p := rig.FromText(t, fmt.Sprintf(`name: plain
http: {address: '127.0.0.1:0'}
sinks:
  copy: {type: mysql, url: '%s', topics: [orders], records: {key_columns: [id]}, targets: {orders: %s.orders}}
`, target.URL("root"), to.Name))
	p.Launch()
	p.AwaitLog("the web page is ready")
	b := openAs(t, p, p.DataFile("secret"))
	b.press("#tables", "orders")
	client := p.EmbeddedClient()
	produce := func(key, value string) {
		rig.Must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Key: []byte(key), Value: []byte(value)}).FirstErr())
	}
	produce("a", "\xff\x00")
	b.await("#record", "value, in base64 /wA=")
	b.await(".letter-row", "Discard")
	b.awaitCount("#table button", 0)

	// A letter that comes while the question is open is not one that the operator has agreed to lose.
	b.press("#letters", "Discard all")
	b.await("dialog[open]", "Discard all 1 dead letter")
	produce("later", "no JSON")
	b.awaitCount(".letter-row", 2)
	b.press("dialog[open]", "Discard")
	b.await("#letters"+job("discard all", "done"), "Discarded 1 dead")
	b.awaitCount(".letter-row", 1)
	b.expect(".letter-row", "later")
}

func TestNothingIsCalledAppliedWhereNoSinkIsLeft(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true, YAML: rig.NoAudit})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY)")
	p.Start().AwaitHealthy()
	p.To.Exec("ALTER TABLE t ADD CHECK (id < 0)")
	p.From.Exec("INSERT INTO t VALUES (1)")
	b := openAs(t, p, p.DataFile("secret"))
	b.await("nav", "Dead letters (1)")
	p.Sinks = "{}"
	p.Configure()
	p.Run("reload")
	b.press("nav", "Dead letters")
	b.press(".letter-row", "Retry")
	b.await(".letter-row"+job("retry", "failed"), "1 are kept")
	rig.Contains(t, p.Run("dlq", "list"), `{"id":1}`)

	b.press("nav", "Tables")
	b.press(".table-row", "Resync")
	b.await("#cost", "about 1 row") // it had none when capture first asked
	b.awaitCount("dialog :is(select, input)", 0)
	b.press("dialog[open]", "Resync")
	b.await(".table-row"+job("resync", "done"), "1 rows were read again, and published")
}
