package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// review looks at the table after a marker, and notes the differences that outlast a later ALTER by hand.
func (e *evolution) review(ctx context.Context) error {
	have, err := e.readTable(ctx)
	if err != nil {
		return err
	}
	if len(e.state.Unconstrained) > 0 && e.marker.Action == change.Sweep {
		if err := e.constrainPending(ctx, have); err != nil {
			return err
		}
	}
	e.run.NoteKeyless(e.marker)
	e.run.ReviewColumns(e.to, e.marker, hasColumn(have))
	gone := func(l sqlsink.Leftover) bool { return !remains(l, have, e.to) }
	e.state.Leftovers = slices.DeleteFunc(e.state.Leftovers, gone)
	e.state.Mismatched = len(e.mismatches(have, e.to)) > 0
	return nil
}

// noteOldValues has the table read again if it has one of the source's new columns already, with
// other values than the source filled it with.
func (e *evolution) noteOldValues(ctx context.Context, have *change.Table) error {
	if e.state.Definition == nil || e.state.Dropped || sqlsink.BringsEveryRow(e.marker) {
		return nil
	}
	for _, name := range e.marker.Table.ColumnNames() {
		h := have.Column(name)
		// A column that took a renamed one's name is not the one that the target has under it.
		if h == nil || change.OldName(e.marker.Renamed, name) != name || e.state.Definition.Column(name) != nil {
			continue
		}
		differs := true
		if filling, known := e.filling(h); known {
			var err error
			differs, err = e.exists(ctx, fmt.Sprintf("%s WHERE t.%s::text IS DISTINCT FROM %s::%s::text",
				from(have), sqltext.Ident(name), filling, h.Native.Declared))
			if err != nil && !isRowError(err) {
				return err
			}
			differs = differs || err != nil
		}
		if differs {
			e.run.NoteStale(e.marker, "the target had the new column "+name+" already, with other values")
		}
	}
	return nil
}
