//go:build kafka

package kafka

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

// compacting has no audit, whose proof would clear a divergence or find one.
func compacting(t *testing.T) *rig.Pipeline {
	t.Helper()
	p := rig.New(t, rig.Options{Kafka: rig.Kafka(t), KafkaYAML: "cleanup_policy: compact", YAML: rig.NoAudit})
	p.From.Exec(simple)
	p.Start().AwaitEqual()
	return p
}

func TestATargetThatIsPutBackIsNoticedOnACompactedTopic(t *testing.T) {
	t.Parallel()
	p := compacting(t)
	p.To.Exec("CREATE TABLE saved SELECT * FROM _binwake.partitions WHERE id = (SELECT id FROM _binwake.routes WHERE target = CONCAT(DATABASE(), '.t'))")
	p.From.Exec("INSERT INTO t VALUES (4, 4), (5, 5)")
	p.AwaitRows("SELECT COUNT(*) FROM t", "5")
	p.Stop()
	p.To.Exec("DELETE FROM t WHERE id > 3; REPLACE INTO _binwake.partitions SELECT * FROM saved; DROP TABLE saved")

	// A later record moves the sink's cursor past the gap.
	p.From.Exec("INSERT INTO t VALUES (6, 6)")
	p.Start().To.Await("SELECT id FROM t ORDER BY id", "1; 2; 3; 6")
	p.Follow(p.AwaitKind(problem.RecordsLost).Cure)
	p.AwaitEqual()
}

func TestATableWithoutAKeyIsHeldOnACompactedTopic(t *testing.T) {
	t.Parallel()
	p := compacting(t)
	p.From.Exec("CREATE TABLE log (n INT NOT NULL); INSERT INTO log VALUES (1); INSERT INTO t VALUES (4, 4)")
	p.To.Await("SELECT COUNT(*) FROM t", "4")
	p.AwaitKind(problem.PublishRefused, "has no key")
	p.From.Exec("ALTER TABLE log ADD PRIMARY KEY (n)")
	p.AwaitEqual()
}

func TestCompactionBehindALaggingSinkIsNoDivergence(t *testing.T) {
	t.Parallel()
	p := compacting(t)
	p.SinkYAML = "tables: [no.table]"
	p.Restart()
	topic := p.Name + "." + p.Name + ".t"
	eager := []kadm.AlterConfig{{Name: "segment.ms", Value: new("500")}, {Name: "min.cleanable.dirty.ratio", Value: new("0")}}
	_, err := adminOf(t, p).AlterTopicConfigs(t.Context(), eager, topic)
	rig.Must(t, err)

	// The update lets the cleaner take the resync's record of that row, so the sink gets none between the mark and the sweep.
	p.Run("resync", "{db}.t", "--wait")
	p.From.Exec("UPDATE t SET v = 10 WHERE id = 1")
	next := 3
	p.Eventually(func() string {
		next++
		p.From.Exec("INSERT INTO t VALUES (?, 0)", next) // only a write closes a segment
		if count := recordsOfKey(t, p, topic, `{"id":1}`, fmt.Sprintf(`{"id":%d}`, next)); count != 1 {
			return fmt.Sprintf("the topic has %d records of the row", count)
		}
		return ""
	})
	p.SinkYAML = ""
	p.Restart().AwaitEqual()
}

// recordsOfKey counts a key's records from a topic's start up to the first of another key.
func recordsOfKey(t *testing.T, p *rig.Pipeline, topic, key, last string) (count int) {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(p.Kafka.Address), kgo.ConsumeTopics(topic), kgo.FetchMaxWait(100*time.Millisecond))
	rig.Must(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	for {
		fetches := client.PollFetches(ctx)
		rig.Must(t, fetches.Err())
		for _, record := range fetches.Records() {
			switch string(record.Key) {
			case key:
				count++
			case last:
				return count
			}
		}
	}
}
