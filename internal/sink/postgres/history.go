package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// asHistory is sqlsink.AsHistory. The index on the source's key has a row's versions in their order.
func asHistory(t *change.Table) {
	key := keyIndex(t)
	key.Parts = append(key.Parts, change.IndexPart{Column: sqlsink.VersionColumn})
	sqlsink.AsHistory(t, key, declared)
	t.Column(sqlsink.VersionColumn).Native.Identity = "by default"
}

func (s *session) wrongMode(have *change.Table) *problem.Problem {
	return s.run.WrongMode(have, func(name string) string { return alterTable(s.target, "RENAME TO "+sqltext.Ident(name)) })
}

// versionColumns selects a sqlsink.Version.
const versionColumns = sqlsink.VersionColumn + ", (extract(epoch FROM coalesce(" + sqlsink.ValidToColumn + ", " +
	sqlsink.ValidFromColumn + ")) * 1000)::int8, " + sqlsink.IsCurrent + ", " + sqlsink.PositionColumn

// justInserted is the condition for the version that the session has inserted last.
const justInserted = "t." + sqlsink.VersionColumn + " = (SELECT lastval())"

func (w writer) Latest(ctx context.Context, records []*sink.Record, visit func(*sink.Record, sqlsink.Version)) error {
	keys, err := w.keysOf(records)
	if err != nil {
		return err
	}
	list, on, err := w.key.unnest(keys)
	if err != nil {
		return err
	}
	query := fmt.Sprintf("/* binwake */ SELECT u.n, v.* FROM %s, LATERAL (SELECT %s FROM %s WHERE %s ORDER BY %s DESC LIMIT 1) v",
		list, versionColumns, from(w.table), on, sqlsink.VersionColumn)
	var place int
	var v sqlsink.Version
	dest := []any{&place, &v.Number, &v.Time, &v.Current, &v.Position}
	return dbconn.Each(ctx, w.db, query, []any{pgx.QueryExecModeExec}, dest, func() error {
		visit(records[place-1], v)
		return nil
	})
}

func (s *session) EndVersions(ctx context.Context, endings []sqlsink.Ending) error {
	var numbers []int64
	var times, positions []string
	for _, e := range endings {
		numbers = append(numbers, e.Number)
		times = append(times, e.Time)
		positions = append(positions, e.Position)
	}
	statement := fmt.Sprintf(`/* binwake */ UPDATE %s t SET %s = u.ended::timestamptz, %s = u.place
		FROM unnest($1::int8[], $2::text[], $3::text[]) u (n, ended, place) WHERE t.%s = u.n AND t.%[4]s = ANY ($1)`,
		sqltext.Table(s.target), sqlsink.ValidToColumn, sqlsink.PositionColumn, sqlsink.VersionColumn)
	return s.exec(ctx, statement, numbers, times, positions)
}

func (t searcher) Newest(ctx context.Context) (v sqlsink.Version, _ error) {
	query := fmt.Sprintf("/* binwake */ SELECT %s FROM %s ORDER BY %s DESC LIMIT 1",
		versionColumns, from(t.have), sqlsink.VersionColumn)
	dest := []any{&v.Number, &v.Time, &v.Current, &v.Position}
	err := dbconn.Each(ctx, t.db, query, []any{pgx.QueryExecModeExec}, dest, func() error { return nil })
	return v, err
}

func (t searcher) Reposition(ctx context.Context, number int64, position string) error {
	return t.exec(ctx, fmt.Sprintf("/* binwake */ UPDATE %s SET %s = %s WHERE %s = %d",
		from(t.have), sqlsink.PositionColumn, sqltext.String(position), sqlsink.VersionColumn, number))
}

func (t searcher) ColumnNames() []string { return t.have.ColumnNames() }

func (t searcher) ColumnName(name string) string {
	if t.have.Column(name) == nil {
		return ""
	}
	return name
}

func (t searcher) Takes(column, source string) bool {
	return takes(t.have.Column(column), new(declared(t.definition.Column(source))))
}

// takes reports whether a target's column holds a source's values, as it is or once it is widened. An enum or a
// composite of the same name is extended where it is.
func takes(have, want *change.Column) bool {
	return holds(have, want) || widens(have, want) || have.Native.Declared == want.Native.Declared
}

func renameColumn(table change.Name, from, to string) string {
	return alterTable(table, "RENAME "+sqltext.Ident(from)+" TO "+sqltext.Ident(to))
}

func (t searcher) RenameColumn(ctx context.Context, from, to string) error {
	var w renderer
	if w.columnName(to); w.err != nil {
		return w.err
	}
	return t.ddl(ctx, renameColumn(t.target, from, to))
}

func (t searcher) DropColumn(ctx context.Context, name string) error {
	return t.ddl(ctx, alterTable(t.target, "DROP COLUMN "+sqltext.Ident(name)))
}

// IndexKey passes over a refusal, after which the missing index is reported.
func (t searcher) IndexKey(ctx context.Context) error {
	statement := fit{t.session, t.have, t.adapt(t.definition)}.AddKey()
	if statement == "" {
		return nil
	}
	if err := (&evolution{session: t.session}).lasting(ctx, statement); !isRefusal(err) {
		return err
	}
	return nil
}

// addKeyIndex is AddKey for a history.
func (f fit) addKeyIndex() string {
	if sqlsink.HasKeyIndex(f.have, f.want.Key) {
		return ""
	}
	return new(renderer).createIndex(f.want.Name, f.want.Indexes[len(f.want.Indexes)-1])
}

// setColumnAside is convert for a history, whose versions keep their values in a column of the old type.
func (f fit) setColumnAside(have, want *change.Column) []string {
	return append(f.replaceTypes(have, want),
		renameColumn(f.want.Name, have.Name, sqlsink.AsideName(have.Name, hasColumn(f.have))),
		alterTable(f.want.Name, "ADD COLUMN "+new(renderer).column(want))+", then "+f.session.run.ResyncCommand())
}

func (f fit) Delete(condition string) string {
	return "DELETE FROM " + sqltext.Table(f.want.Name) + " t WHERE " + condition
}
