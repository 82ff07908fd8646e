package poller

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/binwake/binwake/internal/sink"
)

const (
	// concurrency is how many invocations run at once in each lane, apart from stalled ones.
	concurrency = 4
	// lightConcurrency is how many run at once with the light ones, which mostly wait for the network.
	lightConcurrency = 16
	// rushConcurrency is how many first tries run at once, for rushTime after one has met a lock.
	rushConcurrency = 24
	rushTime        = 5 * time.Second
	// invocationLimit stands in for a function's timeout. It is shorter than that of a deployed one.
	invocationLimit = time.Minute
	// stallTime is how long an invocation may take before its table steps out of the others' way.
	stallTime = 2 * time.Second
	// hurriedTries is how often a batch is tried in a hurry. After that, patientTries of such batches at a time
	// may wait long for a lock, or an ALTER would never get a table that is always being read.
	hurriedTries = 2
	patientTries = 2
)

// lanes keeps the tables that fail out of the way of those that do not, and the locked ones out of the way of both.
type lanes struct {
	first, failing, locked lane
	// patient holds a token for each invocation that may wait long.
	patient chan struct{}
}

func newLanes() *lanes {
	return &lanes{
		first: lane{width: concurrency}, failing: lane{width: concurrency}, locked: lane{width: concurrency},
		patient: make(chan struct{}, patientTries),
	}
}

// invoke calls the handler until it succeeds, and reports whether it did before ctx ended.
// It is given the place of the first try.
func (w *worker) invoke(ctx context.Context, b *batch, leave func()) bool {
	stall, resume := w.watchForStall()
	defer resume()
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval = 100 * time.Millisecond
	pause.MaxInterval = 5 * time.Second
	var reported string
	var lastReport time.Time
	err := w.callInLane(ctx, b, leave)
	if errors.Is(err, sink.ErrLocked) {
		w.poller.lanes.first.rush()
		stall()
	}
	for failures := 1; err != nil && ctx.Err() == nil; failures++ {
		if errors.Is(err, sink.ErrUnfinished) {
			pause.Reset() // a long marker has got further, which is no failure
		} else if err.Error() != reported || time.Since(lastReport) > time.Minute {
			reported = err.Error()
			lastReport = time.Now()
			w.Log.Warn("applying records failed; retrying", "error", reported)
		}
		select {
		case <-time.After(pause.NextBackOff()):
			err = w.retry(ctx, b, err, failures)
		case <-ctx.Done():
		}
	}
	if err == nil && reported != "" {
		w.Log.Info("applying records again")
	}
	return err == nil
}

// watchForStall has the worker count as stalled after stallTime or once stall is called, until resume is.
func (w *worker) watchForStall() (stall, resume func()) {
	var once sync.Once
	stalled := false
	stall = func() {
		once.Do(func() {
			stalled = true
			w.setStalled(true)
		})
	}
	slow := time.AfterFunc(stallTime, stall)
	return stall, func() {
		slow.Stop()
		once.Do(func() {}) // this waits for a stall that has begun, and forbids a later one
		if stalled {
			w.setStalled(false)
		}
	}
}

// retry tries a batch again, in the lane that suits its last failure.
func (w *worker) retry(ctx context.Context, b *batch, last error, failures int) error {
	lanes := w.poller.lanes
	if failures >= hurriedTries {
		select {
		case lanes.patient <- struct{}{}:
			defer func() { <-lanes.patient }()
			return w.call(ctx, b)
		default:
		}
	}
	lane := &lanes.failing
	if errors.Is(last, sink.ErrLocked) {
		lane = &lanes.locked
	}
	// A table whose trouble is brief goes ahead of those that have been stuck for long.
	const lastRank = 4
	leave, entered := lane.enter(ctx, turn{rank: min(failures, lastRank)})
	if !entered {
		return ctx.Err()
	}
	return w.callInLane(ctx, b, leave)
}

// callInLane is a hurried call, which gives up its place when it ends or stalls.
func (w *worker) callInLane(ctx context.Context, b *batch, leave func()) error {
	defer leave()
	slow := time.AfterFunc(stallTime, leave)
	defer slow.Stop()
	return w.call(sink.Hurry(ctx), b)
}

func (w *worker) call(ctx context.Context, b *batch) error {
	ctx, cancel := context.WithTimeout(ctx, invocationLimit)
	defer cancel()
	_, err := w.Handler.Invoke(ctx, b.payload)
	return err
}
