package control

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/kafka/board"
)

// standstill is how long a sink with records to apply has stood at one point of a table.
type standstill struct {
	// Stall leaves out the time in which the table only waited its turn.
	board.Stall
	began time.Time
	// queued says that the last look found it waiting its turn.
	queued bool
}

// noteQueues brings the standstills up to date. A sink takes few tables at a time, so among thousands one
// may wait for minutes. That is no stall for as long as the sink gets to others that have waited as long.
func (w *watchdog) noteQueues(all []*observation) {
	now := time.Now()
	for _, own := range bySink(all) {
		served := now // when the longest of the waits began that have ended
		for _, o := range own {
			s := &w.places[o.Place].standstill
			point := o.progressToken()
			if o.due() && s.Point == point {
				continue
			}
			// The end of a true stall says nothing of a queue.
			if s.Point != "" && o.err == nil && now.Sub(s.Since) <= w.stallLimit() && s.began.Before(served) {
				served = s.began
			}
			*s = standstill{}
			if o.due() {
				*s = standstill{Stall: board.Stall{Point: point, Since: now}, began: now}
			}
		}
		for _, o := range own {
			s := &w.places[o.Place].standstill
			s.queued = now.Sub(served) >= w.stallNotice() && !s.began.Before(served)
			if s.queued {
				s.Since = now
			}
		}
	}
}

// postQueues keeps status from taking the tables that wait for their first turn for ones that nothing reads.
func (w *watchdog) postQueues(ctx context.Context, all []*observation) (err error) {
	waits := func(o *observation) bool { return o.neverRead() && w.places[o.Place].standstill.queued }
	for name, own := range bySink(all) {
		if slices.ContainsFunc(own, waits) {
			note := board.Note{Place: board.Place{Sink: name}, Queue: &board.Queue{Moved: time.Now()}}
			err = errors.Join(err, w.Board.Post(ctx, note))
		}
	}
	return err
}

// stallNotice is how long a stall has lasted when it is posted. That is well before it counts as one, so
// that status can tell to the second.
func (w *watchdog) stallNotice() time.Duration { return min(w.stallLimit(), unreadLimit) / 4 }

func (w *watchdog) noteStall(ctx context.Context, o *observation, memory *watched) error {
	stall := memory.standstill.Stall
	posted := o.notes.Stall != nil && o.notes.Stall.Point == stall.Point
	if posted || time.Since(stall.Since) < w.stallNotice() {
		return nil
	}
	return w.Board.Post(ctx, board.Note{Place: o.Place, Stall: &stall})
}
