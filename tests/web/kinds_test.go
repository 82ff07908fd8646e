//go:build web

package web

import (
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

func TestThePageShowsEventsAndFlatRowsAsTheyAre(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true, Sinks: "{}", YAML: `format: debezium
tables:
  "{db}.outbox": {transforms: [outbox: {key_format: raw, payload_format: raw}]}
  "{db}.flat": {transforms: [flatten: {}]}`})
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
}
