package publish

import (
	"context"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka"
)

// OpenViewTopic is OpenTopics for a table of a sink's view, which has one native topic. It is given the
// topic that other sinks read.
func (p *Producer) OpenViewTopic(
	ctx context.Context, t *checkpoint.Table, shared checkpoint.Topic, taken kafka.Taken,
) (fresh Opened, _ error) {
	name := p.cluster.ViewTopic(t.Sink, shared.Name)
	if name != t.Topic.Name && taken.Uses(name) > 0 {
		return fresh, refused(config.Mistake("give the sink another name", "topic %s is another table's or sink's", name))
	}
	topic, err := p.openTopic(ctx, t, name, t.Topic)
	if err != nil {
		return fresh, err
	}
	fresh.Public = !sameTopic(topic, t.Topic)
	if fresh.Public {
		// A sink that has read the shared topic follows only a newer stream, and never goes back from it.
		topic.Stream = max(topic.Stream, shared.Stream+1)
		t.Marker = nil
		t.Progress.Sequences = nil
	}
	t.Topic = topic
	for len(t.Progress.Sequences) < int(topic.Partitions) {
		t.Progress.Sequences = append(t.Progress.Sequences, 0)
	}
	return fresh, nil
}
