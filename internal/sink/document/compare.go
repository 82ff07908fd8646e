package document

import (
	"context"
	"iter"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/ledger"
)

var _ sink.Comparer = (*Sink)(nil)

// Compare implements sink.Comparer. Where values expire, a missing one is no difference.
func (s *Sink) Compare(ctx context.Context, route sink.Route, table *change.Table, rows []change.Row) ([]sink.Difference, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	key, _ := table.Positions(table.Key)
	ids := make([]string, len(rows))
	for i, row := range rows {
		ids[i] = ledger.ID(row.Pick(key))
	}
	bodies, err := s.store.Get(ctx, route, ids)
	if err != nil {
		return nil, err
	}
	var differences []sink.Difference
	for i, row := range rows {
		var columns []string
		if bodies[i] != nil {
			for at, v := range Parse(table, bodies[i]) {
				if v != row[at] {
					columns = append(columns, table.Columns[at].Name)
				}
			}
		}
		if len(columns) > 0 || bodies[i] == nil && s.cfg.Expiry == 0 {
			differences = append(differences, sink.Difference{Key: row.Pick(key), Columns: columns})
		}
	}
	return differences, nil
}

// Keys implements sink.Comparer. A document without the key's columns is not a row of the table.
func (s *Sink) Keys(ctx context.Context, route sink.Route, table *change.Table) iter.Seq2[[]change.Row, error] {
	return func(yield func([]change.Row, error) bool) {
		for found, err := range s.store.Scan(ctx, route, Query{Table: table}) {
			var keys []change.Row
			for _, d := range found {
				if key := Key(table, d.Body); key != nil {
					keys = append(keys, key)
				}
			}
			if (err != nil || len(keys) > 0) && !yield(keys, err) {
				return
			}
		}
	}
}
