package web

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
)

// action is a kind of job.
type action string

const (
	verify       action = "verify"
	repair       action = "repair"
	dryRun       action = "dry run"
	resync       action = "resync"
	cancelResync action = "cancel resync"
	retry        action = "retry"
	retryAll     action = "retry all"
	discard      action = "discard"
	discardAll   action = "discard all"
	accept       action = "accept"
	undoAccept   action = "undo accept"
	pause        action = "pause"
	resume       action = "resume"
)

// compares reports whether it reads a table and its copies in this process.
func (a action) compares() bool { return a == verify || a == repair || a == dryRun }

// worker carries out one order.
type worker struct {
	order
	control func() *control.Control
	report  func(progress)
}

// method returns what carries out an action, or nil if there is no such action.
func (a action) method() func(worker, context.Context) (result, error) {
	switch a {
	case verify, repair:
		return worker.verify
	case dryRun:
		return worker.dryRun
	case resync:
		return worker.resync
	case cancelResync:
		return worker.cancelResync
	case retry, retryAll:
		return worker.retry
	case discard, discardAll:
		return worker.discard
	case accept, undoAccept:
		return worker.accept
	case pause, resume:
		return worker.pause
	}
	return nil
}

// check refuses an order that could never be carried out.
func (s *site) check(o order) error {
	switch {
	case o.Action.method() == nil:
		return config.Mistake("reload the page", "there is no action %q", o.Action)
	case o.Action == pause || o.Action == resume:
		return s.checkRunsSinks()
	case o.Table == "" && o.Action != retryAll && o.Action != discardAll:
		return config.Mistake("name one", "%s needs a table", o.Action)
	}
	return nil
}

// carryOut returns only once the picture shows what the job has done, so that the two never disagree.
func (s *site) carryOut(ctx context.Context, o order, report func(progress)) result {
	s.log.Info("the web page has started a job", "action", o.Action, "table", o.Table, "sink", o.Sink)
	ended, err := o.Action.method()(worker{o, s.Control, report}, ctx)
	switch {
	case err != nil && ctx.Err() != nil, errors.Is(err, control.ErrCancelled):
		ended = result{state: jobCancelled}
	case err != nil:
		ended = result{state: jobFailed, lines: append(ended.lines, err.Error())}
	}
	report(progress{Text: "waiting for a new status", pastCancelling: true})
	looked := o.Table
	if s.monitor.current().row(looked) == nil {
		looked = everything
	}
	s.monitor.outdate(looked)
	_ = s.monitor.refresh(s.crew.ctx, looked, freshFor) // the page shows a look's error by itself
	return ended
}

// step is one call of a job, which a reload does not end.
func (w worker) step(call func(*control.Control) error) error { return outlastReloads(w.control, call) }

func (w worker) pause(ctx context.Context) (result, error) {
	err := w.step(func(c *control.Control) error {
		return c.Pause(ctx, control.Pause{Sink: w.Sink, Table: w.Table, Paused: w.Action == pause})
	})
	return result{state: jobDone}, err
}

func (w worker) accept(ctx context.Context) (result, error) {
	var all []control.Acceptance
	err := w.step(func(c *control.Control) (err error) {
		all, err = c.Accept(ctx, control.Accept{Table: w.Table, Sink: w.Sink, Undo: w.Action == undoAccept})
		return err
	})
	ended := result{state: jobDone}
	for _, a := range all {
		switch {
		case w.Action == undoAccept:
			ended.tell(a.Sink, "nothing is accepted any more")
			continue
		case len(a.Accepted) == 0:
			ended.tell(a.Sink, "no difference is known that can be accepted")
		default:
			ended.tell(a.Sink, "accepted "+strings.Join(a.Accepted, "; "))
		}
		for _, left := range a.Remaining {
			ended.fail(a.Sink, "this cannot be accepted: "+left.Error())
		}
	}
	return ended, err
}

func (w worker) letters() control.DeadLetterFilter {
	filter := control.DeadLetterFilter{Table: w.Table, Sink: w.Sink, Before: w.Before}
	if w.Action == retry || w.Action == discard {
		filter.IDs = []int64{w.Letter}
	}
	return filter
}

var errNoLetter = errors.New("no such dead letter is open; someone may have retried or discarded it")

func (w worker) discard(ctx context.Context) (result, error) {
	var closed control.Resolution
	err := w.step(func(c *control.Control) (err error) {
		closed, err = c.DiscardDeadLetters(ctx, w.letters())
		return err
	})
	switch {
	case err != nil:
		return result{}, err
	case closed.Resolved == 0:
		return result{}, errNoLetter
	}
	line := fmt.Sprintf("Discarded %d dead letters. Their changes stay unapplied.", closed.Resolved)
	return result{state: jobDone, lines: []string{line}}, nil
}

// retry ends once the sinks have dealt with the rows, as only that shows whether it has worked.
func (w worker) retry(ctx context.Context) (result, error) {
	var closed control.Resolution
	err := w.step(func(c *control.Control) (err error) {
		closed, err = c.RetryDeadLetters(ctx, w.letters())
		return err
	})
	switch {
	case err != nil:
		return result{}, err
	case closed.Resolved+closed.Kept == 0:
		return result{}, errNoLetter
	}
	ended := result{state: jobDone}
	if closed.Kept > 0 {
		const kept = "%d are kept, as capture has no such table or their sink no longer applies it; Discard closes them"
		ended.fail("", fmt.Sprintf(kept, closed.Kept))
	}
	for _, begun := range closed.Resyncs {
		if _, err := w.follow(ctx, begun, &ended); err != nil {
			return ended, err
		}
	}
	if ended.state == jobDone {
		ended.tell("", fmt.Sprintf("The rows of %d dead letters were read again, and applied.", closed.Resolved))
	}
	return ended, nil
}

// tell adds a line, about one sink unless its name is empty.
func (r *result) tell(sink, text string) {
	if sink != "" {
		text = sink + ": " + text
	}
	r.lines = append(r.lines, text)
}

func (r *result) fail(sink, reason string) {
	r.state = jobFailed
	r.tell(sink, reason)
}

// explain adds the reason of a table's first dead letter from an id on, if there is one.
func (w worker) explain(ctx context.Context, ended *result, table, sink string, from int64) {
	letters, _ := w.control().DeadLetters(ctx, control.DeadLetterFilter{Table: table, Sink: sink, From: from, Limit: 1})
	for _, letter := range letters {
		ended.tell(sink, fmt.Sprintf("the row %s was refused: %s", letter.Key, letter.Reason))
	}
}
