//go:build kafka

package kafka

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
	"github.com/binwake/binwake/tests/workload"
)

func TestTopicsAreCreatedBeforeTheFirstRunAndSpreadOverANewBroker(t *testing.T) {
	t.Parallel()
	cluster := &server.KafkaCluster{}
	t.Cleanup(cluster.Remove)
	rig.Must(t, cluster.AddBroker(t.Context()))
	p := rig.New(t, rig.Options{Kafka: cluster.Brokers[0], Partitions: 2, YAML: "format: debezium"})
	p.From.Exec("CREATE TABLE `a-b` (id INT PRIMARY KEY); CREATE TABLE `A-b ü` LIKE `a-b`")
	writers := workload.Start(t, p.From, workload.Options{Rows: 200, Pause: 30 * time.Millisecond})
	if first, again := p.Run("topics", "apply"), p.Run("topics", "apply"); strings.Count(first, "created, with 2 partitions") != 12 ||
		strings.Count(again, "nothing to change") != 12 {
		t.Fatalf("the first time:\n%s\nthe second time:\n%s", first, again)
	}
	admin := adminOf(t, p)
	created, err := admin.ListTopics(t.Context())
	rig.Must(t, err)
	p.Start()
	for _, topic := range p.Topics() {
		if !created.Has(topic.Name) {
			t.Errorf("capture uses topic %s, which was not created", topic.Name)
		}
	}

	p.KafkaYAML = "replication: 2"
	p.Configure()
	rig.Contains(t, p.Try("topics", "reassign").Stderr, "there are 1 brokers")
	rig.Must(t, cluster.AddBroker(t.Context()))
	var plan control.Reassignment
	p.Eventually(func() string {
		result := p.Try("topics", "reassign", "--json")
		if json.Unmarshal([]byte(result.Stdout), &plan) != nil {
			return result.Stderr
		}
		return ""
	})
	rig.Contains(t, p.Run("topics", "reassign"), "_binwake."+p.Name+".state", "[1] -> [2 1]", "Nothing was changed")
	rig.Contains(t, p.Run("topics", "reassign", "--apply"), fmt.Sprint(len(plan.Moves), " partitions were reassigned"))
	p.Eventually(func() string {
		topics, err := adminOf(t, p).ListTopics(t.Context())
		rig.Must(t, err)
		led := map[int32]int{}
		for _, topic := range topics {
			for _, partition := range topic.Partitions {
				if led[partition.Leader]++; len(partition.ISR) != 2 {
					return fmt.Sprintf("%+v has not two replicas", partition)
				}
			}
		}
		if max(led[1]-led[2], led[2]-led[1]) > 1 {
			return fmt.Sprint("the brokers lead ", led)
		}
		return ""
	})
	rig.Contains(t, p.Run("topics", "reassign"), "Every topic has its replicas")
	writers.AwaitMore(t, 20)
	writers.Stop()
	p.AwaitEqual()
}
