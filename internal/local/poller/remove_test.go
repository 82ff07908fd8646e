package poller

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka"
)

func TestAMappingThatIsRemovedAndAddedGoesOnWhereItStopped(t *testing.T) {
	t.Parallel()
	fake, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "t0", "t1"))
	must(t, err)
	defer fake.Close()
	cluster := kafka.New(&config.Config{Kafka: config.Kafka{Brokers: fake.ListenAddrs()}})
	producer, err := cluster.Client()
	must(t, err)
	defer producer.Close()
	p, err := Start(cluster, slog.New(slog.DiscardHandler))
	must(t, err)
	defer p.Stop()
	handlers := []*counting{{t: t}, {t: t}}
	add := func(n int) {
		topic := checkpoint.Topic{Name: fmt.Sprint("t", n), Partitions: 2}
		must(t, p.Add(t.Context(), Mapping{Topic: topic, Group: topic.Name, Handler: handlers[n], BatchSize: 3}))
	}
	var sent int64
	send := func() {
		for range 20 {
			partition := int32(sent % 2)
			records := []*kgo.Record{{Topic: "t0", Partition: partition}, {Topic: "t1", Partition: partition}}
			must(t, producer.ProduceSync(t.Context(), records...).FirstErr())
			sent++
		}
	}
	add(1)
	for range 5 {
		add(0)
		send()
		p.Remove("t0")
		stopped := handlers[0].count()
		send()
		await(t, "the other has gone on", func() bool { return handlers[1].count() == sent })
		if handlers[0].count() != stopped {
			t.Fatal("a mapping that was removed got records")
		}
	}
	add(0)
	await(t, "all records have come", func() bool { return handlers[0].count() == sent })
}
