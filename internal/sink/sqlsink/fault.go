package sqlsink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/sink"
)

// Fault is what the protocol needs to know of an error.
type Fault int

// The faults.
const (
	// Other ends the invocation, and the batch comes again.
	Other Fault = iota
	// BadRow is the refusal of some row's values or key. That row becomes a dead letter.
	BadRow
	// Conflict is an Upsert's meeting with another key's row in a unique value. That row is parked.
	Conflict
	// Misfit is a plan's finding that the target lacks a table, column or key that records need.
	Misfit
	// Missing is a statement's finding that a table is not there.
	Missing
	// Denied is a refused login, or the lack of a privilege.
	Denied
	// Locked is a wait for someone else's lock that was given up.
	Locked
	// Repairable may pass if the batch starts again with all locks, after Schema.Repair. A deadlock is one.
	Repairable
)

var (
	// ErrNeedsAllLocks ends a run that holds only its own partitions' locks, so that it starts again with all.
	ErrNeedsAllLocks = errors.New("the batch needs all of the table's locks")
	// ErrBusy says that another run holds a lock.
	ErrBusy = fmt.Errorf("another invocation is still at work on the table, perhaps on an ALTER: %w", sink.ErrUnfinished)
	// ErrBadRecord says that a record's columns do not fit its own table's definition.
	ErrBadRecord = errors.New("the record is malformed")
	// ErrNullKey rejects a record whose key cannot be matched.
	ErrNullKey = errors.New("the record's key holds a NULL, which matches no row")
)

func (s *Sink) faultOf(err error) Fault {
	if err == nil {
		return Other
	}
	return s.dialect.Classify(err)
}

// blamesKey reports whether a statement failed over one of the keys that it lists.
func (r *Run) blamesKey(err error) bool {
	return err != nil && (r.sink.faultOf(err) == BadRow || errors.As(err, new(referencedError)))
}

// attempt runs statements whose failure the batch has to survive. Where a failed statement leaves the
// transaction as it was, that costs nothing. Elsewhere a savepoint costs two round trips, so the first try sets none.
func (r *Run) attempt(ctx context.Context, work func() error) error {
	if !r.inTransaction || !r.sink.dialect.AbortsOnError() {
		return work()
	}
	if r.exclusive {
		return r.atomically(ctx, "attempt", work)
	}
	err := work()
	if r.sink.faultOf(err) != Missing && !r.blamesKey(err) {
		return err
	}
	r.session.DropPlan() // a row is blamed only under a plan that is as new as the run
	r.noteSliced(err)
	return ErrNeedsAllLocks
}

// atomically undoes all of work if it fails in a way that the transaction may go on from.
func (r *Run) atomically(ctx context.Context, savepoint string, work func() error) error {
	if err := r.session.Savepoint(ctx, savepoint); err != nil {
		return err
	}
	failure := work()
	if failure == nil {
		return r.session.Release(ctx, savepoint)
	}
	if fault := r.sink.faultOf(failure); fault == Conflict || fault == Missing || r.blamesKey(failure) {
		if err := r.session.RollbackTo(ctx, savepoint); err != nil {
			return err
		}
	}
	return failure
}

// maxStatementKeys keeps a list of keys within what a server's optimizer looks up one by one.
const maxStatementKeys = 500

// bisect tries items some at a time. It halves those that fail over one of them, and blames that one.
func bisect[T any](ctx context.Context, r *Run, items []T, try func([]T) error, blame func(T, error) error) error {
	for some := range slices.Chunk(items, maxStatementKeys) {
		err := r.attempt(ctx, func() error { return try(some) })
		switch half := len(some) / 2; {
		case !r.blamesKey(err):
		case half == 0:
			err = blame(some[0], err)
		default:
			err = bisect(ctx, r, some[:half], try, blame)
			if err == nil {
				err = bisect(ctx, r, some[half:], try, blame)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
