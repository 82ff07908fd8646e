package deadletter

import (
	"context"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka"
)

// Topic writes letters to a pipeline's dead-letter topic. It connects when the first one comes.
type Topic struct {
	cluster *kafka.Cluster
	mu      sync.Mutex
	client  *kgo.Client
}

// NewTopic returns a Topic.
func NewTopic(cluster *kafka.Cluster) *Topic { return &Topic{cluster: cluster} }

// Keep returns once the broker has acknowledged every letter.
func (t *Topic) Keep(ctx context.Context, letters []Letter) error {
	client, err := t.connect()
	if err != nil {
		return err
	}
	records := make([]*kgo.Record, len(letters))
	for i := range letters {
		if t.cluster.DeadLetters != "" {
			letters[i].Pipeline = t.cluster.Pipeline
		}
		records[i] = letters[i].encode(t.cluster.DeadLetterTopic())
	}
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return fmt.Errorf("writing to %s: %w", t.cluster.DeadLetterTopic(), err)
	}
	return nil
}

func (t *Topic) connect() (_ *kgo.Client, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.client == nil {
		t.client, err = t.cluster.Client(
			// An idempotent write cannot be given up at the deadline, and a letter written twice does no harm.
			kgo.DisableIdempotentWrite(),
			// The broker holds a whole batch to max.message.bytes.
			kgo.ProducerBatchMaxBytes(config.MinMessageBytes),
		)
	}
	return t.client, err
}

// Close ends the connection.
func (t *Topic) Close() {
	if t.client != nil {
		t.client.Close()
	}
}
