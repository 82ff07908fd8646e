package sqlsink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

const (
	// LockWait is how long Lock waits for another run, unless it is in a hurry.
	LockWait = 10 * time.Second
	// AnswerWait is how long the target may take to answer Lock's request, or a slice's first.
	AnswerWait = LockWait + 2*time.Second

	unreachableCure = "check that its server is running"
)

// Unreachable is Connect's error if it gets no connection.
func Unreachable(err error) error { return problem.Of(err, problem.TargetUnreachable, unreachableCure) }

// Unanswered is Lock's error if its connection fails. The protocol then tries another.
func Unanswered(err error) error {
	return problem.Wrap(problem.TargetUnreachable, unansweredError{err}, unreachableCure)
}

type unansweredError struct{ cause error }

func (e unansweredError) Error() string { return fmt.Sprint("the target does not answer: ", e.cause) }
func (e unansweredError) Unwrap() error { return e.cause }

// lock takes the run's locks. Unlock has to follow, whatever it returns.
func (r *Run) lock(ctx context.Context) error {
	err := r.connectAndLock(ctx)
	if errors.As(err, new(unansweredError)) && ctx.Err() == nil {
		// A connection may have died unnoticed while the function was frozen.
		r.session.Unlock(ctx, err)
		err = r.connectAndLock(ctx)
	}
	return err
}

func (r *Run) connectAndLock(ctx context.Context) error {
	if err := r.session.Connect(ctx); err != nil {
		return err
	}
	return r.session.Lock(ctx, r.locks())
}

// LockWaitOf is how long Lock waits for another run.
func LockWaitOf(ctx context.Context) time.Duration {
	if sink.IsHurried(ctx) {
		return time.Second
	}
	return LockWait
}
