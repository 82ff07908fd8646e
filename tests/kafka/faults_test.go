//go:build kafka

package kafka

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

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
