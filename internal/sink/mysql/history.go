package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/mysql/catalog"
	"github.com/binwake/binwake/internal/mysql/checksum"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/mysql/scan"
	"github.com/binwake/binwake/internal/mysql/sqltext"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// asHistory is sqlsink.AsHistory. InnoDB ends each index with the primary key, so that on the source's key has
// a row's versions in their order.
func asHistory(t *change.Table, server *catalog.Server) {
	key := keyIndex(t)
	for i := 0; len(key.Parts) < len(t.Key); i++ {
		if !caseless.Contains(key.Columns(), t.Key[i]) {
			key.Parts = append(slices.Clip(key.Parts), change.IndexPart{Column: t.Key[i]})
		}
	}
	sqlsink.AsHistory(t, key, func(own *change.Column) change.Column {
		c := declared(own, own.Length)
		adaptColumn(&c, t, server)
		return c
	})
}

func (s *session) wrongMode(have *change.Table) *problem.Problem {
	return s.run.WrongMode(have, func(name string) string {
		aside := change.Name{Database: s.target.Database, Table: name}
		return "RENAME TABLE " + sqltext.Table(s.target) + " TO " + sqltext.Table(aside)
	})
}

// versionColumns selects a sqlsink.Version.
const versionColumns = sqlsink.VersionColumn + ", TIMESTAMPDIFF(MICROSECOND, '1970-01-01', IFNULL(" + sqlsink.ValidToColumn +
	", " + sqlsink.ValidFromColumn + ")) DIV 1000, " + sqlsink.IsCurrent + ", " + sqlsink.PositionColumn

func (w writer) Latest(ctx context.Context, records []*sink.Record, visit func(*sink.Record, sqlsink.Version)) error {
	keys, err := w.condition(records)
	if err != nil {
		return err
	}
	table := sqltext.Table(w.target)
	if found, err := w.exists(ctx, table+" WHERE "+keys); err != nil || !found {
		return err
	}
	// As in Claimants, each record asks for itself.
	queries := make([]string, len(records))
	for i := range records {
		key, _ := w.condition(records[i : i+1]) // it was part of keys
		queries[i] = fmt.Sprintf("SELECT %d _binwake_at, MAX(%s) _binwake_latest FROM %s WHERE %s", i, sqlsink.VersionColumn, table, key)
	}
	var at int
	var v sqlsink.Version
	for some := range slices.Chunk(queries, 50) {
		query := fmt.Sprintf("/* binwake */ SELECT _binwake_at, %s FROM (%s) _binwake_keys STRAIGHT_JOIN %s ON %s = _binwake_latest",
			versionColumns, strings.Join(some, " UNION ALL "), table, sqlsink.VersionColumn)
		err := dbconn.Each(ctx, w.db, query, []any{&at, &v.Number, &v.Time, &v.Current, &v.Position}, func() error {
			visit(records[at], v)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// EndVersions names the index, as a scan of a small table would lock the versions of other partitions' keys.
func (s *session) EndVersions(ctx context.Context, endings []sqlsink.Ending) error {
	var numbers, times, positions []byte
	for _, e := range endings {
		numbers = fmt.Appendf(numbers, ",%d", e.Number)
		times = fmt.Appendf(times, ",'%s'", e.Time)
		positions = fmt.Appendf(positions, ",'%s'", e.Position)
	}
	place := fmt.Sprintf("FIELD(%s%s)", sqlsink.VersionColumn, numbers)
	return s.exec(ctx, fmt.Sprintf("/* binwake */ UPDATE %s FORCE INDEX (PRIMARY) SET %s = ELT(%s%s), %s = ELT(%[3]s%[6]s) WHERE %s IN (%s)",
		sqltext.Table(s.target), sqlsink.ValidToColumn, place, times, sqlsink.PositionColumn, positions, sqlsink.VersionColumn, numbers[1:]))
}

// nextCurrentSpan is NextSpan for a history. A version from before a change of the key may have NULL in its columns.
func (t searcher) nextCurrentSpan(ctx context.Context, after change.Row, rows int) (change.Span, error) {
	span := change.Span{After: after}
	within, err := checksum.Condition(t.keys, span)
	if err != nil {
		return span, err
	}
	last, err := scan.Keys(ctx, t.db, t.keys,
		fmt.Sprintf("%s AND %s ORDER BY %s LIMIT 1 OFFSET %d", within, sqlsink.IsCurrent, sqltext.Idents(t.keys.Key), rows-1))
	if len(last) > 0 {
		span.Through = last[0]
	}
	return span, err
}

func (t searcher) Newest(ctx context.Context) (v sqlsink.Version, _ error) {
	query := fmt.Sprintf("/* binwake */ SELECT %s FROM %s ORDER BY %s DESC LIMIT 1",
		versionColumns, sqltext.Table(t.target), sqlsink.VersionColumn)
	err := dbconn.Each(ctx, t.db, query, []any{&v.Number, &v.Time, &v.Current, &v.Position}, func() error { return nil })
	return v, err
}

func (t searcher) Reposition(ctx context.Context, number int64, position string) error {
	return t.exec(ctx, fmt.Sprintf("/* binwake */ UPDATE %s SET %s = %s WHERE %s = %d",
		sqltext.Table(t.target), sqlsink.PositionColumn, sqltext.String(position), sqlsink.VersionColumn, number))
}

func (t searcher) ColumnNames() []string { return t.have.ColumnNames() }

func (t searcher) ColumnName(name string) string {
	if c := caseless.Column(t.have, name); c != nil {
		return c.Name
	}
	return ""
}

func (t searcher) wanted() *change.Table { return adapt(t.definition, t.cfg, t.server.Load()) }

func (t searcher) Takes(column, source string) bool {
	have := restoreLabels(t.have, t.state.Definition, t.definition)
	return takes(have.Column(column), t.wanted().Column(source), have)
}

// takes reports whether a target's column holds a source's values, as it is or once it is widened.
func takes(have, want *change.Column, table *change.Table) bool {
	return stores(widened(have, nil, want, table), want)
}

func (t searcher) RenameColumn(ctx context.Context, from, to string) error {
	var w renderer
	clause := t.renameClause(&w, t.have.Column(from), to)
	if w.err != nil {
		return w.err
	}
	return t.alter(ctx, []string{clause}, false)
}

// renameClause spells the column out only for a server that needs it, as the catalog may not show its labels exactly.
func (s *session) renameClause(w *renderer, c *change.Column, to string) string {
	if server := s.server.Load(); !server.MariaDB && server.Version >= 80000 {
		return "RENAME COLUMN " + sqltext.Ident(c.Name) + " TO " + sqltext.Ident(to)
	}
	renamed := *c
	renamed.Name = to
	return "CHANGE COLUMN " + sqltext.Ident(c.Name) + " " + w.column(&renamed)
}

func (t searcher) DropColumn(ctx context.Context, name string) error {
	return t.alter(ctx, []string{"DROP COLUMN " + sqltext.Ident(name)}, false)
}

// IndexKey passes over a refusal, after which the missing index is reported.
func (t searcher) IndexKey(ctx context.Context) error {
	statement := fit{t.session, t.have, t.wanted()}.AddKey()
	if statement == "" {
		return nil
	}
	if err := t.exec(ctx, statement); !isRefusal(err) {
		return err
	}
	return nil
}

// addKeyIndex is AddKey for a history, which keeps the indexes on its earlier keys.
func (f fit) addKeyIndex() string {
	if sqlsink.HasKeyIndex(f.have, caseless.Resolve(f.have, f.want.Key)) {
		return ""
	}
	index := f.want.Indexes[len(f.want.Indexes)-1]
	index.Name = sqlsink.AsideName(index.Name, func(name string) bool {
		return slices.ContainsFunc(f.have.Indexes, func(x change.Index) bool { return caseless.Equal(x.Name, name) })
	})
	return f.alter("ADD " + new(renderer).index(index))
}

// widenHistory is the statements that make room for a column's values, and change none that a version has.
func (f fit) widenHistory(have, want *change.Column) string {
	var w renderer
	if takes(have, want, f.have) {
		return f.alter("MODIFY COLUMN " + w.column(widened(have, nil, want, f.have)))
	}
	aside := f.session.renameClause(&w, have, sqlsink.AsideName(have.Name, hasColumn(f.have)))
	return f.alter(aside) + "; " + f.alter("ADD COLUMN "+w.column(want)) + ", then " + f.session.run.ResyncCommand()
}

func (f fit) Delete(condition string) string {
	return "DELETE FROM " + sqltext.Table(f.want.Name) + " WHERE " + condition
}
