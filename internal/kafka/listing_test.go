package kafka

import (
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/binwake/binwake/internal/config"
)

func TestOffsetsAreListedOverSeveralLeaders(t *testing.T) {
	fake, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.SeedTopics(3, "a", "b"))
	must(t, err)
	defer fake.Close()
	cluster := New(&config.Config{Kafka: config.Kafka{Brokers: fake.ListenAddrs()}})
	client, err := cluster.Client()
	must(t, err)
	defer client.Close()
	for partition := range int32(3) {
		must(t, fake.MoveTopicPartition("a", partition, partition))
	}
	for i, partition := range []int32{1, 2, 2} {
		record := &kgo.Record{Topic: "a", Partition: partition, Timestamp: time.UnixMilli(int64(1000 * (i + 1)))}
		must(t, client.ProduceSync(t.Context(), record).FirstErr())
	}
	// The first broker that is asked has just lost its partitions.
	fake.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
		for _, topic := range request.(*kmsg.ListOffsetsRequest).Topics {
			answers := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
			for _, p := range topic.Partitions {
				answers.Partitions = append(answers.Partitions,
					kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, ErrorCode: kerr.NotLeaderForPartition.Code})
			}
			response.Topics = append(response.Topics, answers)
		}
		return response, nil, true
	})

	got := cluster.Admin(client).ListOffsets(t.Context(), []string{"a", "b", "missing"}, Earliest, Latest, 2500)
	want := []Offsets{
		{"a": {0, 0, 0}, "b": {0, 0, 0}},
		{"a": {0, 1, 2}, "b": {0, 0, 0}},
		{"a": {-1, -1, 1}, "b": {-1, -1, -1}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
