package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/kafka/board"
	"github.com/binwake/binwake/internal/kafka/request"
)

// Replay says which sink reads which tables again.
type Replay struct {
	Sink string `json:"sink"`
	// Table is empty for all of the sink's tables.
	Table string `json:"table,omitempty"`
	// From is zero for the start of the topics.
	From time.Time `json:"from,omitzero"`
}

// ReplayPlan is what a replay will do.
type ReplayPlan struct {
	request.Replay
	// Incomplete names the tables whose topics no longer hold all the records that were asked for.
	Incomplete []string `json:"incomplete"`
	// Sourceless says that no resync can make up for those.
	Sourceless bool `json:"sourceless,omitempty"`
}

// PlanReplay checks a replay, and changes nothing.
func (c *Control) PlanReplay(ctx context.Context, r Replay) (*ReplayPlan, error) {
	settings, err := c.Config.Sink(r.Sink)
	if err != nil {
		return nil, err
	}
	state, err := c.State(ctx)
	if err != nil {
		return nil, err
	}
	tables := TablesOf(state, settings)
	if r.Table != "" {
		t, err := findTable(state, r.Table)
		if err != nil {
			return nil, err
		}
		if _, err := c.topicOfSink(t, r.Sink); err != nil {
			return nil, err
		}
		tables = []*checkpoint.Table{seenBy(t, settings)}
	}
	tables = slices.DeleteFunc(tables, lacksTopic)
	plan := &ReplayPlan{Replay: request.Replay{Sink: r.Sink, From: r.From}, Incomplete: []string{}}
	plan.Sourceless = c.Config.Sourceless()
	for _, t := range tables {
		if t.Topic.Format != "" && t.Topic.Partitions == 0 {
			continue // its producer has yet to create it
		}
		starts, startErr := c.admin.ListStartOffsets(ctx, t.Topic.Name)
		wanted, err := c.replayOffsets(ctx, t, r.From)
		if err := errors.Join(startErr, err); err != nil {
			return nil, err
		}
		// A replay that would start at a partition's first record, where that is not offset 0, may lack older ones.
		trimmed := false
		wanted.Each(func(o kadm.ListedOffset) {
			trimmed = trimmed || o.Offset > 0 && o.Offset == starts[o.Topic][o.Partition].Offset
		})
		plan.Tables = append(plan.Tables, t.Name)
		if trimmed {
			plan.Incomplete = append(plan.Incomplete, t.Name.String())
		}
	}
	return plan, nil
}

// replayOffsets lists the first offsets from a time on.
func (c *Control) replayOffsets(
	ctx context.Context, t *checkpoint.Table, from time.Time,
) (offsets kadm.ListedOffsets, err error) {
	if from.IsZero() {
		offsets, err = c.admin.ListStartOffsets(ctx, t.Topic.Name)
	} else {
		offsets, err = c.admin.ListOffsetsAfterMilli(ctx, from.UnixMilli(), t.Topic.Name)
	}
	if err := errors.Join(err, offsets.Error()); err != nil {
		return nil, fmt.Errorf("listing the offsets of %s: %w", t.Topic.Name, err)
	}
	return offsets, nil
}

// Rewind moves a sink's fence and consumer groups back. Nothing may be reading for them meanwhile.
func (c *Control) Rewind(ctx context.Context, r request.Replay) error {
	state, err := c.State(ctx)
	if err != nil {
		return err
	}
	settings, err := c.Config.Sink(r.Sink)
	if err != nil {
		return err
	}
	for _, t := range TablesOf(state, settings) {
		if slices.Contains(r.Tables, t.Name) && !lacksTopic(t) {
			if err := c.rewindTable(ctx, r, t); err != nil {
				return fmt.Errorf("rewinding %s: %w", t.Name, err)
			}
		}
	}
	return nil
}

func (c *Control) rewindTable(ctx context.Context, r request.Replay, t *checkpoint.Table) error {
	route := c.route(r.Sink, t)
	wanted, err := c.replayOffsets(ctx, t, r.From)
	if err != nil {
		return err
	}
	committed, err := c.admin.FetchOffsets(ctx, route.Group)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return fmt.Errorf("reading the offsets of group %s: %w", route.Group, err)
	}
	offsets := kadm.Offsets{}
	fence := map[int32]int64{}
	wanted.Each(func(o kadm.ListedOffset) {
		fence[o.Partition] = o.Offset
		// Never forwards, which would skip records.
		offsets.AddOffset(o.Topic, o.Partition, min(o.Offset, max(0, committed[o.Topic][o.Partition].At)), -1)
	})
	if r.From.IsZero() {
		fence = nil // the sink starts from scratch
	}
	// The group first: should the rest fail, the fence skips what comes again.
	if err := c.admin.CommitAllOffsets(ctx, route.Group, offsets); err != nil {
		return err
	}
	if err := c.Sinks[r.Sink].Rewind(ctx, route, fence); err != nil {
		return err
	}
	// Its offset is ahead of the group again, so an old failure would seem to hold.
	return c.removeNotes(ctx, func(n board.Note) bool {
		return n.Failure != nil && n.Place == board.Place{Sink: r.Sink, Table: t.Name}
	})
}

// removeNotes takes the selected notes off the board.
func (c *Control) removeNotes(ctx context.Context, selects func(board.Note) bool) error {
	notes, err := c.Board.Read(ctx)
	if err != nil {
		return err
	}
	for _, entry := range notes.Places {
		for _, note := range entry.Notes {
			if selects(note) {
				err = errors.Join(err, c.Board.Remove(ctx, note))
			}
		}
	}
	return err
}
