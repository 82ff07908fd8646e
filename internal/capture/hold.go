package capture

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/checkpoint"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/ddl"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/publish"
	"github.com/binwake/binwake/internal/transform"
)

// A fault stays in its table. A table that cannot be published at all is held: capture follows its
// definition, passes over its rows, and reads all of them again once the cause is gone. For one
// change that cannot be published, the table owes a read of that row, which fails until it can.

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
	e.stopReading(t)
	t.Held, t.channel = fault, nil
	t.holdPause = min(max(firstHoldPause, 2*t.holdPause), longestHoldPause)
	e.held[t] = time.Now().Add(t.holdPause)
	e.store(t)
}

// contain runs work on one table, and holds the table if the work panics.
func (e *engine) contain(t *table, work func() error) error {
	defer func() {
		if cause := recover(); cause != nil {
			e.hold(t, e.bug(cause))
		}
	}()
	return work()
}

// bug logs a panic, and describes it.
func (s *Service) bug(cause any) *problem.Problem {
	s.Log.Error("capture has met a bug", "panic", fmt.Sprintf("%T", cause), "stack", string(debug.Stack()))
	return problem.New(problem.TableHeld, "capture has met a bug, whose place is in its log", "report it, and leave the table out with source.exclude_tables until it is fixed")
}

// retryHeld tries the held tables whose pause is over.
func (e *engine) retryHeld(ctx context.Context) (err error) {
	for t, due := range e.held {
		if time.Now().Before(due) {
			continue
		}
		effect := ddl.Effect{Name: t.Name, Table: t.Definition}
		if t.Unreadable != nil {
			if effect.Table, err = e.lookAhead(ctx, t); err != nil {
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
func (e *engine) open(ctx context.Context, t *table) (fault *problem.Problem, err error) {
	if t.Unreadable != nil {
		return t.Unreadable, nil
	}
	if t.Definition != nil && t.Topic.Name == "" || t.Held != nil && t.Topic.Name != "" {
		_, err = e.producer.OpenTopics(ctx, t.Table, e.topicNames())
	}
	if err == nil && t.Definition != nil {
		t.channel, err = e.producer.Channel(t.Table, t.Definition)
	}
	if fault := faultOf(err); fault != nil {
		return fault, nil
	}
	if err != nil {
		return nil, err
	}
	return e.checkExposed(t), nil
}

// noteRenames keeps track of the hidden columns that the source has renamed.
func (e *engine) noteRenames(t *table, old *change.Table, renamed []change.Rename) {
	for i := range t.Exposed {
		t.Exposed[i].To = change.NewName(renamed, t.Exposed[i].To)
	}
	for _, r := range renamed {
		if old != nil && namesHidden(old, e.Config.Table(t.Name), r.From) {
			t.Exposed = append(t.Exposed, r)
		}
	}
}

// namesHidden reports whether the settings hide a column by its name.
func namesHidden(definition *change.Table, settings config.Table, column string) bool {
	plan, err := transform.New(definition, config.Table{Transforms: settings.Transforms})
	return change.ContainsName(settings.ExcludeColumns, column) || err == nil && plan.Hides(column)
}

// checkExposed refuses a rename that would bring a hidden column to light.
func (e *engine) checkExposed(t *table) *problem.Problem {
	t.Exposed = slices.DeleteFunc(t.Exposed, func(r change.Rename) bool {
		if t.channel == nil || t.channel.Plan.Hides(r.To) {
			return true
		}
		before := t.Definition.Clone()
		before.Column(r.To).Name = r.From
		return t.Definition.Column(r.From) == nil && !namesHidden(before, e.Config.Table(t.Name), r.From)
	})
	if len(t.Exposed) == 0 {
		return nil
	}
	r := t.Exposed[0]
	return problem.New(problem.TableHeld, fmt.Sprintf("the excluded, masked or dropped column %s was renamed to %s", r.From, r.To),
		"add that name beside the old one in the table's settings, or remove the old one, then start again")
}

// owe has a row read again whose change could not be published. The fault shows until that has worked.
func (e *engine) owe(t *table, c *change.Change, fault *problem.Problem) {
	job := checkpoint.Job{Reason: "a change could not be published", Exact: true, Fault: fault}
	for _, row := range []change.Row{c.Before, c.After} {
		if row != nil {
			e.gather(t, job, t.Definition.Key, row.Pick(t.key))
		}
	}
}
