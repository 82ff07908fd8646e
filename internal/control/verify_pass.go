package control

import (
	"cmp"
	"context"
	"time"

	"github.com/binwake/binwake/internal/control/verify"
	"github.com/binwake/binwake/internal/kafka/board"
	"github.com/binwake/binwake/internal/sink"
)

// Pass is one walk over all rows. It can clear only a divergence that was known before it began.
type Pass struct {
	Began time.Time `json:"began"`
	// Divergence is a fingerprint of what the bookkeeping knew to differ then, and Gap names the records that were lost.
	Divergence string `json:"doubts,omitempty"`
	Gap        string `json:"gap,omitempty"`
	// Searched is the least reach within which extra rows were looked for.
	Searched sink.Reach `json:"searched"`
	// Second says that it follows one during which a divergence was noted.
	Second bool `json:"second,omitempty"`
}

func (c *comparer) beginPass(ctx context.Context) error {
	o := c.observed
	began := time.Now()
	c.readBookkeeping(ctx, o)
	if o.err != nil {
		return o.err
	}
	// Only Kafka's offsets tell records that are lost from ones that are still to come.
	if !o.reached(o.goal()) {
		if _, err := c.observe(ctx, []*observation{o}); err != nil {
			return err
		}
	}
	c.Pass = Pass{
		Began: began, Divergence: o.bookkeeping.Fingerprint(), Gap: o.gap(), Searched: sink.AllRows,
		Second: c.Pass.Second,
	}
	return nil
}

// conclude records a pass that has ended, and reports whether the comparison has.
func (c *comparer) conclude(ctx context.Context) (finished bool, err error) {
	if c.Remaining() > 0 {
		c.noteUnrecorded(c.postRemaining(ctx))
		return true, nil
	}
	if err := c.prepare(ctx); err != nil {
		return false, err
	}
	o := c.observed
	if c.Unsorted > 0 {
		c.Pass.Searched = sink.WrittenRows
	}
	switch divergence := o.bookkeeping.Fingerprint(); {
	case divergence == "" || o.bookkeeping.Resyncing:
	case divergence == c.Pass.Divergence:
		c.noteUnrecorded(c.clearDivergence(ctx))
	case !c.Pass.Second:
		// A repair's own records show the sink what it had lost, and that takes another pass to clear.
		c.Pass = Pass{Second: true}
		c.Cursor = verify.Cursor{}
		c.Rows, c.Unsettled, c.Unsorted, c.Accepted = 0, 0, 0, 0
		return false, nil
	}
	// A row that never settled was rewritten at each look, so no earlier difference in it can have lasted.
	err = c.postVerified(ctx, o, func(p *board.Verified) {
		p.Covers = later(c.Pass.Began, c.Found.Time)
		p.Gap = ""
		// A lost record may have been a delete, so the gap is harmless only if extra rows would have been found.
		if c.Pass.Searched == sink.AllRows || o.bookkeeping.Ownership.Tracked {
			p.Gap = c.Pass.Gap
		}
		if c.Equal() {
			p.Equal = c.Pass.Began
		}
	})
	c.noteUnrecorded(err)
	return true, nil
}

// postRemaining takes out of the board's difference what a repair has mended.
func (c *comparer) postRemaining(ctx context.Context) error {
	remaining := &c.Found
	if c.Repaired > 0 {
		remaining = &c.Unrepaired
	}
	return c.Board.Post(ctx, board.Note{Place: c.observed.Place, Difference: remaining})
}

// noteUnrecorded keeps an error of writing in the result, so that a user who may only read can still compare.
func (c *comparer) noteUnrecorded(err error) {
	if err != nil {
		c.Unrecorded = err.Error()
	}
}

// clearDivergence clears what the pass has disproved, unless the sink has noted more meanwhile.
func (c *comparer) clearDivergence(ctx context.Context) error {
	o := c.observed
	searched := c.Pass.Searched
	if searched == sink.NoRows { // the target is meant to keep every row
		searched = sink.AllRows
	}
	return c.Sinks[o.Sink].Amend(ctx, o.route, func(state *sink.TargetState) {
		if state.Fingerprint() == c.Pass.Divergence {
			state.ClearVerified(o.bookkeeping.Ownership, searched)
		}
	})
}

// postVerified changes a place's note of its last clean comparison.
// Its times never go back, as a long pass may end after a later one.
func (c *Control) postVerified(ctx context.Context, o *observation, edit func(*board.Verified)) error {
	note := board.Note{Place: o.Place, Verified: &board.Verified{}}
	known, err := c.Board.Get(ctx, note)
	if err != nil {
		return err
	}
	before := *cmp.Or(known.Verified, note.Verified)
	if before.Token != o.bookkeeping.Token {
		before.Equal = time.Time{}
		before.Token = o.bookkeeping.Token
	}
	after := before
	edit(&after)
	after.Equal = later(before.Equal, after.Equal)
	after.Covers = later(before.Covers, after.Covers)
	note.Verified = &after
	return c.Board.Post(ctx, note)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
