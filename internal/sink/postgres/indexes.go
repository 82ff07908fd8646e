package postgres

import (
	"context"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/dbconn"
)

// hasIndex reports whether a table has an index that covers the same as another, whatever its name.
func hasIndex(t *change.Table, index change.Index) bool {
	return slices.ContainsFunc(t.Indexes, func(x change.Index) bool {
		// A primary key has no order.
		return x.Kind == index.Kind && slices.EqualFunc(x.Parts, index.Parts, func(a, b change.IndexPart) bool {
			return a.Column == b.Column && a.Expression == b.Expression &&
				(a.Descending == b.Descending || x.Kind == change.Primary)
		})
	})
}

// addIndexes fails only for the key. Where stale rows keep a unique index from being built, later markers try again.
// Any other index that the target refuses is left out.
func (e *evolution) addIndexes(ctx context.Context, indexes []change.Index) error {
	for _, index := range indexes {
		err := e.addIndex(ctx, index)
		switch {
		case !isRefusal(err):
		case isOn(index, e.to.Key) && index.Kind == change.Primary && !isRowError(err): // the target has its own
			err = e.addIndex(ctx, keyIndex(e.to))
		case isOn(index, e.to.Key):
		case index.IsUnique() && dbconn.Is(err, errConstraint):
			e.state.FailedFrom = e.marker.Table.Clone()
			e.state.FailedFrom.Indexes = nil
			e.state.Failure = dbconn.Scrub(err).Error()
			err = nil
		default:
			err = nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addIndex keeps the name only in a copy under the source's own, as a name has to be unique in its schema.
func (e *evolution) addIndex(ctx context.Context, index change.Index) error {
	if !isNative(e.marker.Table) || e.marker.Table.Table != e.target.Table {
		index.Name = ""
	}
	statement := e.createIndex(e.target, index)
	var err error
	if e.inTransaction() {
		err = e.tentatively(ctx, func() error { return e.do(ctx, statement) })
	} else {
		err = e.lasting(ctx, statement)
	}
	if dbconn.Is(err, errNameTaken) && index.Name != "" {
		index.Name = ""
		return e.addIndex(ctx, index)
	}
	return err
}
