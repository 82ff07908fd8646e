// Package sqlsink is the protocol by which records are applied to a target with transactions. It
// holds no SQL: a Dialect carries out each step on its engine.
//
// Rows and their bookkeeping commit together, so the fence is exact. A row is never written over a
// row with another key, and a marker runs only once every partition has reached it. A batch goes
// through these steps:
//
//  1. Fence: leave out the records that were dealt with before (apply.go).
//  2. Merge: keep the last change to each key (merge.go).
//  3. Screen: hold the changes that would harm someone else's row (screen.go).
//  4. Write, and find by halving any row that the target refuses (write.go).
//  5. Park the rows that wait for a unique value, or for a marker (park.go).
//  6. Barrier: run the markers that are due, and then the rows behind them (barrier.go).
//
// A large batch goes through the first four in slices, side by side (slice.go).
// Under `mode: history`, step 4 writes every change as a version, and not only the last (history.go).
//
// The tests here prove it on a dialect in memory, and those in tests/apply on a real server.
package sqlsink

import (
	"context"
	"errors"
	"sync"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// maxRetries bounds how often one invocation begins a batch again.
const maxRetries = 5

// Sink is a sink.Sink over a Dialect.
type Sink struct {
	cfg     *config.Sink
	dialect Dialect
	// conflicted holds the IDs of the routes whose rows have met in a unique value.
	conflicted sync.Map
	// dependents holds, by route ID, the *dependents that were last seen.
	dependents sync.Map
	// surveyed holds, by route ID, the *parsedState that a survey last read.
	surveyed sync.Map
	// reserved holds, by route ID, the time.Time of the last look at its table's counters.
	reserved sync.Map
	// unsliced holds, by route ID, the time.Time at which slices last failed, or would have.
	unsliced sync.Map
}

// New makes a sink of a dialect.
func New(cfg *config.Sink, dialect Dialect) *Sink { return &Sink{cfg: cfg, dialect: dialect} }

// Close implements sink.Sink.
func (s *Sink) Close() { s.dialect.Close() }

// Apply implements sink.Sink. The first try locks only the batch's own partitions, so that others
// can be applied beside it. If that is not enough, the batch starts again with all locks.
func (s *Sink) Apply(ctx context.Context, batch *sink.Batch) (sink.Result, error) {
	r := s.newRun(batch)
	r.exclusive = batch.NoBookkeeping
	err := r.locked(ctx, r.apply)
	for retry := 0; retry < maxRetries && s.canRetry(err); retry++ {
		failure := err
		r = s.newRun(batch)
		r.exclusive = true
		err = r.locked(ctx, func(ctx context.Context) error {
			if err := r.repair(ctx, failure); err != nil {
				return err
			}
			return r.apply(ctx)
		})
	}
	if err != nil {
		r.session.DropPlan() // the cure may be a change to the table
		err = r.explain(ctx, err)
	}
	return r.committed, err
}

func (s *Sink) canRetry(failure error) bool {
	return errors.Is(failure, ErrNeedsAllLocks) || s.faultOf(failure) == Repairable
}

// repair changes what kept the target from taking a batch, if it was more than a lack of locks.
func (r *Run) repair(ctx context.Context, failure error) error {
	if errors.Is(failure, ErrNeedsAllLocks) {
		return nil
	}
	r.session.DropPlan()
	return r.session.Repair(ctx, failure)
}

// explain gives an error its table and its cure, unless it needs none or has both.
func (r *Run) explain(ctx context.Context, err error) error {
	p, isProblem := errors.AsType[*problem.Problem](err)
	if isProblem && p.Kind == problem.Trigger || errors.Is(err, sink.ErrUnfinished) {
		return err
	}
	return r.session.Explain(ctx, err)
}
