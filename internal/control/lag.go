package control

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/catalog"
	"github.com/binwake/binwake/internal/checkpoint"
	"github.com/binwake/binwake/internal/sink"
)

const (
	rateWindow = time.Minute
	// peekLimit bounds a look at Kafka or the source that a status can do without.
	peekLimit = 2 * time.Second
)

// rates returns each topic's records a second. A topic that cannot be listed has none.
func (c *Control) rates(ctx context.Context, state *checkpoint.State) map[string]float64 {
	rates := map[string]float64{}
	var topics []string
	for _, t := range state.Published() {
		topics = append(topics, t.Topic.Name)
	}
	if len(topics) == 0 {
		return rates
	}
	ctx, cancel := context.WithTimeout(ctx, peekLimit)
	defer cancel()
	recent, _ := c.admin.ListOffsetsAfterMilli(ctx, time.Now().Add(-rateWindow).UnixMilli(), topics...)
	ends, _ := c.admin.ListEndOffsets(ctx, topics...)
	recent.Each(func(first kadm.ListedOffset) {
		if first.Err == nil && first.Offset >= 0 {
			rates[first.Topic] += float64(c.between(first.Offset, ends[first.Topic][first.Partition].Offset))
		}
	})
	for topic, records := range rates {
		rates[topic] = math.Round(100*records/rateWindow.Seconds()) / 100
	}
	return rates
}

// age returns how long the oldest record has waited that a sink has yet to apply, and warns once
// that backlog takes up half of the topic's retention.
func (l *statusLook) age(ctx context.Context, name string, t *checkpoint.Table, book sink.Status, records int64) (age time.Duration) {
	size := 0
	for _, record := range l.nextRecords(ctx, l.Route(name, t), book) {
		age, size = max(age, time.Since(record.Timestamp)), max(size, len(record.Key)+len(record.Value))
	}
	settings := l.Config.TopicOf(t.Name)
	warn := func(backlog, limit, setting string) {
		l.warnings = append(l.warnings, sink.Divergence{
			Reason: fmt.Sprintf("sink %s is %s behind on %s, and the topic keeps records for only %s", name, backlog, t.Name, limit),
			Cure:   "get the sink going, or raise kafka." + setting + " and run binwake topics apply",
		})
	}
	// The size is a guess from the next records, before compression, so this one comes early.
	bytes := records * int64(size) / int64(max(1, t.Topic.Partitions))
	switch retention := time.Duration(settings.Retention); {
	case t.Topic.Compacted:
	case age > retention/2:
		warn(age.Round(time.Second).String(), retention.String(), "retention")
	case settings.RetentionBytes > 0 && bytes > int64(settings.RetentionBytes)/2 && !l.Cluster.Embedded():
		warn(fmt.Sprintf("%d records", records), settings.RetentionBytes.String()+" a partition", "retention_bytes")
	}
	return age
}

// nextRecords returns the first record of each partition that a sink has yet to apply, as far as Kafka answers in time.
func (l *statusLook) nextRecords(ctx context.Context, route sink.Route, book sink.Status) map[int32]*kgo.Record {
	ctx, cancel := context.WithTimeout(ctx, peekLimit)
	defer cancel()
	starts, _ := l.admin.ListStartOffsets(ctx, route.Topic)
	ends, _ := l.admin.ListEndOffsets(ctx, route.Topic)
	committed, _ := l.admin.FetchOffsets(ctx, route.Group)
	behind := map[int32]kgo.Offset{}
	for partition, end := range ends[route.Topic] {
		next := max(book.Cursors[partition].Next, committed[route.Topic][partition].At, starts[route.Topic][partition].Offset)
		if l.between(next, end.Offset) > 0 {
			behind[partition] = kgo.NewOffset().At(next)
		}
	}
	if len(behind) == 0 {
		return nil
	}
	client, err := l.Cluster.Client(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{route.Topic: behind}), kgo.FetchMaxPartitionBytes(16<<10))
	if err != nil {
		return nil
	}
	defer client.Close()
	first := map[int32]*kgo.Record{}
	for len(first) < len(behind) && ctx.Err() == nil {
		for record := range client.PollFetches(ctx).RecordsAll() {
			if first[record.Partition] == nil {
				first[record.Partition] = record
				client.PauseFetchPartitions(map[string][]int32{route.Topic: {record.Partition}})
			}
		}
	}
	return first
}

// binlogWarnings warns once capture is behind by half of what the source keeps.
func (c *Control) binlogWarnings(ctx context.Context, state *checkpoint.State) []sink.Divergence {
	const negligible = 5 * time.Second // spares the source a question at every look
	read := state.Health.SourceTime
	if read.IsZero() {
		read = state.Health.Time
	}
	behind := time.Since(read)
	if state.Log == nil || behind < negligible {
		return []sink.Divergence{}
	}
	ctx, cancel := context.WithTimeout(ctx, peekLimit)
	defer cancel()
	// Where the source purges at once there is no margin to run out of, and doctor says so.
	retention, err := catalog.BinlogRetention(ctx, c.source)
	if err != nil || retention.Forever || retention.Time == 0 || behind < retention.Time/2 {
		return []sink.Divergence{}
	}
	return []sink.Divergence{{
		Reason: fmt.Sprintf("capture is %s behind, and the source keeps its binlog for only %s", behind.Round(time.Second), retention.Time),
		Cure:   "get capture going, or have the source keep its binlog for longer, as binwake doctor describes",
	}}
}
