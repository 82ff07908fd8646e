package publish

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/checkpoint"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka"
)

// OpenTopic gives a table its topic, or brings what it knows of the topic up to date. It reports
// whether a new stream began, because the topic is new or is not the one that was written before.
func (p *Producer) OpenTopic(ctx context.Context, t *checkpoint.Table, taken []string) (fresh bool, err error) {
	name, err := p.topicFor(t, taken)
	if err != nil {
		return false, err
	}
	var info kafka.TopicInfo
	err = p.call(ctx, "opening a topic", func(ctx context.Context) error {
		info, err = p.admin.EnsureTopicWith(ctx, name, p.cfg.TopicOf(t.Name))
		return err
	})
	if err != nil {
		return false, err
	}
	if fresh = t.Topic.Name != name || t.Topic.ID != info.ID; fresh {
		t.Topic = checkpoint.Topic{Name: name, ID: info.ID, Stream: max(time.Now().UnixMilli(), t.Topic.Stream+1)}
		t.Marker, t.Progress.Sequences = nil, nil
	}
	t.Topic.Partitions, t.Topic.Compacted, t.Topic.Format = info.Partitions, info.Compacted, p.topicFormat()
	for len(t.Progress.Sequences) < int(info.Partitions) {
		t.Progress.Sequences = append(t.Progress.Sequences, 0)
	}
	return fresh, nil
}

func (p *Producer) topicFormat() string {
	if p.cfg.Format == config.FormatNative {
		return ""
	}
	return p.cfg.Format
}

// topicFor returns the topic that the configuration chooses, or else a name of the table's own.
func (p *Producer) topicFor(t *checkpoint.Table, taken []string) (string, error) {
	name := p.cfg.ChosenTopic(t.Name)
	if name == "" {
		plain := p.cluster.Topic(t.Name, nil)
		if name = t.Topic.Name; name != plain && name != p.cluster.Topic(t.Name, []string{plain}) {
			name = p.cluster.Topic(t.Name, taken)
		}
	}
	if at := slices.Index(taken, t.Topic.Name); at >= 0 {
		taken = slices.Delete(slices.Clone(taken), at, at+1)
	}
	switch {
	case name == t.Topic.Name && t.Topic.Format != p.topicFormat() && p.output == nil:
		return "", &config.Error{Message: fmt.Sprintf("topic %s holds records in another format than %s; set format back, or give the new records another topic", name, p.cfg.Format)}
	case slices.Contains(taken, name) && p.cfg.Applied(t.Name):
		return "", &config.Error{Message: fmt.Sprintf("table %s would share topic %s, and a sink needs a topic for each table; put {database} and {table} in topic, or change its route", t.Name, name)}
	}
	return name, nil
}

// sideTopic returns the partitions of a topic that is no table's, and creates it on first use.
func (p *Producer) sideTopic(ctx context.Context, name string) (int32, error) {
	if p.output != nil {
		return 1, nil
	}
	if partitions, ok := p.sideTopics[name]; ok {
		return partitions, nil
	}
	err := p.call(ctx, "opening a topic", func(ctx context.Context) error {
		info, err := p.admin.EnsureTopic(ctx, name)
		if err == nil {
			p.sideTopics[name] = info.Partitions
		}
		return err
	})
	return p.sideTopics[name], err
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
