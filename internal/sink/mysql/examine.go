package mysql

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/mysql/sqltext"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

var _ sink.Examiner = (*Sink)(nil)

// Examine implements sink.Examiner.
func (s *Sink) Examine(
	ctx context.Context, tables []*change.Table, routeOf func(change.Name) sink.Route,
) (findings []sink.Finding, err error) {
	// Aurora shows a reader by the second of these.
	const query = "SELECT @@global.read_only, @@global.innodb_read_only"
	var readOnly, isReader bool
	if err := s.dialect.pool.QueryRowContext(ctx, query).Scan(&readOnly, &isReader); err != nil {
		return nil, err
	}
	if isReader {
		return []sink.Finding{sqlsink.Failure("the target is read-only, as innodb_read_only is on", readerCure)}, nil
	}
	if readOnly {
		findings = append(findings, sqlsink.Failure("the target is read-only", readOnlyCure))
	}
	if s.dialect.deniesWrites(ctx, routesTable, "id") {
		findings = append(findings, lacksGrant(config.BookkeepingDatabase, "its bookkeeping in "+config.BookkeepingDatabase))
	}
	asked := map[string]bool{}
	return sqlsink.ExamineEach(findings, tables, func(table *change.Table) (warnings []sink.Finding, _ error) {
		database := s.dialect.cfg.Target(table.Name).Database
		if !asked[database] && s.dialect.hidesTriggers(ctx, database) {
			warnings = append(warnings, sqlsink.Warning(
				"the sink's user cannot see triggers in "+database+
					", so it cannot wait for one that would repeat the source's work",
				"on the target: GRANT TRIGGER ON "+sqltext.Ident(database)+".* TO the sink's user"))
		}
		asked[database] = true
		found, err := s.examineTable(ctx, routeOf(table.Name), table)
		return append(warnings, found...), err
	})
}

func lacksGrant(database, what string) sink.Finding {
	return sqlsink.Failure("the sink's user may not write "+what,
		"on the target: GRANT ALL ON "+sqltext.Ident(database)+".* TO the sink's user")
}

// deniesWrites has the server check privileges, which it does for an EXPLAIN too, and before it looks for the table.
func (d *dialect) deniesWrites(ctx context.Context, table, column string) bool {
	statements := []string{"INSERT INTO %s (%s) VALUES (DEFAULT)", "UPDATE %s SET %s = DEFAULT WHERE FALSE"}
	if d.cfg.Deletes == config.DeletesDelete {
		statements = append(statements, "DELETE FROM %s WHERE %s IS NULL")
	}
	for _, statement := range statements {
		if _, err := dbconn.Texts(ctx, d.pool, "EXPLAIN "+fmt.Sprintf(statement, table, sqltext.Ident(column))); dbconn.IsDenied(err) {
			return true
		}
	}
	return false
}

// hidesTriggers reports whether the user lacks the TRIGGER privilege, without which the catalog
// lists none. The server checks that before it finds the table missing, so nothing is created.
func (d *dialect) hidesTriggers(ctx context.Context, database string) bool {
	missing := sqltext.Table(change.Name{Database: database, Table: "_binwake_" + rand.Text()})
	_, err := d.pool.ExecContext(ctx, "CREATE TRIGGER "+missing+" BEFORE INSERT ON "+missing+" FOR EACH ROW DO 0")
	return dbconn.Is(err, dbconn.ErrTableDenied)
}

func (s *Sink) examineTable(ctx context.Context, route sink.Route, source *change.Table) (findings []sink.Finding, err error) {
	session := s.dialect.newSession(s.NewRun(route))
	target := session.target
	if s.dialect.deniesWrites(ctx, sqltext.Table(target), source.Columns[0].Name) {
		return []sink.Finding{lacksGrant(target.Database, target.String())}, nil
	}
	have, err := session.readTable(ctx, target)
	if refusal := session.run.Refusal(source, have, session.wrongMode); refusal != nil {
		return refusal, nil
	}
	evolves := session.cfg.SchemaEvolution != config.EvolveNone
	if err != nil || have == nil && evolves && len(source.Key) > 0 {
		return nil, err
	}
	want := adapt(source, session.cfg, session.server.Load())
	for _, mismatch := range session.mismatches(afterBasic(have, want, evolves), want) {
		if len(want.Key) > 0 && have != nil {
			mismatch.Reason = "table " + target.String() + ": " + mismatch.Reason
		}
		findings = append(findings, mismatch)
	}
	if have == nil {
		return findings, nil
	}
	for _, c := range have.Columns {
		if caseless.Column(want, c.Name) == nil && needsValue(&c) {
			findings = append(findings, sqlsink.Unfillable(target, c.Name))
		}
	}
	ids, err := s.ExamineIDs(ctx, route, source, func() bool { return s.dialect.deniesAlters(ctx, target.Database) })
	if err != nil {
		return nil, err
	}
	findings = append(findings, ids...)
	obstacles, err := s.Obstacles(ctx, route, source)
	return append(findings, obstacles...), err
}

// afterBasic is a target's table once a sink that may do so has added and widened its columns.
func afterBasic(have, want *change.Table, evolves bool) *change.Table {
	if have == nil || !evolves {
		return have
	}
	have = have.Clone()
	for _, wanted := range want.Columns {
		if column := caseless.Column(have, wanted.Name); column == nil {
			have.Columns = append(have.Columns, wanted)
		} else {
			*column = *widened(column, nil, &wanted, have)
		}
	}
	return have
}

// SeesLock implements source.LockObserver, by which doctor finds a target that is the source itself.
func (s *Sink) SeesLock(ctx context.Context, name string) (held bool) {
	_ = s.dialect.pool.QueryRowContext(ctx, "SELECT IS_USED_LOCK(?) IS NOT NULL", name).Scan(&held)
	return held
}

// Tables implements sink.Lister.
func (s *Sink) Tables(ctx context.Context) (names []change.Name, _ error) {
	rows, err := dbconn.Texts(ctx, s.dialect.pool, `SELECT table_schema, table_name FROM information_schema.tables
		WHERE table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema', ?)`, config.BookkeepingDatabase)
	for _, row := range rows {
		names = append(names, change.Name{Database: row[0], Table: row[1]})
	}
	return names, err
}
