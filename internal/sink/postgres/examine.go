package postgres

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

var _ sink.Examiner = (*Sink)(nil)

// Examine implements sink.Examiner.
func (s *Sink) Examine(
	ctx context.Context, tables []*change.Table, routeOf func(change.Name) sink.Route,
) (findings []sink.Finding, err error) {
	const query = `SELECT current_user, current_setting('transaction_read_only')::bool,
		current_setting('session_replication_role') = 'replica', current_setting('server_encoding')`
	var role, encoding string
	var readOnly, isReplica bool
	if err := s.dialect.pool.QueryRow(ctx, query).Scan(&role, &readOnly, &isReplica, &encoding); err != nil {
		return nil, err
	}
	if readOnly {
		return []sink.Finding{sqlsink.Failure("the target is read-only", readOnlyCure)}, nil
	}
	if !isReplica {
		findings = append(findings, sqlsink.Warning("the sink's role may not set session_replication_role, "+
			"so a table with a trigger or a foreign key waits", replicaCure))
	}
	if encoding != "UTF8" {
		findings = append(findings, sqlsink.Warning("the target's encoding is "+encoding+
			", so a row with a character that it lacks is a dead letter", "use a database with the encoding UTF8"))
	}
	routes := change.Name{Database: config.BookkeepingDatabase, Table: "routes"}
	lacking, err := s.dialect.lackingGrants(ctx, role, routes, true)
	if err != nil || len(lacking) > 0 {
		return append(findings, lacking...), err
	}
	return sqlsink.ExamineEach(findings, tables, func(table *change.Table) ([]sink.Finding, error) {
		return s.examineTable(ctx, role, routeOf(table.Name), table)
	})
}

// grantsQuery returns the GRANT that the role lacks for writing a table, or for creating it if $3 is set.
const grantsQuery = `SELECT CASE
		WHEN n.oid IS NULL THEN CASE WHEN $3 AND NOT has_database_privilege(current_database(), 'CREATE')
			THEN format('CREATE ON DATABASE %I', current_database()) END
		WHEN NOT has_schema_privilege(n.oid, 'USAGE') OR c.oid IS NULL AND $3 AND NOT has_schema_privilege(n.oid, 'CREATE')
			THEN format('ALL ON SCHEMA %I', nspname)
		WHEN EXISTS (SELECT FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) p WHERE NOT has_table_privilege(c.oid, p))
			THEN format('ALL ON %I.%I', nspname, relname)
		END
	FROM (SELECT) one LEFT JOIN pg_namespace n ON nspname = $1
		LEFT JOIN pg_class c ON relnamespace = n.oid AND relname = $2`

func (d *dialect) lackingGrants(
	ctx context.Context, role string, table change.Name, creates bool,
) ([]sink.Finding, error) {
	var grant *string
	if err := d.pool.QueryRow(ctx, grantsQuery, table.Database, table.Table, creates).Scan(&grant); grant == nil {
		return nil, err
	}
	cure := "on the target: GRANT " + *grant + " TO " + sqltext.Ident(role)
	return []sink.Finding{sqlsink.Failure("the sink's role may not write "+table.String(), cure)}, nil
}

func (s *Sink) examineTable(
	ctx context.Context, role string, route sink.Route, source *change.Table,
) (findings []sink.Finding, err error) {
	session := s.dialect.newSession(s.NewRun(route))
	want := session.adapt(source)
	ofTable := func(p *problem.Problem) sink.Finding {
		found := sink.Finding{Problem: *p}
		found.Reason = "table " + want.String() + ": " + p.Reason
		return found
	}
	var w renderer
	w.createTable(want)
	if p, ok := errors.AsType[*problem.Problem](cmp.Or(checkTableName(want.Name), w.err)); ok {
		return []sink.Finding{ofTable(p)}, nil
	}
	evolves := session.cfg.SchemaEvolution != config.EvolveNone
	if lacking, err := s.dialect.lackingGrants(ctx, role, want.Name, evolves); err != nil || len(lacking) > 0 {
		return lacking, err
	}
	have, err := session.readTable(ctx)
	if refusal := session.run.Refusal(source, have, session.wrongMode); refusal != nil {
		return refusal, nil
	}
	if err != nil || have == nil && evolves && len(source.Key) > 0 {
		return nil, err
	}
	findings = session.mismatches(afterBasic(have, want, evolves), want)
	if have == nil {
		return findings, nil
	}
	for i := 0; len(want.Key) > 0 && i < len(findings); i++ {
		findings[i].Problem = ofTable(&findings[i].Problem).Problem
	}
	for _, c := range have.Columns {
		if want.Column(c.Name) == nil && needsValue(&c) && !evolves {
			findings = append(findings, sqlsink.Unfillable(want.Name, c.Name))
		}
	}
	ids, err := s.ExamineIDs(ctx, route, source, func() bool { return false })
	if err != nil {
		return nil, err
	}
	findings = append(findings, ids...)
	obstacles, err := s.Obstacles(ctx, route, source)
	if errors.Is(err, errForeignKeys) {
		return append(findings, ofTable(errForeignKeys)), nil
	}
	return append(findings, obstacles...), err
}

// afterBasic is a target's table once a sink that may do so has added and widened its columns.
func afterBasic(have, want *change.Table, evolves bool) *change.Table {
	if have == nil || !evolves {
		return have
	}
	have = have.Clone()
	for _, wanted := range want.Columns {
		switch c := have.Column(wanted.Name); {
		case c == nil:
			have.Columns = append(have.Columns, wanted)
		case widens(c, &wanted) || c.Native.Declared == wanted.Native.Declared:
			*c = wanted
		default:
			c.Nullable = true
		}
	}
	return have
}

// SeesLock implements source.LockObserver, by which doctor finds a target that is the source itself.
func (s *Sink) SeesLock(ctx context.Context, name string) (held bool) {
	_ = s.dialect.pool.QueryRow(ctx, "SELECT NOT pg_try_advisory_xact_lock(hashtextextended($1, 0))", name).Scan(&held)
	return held
}

// Tables implements sink.Lister.
func (s *Sink) Tables(ctx context.Context) ([]change.Name, error) {
	rows, err := s.dialect.pool.Query(ctx, `SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^pg_' AND nspname NOT IN ('information_schema', $1)
			AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')`,
		config.BookkeepingDatabase)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowToStructByPos[change.Name])
}
