package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/sink"
)

// TopicsRequest selects topics, and says whether to create them and bring them to their configured settings.
type TopicsRequest struct {
	// Table is empty for all.
	Table string `json:"table,omitempty"`
	Apply bool   `json:"apply,omitempty"`
}

// Topic is one of a table's topics.
type Topic struct {
	Name  string `json:"topic"`
	Table string `json:"table"`
	kafka.Topic
	// Starts and Ends hold each partition's first offset, and the one after its last.
	Starts []int64 `json:"start_offsets"`
	Ends   []int64 `json:"end_offsets"`
	Groups []Group `json:"groups"`
	// Created says that this call has created it.
	Created bool `json:"created,omitempty"`
	// Pending is how it differs from the configuration, and Applied what this call has changed.
	Pending []kafka.Adjustment `json:"pending,omitempty"`
	Applied []kafka.Adjustment `json:"applied,omitempty"`
	Advice  []string           `json:"advice,omitempty"`
}

// Group is a consumer group that reads a topic.
type Group struct {
	Name string `json:"group"`
	// Sink is empty for another program's group.
	Sink string `json:"sink,omitempty"`
	Lag  int64  `json:"lag"`
	// Offsets holds what it has committed for each partition, or -1.
	Offsets []int64 `json:"offsets"`
}

// Topics describes the tables' topics and all groups that read them.
func (c *Control) Topics(ctx context.Context, request TopicsRequest) ([]Topic, error) {
	if request.Apply && c.hasOthersTopics() {
		return nil, errOthersTopics
	}
	state, err := c.State(ctx)
	if err != nil {
		return nil, err
	}
	var tables []tableTopics
	var created []string
	if request.Apply {
		tables, created, err = c.createTopics(ctx, state, request.Table)
	} else {
		tables, err = selectTopics(state, request.Table)
	}
	if err != nil {
		return nil, err
	}
	topics, err := c.describeTopics(ctx, tables)
	if err == nil && request.Apply {
		topics, err = c.applySettings(ctx, tables, topics)
	}
	if err != nil || len(topics) == 0 {
		return topics, err
	}
	for i := range topics {
		topics[i].Created = slices.Contains(created, topics[i].Name)
	}
	return topics, c.addOffsets(ctx, state, topics)
}

// tableTopics is a table, and those of its topics that a command is about.
type tableTopics struct {
	table  change.Name
	topics []string
}

// selectTopics returns one topic of events, or else every topic of the tables that selectTables finds.
func selectTopics(state *checkpoint.State, name string) (selected []tableTopics, _ error) {
	if t := outboxOf(state, name); t != nil {
		return []tableTopics{{t.Name, []string{name}}}, nil
	}
	tables, err := selectTables(state, name)
	for _, t := range tables {
		selected = append(selected, tableTopics{t.Name, t.AllTopics()})
	}
	return selected, err
}

// describeTopics lists a topic that tables share once, with the first table's settings.
func (c *Control) describeTopics(ctx context.Context, tables []tableTopics) ([]Topic, error) {
	found, brokers, err := c.admin.Describe(ctx, topicNames(tables)...)
	topics := []Topic{}
	for _, t := range tables {
		for _, name := range t.topics {
			if described := found[name]; described != nil {
				topic := Topic{Name: name, Table: t.table.String(), Topic: *described, Groups: []Group{}}
				if !c.hasOthersTopics() {
					topic.Pending, topic.Advice = c.Cluster.Plan(described, c.Config.TopicOf(t.table), brokers)
				}
				topics = append(topics, topic)
				delete(found, name)
			}
		}
	}
	return topics, err
}

// applySettings returns once the brokers show the changes, so that a second call has nothing to do.
func (c *Control) applySettings(ctx context.Context, tables []tableTopics, before []Topic) ([]Topic, error) {
	for _, topic := range before {
		if err := c.admin.Adjust(ctx, topic.Name, topic.Pending); err != nil {
			return nil, err
		}
	}
	for deadline := time.Now().Add(10 * time.Second); ; {
		after, err := c.describeTopics(ctx, tables)
		if err != nil {
			return nil, err
		}
		if len(after) != len(before) {
			return nil, errors.New("a topic was created or deleted meanwhile; run the command again")
		}
		if !slices.ContainsFunc(after, func(t Topic) bool { return len(t.Pending) > 0 }) || time.Now().After(deadline) {
			for i := range after {
				after[i].Applied = before[i].Pending
				after[i].Advice = before[i].Advice
			}
			return after, nil
		}
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// addOffsets fills in the topics' offsets and consumer groups.
func (c *Control) addOffsets(ctx context.Context, state *checkpoint.State, topics []Topic) error {
	var names []string
	for _, topic := range topics {
		names = append(names, topic.Name)
	}
	listed, listErr := c.admin.ListGroups(ctx)
	starts, startErr := c.admin.ListStartOffsets(ctx, names...)
	ends, endErr := c.admin.ListEndOffsets(ctx, names...)
	if err := errors.Join(listErr, startErr, endErr); err != nil {
		return fmt.Errorf("listing offsets and consumer groups: %w", err)
	}
	// A sink's group is listed before it has committed anything.
	groups := listed.Groups()
	sinkOf := map[sink.Route]string{}
	for _, name := range c.Config.SinkNames() {
		for _, t := range TablesOf(state, c.Config.Sinks[name]) {
			route := c.route(name, t)
			groups = append(groups, route.Group)
			sinkOf[sink.Route{Group: route.Group, Topic: route.Topic}] = name
		}
	}
	groups = union(groups)
	committed := c.admin.FetchManyOffsets(ctx, groups...)
	for i := range topics {
		topic := &topics[i]
		for p := range topic.Partitions {
			topic.Starts = append(topic.Starts, max(0, starts[topic.Name][p].Offset))
			topic.Ends = append(topic.Ends, max(0, ends[topic.Name][p].Offset))
		}
		for _, name := range groups {
			group := Group{Name: name, Sink: sinkOf[sink.Route{Group: name, Topic: topic.Name}]}
			if offsets := committed[name].Fetched[topic.Name]; len(offsets) > 0 || group.Sink != "" {
				c.addGroup(topic, group, offsets)
			}
		}
	}
	return nil
}

func (c *Control) addGroup(topic *Topic, group Group, committed map[int32]kadm.OffsetResponse) {
	for p := range topic.Partitions {
		at := int64(-1)
		if offset, ok := committed[p]; ok {
			at = offset.At
		}
		group.Offsets = append(group.Offsets, at)
		group.Lag += max(0, c.dataEnd(topic.Ends[p])-max(at, topic.Starts[p]))
	}
	topic.Groups = append(topic.Groups, group)
}

// ends returns the offset after the last record of each of a topic's partitions.
func (c *Control) ends(ctx context.Context, topic string) ([]int64, error) {
	listed, err := c.admin.ListEndOffsets(ctx, topic)
	if err = errors.Join(err, listed.Error()); err != nil {
		return nil, fmt.Errorf("listing the offsets of %s: %w", topic, err)
	}
	ends := make([]int64, len(listed[topic]))
	for partition := range ends {
		ends[partition] = listed[topic][int32(partition)].Offset
	}
	return ends, nil
}
