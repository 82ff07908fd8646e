//go:build kafka

package kafka

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
	"github.com/binwake/binwake/tests/stores"
)

func TestAMoveFromTheEmbeddedBrokerLosesNoDeleteAndNoEvent(t *testing.T) {
	t.Parallel()
	events := rig.Unique("events")
	p := rig.New(t, rig.Options{
		Embedded: true, Partitions: 2, SinkYAML: "owns_rows: false\ntables: ['{db}.t']",
		YAML: rig.NoAudit + "\nstall_limit: 3s\n" +
			`tables: {"{db}.outbox": {transforms: [outbox: {payload_format: raw, topic: ` + events + `}]}}`,
	})
	const table, rows = "CREATE TABLE t (id INT PRIMARY KEY)", "SELECT id FROM t ORDER BY id"
	emit := func(payload string) {
		p.From.Exec("INSERT INTO outbox VALUES (1, 'a', 1, ?)", payload)
		p.From.Exec("DELETE FROM outbox")
	}
	p.From.Exec(table + "; INSERT INTO t VALUES (1), (2), (3); CREATE TABLE outbox (id INT PRIMARY KEY, aggregatetype CHAR(1), aggregateid INT, payload TEXT)")
	p.To.Create(table, "INSERT INTO t VALUES (50)")
	p.Start().AwaitRows(rows, "1; 2; 3; 50")

	// One delete is only in the embedded broker, and one only in the binlog. So are two events.
	p.To.Exec("RENAME TABLE t TO away")
	emit("captured")
	p.From.Exec("DELETE FROM t WHERE id = 1")
	p.Eventually(func() string {
		for _, table := range p.Status().Tables {
			if len(table.Sinks) > 0 && table.Sinks[0].LagRecords != nil && *table.Sinks[0].LagRecords == 1 {
				return ""
			}
		}
		return "capture has not committed the delete"
	})
	p.Kill()
	emit("logged")
	p.From.Exec("DELETE FROM t WHERE id = 2")

	p.Kafka = rig.Kafka(t)
	p.Configure()
	p.Launch()
	if code := p.AwaitExit(); code != 1 || !strings.Contains(p.Log(), "the move to Kafka has not begun: sink copy") {
		t.Fatalf("over a sink that cannot apply its records, the start ends with %d", code)
	}
	p.To.Exec("RENAME TABLE away TO t")
	p.Start().AwaitRows(rows, "3; 50")
	if got, want := firstEvents(t, p, events, 2), []string{"captured", "logged"}; !slices.Equal(got, want) {
		t.Errorf("Kafka has the events %q, want %q", got, want)
	}

	p.Stop()
	p.Kafka = nil
	p.Configure()
	p.Launch()
	if code := p.AwaitExit(); code == 0 || !strings.Contains(p.Log(), "has moved to Kafka") {
		t.Errorf("back on the embedded broker, the start ends with %d", code)
	}
}

func firstEvents(t *testing.T, p *rig.Pipeline, topic string, count int) (values []string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(p.Kafka.Address), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	rig.Must(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	for len(values) < count {
		fetches := client.PollFetches(ctx)
		rig.Must(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { values = append(values, string(r.Value)) })
	}
	return values
}

func TestAMoveByAReloadKeepsTheSlotAndThePauses(t *testing.T) {
	t.Parallel()
	sinks := "copy: {owns_rows: false, " + stores.Postgres.Settings(stores.Postgres.Address(t)) + "}"
	p, source := rig.FromPostgres(t, rig.Options{Embedded: true, Sinks: sinks})
	exec := func(statement string) {
		_, err := source.DB.Exec(fmt.Sprintf(statement, p.Name))
		rig.Must(t, err)
	}
	target := rig.UsePostgres(t, stores.PostgresServer(t), server.PostgresDatabase)
	rows := "SELECT id FROM " + p.Name + ".t ORDER BY id"
	exec("CREATE TABLE %[1]s.t (id int PRIMARY KEY); INSERT INTO %[1]s.t VALUES (1), (2)")
	p.Start()
	target.Await(rows, "1; 2")
	p.AwaitHealthy()
	p.Run("pause", "copy")

	p.Kafka = rig.Kafka(t)
	p.Configure()
	rig.Contains(t, p.Run("reload"), "the pipeline moves to Kafka")
	rig.Contains(t, p.Try("status").Stdout, "paused")
	exec("DELETE FROM %s.t WHERE id = 1")
	p.Run("resume", "copy")
	target.Await(rows, "2")
	p.AwaitHealthy()
	if made := strings.Count(p.Log(), "made the replication slot"); made != 1 {
		t.Errorf("%d slots were made", made)
	}
}
