package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/postgres/pgtext"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

var _ sink.Comparer = (*Sink)(nil)

// Compare implements sink.Comparer.
func (s *Sink) Compare(
	ctx context.Context, route sink.Route, table *change.Table, rows []change.Row,
) ([]sink.Difference, error) {
	found, err := s.dialect.newSession(s.NewRun(route)).Compare(ctx, table, rows)
	return found, explainRead(err)
}

// explainRead marks the errors of a SELECT that DDL has overtaken, and takes values out of the others.
func explainRead(err error) error {
	const errNoOperator = "42883"
	if dbconn.IsMissing(err) || dbconn.Is(err, dbconn.ErrUnknownColumn, errNoOperator) || errors.Is(err, pgtext.ErrForm) {
		return fmt.Errorf("%w: %w", sink.ErrChanged, err)
	}
	return dbconn.Scrub(err)
}

// maxFetchKeys bounds the rows that a comparison holds, since they can be far larger than the given ones.
const maxFetchKeys = 500

func (s *session) Compare(
	ctx context.Context, table *change.Table, rows []change.Row,
) (found []sink.Difference, _ error) {
	have, err := s.readTable(ctx)
	if err != nil {
		return nil, err
	}
	t := s.search(have, table)
	var columns []change.Column
	for _, name := range table.ColumnNames() {
		if c := have.Column(name); c != nil {
			columns = append(columns, *c)
		}
	}
	positions, _ := table.Positions(table.Key)
	for some := range slices.Chunk(rows, maxFetchKeys) {
		keys := make([]change.Row, len(some))
		for i, row := range some {
			keys[i] = row.Pick(positions)
		}
		stored, err := t.lookUp(ctx, keys, columns, sqlsink.Claimants{})
		if err != nil {
			return nil, err
		}
		for i, row := range some {
			if stored[i] == nil {
				found = append(found, sink.Difference{Key: keys[i]})
			} else if names := differingColumns(table, columns, row, stored[i]); len(names) > 0 {
				found = append(found, sink.Difference{Key: keys[i], Columns: names})
			}
		}
	}
	return found, nil
}

// differingColumns compares a source's row with the target's, which has some of its columns in the same order.
func differingColumns(table *change.Table, columns []change.Column, want, have change.Row) (names []string) {
	at := 0
	for i := range table.Columns {
		c := &table.Columns[i]
		present := at < len(columns) && columns[at].Name == c.Name
		if !present || !(field{source: c, target: &columns[at]}).same(want[i], have[at]) {
			names = append(names, c.Name)
		}
		if present {
			at++
		}
	}
	return names
}

// lookUp is fetch for the live rows of some claimants. A key that the target's type refuses has no row.
func (t searcher) lookUp(
	ctx context.Context, keys []change.Row, columns []change.Column, claimants sqlsink.Claimants,
) ([]change.Row, error) {
	if t.keys == nil {
		return make([]change.Row, len(keys)), nil
	}
	rows, err := t.fetch(ctx, t.have, t.key, keys, columns, t.alive(t.have)+" AND "+t.claimedBy(t.keys.Key, claimants))
	switch {
	case t.Classify(err) != sqlsink.BadRow || t.inTransaction():
		return rows, err
	case len(keys) == 1:
		return []change.Row{nil}, nil
	}
	first, err := t.lookUp(ctx, keys[:len(keys)/2], columns, claimants)
	if err != nil {
		return nil, err
	}
	second, err := t.lookUp(ctx, keys[len(keys)/2:], columns, claimants)
	return append(first, second...), err
}

// searchWithin looks at a route's table, and also returns whose rows are within a reach.
func (s *Sink) searchWithin(
	ctx context.Context, route sink.Route, table *change.Table, reach sink.Reach,
) (searcher, sqlsink.Claimants, error) {
	run, err := s.Look(ctx, route)
	if err != nil {
		return searcher{}, sqlsink.Claimants{}, err
	}
	session := s.dialect.newSession(run)
	have, err := session.readTable(ctx)
	return session.search(have, table), run.Within(reach), err
}

// Among implements sink.Comparer.
func (s *Sink) Among(
	ctx context.Context, route sink.Route, table *change.Table, reach sink.Reach, keys []change.Row,
) (found []change.Row, _ error) {
	t, claimants, err := s.searchWithin(ctx, route, table, reach)
	if t.keys == nil {
		return nil, explainRead(err)
	}
	for some := range slices.Chunk(keys, maxFetchKeys) {
		stored, err := t.lookUp(ctx, some, t.keys.Columns, claimants)
		if err != nil {
			return nil, explainRead(err)
		}
		for i, key := range some {
			if stored[i] != nil {
				found = append(found, key)
			}
		}
	}
	return found, nil
}

// Keys implements sink.Comparer. A cursor is a page's last key, as the target has it.
func (s *Sink) Keys(
	ctx context.Context, route sink.Route, table *change.Table, reach sink.Reach, cursor string,
) iter.Seq2[sink.KeyPage, error] {
	const pageKeys = 5000
	return func(yield func(sink.KeyPage, error) bool) {
		t, claimants, err := s.searchWithin(ctx, route, table, reach)
		filter := sqlsink.Filter{Live: true, Claimants: claimants}
		if json.Unmarshal([]byte(cursor), &filter.Span.After) != nil || len(filter.Span.After) != len(table.Key) {
			filter.Span.After = nil
		}
		for more := t.keys != nil; more; {
			var keys []change.Row
			keys, err = t.Keys(ctx, filter, pageKeys)
			if len(keys) == 0 {
				break
			}
			filter.Span.After = keys[len(keys)-1]
			page := sink.KeyPage{Cursor: change.ListValue(filter.Span.After).Data}
			for _, key := range keys {
				page.Keys = append(page.Keys, t.restore(key))
			}
			more = yield(page, nil) && len(keys) == pageKeys
		}
		if err != nil {
			yield(sink.KeyPage{}, explainRead(err))
		}
	}
}
