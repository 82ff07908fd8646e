package capture

import (
	"context"
	"errors"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/source"
)

// The catalog shows a table as it is now, which may be far ahead of the stream. So a definition that is
// taken from it comes with a position, and the table's events are skipped until the stream is there.

// lookPause is the time between two looks at a table whose definition keeps changing.
const lookPause = 100 * time.Millisecond

// catalogEntry is a table as the catalog showed it.
type catalogEntry struct {
	table *change.Table // nil if there is none
	// fault is why a captured table cannot be read.
	fault *problem.Problem
	// stable says that it was the same before and after a position was read, and so holds there.
	stable bool
}

// catalogReader is showTable or readTable.
type catalogReader func(context.Context, change.Name) (catalogEntry, error)

// readCatalog returns definitions together with a position in the log. It reads each before and after
// the position, as nothing locks the catalog. It touches none of the engine's state.
func (e *engine) readCatalog(ctx context.Context, names []change.Name, read catalogReader) (
	found map[change.Name]catalogEntry, head source.Position, err error,
) {
	found = map[change.Name]catalogEntry{}
	for _, name := range names {
		found[name], err = read(ctx, name)
		if err != nil {
			return nil, head, err
		}
	}
	asking, cancel := context.WithTimeout(ctx, sourceLimit)
	defer cancel()
	head, err = e.session.Head(asking)
	if err != nil {
		return nil, head, err
	}
	for _, name := range names {
		seen, err := read(ctx, name)
		if err != nil {
			return nil, head, err
		}
		seen.stable = change.Same(seen.table, found[name].table)
		found[name] = seen
	}
	return found, head, nil
}

// showTable asks the catalog alone.
func (e *engine) showTable(ctx context.Context, name change.Name) (catalogEntry, error) {
	ctx, cancel := context.WithTimeout(ctx, sourceLimit)
	defer cancel()
	table, err := e.session.Table(ctx, name)
	return e.toEntry(name, table, err)
}

// readTable also has the source complete the definition from the rows, which may take seconds.
func (e *engine) readTable(ctx context.Context, name change.Name) (catalogEntry, error) {
	seen, err := e.showTable(ctx, name)
	if seen.table == nil || e.refiner == nil {
		return seen, err
	}
	return e.toEntry(name, seen.table, e.refiner.Refine(ctx, seen.table))
}

// toEntry turns an error that concerns one table alone into that table's fault.
func (e *engine) toEntry(name change.Name, table *change.Table, err error) (catalogEntry, error) {
	if !errors.Is(err, source.ErrUnreadable) {
		return catalogEntry{table: table}, err
	}
	if !e.captures(name) {
		return catalogEntry{}, nil // if it is a parent, its changes are taken to affect every child row
	}
	const exclude = "add it to source.exclude_tables"
	fault := problem.Of(err, problem.TableUnreadable, exclude)
	if fault.Cure != exclude {
		fault = fault.Or(exclude)
	}
	return catalogEntry{fault: fault}, nil
}

// acceptEntry notes whether a table is readable, and returns its definition. One that cannot be read stays as it was.
func (t *table) acceptEntry(seen catalogEntry) *change.Table {
	t.Unreadable = seen.fault
	if seen.fault != nil {
		return t.Definition
	}
	return seen.table
}

// readAhead returns a table's present definition, and has the stream skip the table until that holds.
func (e *engine) readAhead(ctx context.Context, t *table) (*change.Table, error) {
	for {
		found, head, err := e.readCatalog(ctx, []change.Name{t.Name}, e.readTable)
		if err != nil {
			return nil, err
		}
		if seen := found[t.Name]; seen.stable {
			t.SkipUntil = &head
			e.skipped[t] = struct{}{}
			return t.acceptEntry(seen), nil
		}
		select {
		case <-time.After(lookPause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// endSkips goes on with the tables whose definitions the stream has caught up with.
func (e *engine) endSkips(ctx context.Context) error {
	for t := range e.skipped {
		if !e.stream.Reached(*t.SkipUntil) {
			continue
		}
		t.SkipUntil = nil
		delete(e.skipped, t)
		e.store(t)
		if err := e.judgeAgain(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// reloadFromCatalog is the fallback for a table that the stream can no longer be trusted to describe.
func (e *engine) reloadFromCatalog(ctx context.Context, t *table, reason string) error {
	definition, err := e.readAhead(ctx, t)
	if err != nil {
		return err
	}
	e.cascadeUnknown(t.Name)
	return e.redefine(ctx, t, source.Effect{Name: t.Name, Table: definition, Rewritten: reason})
}

// watchParents adds the tables outside the watched databases whose changes cascade into them.
func (e *engine) watchParents(ctx context.Context) error {
	for added := true; added; {
		added = false
		for parent := range e.childIndex() {
			if e.tables[parent] != nil || e.Config.Source.Watches(parent.Database) {
				continue
			}
			t := e.entry(parent)
			definition, err := e.readAhead(ctx, t)
			if err == nil {
				err = e.redefine(ctx, t, source.Effect{Name: parent, Table: definition})
			}
			if err != nil {
				return err
			}
			added = true
		}
	}
	return nil
}
