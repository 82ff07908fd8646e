package control

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/problem"
)

// This file is for the broker that a pipeline leaves. Capture does not run meanwhile.

// HasRun reports whether a pipeline of this name has used the brokers.
func (c *Control) HasRun(ctx context.Context) (bool, error) {
	found, err := c.admin.Topics(ctx, c.Cluster.ControlTopic())
	return len(found) > 0, err
}

// AwaitApplied waits until the sinks have applied all that their topics hold. It fails once they stand still.
func (c *Control) AwaitApplied(ctx context.Context) error {
	state, err := c.State(ctx)
	if err != nil {
		return err
	}
	behind := c.newObservations("", state.Published()...)
	for last, moved := "", time.Now(); ; {
		if _, err := c.observe(ctx, behind); err != nil {
			return err
		}
		behind = slices.DeleteFunc(behind, func(o *observation) bool { return !o.hasRecordsLeft() })
		if len(behind) == 0 {
			return nil
		}
		var point string
		for _, o := range behind {
			point += o.progressToken()
		}
		if point != last {
			last = point
			moved = time.Now()
		}
		if err := c.explainStandstill(behind, time.Since(moved)); err != nil {
			return err
		}
		if err := sleep(ctx, lookInterval); err != nil {
			return err
		}
	}
}

// hasRecordsLeft goes by the consumer group where the target cannot be asked.
func (o *observation) hasRecordsLeft() bool {
	if o.err == nil {
		return o.lagging()
	}
	return o.partitions == nil || slices.ContainsFunc(o.partitions, func(p partition) bool { return p.next() < p.end })
}

// explainStandstill returns nil for as long as the sinks may yet go on.
func (c *Control) explainStandstill(behind []*observation, still time.Duration) error {
	const goBack = "take kafka.brokers out again, and run until binwake status shows the sink in step"
	const giveUp = "to give those changes up, take the sink out for this start, and put it back afterwards"
	for _, o := range behind {
		reason := fmt.Sprintf("sink %s has yet to apply changes to %s", o.Sink, o.Table)
		blocker := o.blocker(c.stallLimit(), lockLimit)
		switch {
		case o.paused():
			return problem.New("", reason+", and is paused", "resume it: "+goBack).Or(giveUp)
		case blocker != nil && blocker.Kind != problem.NoReader && still > min(stuckLimit, c.stallLimit()):
			return problem.New("", reason+": "+blocker.Reason, blocker.Cure+", then start again").Or(giveUp)
		case still > max(stuckLimit, c.stallLimit()):
			return problem.New("", reason+", and has applied nothing for "+still.Round(time.Second).String(), goBack).Or(giveUp)
		}
	}
	return nil
}

// CarryOver gives other brokers what no read of the source can bring: the pauses, and the outboxes' unread events.
func (c *Control) CarryOver(ctx context.Context, to *Control, log *slog.Logger) error {
	if err := to.admin.EnsureOwnTopics(ctx); err != nil {
		return err
	}
	notes, err := c.Board.Read(ctx)
	if err != nil {
		return err
	}
	for _, entry := range notes.Places {
		for _, note := range entry.Notes {
			if note.Pause != nil {
				err = errors.Join(err, to.Board.Post(ctx, note))
			}
		}
	}
	if err != nil {
		return err
	}
	state, err := c.State(ctx)
	if err != nil {
		return err
	}
	topics, err := c.Topics(ctx, TopicsRequest{})
	if err != nil {
		return err
	}
	for _, topic := range topics {
		if outbox := outboxOf(state, topic.Name); outbox != nil {
			if err := c.copyEvents(ctx, to, outbox, topic, log); err != nil {
				return fmt.Errorf("copying the events of topic %s: %w", topic.Name, err)
			}
		}
	}
	return nil
}

func (c *Control) copyEvents(ctx context.Context, to *Control, outbox *checkpoint.Table, topic Topic, log *slog.Logger) error {
	info, err := to.admin.EnsureTopic(ctx, topic.Name, to.Config.TopicOf(outbox.Name))
	if err != nil {
		return err
	}
	client, err := to.Cluster.Client(kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)),
		kgo.ProducerBatchMaxBytes(int32(max(info.MaxMessageBytes, config.MinMessageBytes))), kgo.MaxBufferedBytes(copyBytes))
	if err != nil {
		return err
	}
	defer client.Close()
	outcome := kgo.AbortingFirstErrPromise(client)
	copied := 0
	for record, err := range c.Cluster.ReadToEnd(ctx, kafka.Selection{Topic: topic.Name, From: topic.firstUnread()}) {
		if err != nil {
			return err
		}
		event := &kgo.Record{Topic: topic.Name, Key: record.Key, Value: record.Value, Headers: record.Headers}
		client.Produce(ctx, event, outcome.Promise())
		copied++
	}
	if err := errors.Join(client.Flush(ctx), outcome.Err()); err != nil {
		return err
	}
	log.Info("copied an outbox's unread events to Kafka", "topic", topic.Name, "events", copied)
	return nil
}

// copyBytes bounds the events on their way. It is more than one of them can have.
const copyBytes = 128 << 20

// firstUnread is where the slowest group would go on in each partition. Without a group, nothing shows that any record was read.
func (t *Topic) firstUnread() []int64 {
	if len(t.Groups) == 0 {
		return t.Starts
	}
	first := slices.Clone(t.Ends)
	for _, group := range t.Groups {
		for p, offset := range group.Offsets {
			first[p] = min(first[p], max(offset, t.Starts[p]))
		}
	}
	return first
}
