package publish

import (
	"context"
	"fmt"
	"time"

	"github.com/binwake/binwake/internal/checkpoint"
	"github.com/binwake/binwake/internal/kafka"
)

// OpenTopic gives a table its topic, or brings what it knows of the topic up to date. It reports
// whether a new stream began, because the topic is new or is not the one that was written before.
func (p *Producer) OpenTopic(ctx context.Context, t *checkpoint.Table, taken []string) (fresh bool, err error) {
	name := t.Topic.Name
	if name == "" {
		name = p.cluster.Topic(t.Name, taken)
	}
	var info kafka.TopicInfo
	err = p.call(ctx, "opening a topic", func(ctx context.Context) error {
		info, err = p.admin.EnsureTopic(ctx, name)
		return err
	})
	if err != nil {
		return false, err
	}
	if fresh = t.Topic.Name == "" || t.Topic.ID != info.ID; fresh {
		t.Topic = checkpoint.Topic{Name: name, ID: info.ID, Stream: max(time.Now().UnixMilli(), t.Topic.Stream+1)}
		t.Marker, t.Progress.Sequences = nil, nil
	}
	t.Topic.Partitions, t.Topic.Compacted = info.Partitions, info.Compacted
	for len(t.Progress.Sequences) < int(info.Partitions) {
		t.Progress.Sequences = append(t.Progress.Sequences, 0)
	}
	return fresh, nil
}

// CheckTopics fails if a topic was deleted, re-created or given more partitions. The next
// Producer then finds it as it is.
func (p *Producer) CheckTopics(ctx context.Context, topics []checkpoint.Topic) error {
	if len(topics) == 0 {
		return nil
	}
	names := make([]string, len(topics))
	for i, topic := range topics {
		names[i] = topic.Name
	}
	return p.call(ctx, "checking topics", func(ctx context.Context) error {
		found, err := p.admin.Topics(ctx, names...)
		for _, topic := range topics {
			if info := found[topic.Name]; err == nil && (info.ID != topic.ID || info.Partitions != topic.Partitions) {
				return fmt.Errorf("topic %s was deleted, re-created or given more partitions", topic.Name)
			}
		}
		return err
	})
}
