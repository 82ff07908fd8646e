//go:build upgrade

package upgrade

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
	"github.com/binwake/binwake/tests/stores"
)

const (
	// firstChunk is how many rows the released binary reads with a snapshot's first SELECT.
	firstChunk = 64
	// laterChunk is in each of its later SELECTs of the table orders.
	laterChunk = "`orders` WHERE TRUE AND "
	orderCount = 300
)

var allKinds = []stores.Kind{stores.MySQL, stores.Redis, stores.OpenSearch, stores.S3}

// interrupted is a pipeline with unfinished work of every sort: the snapshot of orders is under way,
// seats has parked rows, one of them large, and prices has dead letters.
type interrupted struct {
	*pipeline
	gate    *gate
	letters []letter
}

type letter struct {
	ID                       int
	Sink, Table, Key, Reason string
}

func TestTodaysBinaryGoesOnAfterAStop(t *testing.T) {
	t.Parallel()
	p := interrupt(t, nil)
	p.Stop()
	p.expectUnfinished()
	p.finish()
}

func TestTodaysBinaryGoesOnAfterAKill(t *testing.T) {
	t.Parallel()
	p := interrupt(t, nil)
	p.Kill()
	p.expectUnfinished()
	p.finish()
}

func TestTodaysBinaryGoesOnOnApacheKafka(t *testing.T) {
	t.Parallel()
	p := interrupt(t, rig.Kafka(t))
	p.Stop()
	p.expectUnfinished()
	before := p.committedOffsets()
	expect(t, "the count of consumer groups", len(before), 3*len(allKinds))
	p.finish()
	p.Stop()
	after := p.committedOffsets()
	expect(t, "the count of consumer groups", len(after), len(before))
	for group, offsets := range before {
		if after[group] <= offsets {
			t.Errorf("the offsets of %s added up to %d, and now to %d", group, offsets, after[group])
		}
	}
}

// interrupt runs the released binary until it can go no further. A nil Kafka is the embedded broker.
func interrupt(t *testing.T, kafka *server.Kafka) *interrupted {
	gate := newGate(t, rig.Source(t), laterChunk)
	p := &interrupted{gate: gate}
	p.pipeline = newPipeline(t, rig.Options{Source: &gate.server, Kafka: kafka, Partitions: 3}, allKinds...)
	p.From.Exec(`CREATE TABLE orders (id INT PRIMARY KEY, note VARCHAR(20));
		INSERT INTO orders SELECT n, CONCAT('order ', n) FROM ` + rig.Numbers(orderCount) + `;
		CREATE TABLE seats (id INT PRIMARY KEY, seat INT UNIQUE, note LONGTEXT);
		INSERT INTO seats VALUES (1, 10, 'first');
		CREATE TABLE prices (id INT PRIMARY KEY, price DECIMAL(8, 2));
		INSERT INTO prices VALUES (1, 19.90), (2, 5.00)`)
	p.Start()
	p.awaitState("seats", inStep)
	p.awaitState("prices", inStep)

	p.To.Exec(`INSERT INTO seats (id, seat) VALUES (102, 20), (103, 30);
		ALTER TABLE prices ADD CONSTRAINT positive CHECK (price > 0)`)
	p.From.Exec(`INSERT INTO seats VALUES (2, 20, 'small'), (3, 30, REPEAT('large ', 200000));
		INSERT INTO prices VALUES (3, -1.00), (4, -2.00), (5, 7.50);
		DELETE FROM prices WHERE id = 2`)
	p.awaitTable("seats", "parked", func(s tableStatus) bool { return s.sink("mysql").Parked == 2 })
	p.awaitTable("prices", "refused", func(s tableStatus) bool { return s.sink("mysql").DeadLetters == 2 })
	p.awaitTable("orders", "held after its first chunk", func(s tableStatus) bool {
		behind := slices.ContainsFunc(s.Sinks, func(sink sinkStatus) bool { return sink.LagRecords > 0 })
		return gate.swallowed.Load() && s.Snapshot.Rows == firstChunk && !behind
	})
	// A letter is written before its batch commits, and would be written again if the stop came in between.
	p.To.Await("SELECT id FROM prices", "1; 5")
	p.awaitTable("prices", "applied", func(s tableStatus) bool { return s.sink("mysql").LagRecords == 0 })
	return p
}

// expectUnfinished checks what the released binary has left.
func (p *interrupted) expectUnfinished() {
	t := p.t
	orders := p.table("orders")
	expect(t, "the count of pending reads", orders.PendingReads, 1)
	expect(t, "the count of rows read", orders.Snapshot.Rows, firstChunk)
	for _, kind := range p.kinds {
		expect(t, "the count of orders in "+kind.Name, len(p.read(kind, "orders")), firstChunk)
	}
	p.To.Expect("SELECT id FROM seats ORDER BY id", "1; 102; 103")
	p.To.Expect(`SELECT COUNT(*), SUM(record_value LIKE '{"binwake_pointer":%') FROM _binwake.parked JOIN _binwake.routes USING (id)
		WHERE target = CONCAT(DATABASE(), '.seats')`, "2 1")
	p.decode(&p.letters, "dlq", "list")
	expect(t, "the count of dead letters", len(p.letters), 2)
}

// finish upgrades, removes each obstacle, and wants every sink to end equal without a new snapshot.
func (p *interrupted) finish() {
	t := p.t
	p.gate.open.Store(true)
	p.To.Exec("DELETE FROM seats WHERE id > 100; ALTER TABLE prices DROP CONSTRAINT positive")
	// While nothing runs, rows change on both sides of the snapshot's cursor.
	p.From.Exec(`UPDATE orders SET note = 'changed' WHERE id IN (1, 200);
		DELETE FROM orders WHERE id IN (2, 201);
		INSERT INTO seats VALUES (4, 40, 'later');
		UPDATE prices SET price = 21.00 WHERE id = 1`)
	p.upgrade()

	var letters []letter
	p.decode(&letters, "dlq", "list")
	expect(t, "the dead letters", fmt.Sprint(letters), fmt.Sprint(p.letters))
	p.Run("dlq", "retry", "--wait")
	p.awaitEqual("orders", "seats", "prices")

	// DDL builds on the definitions that the released binary stored, in capture and in every sink.
	p.From.Exec("ALTER TABLE orders ADD paid INT; INSERT INTO orders VALUES (1000, 'last', 1)")
	p.To.Await("SELECT paid FROM orders WHERE id = 1000", "1")
	p.awaitEqual("orders")

	for _, table := range []string{"orders", "seats", "prices"} {
		expect(t, "the count of resyncs of "+table, p.table(table).Resyncs, 0)
		expect(t, "the count of snapshots of "+table, len(p.sweeps(table)), 1)
		p.expectNoRowReadTwice(table)
	}
}

func (p *interrupted) expectNoRowReadTwice(table string) {
	read := map[string]bool{}
	for _, r := range p.records(table) {
		if r.envelope(p.t).Op != "r" {
			continue
		}
		if read[string(r.Key)] {
			p.t.Fatalf("row %s of %s was read twice", r.Key, table)
		}
		read[string(r.Key)] = true
	}
	if len(read) == 0 {
		p.t.Fatalf("the topic of %s has no snapshot rows", table)
	}
}

// committedOffsets adds up the offsets of each of the sinks' consumer groups.
func (p *interrupted) committedOffsets() map[string]int64 {
	t := p.t
	client, err := kgo.NewClient(kgo.SeedBrokers(p.Kafka.Address))
	rig.Must(t, err)
	defer client.Close()
	admin := kadm.NewClient(client)
	groups, err := admin.ListGroups(t.Context())
	rig.Must(t, err)
	sums := map[string]int64{}
	for _, group := range groups.Groups() {
		if !strings.HasPrefix(group, "binwake:"+p.Name+":") {
			continue
		}
		offsets, err := admin.FetchOffsets(t.Context(), group)
		rig.Must(t, err)
		offsets.Each(func(offset kadm.OffsetResponse) { sums[group] += offset.At })
	}
	return sums
}
