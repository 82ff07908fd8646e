package sink

import (
	"context"
	"errors"
	"time"
)

// ErrUnfinished ends an invocation that has committed part of a long marker. It is no failure:
// the batch comes again, and goes on from there.
var ErrUnfinished = errors.New("a long marker goes on in the next invocation")

// Yield is called after a slice of work was committed. It returns ErrUnfinished unless there is ample time for another.
func Yield(ctx context.Context, lastSlice time.Duration) error {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < 3*lastSlice+time.Second {
		return ErrUnfinished
	}
	return nil
}
