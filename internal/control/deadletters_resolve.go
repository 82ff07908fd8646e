package control

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/board"
	"github.com/binwake/binwake/internal/kafka/request"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// Resolution says what became of the selected letters.
type Resolution struct {
	Resolved int `json:"resolved"`
	// Kept counts those that cannot be retried, since capture has no such table, or their sink no longer applies it.
	Kept    int              `json:"kept"`
	Resyncs []ResyncProgress `json:"tickets,omitempty"`
}

// deadLetterGroup is the selected letters of one table in one sink.
type deadLetterGroup struct {
	// table is nil if the letters cannot be retried.
	table *checkpoint.Table
	// ids has the repeated letters too, and count does not.
	ids   []int64
	count int
	// keys are the published ones that could be read.
	keys []change.Row
}

func (c *Control) groupDeadLetters(
	ctx context.Context, filter DeadLetterFilter,
) (map[board.Place]*deadLetterGroup, error) {
	state, err := c.State(ctx)
	if err != nil {
		return nil, err
	}
	groups := map[board.Place]*deadLetterGroup{}
	seen := map[DeadLetterIdentity]bool{}
	for letter, err := range c.openDeadLetters(ctx, 0) {
		if err != nil {
			return nil, err
		}
		// A selected letter's repeats are closed with it, though a filter by id does not name them.
		repeated := seen[letter.Identity()]
		if !repeated && !filter.selects(&letter) {
			continue
		}
		place := board.Place{Sink: letter.Sink, Table: letter.name}
		if groups[place] == nil {
			groups[place] = &deadLetterGroup{table: c.retryableTable(state, place)}
		}
		group := groups[place]
		group.ids = append(group.ids, letter.ID)
		if repeated {
			continue
		}
		seen[letter.Identity()] = true
		group.count++
		if group.table == nil {
			continue
		}
		if key := c.keyOf(letter, group.table); key != nil {
			group.keys = append(group.keys, key)
		}
	}
	return groups, nil
}

// retryableTable returns the table as its sink has it, or nil if no read would reach that sink.
func (c *Control) retryableTable(state *checkpoint.State, place board.Place) *checkpoint.Table {
	t := state.Tables[place.Table]
	if t == nil || !t.Captured || t.Definition == nil || t.Marker == nil {
		return nil
	}
	switch own := c.newObservations(place.Sink, t); {
	case len(own) == 0:
		return nil
	case lacksTopic(own[0].table):
		return t
	default:
		return own[0].table
	}
}

// DiscardDeadLetters closes letters without changing a target, which from then on is known to differ.
// They stay in their topic.
func (c *Control) DiscardDeadLetters(ctx context.Context, filter DeadLetterFilter) (result Resolution, _ error) {
	groups, err := c.groupDeadLetters(ctx, filter)
	if err != nil {
		return result, err
	}
	for place, group := range groups {
		if err := c.noteDiscarded(ctx, place, group); err != nil {
			return result, err
		}
		if err := c.resolve(ctx, group.ids); err != nil {
			return result, err
		}
		result.Resolved += group.count
	}
	return result, nil
}

// noteDiscarded records that the target differs: on the board, where a comparison can clear that, or else in
// the bookkeeping. It passes over letters that name no row, as nothing says that they were changes at all.
func (c *Control) noteDiscarded(ctx context.Context, place board.Place, group *deadLetterGroup) error {
	if len(group.keys) == 0 {
		return nil
	}
	all := c.newObservations(place.Sink, group.table)
	if len(all) == 0 {
		return nil
	}
	if o := all[0]; c.whyNotCompared(o) != "" {
		return c.Sinks[o.Sink].Amend(ctx, o.route, func(state *sink.TargetState) {
			state.Diverge(sink.Divergence{
				Kind: problem.RowsLost, Through: group.table.Marker.Version,
				Reason: "dead letters were discarded, so their changes were not applied",
			})
		})
	}
	notes, err := c.Board.Read(ctx)
	if err != nil {
		return err
	}
	d := cmp.Or(notes.Places[place].Differs(), &board.Difference{})
	d.Time = time.Now()
	d.Discarded += len(group.keys)
	for _, key := range group.keys {
		d.Keys.Add(key)
	}
	return c.Board.Post(ctx, board.Note{Place: place, Difference: d})
}

// RetryDeadLetters has capture read the letters' rows again. Sending the records themselves again
// could put an old value over a newer one.
func (c *Control) RetryDeadLetters(ctx context.Context, filter DeadLetterFilter) (result Resolution, _ error) {
	if err := c.needSource("dlq retry"); err != nil {
		return result, usageErrorf("%v, after binwake dlq discard has closed the letters", err)
	}
	groups, err := c.groupDeadLetters(ctx, filter)
	if err != nil {
		return result, err
	}
	for place, group := range groups {
		if group.table == nil {
			result.Kept += group.count
			continue
		}
		progress, err := c.retry(ctx, place, group)
		if err != nil {
			return result, err
		}
		if err := c.resolve(ctx, group.ids); err != nil {
			return result, err
		}
		result.Resolved += group.count
		result.Resyncs = append(result.Resyncs, progress)
	}
	return result, nil
}

// retry reads the whole table if a letter names no row, or if they are too many to ask for one by one.
func (c *Control) retry(ctx context.Context, place board.Place, group *deadLetterGroup) (ResyncProgress, error) {
	plan := resyncPlan{table: group.table, sinks: c.newObservations(place.Sink, group.table)}
	if _, err := c.observe(ctx, plan.sinks); err != nil {
		return ResyncProgress{}, err
	}
	if group.count <= repairLimit {
		var err error
		plan.keys, err = c.sourceKeys(ctx, plan.sinks[0], group.keys)
		if err != nil {
			return ResyncProgress{}, err
		}
	}
	if len(plan.keys) == group.count {
		return c.startResync(ctx, plan, Resync{}, request.Resync{Exact: true, SinksOnly: true})
	}
	plan.keys = nil
	return c.startResync(ctx, plan, Resync{}, request.Resync{SinksOnly: true})
}

// resolve closes letters, by a note on the control topic.
func (c *Control) resolve(ctx context.Context, ids []int64) error {
	slices.Sort(ids)
	var spans []request.Span
	for _, id := range ids {
		if last := len(spans) - 1; last >= 0 && spans[last].End == id {
			spans[last].End++
		} else {
			spans = append(spans, request.Span{Start: id, End: id + 1})
		}
	}
	const spansPerRecord = 10_000
	for some := range slices.Chunk(spans, spansPerRecord) {
		resolved := &request.Resolved{Topic: c.Cluster.DeadLetters, Spans: some}
		if _, err := c.send(ctx, request.Request{Resolved: resolved}); err != nil {
			return err
		}
	}
	return nil
}
