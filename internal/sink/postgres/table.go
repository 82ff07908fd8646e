package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/catalog"
	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/postgres/scan"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// HasRows does not count the rows of tables that inherit from the target's, unless they are its partitions.
// Nor does it count those of a copied table's partition, which that table's route wrote.
func (s *session) HasRows(ctx context.Context) (bool, error) {
	if err := checkTableName(s.target); err != nil {
		return false, err
	}
	table := sqltext.Table(s.target)
	found, err := s.exists(ctx, fmt.Sprintf(`(SELECT FROM ONLY %s UNION ALL SELECT FROM %[1]s
		WHERE (SELECT relkind = 'p' FROM pg_class WHERE oid = %s::regclass)) t`, table, sqltext.String(table)))
	if !found {
		return false, err
	}
	a, err := s.attachment(ctx)
	return a == nil || !a.copied, err
}

// HasRow is asked with many a batch, so it goes by the last plan's table if there is one.
func (s *session) HasRow(ctx context.Context, key change.Row) (bool, error) {
	var have *change.Table
	if last, ok := s.plans.Last(s.run); ok && s.conn != nil && last.IsCurrent(s.state) {
		have = last.table
	} else {
		var err error
		have, err = s.readTable(ctx)
		if err != nil {
			return false, err
		}
	}
	m := matchOn(s.state.Definition, have, s.state.Definition.Key)
	if m == nil {
		return false, nil
	}
	condition, err := m.among([]change.Row{key})
	if err != nil {
		return false, err
	}
	return s.exists(ctx, from(have)+" WHERE "+s.ifCurrent(condition))
}

// Truncate deletes the rows where it cannot truncate: a foreign key forbids that even to a replica.
func (s *session) Truncate(ctx context.Context) error {
	have, err := s.readTable(ctx)
	if have == nil {
		return err
	}
	err = s.exec(ctx, "/* binwake */ TRUNCATE "+only(have))
	if dbconn.Is(err, errUnsupported, dbconn.ErrPrivilege) {
		return s.exec(ctx, "/* binwake */ DELETE FROM "+only(have))
	}
	return err
}

func (s *session) Drop(ctx context.Context) error {
	statement := "DROP TABLE IF EXISTS " + sqltext.Table(s.target)
	err := s.exec(ctx, statement)
	if !dbconn.Is(err, errDependents) {
		return err
	}
	if err := s.dropForeignKeys(ctx, nil); err != nil {
		return err
	}
	return s.exec(ctx, statement)
}

func (s *session) ReadTable(ctx context.Context, definition *change.Table) (sqlsink.Table, error) {
	have, err := s.readTable(ctx)
	if err != nil {
		return sqlsink.Table{}, err
	}
	t := s.search(have, definition)
	table := sqlsink.Table{Exists: have != nil, Keyed: t.keys != nil, SoftDeletes: s.softDeletes(have), Searcher: t, History: t}
	if wrong := s.wrongMode(have); wrong != nil {
		table.Unusable = wrong
	}
	return table, nil
}

// searcher is the sqlsink.Searcher.
type searcher struct {
	*session
	have       *change.Table // the target's
	definition *change.Table // the source's
	// keys is a table of just the target's columns for the definition's key, or nil if there are none such.
	keys *change.Table
	key  matcher
}

func (s *session) search(have, definition *change.Table) searcher {
	t := searcher{session: s, have: have, definition: definition}
	if definition != nil && (!s.cfg.History || s.wrongMode(have) == nil) {
		t.key = matchOn(definition, have, definition.Key)
	}
	if t.key != nil {
		t.keys = &change.Table{Name: s.target, Key: definition.Key}
		for _, f := range t.key {
			t.keys.Columns = append(t.keys.Columns, *f.target)
		}
	}
	return t
}

func (t searcher) CanFilter(scope *change.Scope) bool {
	return scope.Fits(t.definition) && scope.Fits(t.have)
}

func (t searcher) within(scope *change.Scope) (string, error) {
	m := matchOn(t.definition, t.have, scope.Columns)
	impossible := func(tuple change.Row) bool { return !m.storable(tuple) }
	return m.among(slices.DeleteFunc(slices.Clone(scope.Values), impossible))
}

// where is the condition for a filter's rows, but for its span.
func (t searcher) where(f sqlsink.Filter) (string, error) {
	conditions := []string{"TRUE"}
	if f.Live {
		conditions = append(conditions, t.alive(t.have))
	}
	if f.Before != nil {
		conditions = append(conditions, f.Before.Precedes())
	}
	if f.Scope != nil {
		scope, err := t.within(f.Scope)
		if err != nil {
			return "", err
		}
		conditions = append(conditions, scope)
	}
	if f.Unseen {
		// The OFFSET keeps this a look-up for each row. As a join, each span could read all of the noted keys.
		conditions = append(conditions, fmt.Sprintf(
			"NOT EXISTS (SELECT FROM %s s WHERE s.id = %d AND s.key_hash = %s OFFSET 0)",
			seenTable, t.run.ID, rowHash(t.keys.Key)))
	}
	for i := range f.Except {
		scope, err := t.within(&f.Except[i])
		if err != nil {
			return "", err
		}
		conditions = append(conditions, scope+" IS NOT TRUE")
	}
	if t.keys != nil {
		conditions = append(conditions, t.claimedBy(t.keys.Key, f.Claimants))
	}
	return strings.Join(conditions, " AND "), nil
}

func (t searcher) Any(ctx context.Context, filter sqlsink.Filter) (bool, error) {
	if filter.Span.After != nil || filter.Span.Through != nil {
		keys, err := t.Keys(ctx, filter, 1)
		return len(keys) > 0, err
	}
	condition, err := t.where(filter)
	if err != nil {
		return false, err
	}
	return t.exists(ctx, from(t.have)+" WHERE "+condition)
}

func (t searcher) Keys(ctx context.Context, filter sqlsink.Filter, limit int) ([]change.Row, error) {
	return t.keysAt(ctx, filter, 0, limit)
}

// keysAt returns some of a filter's keys, in the server's order.
func (t searcher) keysAt(ctx context.Context, filter sqlsink.Filter, offset, limit int) ([]change.Row, error) {
	condition, err := t.where(filter)
	if err != nil {
		return nil, err
	}
	query, args, err := scan.Statement(scan.Query{
		Table: t.keys, Only: !catalog.Describe(t.have).Partitioned, Where: condition,
		After: filter.Span.After, Through: filter.Span.Through, Limit: limit,
	})
	if err != nil {
		return nil, err
	}
	return t.read(ctx, t.keys, fmt.Sprint(query, " OFFSET ", offset), args)
}

func (t searcher) NextSpan(ctx context.Context, after change.Row, rows int) (change.Span, error) {
	span := change.Span{After: after}
	// A version from before a change of the key may have NULL in its columns.
	last, err := t.keysAt(ctx, sqlsink.Filter{Span: span, Live: t.cfg.History}, rows-1, 1)
	if len(last) > 0 {
		span.Through = last[0]
	}
	return span, err
}

func (t searcher) Rows(keys []change.Row) (sqlsink.Rows, error) {
	condition, err := matchOn(t.keys, t.keys, t.keys.Key).among(keys)
	return keyedRows{t.session, t.have, t.keys.Key, condition}, err
}

func (t searcher) AnyKey(ctx context.Context) (change.Row, error) {
	keys, err := t.Keys(ctx, sqlsink.Filter{Live: t.cfg.History}, 1)
	if len(keys) == 0 {
		return nil, err
	}
	return t.restore(keys[0]), nil
}

// restore returns one of the target's keys as the source has it.
func (t searcher) restore(key change.Row) change.Row {
	restored := make(change.Row, len(key))
	for i, f := range t.key {
		restored[i] = f.restore(key[i])
	}
	return restored
}

func (t searcher) Mismatches(ctx context.Context) (_ []sink.Finding, err error) {
	t.shared, err = t.run.SharedColumns(ctx)
	if err != nil {
		return nil, err
	}
	return t.mismatches(t.have, t.adapt(t.definition)), nil
}

func (t searcher) DropStatement() string { return "DROP TABLE " + sqltext.Table(t.target) }

func (t searcher) DeleteStatement(claimants sqlsink.Claimants) string {
	return "DELETE FROM " + from(t.have) + " WHERE " + t.claimedBy(t.keys.Key, claimants)
}
