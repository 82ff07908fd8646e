package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka"
)

// createTopics creates binwake's own topics, and those of the tables that capture has yet to publish.
// It returns all of the tables that a name selects, and the topics that were missing.
func (c *Control) createTopics(
	ctx context.Context, state *checkpoint.State, name string,
) (selected []tableTopics, created []string, err error) {
	selected, coming, err := c.presentAndComing(ctx, state, name)
	if err == nil {
		err = c.admin.EnsureOwnTopics(ctx)
	}
	if err != nil || len(coming) == 0 {
		return selected, nil, err
	}
	names := topicNames(coming)
	existing, err := c.admin.Topics(ctx, names...)
	if err != nil {
		return nil, nil, err
	}
	for _, t := range coming {
		for _, topic := range t.topics {
			if _, exists := existing[topic]; exists {
				continue
			}
			existing[topic], err = c.admin.EnsureTopic(ctx, topic, c.Config.TopicOf(t.table))
			if err != nil {
				return nil, nil, err
			}
			created = append(created, topic)
		}
	}
	return append(selected, coming...), created, c.awaitTopics(ctx, names)
}

// presentAndComing is selectTopics, and also selects among the tables that capture has yet to publish.
func (c *Control) presentAndComing(
	ctx context.Context, state *checkpoint.State, name string,
) (present, coming []tableTopics, err error) {
	coming, err = c.comingTopics(ctx, state)
	coming = slices.DeleteFunc(coming, func(t tableTopics) bool { return name != "" && name != t.table.String() })
	if err == nil && (name == "" || len(coming) == 0) {
		present, err = selectTopics(state, name)
	}
	return present, coming, err
}

// awaitTopics waits until new topics can be described, as the brokers hear of them one by one.
func (c *Control) awaitTopics(ctx context.Context, names []string) error {
	_, err := backoff.Retry(ctx, func() (None, error) {
		found, _, err := c.admin.Describe(ctx, names...)
		if err == nil && len(found) < len(names) {
			err = errors.New("the brokers do not list all of the new topics; run the command again")
		}
		return None{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(10*time.Second))
	return err
}

// comingTopics names the topics that capture will give the tables that have none. It goes in capture's order,
// which decides between two tables whose names Kafka would take for the same.
func (c *Control) comingTopics(ctx context.Context, state *checkpoint.State) (coming []tableTopics, _ error) {
	if len(c.Config.Source.Tables) == 0 {
		return nil, nil
	}
	asking, cancel := context.WithTimeout(ctx, targetLimit)
	defer cancel()
	tables, err := c.source.Tables(asking)
	if err != nil && state.Log == nil { // later, a source that is down must not keep the other topics from their settings
		return nil, fmt.Errorf("listing the tables that need topics: %w", err)
	}
	taken := kafka.Taken{}
	for _, t := range state.Tables {
		for _, topic := range t.AllTopics() {
			taken.Add(topic)
		}
	}
	slices.SortFunc(tables, change.Name.Compare)
	for _, table := range tables {
		if known := state.Tables[table]; !c.Config.Source.Captures(table) || known != nil && known.Topic.Name != "" {
			continue
		}
		topics := c.nameTopics(state, table, taken)
		for _, topic := range topics {
			taken.Add(topic)
		}
		coming = append(coming, tableTopics{table, topics})
	}
	return coming, nil
}

// nameTopics lists a new table's public topic, its native one, and those of the sinks' views.
func (c *Control) nameTopics(state *checkpoint.State, table change.Name, taken kafka.Taken) []string {
	shared := c.Config.ChosenTopic(table)
	if shared == "" {
		shared = c.Cluster.Topic(table, taken)
	}
	topics := []string{shared}
	if c.Config.HasNativeTopic(table) {
		shared = c.Cluster.NativeTopic(table, taken)
		topics = append(topics, shared)
	}
	for _, name := range c.Config.SinkNames() {
		if settings := c.Config.Sinks[name]; settings.Tables.Match(table) && (settings.Hides() || state.Views[name] != nil) {
			topics = append(topics, c.Cluster.ViewTopic(name, shared))
		}
	}
	return topics
}

// topicNames lists the topics of some tables, each once.
func topicNames(tables []tableTopics) (names []string) {
	for _, t := range tables {
		names = append(names, t.topics...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
