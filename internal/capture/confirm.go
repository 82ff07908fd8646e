package capture

import (
	"context"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/source"
)

// A definition that was worked out from statements, or kept from an earlier run, is held against
// the catalog once the stream has got to where the catalog was read. So a statement that capture
// has misread, or never saw, costs a resync and leaves no wrong row.

// confirmBatch is how many tables one look at the catalog takes in.
const confirmBatch = 64

// confirmation is a look at the catalog, which a goroutine of its own takes.
type confirmation struct {
	// asked holds the tables' definitions when it began.
	asked map[change.Name]*change.Table
	found map[change.Name]catalogEntry
	head  source.Position
	err   error
	taken chan struct{}
}

// confirmDefinitions acts on a look that the stream has reached, and begins the next.
func (e *engine) confirmDefinitions(ctx context.Context) error {
	if c := e.confirmation; c != nil {
		select {
		case <-c.taken:
		default:
			return nil
		}
		if c.err == nil && !e.stream.Reached(c.head) {
			return nil
		}
		e.confirmation = nil
		if err := e.confirmEach(ctx, c); err != nil {
			return err
		}
	}
	if len(e.unconfirmedTables) > 0 && !e.stream.HasBacklog() {
		e.beginConfirmation()
	}
	return nil
}

// needsConfirming reports whether a table is worth the look. Where something is hidden, so is one that is
// not published, as a copy of it is known by its columns' names.
func (e *engine) needsConfirming(t *table) bool {
	return t != nil && (t.channel != nil || e.privacy.HidesAnything() && t.Definition != nil && t.Unreadable == nil)
}

func (e *engine) beginConfirmation() {
	c := &confirmation{asked: map[change.Name]*change.Table{}, taken: make(chan struct{})}
	var names []change.Name
	for name := range e.unconfirmedTables {
		if len(names) == confirmBatch {
			break
		}
		delete(e.unconfirmedTables, name)
		// A definition that is ahead of the stream is the catalog's own.
		if t := e.tables[name]; e.needsConfirming(t) && t.SkipUntil == nil {
			c.asked[name] = t.Definition
			names = append(names, name)
		}
	}
	e.confirmation = c
	e.workers.Go(func() {
		defer close(c.taken)
		c.found, c.head, c.err = e.readCatalog(e.working, names, e.showTable)
	})
}

func (e *engine) confirmEach(ctx context.Context, c *confirmation) error {
	for name, asked := range c.asked {
		t, seen := e.tables[name], c.found[name]
		switch {
		case !e.needsConfirming(t) || seen.fault != nil:
		case t.Definition != asked || !seen.stable: // also if the look failed
			e.unconfirmedTables[name] = struct{}{}
		default:
			if err := e.confirm(ctx, t, seen.table); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *engine) confirm(ctx context.Context, t *table, shown *change.Table) error {
	updated, contradiction := e.rules.Reconcile(t.Definition, shown)
	switch {
	case contradiction != "":
		return e.reloadEverywhere(ctx, t, "the catalog contradicts the known definition: "+contradiction)
	case updated != t.Definition:
		return e.redefine(ctx, t, source.Effect{Name: t.Name, Table: updated})
	}
	return nil
}
