package control

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/kafka/board"
)

// newObservations returns one for each sink of each captured table, with no evidence yet.
// An empty name selects every sink.
func (c *Control) newObservations(sinkName string, tables ...*checkpoint.Table) (all []*observation) {
	names := c.Config.SinkNames()
	for _, t := range tables {
		for _, name := range names {
			if sinkName != "" && sinkName != name {
				continue
			}
			if own := seenBy(t, c.Config.Sinks[name]); own != nil {
				place := board.Place{Sink: name, Table: t.Name}
				settings := c.Config.Sinks[name]
				route := c.route(name, own)
				if lacksTopic(own) { // the bookkeeping may still know the table from the shared topic
					route.Topic = c.Cluster.ViewTopic(name, t.Topic.Name)
				}
				all = append(all, &observation{
					Place: place, table: own, route: route,
					fills: c.fills(settings), skipsReads: settings.Skips(change.Read), sourceless: settings.Sourceless,
				})
			}
		}
	}
	return all
}

// observeTable returns a named table, and observations for its sinks or for the one that is named.
func (c *Control) observeTable(ctx context.Context, table, sinkName string) (*checkpoint.Table, []*observation, error) {
	t, err := c.currentTable(ctx, table)
	if err != nil {
		return nil, nil, err
	}
	if sinkName != "" {
		settings, err := c.Config.Sink(sinkName)
		if err != nil {
			return nil, nil, err
		}
		if !settings.Tables.Match(t.Name) {
			return nil, nil, notApplied(sinkName, t.Name)
		}
	}
	all := c.newObservations(sinkName, t)
	_, err = c.observe(ctx, all)
	return t, all, err
}

// observe fills in observations. It looks in the order in which records travel, after capture's state,
// so that what a later look lacks is really missing.
func (c *Control) observe(ctx context.Context, all []*observation) (*board.Notes, error) {
	return c.observeWith(ctx, all, func(*board.Notes) { c.readBookkeeping(ctx, all...) })
}

// observeWith is observe with a given way to ask the targets.
func (c *Control) observeWith(
	ctx context.Context, all []*observation, askTargets func(*board.Notes),
) (*board.Notes, error) {
	notes, err := c.Board.Read(ctx)
	if err != nil || len(all) == 0 {
		return notes, err
	}
	c.readOffsets(ctx, all)
	for _, o := range all {
		o.notes = notes.Places[o.Place]
		o.pausedSince = notes.PausedSince(o.Place)
		o.queueMoved = notes.Queues[o.Sink].Moved
	}
	askTargets(notes)
	if !slices.ContainsFunc(all, func(o *observation) bool { return o.isAheadOf(o.table) }) {
		return notes, nil
	}
	// The sink may only have got further since the state was read. Capture commits a version before any
	// record carries it, so a sink that is also ahead of a later state has applied another capture's records.
	state, err := c.State(ctx)
	if err != nil {
		return nil, err
	}
	for _, o := range all {
		if t := state.Tables[o.Table]; t != nil && t.Marker != nil {
			o.ahead = o.isAheadOf(seenBy(t, c.Config.Sinks[o.Sink]))
		}
	}
	return notes, nil
}

// readOffsets fills in the partitions, with a few requests however many tables there are.
// It leaves them nil for a topic or a group that Kafka does not answer for.
func (c *Control) readOffsets(ctx context.Context, all []*observation) {
	topics := map[string]bool{}
	groups := make([]string, len(all))
	for i, o := range all {
		if !lacksTopic(o.table) {
			topics[o.route.Topic] = true
		}
		groups[i] = o.route.Group
	}
	ctx, cancel := context.WithTimeout(ctx, targetLimit)
	defer cancel()
	listed := c.admin.ListOffsets(ctx, slices.Collect(maps.Keys(topics)), kafka.Earliest, kafka.Latest)
	committed := c.admin.FetchManyOffsets(ctx, groups...)
	for _, o := range all {
		group := committed[o.route.Group]
		if errors.Is(group.Err, kerr.GroupIDNotFound) {
			group.Err = nil
		}
		starts, ends := listed[0][o.route.Topic], listed[1][o.route.Topic]
		if ends == nil || group.Err != nil {
			continue
		}
		o.partitions = make([]partition, len(ends))
		for i, end := range ends {
			p := partition{start: starts[i], end: c.dataEnd(end)}
			// An offset past the end is one in an earlier topic of the same name.
			if offset, ok := group.Fetched.Lookup(o.route.Topic, int32(i)); ok && offset.At <= end {
				p.committed = max(0, offset.At)
			}
			o.partitions[i] = p
		}
	}
}

// dataEnd is the offset after a partition's last record. On Kafka, the very last offset only ends a transaction,
// if capture has written it.
func (c *Control) dataEnd(end int64) int64 {
	if c.Cluster.Embedded() || c.Config.Sourceless() {
		return end
	}
	return max(0, end-1)
}
