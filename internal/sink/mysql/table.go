package mysql

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/mysql/charset"
	"github.com/binwake/binwake/internal/mysql/checksum"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/mysql/scan"
	"github.com/binwake/binwake/internal/mysql/sqltext"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

func (s *session) HasRows(ctx context.Context) (bool, error) {
	return s.exists(ctx, sqltext.Table(s.target))
}

func (s *session) HasRow(ctx context.Context, key change.Row) (bool, error) {
	definition := s.state.Definition
	condition, err := sqltext.MatchOn(definition, definition.Key).AppendAny(nil, []change.Row{key})
	if err != nil {
		return false, badRowError{err}
	}
	found, err := s.exists(ctx, sqltext.Table(s.target)+" WHERE "+s.ifCurrent(string(condition)))
	if dbconn.Is(err, dbconn.ErrUnknownColumn) {
		return false, nil
	}
	return found, err
}

func (s *session) Truncate(ctx context.Context) error {
	return s.exec(ctx, "TRUNCATE TABLE "+sqltext.Table(s.target))
}

func (s *session) Drop(ctx context.Context) error {
	return s.exec(ctx, "DROP TABLE IF EXISTS "+sqltext.Table(s.target))
}

func (s *session) ReadTable(ctx context.Context, definition *change.Table) (sqlsink.Table, error) {
	have, err := s.readTable(ctx, s.target)
	if err != nil {
		return sqlsink.Table{}, err
	}
	t := searcher{session: s, have: have, definition: definition, keys: keyColumns(s.target, have, definition)}
	table := sqlsink.Table{Exists: have != nil, Keyed: t.keys != nil, SoftDeletes: s.softDeletes(have), Searcher: t, History: t}
	if have != nil && have.StorageEngine == change.Merge { // the rows that it shows are other tables'
		table.Unusable = refuseEngine(have)
	} else if wrong := s.wrongMode(have); wrong != nil {
		table.Unusable = wrong
	}
	return table, nil
}

// keyColumns returns a table of just the target's columns for a definition's key, or nil if there are none such.
func keyColumns(name change.Name, have, definition *change.Table) *change.Table {
	if definition == nil || len(definition.Key) == 0 {
		return nil
	}
	keys := &change.Table{Name: name, Key: definition.Key}
	for _, name := range definition.Key {
		column := caseless.Column(have, name)
		if column == nil {
			return nil
		}
		keys.Columns = append(keys.Columns, *column)
	}
	return keys
}

// refuseEngine keeps rows from a table that would drop them, or pass them on to other tables.
func refuseEngine(have *change.Table) error {
	alter := "ALTER TABLE " + sqltext.Table(have.Name)
	switch have.StorageEngine {
	case change.Merge:
		return problem.New(problem.MissingTable, "it is a MERGE table on the target, which has no rows of its own",
			"on the target: "+alter+" UNION=(); "+alter+" ENGINE=InnoDB").Or("leave it out of the sink's tables")
	case change.Blackhole:
		return problem.New(problem.MissingTable, "it is a BLACKHOLE table on the target, which keeps no rows",
			"on the target: "+alter+" ENGINE=InnoDB")
	}
	return nil
}

// searcher is the sqlsink.Searcher.
type searcher struct {
	*session
	have       *change.Table // the target's
	definition *change.Table // the source's
	keys       *change.Table // see keyColumns
}

func (t searcher) within(scope *change.Scope) (string, error) {
	condition, err := sqltext.MatchOn(t.definition, scope.Columns).AppendAny(nil, scope.Values)
	return string(condition), err
}

func (t searcher) CanFilter(scope *change.Scope) bool {
	_, err := t.within(scope)
	onTarget := change.Scope{Columns: caseless.Resolve(t.have, scope.Columns), Values: scope.Values}
	return err == nil && onTarget.Fits(t.have)
}

// where is the condition for a filter's rows.
func (t searcher) where(f sqlsink.Filter) (string, error) {
	var conditions []string
	if f.Span.After != nil || f.Span.Through != nil {
		span, err := checksum.Condition(t.keys, f.Span)
		if err != nil {
			return "", err
		}
		conditions = append(conditions, span)
	}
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
		conditions = append(conditions, fmt.Sprintf(
			"NOT EXISTS (SELECT 1 FROM %s _binwake_seen WHERE _binwake_seen.id = %d AND _binwake_seen.key_hash = %s)",
			seenTable, t.run.ID, t.rowHash(t.have, t.keys.Key)))
	}
	for i := range f.Except {
		scope, err := t.within(&f.Except[i])
		if err != nil {
			return "", err
		}
		conditions = append(conditions, "("+scope+") IS NOT TRUE")
	}
	if t.keys != nil {
		conditions = append(conditions, t.claimedBy(t.have, t.keys.Key, f.Claimants))
	}
	return strings.Join(conditions, " AND "), nil
}

func (t searcher) Any(ctx context.Context, filter sqlsink.Filter) (bool, error) {
	condition, err := t.where(filter)
	if err != nil {
		return false, err
	}
	return t.exists(ctx, sqltext.Table(t.target)+" WHERE "+cmp.Or(condition, "TRUE"))
}

func (t searcher) Keys(ctx context.Context, filter sqlsink.Filter, limit int) ([]change.Row, error) {
	condition, err := t.where(filter)
	if err != nil {
		return nil, err
	}
	return scan.Keys(ctx, t.db, t.keys, fmt.Sprintf("%s LIMIT %d", condition, limit))
}

func (t searcher) NextSpan(ctx context.Context, after change.Row, rows int) (change.Span, error) {
	if t.cfg.History {
		return t.nextCurrentSpan(ctx, after, rows)
	}
	span, _, err := checksum.Next(ctx, t.db, t.keys, after, rows)
	return span, err
}

func (t searcher) Rows(keys []change.Row) (sqlsink.Rows, error) {
	condition, err := sqltext.MatchOn(t.keys, t.keys.Key).AppendAny(nil, keys)
	return keyedRows{t.session, t.have, t.keys.Key, string(condition)}, err
}

func (t searcher) AnyKey(ctx context.Context) (change.Row, error) {
	scanner, err := scan.New(ctx, t.db, charset.NewLibrary(t.db), scan.Query{Table: t.keys, Where: t.ifCurrent("TRUE")})
	if err != nil {
		return nil, err
	}
	chunk, err := scanner.Next(ctx)
	if len(chunk.Rows) == 0 {
		return nil, err
	}
	key := chunk.Rows[0]
	for i, name := range t.definition.Key {
		if source := t.definition.Column(name); !t.keys.Columns[i].SameType(source) {
			key[i] = narrowToSource(source, key[i])
		}
	}
	return key, err
}

func (t searcher) Mismatches(ctx context.Context) (_ []sink.Finding, err error) {
	t.shared, err = t.run.SharedColumns(ctx)
	if err != nil {
		return nil, err
	}
	return t.mismatches(restoreLabels(t.have, t.definition), adapt(t.definition, t.cfg, t.server.Load())), nil
}

func (t searcher) DropStatement() string { return "DROP TABLE " + sqltext.Table(t.target) }

func (t searcher) DeleteStatement(claimants sqlsink.Claimants) string {
	return "DELETE FROM " + sqltext.Table(t.target) + " WHERE " + t.claimedBy(t.have, t.keys.Key, claimants)
}
