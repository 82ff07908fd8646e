package control

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/kafka/board"
	"github.com/binwake/binwake/internal/problem"
)

const (
	rateWindow = time.Minute
	// peekLimit bounds a look at Kafka or the source that a status can do without.
	peekLimit = 2 * time.Second
)

// rates returns each topic's records a second. A topic that cannot be listed has none.
func (c *Control) rates(ctx context.Context, tables []*checkpoint.Table) map[string]float64 {
	var topics []string
	for _, t := range tables {
		topics = append(topics, t.Topic.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, peekLimit)
	defer cancel()
	recent := c.admin.ListOffsets(ctx, topics, time.Now().Add(-rateWindow).UnixMilli())[0]
	isRecord := func(offset int64) bool { return offset >= 0 }
	maps.DeleteFunc(recent, func(_ string, firsts []int64) bool { return !slices.ContainsFunc(firsts, isRecord) })
	rates := map[string]float64{}
	for topic, ends := range c.admin.ListOffsets(ctx, slices.Collect(maps.Keys(recent)), kafka.Latest)[0] {
		var records int64
		for i, first := range recent[topic] {
			if isRecord(first) && i < len(ends) {
				records += max(0, c.dataEnd(ends[i])-first)
			}
		}
		rates[topic] = math.Round(100*float64(records)/rateWindow.Seconds()) / 100
	}
	return rates
}

// oldest describes the first records that a sink has yet to apply.
type oldest struct {
	age  time.Duration
	size int
	// kept is how much of them the topic keeps.
	kept kafka.Retention
}

// ages looks at the first record that waits in each partition, with one client for each sink.
// It leaves out a place for which Kafka does not answer in time.
func (c *Control) ages(ctx context.Context, all []*observation) map[board.Place]oldest {
	topics := c.describeBacklogs(ctx, all)
	ctx, cancel := context.WithTimeout(ctx, peekLimit)
	defer cancel()
	ages := map[board.Place]oldest{}
	for _, own := range bySink(all) {
		waiting := map[string]map[int32]kgo.Offset{}
		for _, o := range own {
			if next := o.nextOffsets(); len(next) > 0 {
				waiting[o.route.Topic] = next
			}
		}
		found := c.peek(ctx, waiting)
		for _, o := range own {
			if first, ok := found[o.route.Topic]; ok || waiting[o.route.Topic] == nil {
				first.kept = c.Cluster.Retention(topics[o.route.Topic], c.Config.TopicOf(o.Table))
				if c.hasOthersTopics() {
					first.kept = c.ownRetention(topics[o.route.Topic])
				}
				ages[o.Place] = first
			}
		}
	}
	return ages
}

// describeBacklogs describes the topics in which records wait, if Kafka answers in time.
func (c *Control) describeBacklogs(ctx context.Context, all []*observation) map[string]*kafka.Topic {
	names := map[string]bool{}
	for _, o := range all {
		if len(o.nextOffsets()) > 0 {
			names[o.route.Topic] = true
		}
	}
	if len(names) == 0 || c.Cluster.Embedded() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, peekLimit)
	defer cancel()
	topics, _, _ := c.admin.Describe(ctx, slices.Collect(maps.Keys(names))...)
	return topics
}

// waiting counts the records that wait for the sink. Where its target cannot say, its consumer group does.
func (o *observation) waiting() (records int64) {
	if b := o.backlog(o.goal()); !b.unknown {
		return b.coming
	}
	for _, p := range o.partitions {
		records += max(0, p.end-p.next())
	}
	return records
}

// nextOffsets returns where each partition goes on that has records for the sink.
func (o *observation) nextOffsets() map[int32]kgo.Offset {
	if o.waiting() == 0 {
		return nil
	}
	offsets := map[int32]kgo.Offset{}
	for i, p := range o.partitions {
		if next := max(p.next(), o.cursor(i).Next); next < p.end {
			offsets[int32(i)] = kgo.NewOffset().At(next)
		}
	}
	return offsets
}

// peek reads one record at each offset, and returns each topic's greatest age and size.
func (c *Control) peek(ctx context.Context, from map[string]map[int32]kgo.Offset) map[string]oldest {
	if len(from) == 0 {
		return nil
	}
	client, err := c.Cluster.Client(kgo.ConsumePartitions(from), kgo.FetchMaxPartitionBytes(16<<10),
		kgo.FetchMaxBytes(4<<20))
	if err != nil {
		return nil
	}
	defer client.Close()
	unseen := 0
	for _, partitions := range from {
		unseen += len(partitions)
	}
	found := map[string]oldest{}
	for unseen > 0 && ctx.Err() == nil {
		seen := map[string][]int32{}
		client.PollFetches(ctx).EachPartition(func(fetched kgo.FetchTopicPartition) {
			if len(fetched.Records) == 0 {
				return
			}
			first := fetched.Records[0]
			known := found[fetched.Topic]
			found[fetched.Topic] = oldest{
				age:  max(known.age, time.Since(first.Timestamp)),
				size: max(known.size, len(first.Key)+len(first.Value)),
			}
			seen[fetched.Topic] = append(seen[fetched.Topic], fetched.Partition)
			unseen--
		})
		client.RemoveConsumePartitions(seen)
	}
	return found
}

// retentionWarnings warns once a sink's backlog takes up half of its topic's retention.
func (c *Control) retentionWarnings(o *observation, first oldest) []problem.Problem {
	topic := o.table.Topic
	records := o.waiting()
	warn := func(backlog, limit, setting string) []problem.Problem {
		reason := fmt.Sprintf("sink %s is %s behind on %s, and the topic keeps records for only %s",
			o.Sink, backlog, o.Table, limit)
		warning := problem.New(problem.TopicRetention, reason, "get the sink going")
		if o.paused() {
			warning.Cure = o.resumeCommand()
		}
		if c.hasOthersTopics() {
			return []problem.Problem{*warning.Or("have the topic's owner raise its retention")}
		}
		return []problem.Problem{*warning.Or("raise kafka." + setting + ", then binwake topics apply")}
	}
	// The size is a guess from the next records, before compression, so this one comes early.
	bytes := records * int64(first.size) / int64(max(1, topic.Partitions))
	switch kept := first.kept; {
	case topic.Compacted:
	case kept.Time > 0 && first.age > kept.Time/2:
		return warn(first.age.Round(time.Second).String(), kept.Time.String(), "retention")
	case kept.Bytes > 0 && bytes > int64(kept.Bytes)/2:
		return warn(fmt.Sprintf("%d records", records), kept.Bytes.String()+" a partition", "retention_bytes")
	}
	return nil
}

// sourceWarnings asks the source what capture stands to lose. A source that does not answer in time has no warnings.
func (c *Control) sourceWarnings(ctx context.Context, state *checkpoint.State) []problem.Problem {
	if state.Log == nil || c.Config.Sourceless() {
		return nil
	}
	read := state.Health.SourceTime
	if read.IsZero() {
		read = state.Health.Time
	}
	ctx, cancel := context.WithTimeout(ctx, peekLimit)
	defer cancel()
	warnings, _ := c.source.Warnings(ctx, time.Since(read))
	return warnings
}
