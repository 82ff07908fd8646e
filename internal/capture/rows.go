package capture

import (
	"context"
	"errors"
	"slices"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/source"
)

// Rows implements source.Handler. It publishes one event's changes, and queues the reads that they call for.
func (e *engine) Rows(ctx context.Context, rows source.Rows) error {
	if len(e.views()) > 0 {
		rows = &sharedRows{Rows: rows}
	}
	// A commit counts the event as delivered, so there is none until every engine has had it.
	for _, each := range e.engines {
		if err := each.followRows(ctx, rows); err != nil {
			return err
		}
	}
	return e.commitIfDue(ctx)
}

// followRows is one engine's part of Rows.
func (e *engine) followRows(ctx context.Context, rows source.Rows) error {
	name := rows.Table()
	if signals := e.Config.Source.SignalTable; signals != "" && signals == name.String() {
		if err := e.signal(ctx, rows); err != nil {
			return err
		}
	}
	e.followMerges(name)
	t := e.tables[name]
	switch {
	case t == nil && !e.captures(name):
		if rows.HidesCascades() {
			e.cascadeUnknown(name)
		}
		return nil
	case t == nil:
		t = e.entry(name)
	case !t.Captured && (!rows.HidesCascades() || len(e.childIndex()[t.Name]) == 0):
		return nil
	}
	followed := false
	err := e.isolate(t, func() (err error) {
		followed, err = e.followEvent(ctx, t, rows)
		return err
	})
	if err != nil {
		return err
	}
	if !followed {
		e.skipEvent(t, rows)
	}
	return nil
}

// followEvent follows an event of a table that is captured, or whose changes cascade. It reports whether it could.
func (e *engine) followEvent(ctx context.Context, t *table, rows source.Rows) (followed bool, _ error) {
	if t.Held != nil {
		return false, nil
	}
	// Even an event that is skipped is decoded, as a source learns from that what a barrier has to wait for.
	changes, err := decode(ctx, rows, e.decodedAs(t))
	if err != nil && !errors.Is(err, source.ErrMisfit) {
		return false, err
	}
	if t.SkipUntil != nil {
		return false, nil
	}
	if reason := e.whyReload(t, changes, err); reason != "" {
		return false, e.reloadEverywhere(ctx, t, reason)
	}
	moved, err := e.mayHaveMoved(ctx, t, rows)
	if err != nil {
		return false, err
	}
	if moved {
		return false, e.reloadEverywhere(ctx, t, "a hidden column may have changed places outside the "+e.rules.LogName())
	}
	if t.outbox && t.channel != nil && rows.Inserts() {
		if err := e.publishEvents(ctx, t, rows, changes); err != nil {
			return false, err
		}
	}
	return true, e.followChanges(ctx, t, rows, changes)
}

// skipEvent accounts for an event that is not published. The table's rows will be read again.
func (e *engine) skipEvent(t *table, rows source.Rows) {
	if rows.HidesCascades() {
		e.cascadeUnknown(t.Name)
	}
	if t.outbox && t.Captured && t.Replay == nil && rows.Inserts() {
		e.startReplay(t, rows, 0, nil)
	}
}

func decode(ctx context.Context, rows source.Rows, definition *change.Table) ([]change.Change, error) {
	if definition == nil {
		return nil, source.ErrMisfit
	}
	return rows.Decode(ctx, definition)
}

// whyReload says why the outcome of decoding an event calls for the catalog's definition, or returns "".
func (e *engine) whyReload(t *table, changes []change.Change, misfit error) string {
	switch {
	case misfit != nil:
		return misfit.Error()
	case t.Captured && e.refiner != nil:
		return e.refiner.CanRefine(t.Definition, changes)
	}
	return ""
}

// followChanges publishes an event's changes, and queues the reads for what they did to child rows.
func (e *engine) followChanges(ctx context.Context, t *table, rows source.Rows, changes []change.Change) error {
	var children []child
	if rows.HidesCascades() {
		children = e.childIndex()[t.Name]
	}
	for i := range changes {
		c := &changes[i]
		e.followLinks(t, c)
		for _, child := range children {
			e.cascade(t, child, c, len(t.key) == 0)
		}
		if t.channel == nil {
			continue
		}
		if err := e.publish(ctx, t, c); err != nil {
			return err
		}
	}
	if t.channel != nil {
		e.advanced[t] = struct{}{}
		e.streamed = true
	}
	return nil
}

// publish sends a change, or has its row read again if the log holds only a part of it.
func (e *engine) publish(ctx context.Context, t *table, c *change.Change) error {
	if t.traits.DiscardsRows || !t.readsAgain() {
		return nil // it keeps no rows, or is an outbox whose rows no sink has
	}
	unread := func(job *checkpoint.Job) bool { return isFirstRead(job) && !job.Open }
	if len(t.key) == 0 && slices.ContainsFunc(t.Progress.Jobs, unread) {
		return nil // the snapshot will bring the row, and nothing would tell a consumer that it is the same
	}
	lacksKey := func(row change.Row) bool { return !row.Complete() && (len(t.key) == 0 || !row.Pick(t.key).Complete()) }
	if lacksKey(c.Before) || lacksKey(c.After) {
		e.queueResync(t, untracedChange("a partial row image lacks the key"))
		return nil
	}
	if t.mayRemoveUnknown(c) {
		e.queueUnnamed(t, e.partialRowJob())
		return nil
	}
	// A read of a key that finds no row to publish sends a delete, which would show the key of a hidden row.
	if t.traits.DefersKey {
		if shown := t.shown(c); t.leavesKey(shown) {
			e.queueKeys(t, checkpoint.Job{Reason: "a row left a key that is deferrable", Exact: true}, shown)
			return nil
		}
	}
	if c.After.Complete() {
		return e.send(ctx, t, c)
	}
	if shown := t.shown(c); shown.Before == nil && shown.After == nil {
		return nil
	}
	key := c.After.Pick(t.key)
	job := e.partialRowJob()
	job.Exact = t.mayDelete(c.After) || !t.leavesKey(c) && t.mayDelete(c.Before)
	e.queueScoped(t, job, t.Definition.Key, key)
	if !t.leavesKey(c) {
		return nil
	}
	// The read brings only the new key, so the old one is deleted here.
	return e.publish(ctx, t, &change.Change{Op: change.Delete, Before: c.Before, Origin: c.Origin})
}

func (e *engine) partialRowJob() checkpoint.Job {
	return checkpoint.Job{Reason: "the " + e.rules.LogName() + " has partial row images"}
}

// shown returns a change without the rows that a filter is known to leave out.
func (t *table) shown(c *change.Change) *change.Change {
	shown := *c
	if t.channel.Plan.Filters(c.Before) {
		shown.Before = nil
	}
	if t.channel.Plan.Filters(c.After) {
		shown.After = nil
	}
	return &shown
}

// leavesKey reports whether a change deletes a row, or gives it another key.
func (t *table) leavesKey(c *change.Change) bool {
	return c.Before != nil && (c.After == nil || !slices.Equal(c.Before.Pick(t.key), c.After.Pick(t.key)))
}

// queueKeys has the rows of a change's old and new key read again.
func (e *engine) queueKeys(t *table, job checkpoint.Job, c *change.Change) {
	for _, row := range []change.Row{c.Before, c.After} {
		if row != nil {
			e.queueScoped(t, job, t.Definition.Key, row.Pick(t.key))
		}
	}
}

// send publishes a whole change. An outbox's event has gone out already.
func (e *engine) send(ctx context.Context, t *table, c *change.Change) error {
	err := t.send(ctx, c, t.outbox)
	if fault := faultOf(err); fault != nil {
		e.queueRetry(t, c, fault)
		return nil
	}
	t.active.note(c)
	published := func(column string) bool { return !t.channel.Plan.Hides(column) }
	if c.After != nil && len(t.key) > 0 && slices.ContainsFunc(t.traits.SessionDependent, published) {
		job := checkpoint.Job{Reason: "a virtual column depends on the session"}
		job.Exact = t.mayDelete(c.After)
		e.queueScoped(t, job, t.Definition.Key, c.After.Pick(t.key))
	}
	return err
}

// send publishes a change to all of the table's topics, or to that of its sinks alone.
func (t *table) send(ctx context.Context, c *change.Change, sinksOnly bool) error {
	t.noteSpellings(c.After)
	if sinksOnly {
		return t.channel.ChangeForSinks(ctx, c)
	}
	return t.channel.Change(ctx, c)
}

// Unreliable implements source.Handler.
func (e *engine) Unreliable(reason string, affects func(change.Name) bool) {
	for _, view := range e.views() {
		view.Unreliable(reason, affects)
	}
	for name, t := range e.tables {
		if affects(name) {
			e.noteMissed(t, e.stream.Cursor(), reason)
			e.followMerges(name)
			e.queueResync(t, untracedChange(reason))
			e.cascadeUnknown(name)
		}
	}
}
