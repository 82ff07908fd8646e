package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/capture/privacy"
	"github.com/binwake/binwake/internal/capture/publish"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/source"
)

// A fault stays in its table. A table that cannot be published at all is held: capture follows its
// definition, passes over its rows, and reads all of them again once the cause is gone. For one
// change that cannot be published, the table queues a read of that row, which fails until it can.

// A held table is tried again after a pause, which doubles each time.
const (
	firstHoldPause   = 2 * time.Second
	longestHoldPause = 30 * time.Second
)

// faultOf returns the problem behind an error that concerns one table alone, and nil for any other.
func faultOf(err error) *problem.Problem {
	if !errors.As(err, new(*publish.RefusedError)) {
		return nil
	}
	return problem.Of(err, problem.TableHeld, "change the table or its settings; capture goes on by itself")
}

// hold stops publishing a table.
func (e *engine) hold(t *table, fault *problem.Problem) {
	if t.Held == nil || t.Held.Reason != fault.Reason {
		e.Log.Error("a table is held; the others go on", "table", t.Name.String(), "error", fault.Error())
	}
	e.stopJob(t)
	t.Held = fault
	t.channel = nil
	t.holdPause = min(max(firstHoldPause, 2*t.holdPause), longestHoldPause)
	e.held[t] = time.Now().Add(t.holdPause)
	e.store(t)
}

// isolate runs work on one table, and holds the table if the work panics.
func (e *engine) isolate(t *table, work func() error) error {
	defer func() {
		if cause := recover(); cause != nil {
			e.hold(t, e.panicProblem(cause))
		}
	}()
	return work()
}

// panicProblem logs a panic, and describes it.
func (s *Service) panicProblem(cause any) *problem.Problem {
	s.Log.Error("capture has met a bug", "panic", fmt.Sprintf("%T", cause), "stack", string(debug.Stack()))
	return problem.New(problem.TableHeld, "capture has met a bug, whose place is in its log",
		"report it, and leave the table out with source.exclude_tables until it is fixed")
}

// retryHeld tries the held tables whose pause is over.
func (e *engine) retryHeld(ctx context.Context) (err error) {
	for t, due := range e.held {
		if time.Now().Before(due) {
			continue
		}
		effect := source.Effect{Name: t.Name, Table: t.Definition}
		if t.Unreadable != nil {
			effect.Table, err = e.readAhead(ctx, t)
			if err != nil {
				return err
			}
		}
		if err := e.redefine(ctx, t, effect); err != nil {
			return err
		}
		if err := e.commitIfDue(ctx); err != nil {
			return err
		}
	}
	return nil
}

// open gives a captured table its topics and its channel, or returns why it has to be held.
func (e *engine) open(ctx context.Context, t *table, verdict *privacy.Verdict) (fault *problem.Problem, err error) {
	if fault := cmp.Or(t.Unreadable, verdict.Unclear); fault != nil {
		return fault, nil
	}
	if t.Definition != nil && t.Topic.Name == "" || t.Held != nil && t.Topic.Name != "" {
		_, err = e.openTopics(ctx, t)
	}
	if err == nil && t.Definition != nil {
		t.channel, err = e.producer.Channel(t.Table, t.Definition, verdict.Settings)
	}
	if fault := faultOf(err); fault != nil {
		return fault, nil
	}
	return nil, err
}

// queueRetry has a row read again whose change could not be published. The fault shows until that has worked.
func (e *engine) queueRetry(t *table, c *change.Change, fault *problem.Problem) {
	e.queueKeys(t, checkpoint.Job{Reason: "a change could not be published", Exact: true, Fault: fault}, t.shown(c))
}
