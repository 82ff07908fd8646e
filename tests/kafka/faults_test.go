//go:build kafka

package kafka

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

const simple = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)"

func awaitOutput(t *testing.T, process *server.Process, text string) {
	t.Helper()
	rig.Eventually(t, func() string {
		if output, _ := os.ReadFile(process.LogFile()); !strings.Contains(string(output), text) {
			return fmt.Sprintf("the output lacks %q", text)
		}
		return ""
	})
}

func TestADeposedLeaderWritesNothing(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Kafka: rig.Kafka(t)})
	p.From.Exec(simple)
	leader, standby := p.Program("capture"), p.Program("capture")
	rig.Must(t, leader.Start(t.Context()))
	awaitOutput(t, leader, "read the table")
	rig.Must(t, standby.Start(t.Context()))
	awaitOutput(t, standby, "standing by")
	p.From.Exec("INSERT INTO t VALUES (4, 0)")
	p.Run("tail", "{db}.t", "--from-beginning", "--max", "7")

	// The frozen leader's socket fills with these changes, which it reads the moment it wakes.
	rig.Must(t, leader.Freeze(t.Context()))
	frozen := time.Now()
	p.From.Exec("INSERT INTO t VALUES (5, 0); UPDATE t SET v = 1 WHERE id = 5")
	awaitOutput(t, standby, "capture is following the binlog")
	t.Logf("the standby took over after %s", time.Since(frozen).Round(time.Millisecond))
	p.From.Exec("UPDATE t SET v = 2 WHERE id = 5")
	p.Run("tail", "{db}.t", "--from-beginning", "--max", "11")
	rig.Must(t, leader.Thaw(t.Context()))
	awaitOutput(t, leader, "standing by")
	p.From.Exec("INSERT INTO t VALUES (6, 0)")

	// Without read-committed, as Lambda may read, so that even an aborted write would show.
	client, err := kgo.NewClient(kgo.SeedBrokers(p.Kafka.Address), kgo.ConsumeTopics(p.Name+"."+p.Name+".t"))
	rig.Must(t, err)
	defer client.Close()
	change, changes := regexp.MustCompile(`"op":"[cu]".*"after":(\{.*?\})`), ""
	for !strings.Contains(changes, `"id":6`) {
		for record := range client.PollFetches(t.Context()).RecordsAll() {
			if match := change.FindSubmatch(record.Value); match != nil {
				changes += string(match[1])
			}
		}
	}
	if want := `{"id":4,"v":0}{"id":5,"v":0}{"id":5,"v":1}{"id":5,"v":2}{"id":6,"v":0}`; changes != want {
		t.Errorf("the topic has %s, want %s", changes, want)
	}
	p.Launch() // a third standby, whose sink still runs
	p.AwaitEqual()
}

func TestKafkaGoesAwayAndComesBack(t *testing.T) {
	t.Parallel()
	broker := rig.Own(t, server.StartKafka)
	p := rig.New(t, rig.Options{Kafka: broker, Partitions: 2})
	p.From.Exec(simple)
	p.Start().AwaitEqual()

	rig.Must(t, broker.Freeze(t.Context()))
	p.From.Exec("UPDATE t SET v = v + 1")
	p.AwaitLog("Kafka has not answered")
	p.AwaitProblem("kafka "+broker.Address, "cannot connect")
	p.Stop()
	rig.Must(t, broker.Thaw(t.Context()))
	p.Start().AwaitEqual()

	rig.Must(t, broker.Kill(t.Context()))
	p.From.Exec("DELETE FROM t WHERE id = 1; ALTER TABLE t ADD w INT")
	p.AwaitProblem("connection refused")
	rig.Must(t, broker.Start(t.Context()))
	rig.Must(t, broker.Await(t.Context()))
	p.Eventually(func() string { return p.Difference(p.Name) })
	p.AwaitEqual()
}

func TestATopicGrowsOrIsDeletedWhileCaptureRuns(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Kafka: rig.Kafka(t)})
	p.From.Exec(simple)
	p.Start().AwaitEqual()
	client, err := kgo.NewClient(kgo.SeedBrokers(p.Kafka.Address))
	rig.Must(t, err)
	defer client.Close()
	admin, topic := kadm.NewClient(client), p.Name+"."+p.Name+".t"

	_, err = admin.UpdatePartitions(t.Context(), 4, topic)
	rig.Must(t, err)
	p.AwaitLog("given more partitions")
	p.From.Exec("INSERT INTO t SELECT n + 3, 0 FROM " + rig.Numbers(50) + "; UPDATE t SET v = v + 1")
	p.AwaitEqual()

	_, err = admin.DeleteTopic(t.Context(), topic)
	rig.Must(t, err)
	p.From.Exec("DELETE FROM t WHERE id < 9")
	p.AwaitLog("topic " + topic + " was re-created")
	p.AwaitEqual()
}

func adminOf(t *testing.T, p *rig.Pipeline) *kadm.Client {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(p.Kafka.Address))
	rig.Must(t, err)
	t.Cleanup(client.Close)
	return kadm.NewClient(client)
}

// noise is an expression for text that does not compress, of 64 characters for each of so many.
func noise(count int) string {
	return "(SELECT GROUP_CONCAT(SHA2(n, 256) SEPARATOR '') FROM " + rig.Numbers(count) + ")"
}

func TestARefusedRecordStaysInStatusUntilItIsPublished(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Kafka: rig.Kafka(t)})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, v MEDIUMTEXT)")
	p.Start().AwaitEqual()
	_, err := adminOf(t, p).AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("100000")}}, p.Name+"."+p.Name+".t")
	rig.Must(t, err)
	p.Eventually(func() string {
		if !strings.Contains(p.Run("topics", "describe", "{db}.t"), " 100000\n") {
			return "the broker does not have the limit yet"
		}
		return ""
	})
	p.From.Session().Exec("SET group_concat_max_len = 1000000; INSERT INTO t SELECT 1, " + noise(5000))
	p.AwaitProblem("MESSAGE_TOO_LARGE", "binwake topics apply")
	p.From.Exec("CREATE TABLE spared (id INT PRIMARY KEY); INSERT INTO spared VALUES (1)")
	p.To.Await("SELECT * FROM spared", "1")

	const started = "capture is following the binlog"
	sessions := strings.Count(p.Log(), started)
	p.Eventually(func() string {
		if p.Status().Healthy {
			t.Fatal("capture is not past the record, and status shows no problem")
		}
		if strings.Count(p.Log(), started) < sessions+2 {
			return "capture has not tried twice more"
		}
		return ""
	})
	p.Run("topics", "apply")
	p.AwaitEqual()
}

func TestAcceptPassesOverOnlyTheEventThatTheBrokerRefuses(t *testing.T) {
	t.Parallel()
	topic := rig.Unique("events")
	p := rig.New(t, rig.Options{Kafka: rig.Kafka(t), Sinks: "{}",
		YAML: "format: debezium\ntables: {\"{db}.outbox\": {transforms: [{outbox: {topic: " + topic + "}}]}}"})
	_, err := adminOf(t, p).CreateTopic(t.Context(), 1, 1, map[string]*string{"max.message.bytes": new("100000")}, topic)
	rig.Must(t, err)
	p.From.Exec("CREATE TABLE outbox (id INT PRIMARY KEY, aggregatetype CHAR(1), aggregateid INT, payload MEDIUMTEXT)")
	p.Start().AwaitHealthy()
	p.From.Session().Exec("SET group_concat_max_len = 1000000; INSERT INTO outbox VALUES (1, 'a', 1, 'first'), (2, 'a', 1, " + noise(5000) + "), (3, 'a', 1, 'last')")
	p.Follow(p.AwaitKind(problem.PublishRefused, "the outbox waits").Alternative)
	p.AwaitHealthy()

	client, err := kgo.NewClient(kgo.SeedBrokers(p.Kafka.Address), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	rig.Must(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	var events string
	for !strings.Contains(events, "last") {
		fetches := client.PollFetches(ctx)
		rig.Must(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { events += string(r.Value) })
	}
	if strings.Count(events, "first") != 1 {
		t.Errorf("the events are %.400s", events)
	}
}

func TestOneCaptureLeadsHoweverManyPartitionsTheControlTopicHas(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Kafka: rig.Kafka(t)})
	p.From.Exec(simple)
	_, err := adminOf(t, p).CreateTopic(t.Context(), 4, 1, nil, "_binwake."+p.Name+".control")
	rig.Must(t, err)
	p.Start().AwaitEqual()
	standby := p.Program("capture")
	rig.Must(t, standby.Start(t.Context()))
	awaitOutput(t, standby, "standing by")
	p.From.Exec("DELETE FROM t WHERE id = 1")
	p.AwaitEqual()
	output, _ := os.ReadFile(standby.LogFile())
	if leads := strings.Count(p.Log()+string(output), "this capture is the leader"); leads != 1 {
		t.Errorf("the lead was taken %d times", leads)
	}
	p.Stop()
	awaitOutput(t, standby, "capture is following the binlog")
}

func TestABatchOfDeadLettersFitsTheTopic(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Kafka: rig.Kafka(t), Evolution: "none"})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, v MEDIUMTEXT)")
	p.To.Create("CREATE TABLE t (id INT PRIMARY KEY, v TINYTEXT)")
	p.From.Session().Exec("SET group_concat_max_len = 1000000; INSERT INTO t VALUES (1000, 'fits');" +
		"INSERT INTO t SELECT n % 40, GROUP_CONCAT(SHA2(n, 256)) FROM " + rig.Numbers(60_000) + " GROUP BY 1")
	p.Start().To.Await("SELECT v FROM t", "fits")
	p.AwaitProblem("40 records")
}

func TestRequestsArriveAfterTheControlTopicIsDeleted(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Kafka: rig.Kafka(t)})
	p.From.Exec(simple)
	p.Start().AwaitEqual()
	p.Run("resync", "{db}.t", "--wait")
	_, err := adminOf(t, p).DeleteTopic(t.Context(), "_binwake."+p.Name+".control")
	rig.Must(t, err)
	p.Eventually(func() string {
		if strings.Count(p.Log(), "capture is following the binlog") < 2 {
			return "capture has not started again"
		}
		return ""
	})
	p.To.Exec("DELETE FROM t WHERE id = 1")
	p.Run("resync", "{db}.t", "--wait")
	p.AwaitEqual()
}
