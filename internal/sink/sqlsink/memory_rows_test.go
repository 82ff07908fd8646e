package sqlsink_test

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

const (
	maxLength = 10
	// Statements and spans are short, so that a few rows make several of them.
	statementRows = 4
	spanRows      = 2
)

func idOf(key change.Row) int {
	id, _ := strconv.Atoi(key[0].Data)
	return id
}

func keyOf(id int) change.Row { return change.Row{change.NumberValue(strconv.Itoa(id))} }

// Schema. It always follows the source.

func (s *session) Define(ctx context.Context, marker *change.Marker) error {
	if s.db.columns == nil {
		s.run.NoteMissingTable(marker)
		if err := s.run.BeforeCreate(ctx); err != nil {
			return err
		}
	}
	columns := marker.Table.ColumnNames()
	if slices.Equal(s.db.columns, columns) { // as when a marker runs again
		return nil
	}
	for id, old := range s.db.rows {
		altered := row{}
		for _, name := range columns {
			altered[name] = old[change.OldName(marker.Renamed, name)]
			if v, added := marker.Filling(name); added {
				altered[name] = v.Data
			}
		}
		s.db.rows[id] = altered
	}
	s.db.columns = columns
	return nil
}

func (s *session) Truncate(context.Context) error {
	clear(s.db.rows)
	return nil
}

func (*session) KeepsKey(before, after *change.Column) bool          { return before.Type == after.Type }
func (*session) Triggers(context.Context) ([]sqlsink.Trigger, error) { return nil, nil }
func (*session) Children(context.Context) ([]sqlsink.Child, error)   { return nil, nil }

// Data.

func (s *session) HasRows(context.Context) (bool, error) {
	if s.db.columns == nil {
		return false, s.fail(errNoTable)
	}
	return len(s.db.rows) > 0, s.aborted
}

func (s *session) HasRow(_ context.Context, key change.Row) (bool, error) {
	s.db.looks++
	if s.db.columns == nil {
		return false, s.fail(errNoTable)
	}
	return s.db.rows[idOf(key)] != nil, s.aborted
}

func (s *session) Compare(_ context.Context, table *change.Table, rows []change.Row) ([]sink.Difference, error) {
	var differences []sink.Difference
	for _, values := range rows {
		if !maps.Equal(rowOf(table.ColumnNames(), values), s.db.rows[idOf(values)]) {
			differences = append(differences, sink.Difference{Key: values[:1]})
		}
	}
	return differences, s.aborted
}

// rowOf leaves out a field without a name, whose column was dropped while its record was parked.
func rowOf(names []string, values change.Row) row {
	r := row{}
	for i, name := range names {
		if name != "" {
			r[name] = values[i].Data
		}
	}
	return r
}

func (s *session) Plan(_ context.Context, record *sink.Record) (sqlsink.Plan, error) {
	for name := range rowOf(record.Row.Names, record.Row.Values) {
		if !slices.Contains(s.db.columns, name) {
			return nil, errNoColumn
		}
	}
	return plan{s: s}, s.aborted
}

func (*session) DropPlan() {}

// plan is the sqlsink.Plan.
type plan struct {
	sqlsink.Plan
	s *session
}

func (plan) RollsBack() bool { return true }

func (p plan) Upserts(records []*sink.Record) iter.Seq[sqlsink.Upsert] {
	return func(yield func(sqlsink.Upsert) bool) {
		for some := range slices.Chunk(records, statementRows) {
			if !yield(sqlsink.Upsert{Records: some, Exec: func(context.Context) error { return p.upsert(some) }}) {
				return
			}
		}
	}
}

// upsert writes all of the records or none. Like a server, it checks the unique column after each.
func (p plan) upsert(records []*sink.Record) error {
	p.s.db.upserts++
	rows := maps.Clone(p.s.db.rows)
	for _, record := range records {
		id := idOf(record.Key.Values)
		written := rowOf(record.Row.Names, record.Row.Values)
		for _, value := range written {
			if len(value) > maxLength {
				return p.s.fail(errTooLong)
			}
		}
		for otherID, other := range rows {
			if otherID != id && other["email"] == written["email"] {
				return p.s.fail(errDuplicate)
			}
		}
		rows[id] = written
	}
	p.s.db.rows = rows
	return p.s.aborted
}

func (plan) Diagnose(error) error { return nil }

func (p plan) Column(name string) *change.Column { return p.s.run.State.Definition.Column(name) }

func (p plan) Rows(records []*sink.Record) (sqlsink.Rows, error) {
	var keys []change.Row
	for _, record := range records {
		keys = append(keys, record.Key.Values)
	}
	return selection{s: p.s, keys: keys}, nil
}

func (p plan) Claimants(_ context.Context, records []*sink.Record, visit func(*sink.Record, uint64)) error {
	for _, record := range records {
		id := idOf(record.Key.Values)
		if claimant := p.s.db.claims[id]; p.s.db.rows[id] != nil && claimant != p.s.run.WriterID() {
			visit(record, claimant)
		}
	}
	return p.s.aborted
}

// selection is the sqlsink.Rows.
type selection struct {
	sqlsink.Rows
	s    *session
	keys []change.Row
}

// each visits those of the keys that have a row.
func (r selection) each(visit func(id int)) error {
	for _, key := range r.keys {
		if r.s.db.rows[idOf(key)] != nil {
			visit(idOf(key))
		}
	}
	return r.s.aborted
}

func (r selection) Exist(context.Context) (found bool, err error) {
	err = r.each(func(int) { found = true })
	return found, err
}

func (r selection) Remove(ctx context.Context) (int64, error) {
	before := len(r.s.db.rows)
	err := r.Delete(ctx)
	return int64(before - len(r.s.db.rows)), err
}

func (r selection) Delete(context.Context) error {
	return r.each(func(id int) { delete(r.s.db.rows, id) })
}

func (r selection) Claim(context.Context) error {
	return r.each(func(id int) { r.s.db.claims[id] = r.s.run.WriterID() })
}

func (r selection) Unclaim(context.Context) error {
	return r.each(func(id int) { delete(r.s.db.claims, id) })
}

func (r selection) CountOwn(context.Context) (count int, err error) {
	err = r.each(func(id int) {
		if r.s.db.claims[id] == r.s.run.WriterID() {
			count++
		}
	})
	return count, err
}

func (r selection) NoteSeen(context.Context) error {
	return r.each(func(id int) { r.s.db.seen[id] = true })
}

func (s *session) ReadTable(_ context.Context, definition *change.Table) (sqlsink.Table, error) {
	exists := s.db.columns != nil
	return sqlsink.Table{Exists: exists, Keyed: exists && definition != nil, Searcher: searcher{s: s}}, s.aborted
}

// searcher is the sqlsink.Searcher.
type searcher struct {
	sqlsink.Searcher
	s *session
}

// find returns the keys of a filter's rows, in order.
func (t searcher) find(f sqlsink.Filter) (keys []change.Row) {
	for _, id := range slices.Sorted(maps.Keys(t.s.db.rows)) {
		switch {
		case f.Span.After != nil && id <= idOf(f.Span.After):
		case f.Span.Through != nil && id > idOf(f.Span.Through):
		case f.Unseen && t.s.db.seen[id]:
		case f.Claimants.Only != slices.Contains(f.Claimants.Writers, t.s.db.claims[id]):
		default:
			keys = append(keys, keyOf(id))
		}
	}
	return keys
}

func (t searcher) Any(_ context.Context, filter sqlsink.Filter) (bool, error) {
	return len(t.find(filter)) > 0, t.s.aborted
}

func (t searcher) Keys(_ context.Context, filter sqlsink.Filter, limit int) ([]change.Row, error) {
	keys := t.find(filter)
	return keys[:min(len(keys), limit)], t.s.aborted
}

func (t searcher) NextSpan(_ context.Context, after change.Row, _ int) (change.Span, error) {
	span := change.Span{After: after}
	if keys := t.find(sqlsink.Filter{Span: span}); len(keys) > spanRows {
		span.Through = keys[spanRows-1]
	}
	return span, t.s.aborted
}

func (t searcher) Rows(keys []change.Row) (sqlsink.Rows, error) {
	return selection{s: t.s, keys: keys}, nil
}

func (t searcher) AnyKey(context.Context) (change.Row, error) {
	if keys := t.find(sqlsink.Filter{}); len(keys) > 0 {
		return keys[0], t.s.aborted
	}
	return nil, t.s.aborted
}

func (*session) Counters(context.Context) ([]sqlsink.Counter, error) { return nil, nil }
