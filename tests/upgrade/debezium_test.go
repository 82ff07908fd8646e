//go:build upgrade

package upgrade

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/stores"
)

// The released binary fed its sinks from the Debezium topic, which says nothing of a cascade.
func TestADebeziumPipelineMovesOverWithOneResync(t *testing.T) {
	t.Parallel()
	tables := []string{"customers", "orders"}
	p := newPipeline(t, rig.Options{YAML: "format: debezium"}, stores.MySQL, stores.Redis)
	p.From.Exec(`CREATE TABLE customers (id INT PRIMARY KEY);
		CREATE TABLE orders (id INT PRIMARY KEY, customer INT, FOREIGN KEY (customer) REFERENCES customers (id) ON DELETE CASCADE);
		INSERT INTO customers VALUES (1), (2);
		INSERT INTO orders VALUES (10, 1), (20, 2), (21, 2)`)
	p.Start()
	p.awaitEqual(tables...)
	withOrphans := p.sourceRows("orders")
	p.From.Exec("DELETE FROM customers WHERE id = 2")
	p.awaitEqual("customers")
	p.awaitTable("orders", "past the cascade", func(s tableStatus) bool { return s.Resyncs == 1 && s.PendingReads == 0 })
	p.Stop()
	p.awaitRows("orders", withOrphans)
	resyncs, published := map[string]int{}, map[string][]string{}
	for _, table := range tables {
		resyncs[table] = p.table(table).Resyncs
		published[table] = p.debeziumChanges(table)
	}
	expect(t, "the topic of orders", fmt.Sprint(published["orders"]), "[r 10 r 20 r 21]")

	p.upgrade()
	p.awaitEqual(tables...)
	// A second start must find the move done. The new rows show that the Debezium topics are still fed.
	p.Stop()
	p.Start()
	p.From.Exec("INSERT INTO customers VALUES (30); INSERT INTO orders VALUES (30, 30)")
	p.awaitEqual(tables...)
	p.Stop()
	for _, table := range tables {
		expect(t, "the count of resyncs of "+table, p.table(table).Resyncs, resyncs[table]+1)
		expect(t, "the topic of "+table, fmt.Sprint(p.debeziumChanges(table)), fmt.Sprint(append(published[table], "c 30")))
	}
}

// debeziumChanges lists the operation and the id of each record in a table's topic, but for tombstones.
// The pipeline has to be stopped, so that tail ends.
func (p *pipeline) debeziumChanges(table string) (changes []string) {
	p.t.Helper()
	for line := range strings.Lines(p.Run("tail", "{db}."+table, "--from-beginning")) {
		fields := strings.SplitN(line, " | ", 3)
		r := record{Key: []byte(fields[1]), Value: []byte(strings.TrimSpace(fields[2]))}
		if string(r.Value) == "null" {
			continue
		}
		var key, value struct {
			Payload struct {
				ID int
				Op string
			}
		}
		rig.Must(p.t, json.Unmarshal(r.Key, &key))
		rig.Must(p.t, json.Unmarshal(r.Value, &value))
		if value.Payload.Op == "" {
			p.t.Fatalf("the topic of %s has a record that is not Debezium's: %.300s", table, r.Value)
		}
		changes = append(changes, fmt.Sprint(value.Payload.Op, " ", key.Payload.ID))
	}
	return changes
}
