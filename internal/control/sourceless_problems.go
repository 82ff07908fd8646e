package control

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/handler"
)

// findGaps adds to the bookkeeping the losses that a sink would note with its next record, which may never come.
func (c *Control) findGaps(ctx context.Context, all []*observation) {
	for _, o := range all {
		if o.err != nil || !o.fencesAreOdd() {
			continue
		}
		// The bookkeeping was read after the offsets, so a sink at work or a replay explains most of these.
		later := &observation{table: o.table, route: o.route}
		c.readOffsets(ctx, []*observation{later})
		for i := range min(len(o.partitions), len(later.partitions)) {
			if err := c.findGap(ctx, o, int32(i), later.partitions[i]); err != nil {
				o.partitions = nil // so that the lag is unknown
				break
			}
		}
	}
}

// fencesAreOdd reports whether a fence is before the next record that its group will be given, or past the last.
func (o *observation) fencesAreOdd() bool {
	for i, p := range o.partitions {
		if fence := o.cursor(i).Next; fence < p.next() || fence > p.end {
			return true
		}
	}
	return false
}

func (c *Control) findGap(ctx context.Context, o *observation, index int32, later partition) error {
	fence := o.bookkeeping.Cursors[index].Next
	if fence > later.end { // the topic was created again
		o.bookkeeping.Cursors = maps.Clone(o.bookkeeping.Cursors)
		delete(o.bookkeeping.Cursors, index)
		return nil
	}
	gap := kafka.Gap{
		Partition: index, From: o.bookkeeping.GapStart(index, fence), To: min(o.partitions[index].next(), later.next()),
	}
	if gap.From >= gap.To {
		return nil
	}
	log, err := c.admin.OpenLog(ctx, o.route.Topic)
	if log == nil {
		return err
	}
	found, err := handler.FindGap(ctx, log, c.Config.FormatFor(c.Config.Sinks[o.Sink]), o.Table, gap)
	if found != sink.NoGap {
		o.bookkeeping.Diverge(found.Divergence())
	}
	return err
}

// withoutSource gives a status the cures that need no source.
func (o *observation) withoutSource(status *SinkStatus) {
	replay := sink.ReplayCommand(o.Table, o.Sink)
	accept := sink.AcceptCommand(o.Table, o.Sink)
	discard := sink.Command("dlq discard", o.Table, o.Sink)
	for i := range status.Problems {
		p := &status.Problems[i]
		switch d := o.bookkeeping.Diverged; {
		case p.Kind == problem.RecordsLost && d != nil && d.Expired:
			p.Reason = sink.ExpiredReason
			p.Cure = "have the producer send them again if they are needed, then " + accept
		case p.Kind == problem.RecordsLost, p.Kind == problem.RowsLost:
			p.Cure = replay
		case p.Kind == problem.DeadLetters:
			p.Cure = "have the producer send them again, corrected, then " + discard
			p.Alternative = "remove a cause on the target or in the settings, then " + discard + ", then " + replay
		case p.Kind == problem.Stalled && strings.HasSuffix(p.Reason, recordsWait):
			p.Cure = "start binwake run or the stack's mappings"
			p.Alternative = "end whatever locks the table on the target, or the producer's open transaction"
			status.LastError = p.Error()
		}
	}
	if o.table.Topic.Partitions == 0 && len(status.Problems) == 0 {
		status.State = NoTopic
	}
}

// acceptLoss lets go of the records that are missing so far. Without a source, nothing brings back expired ones.
func (a *acceptor) acceptLoss() {
	d := a.bookkeeping.Diverged
	if d == nil || d.Kind != problem.RecordsLost && d.Kind != problem.RowsLost {
		return
	}
	a.state.Diverged = nil
	a.state.Accepted.LostBefore = map[int32]int64{}
	for i, p := range a.partitions {
		a.state.Accepted.LostBefore[int32(i)] = p.next()
	}
	a.descriptions = append(a.descriptions, "the loss of the records that are missing so far")
}

// ownRetention is what another program's topic keeps, whatever the configuration says. It has no limit
// if the topic is compacted, or could not be described.
func (c *Control) ownRetention(topic *kafka.Topic) kafka.Retention {
	if topic == nil || !slices.Contains(strings.Split(topic.Configs["cleanup.policy"], ","), "delete") {
		return kafka.Retention{}
	}
	return c.Cluster.Retention(topic, config.TopicSettings{})
}

var errOthersTopics = usageErrorf("without a source the topics are another program's, and binwake leaves them as they are")

// hasOthersTopics reports whether the tables' topics are another program's to set up.
func (c *Control) hasOthersTopics() bool { return c.Config.Sourceless() && !c.Cluster.Embedded() }
