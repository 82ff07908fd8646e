package control

import (
	"context"
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// A sink reads a table's topic from where it left off, or from the start. If retention has taken records that it
// needs, the watchdog has the table read for that sink alone. That is a fill. Nothing stores that one is due: the
// sink's bookkeeping and the topic's offsets show it until the fill's sweep has run.

// Fill is how a sink that is new to a table, or comes back to it, gets the rows that it lacks.
type Fill string

// The ways to fill. Each reads well after "is".
const (
	FillFromTopic Fill = "filled from the topic"
	FillByRead    Fill = "filled by a read of the source"
	NoFill        Fill = "given only what the topic has, and no read of the source"
)

// planFills says how a sink would get some published tables' rows. The sink need not be in this Control's
// configuration, and reads the shared topics. No target is asked.
func (c *Control) planFills(ctx context.Context, settings *config.Sink, tables []*checkpoint.Table) ([]Fill, error) {
	all := make([]*observation, len(tables))
	for i, t := range tables {
		all[i] = &observation{table: t, route: c.route(settings.Name, t)}
	}
	if len(all) > 0 {
		c.readOffsets(ctx, all)
	}
	fills := make([]Fill, len(all))
	for i, o := range all {
		if o.partitions == nil {
			return nil, fmt.Errorf("the offsets of topic %s cannot be listed; try again", o.route.Topic)
		}
		unread := c.Config.Source.LeavesUnread && o.table.Progress.ReadAt.IsZero() && o.neverRead()
		expired := slices.ContainsFunc(o.partitions, func(p partition) bool { return c.dataEnd(p.start) > p.committed })
		switch {
		case !unread && (!expired || c.holdsLastRead(ctx, o)):
			fills[i] = FillFromTopic
		case c.fills(settings):
			fills[i] = FillByRead
		default:
			fills[i] = NoFill
		}
	}
	return fills, nil
}

// holdsLastRead reports whether a table's topic still has all of the last read that was for every sink.
func (c *Control) holdsLastRead(ctx context.Context, o *observation) bool {
	began := o.table.Progress.ReadAt
	if began.IsZero() {
		return false
	}
	topic := o.route.Topic
	marks := c.admin.ListOffsets(ctx, []string{topic}, began.UnixMilli())[0][topic]
	for i, p := range o.partitions {
		// A mark that is the first record cannot be told from one that has expired.
		if i >= len(marks) || p.start > 0 && marks[i] <= p.start {
			return false
		}
	}
	return true
}

// fills reports whether a sink is meant to have the rows from before its topics' records.
func (c *Control) fills(settings *config.Sink) bool {
	source := &c.Config.Source
	return !settings.Skips(change.Read) && (source.Snapshot == config.SnapshotInitial || source.LeavesUnread)
}

// expired returns where the sink lacks records that retention has taken, or nil. Records that are
// missing and still in the topic mean a target that was restored, which is for a person to judge.
func (o *observation) expired() *sink.Gap {
	if o.err != nil || o.outOfOrder() || o.table.Definition == nil {
		return nil
	}
	if d := o.bookkeeping.Diverged; d != nil && d.Gap != nil && o.bookkeeping.Stream == o.table.Topic.Stream {
		if index := int(d.Gap.Partition); index < len(o.partitions) && o.partitions[index].start > d.Gap.Offset {
			return d.Gap
		}
	}
	if o.gap() == "" || o.gapIsHarmless() {
		return nil
	}
	for index, sequence := range o.table.Progress.Sequences {
		cursor := o.cursor(index)
		if index < len(o.partitions) && cursor.Sequence < sequence && o.partitions[index].start > cursor.Next {
			return &sink.Gap{Partition: int32(index), Offset: cursor.Next}
		}
	}
	return nil
}

// needsFill reports whether binwake is going to read the table for the sink, or is doing so.
func (o *observation) needsFill() bool {
	d := o.bookkeeping.Diverged
	if o.expired() != nil {
		return o.fills
	}
	return d != nil && d.Unfilled && o.table.Definition != nil && !o.outOfOrder()
}

// beginsLate reports whether a sink that wants no older rows lacks only the records from before its first.
func (o *observation) beginsLate() bool {
	gap := o.expired()
	return o.skipsReads && gap != nil && gap.Offset == 0
}

// cannotBeFilled reports whether a sink would refuse the rows until someone acts.
func (c *Control) cannotBeFilled(o *observation) bool {
	found := o.targetProblems(true)
	staysMissing := c.Config.Sinks[o.Sink].SchemaEvolution == config.EvolveNone && hasKind(found, problem.MissingTable)
	return staysMissing || hasKind(found, problem.NoKey) || hasKind(found, problem.MissingKey)
}

// withoutFilled leaves out the differences that a fill is about to end, and reports whether one is.
func (o *observation) withoutFilled(differences []problem.Problem) (left []problem.Problem, filling bool) {
	if o.sourceless { // nothing fills it
		return differences, false
	}
	d := o.bookkeeping.Diverged
	filling = o.needsFill() || o.entersStream()
	if o.unwatched || !filling && !o.beginsLate() || d != nil && d.Extra {
		return differences, false
	}
	return slices.DeleteFunc(differences, func(p problem.Problem) bool { return isLoss(p.Kind) }), filling
}

// entersStream reports whether a sink has come to a new stream, and has yet to apply the read that fills that.
func (o *observation) entersStream() bool {
	d := o.bookkeeping.Diverged
	if d == nil || d.Kind != problem.RecordsLost || d.Through > 0 || d.Gap != nil {
		return false
	}
	return readsAllFor(o.table, o.Sink) || o.table.Progress.LastRows > 0 && !o.hasVersion(o.goal())
}

func isLoss(kind problem.Kind) bool { return kind == problem.RecordsLost || kind == problem.RowsLost }

// readsAllFor reports whether a read of the whole table is under way or waiting that a sink will apply.
func readsAllFor(t *checkpoint.Table, sinkName string) bool {
	return slices.ContainsFunc(t.Progress.Jobs, func(job *checkpoint.Job) bool {
		return job.Scope == nil && job.Sinks.Include(sinkName)
	})
}

// hasUnreadRequests reports whether a state is from before capture read some request.
func (c *Control) hasUnreadRequests(ctx context.Context, state *checkpoint.State) (bool, error) {
	_, end, err := kafka.Bounds(ctx, c.client, c.Cluster.ControlTopic())
	return state.Log == nil || state.Log.NextRequest < end, err
}
