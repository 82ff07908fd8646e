package mysql

import (
	"context"
	"fmt"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/dbconn"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sqltext"
)

var _ sink.Examiner = (*Sink)(nil)

// Examine implements sink.Examiner.
func (s *Sink) Examine(ctx context.Context, tables []*change.Table) (flaws []sink.Flaw, err error) {
	var readOnly bool
	if err := s.db.QueryRowContext(ctx, "SELECT @@global.read_only").Scan(&readOnly); err != nil {
		return nil, err
	}
	if readOnly {
		flaws = append(flaws, flaw("the target is read-only", "point the sink's url at the writer, or SET GLOBAL read_only = OFF"))
	}
	if s.deniesWrites(ctx, routesTable, "id") {
		flaws = append(flaws, s.grantFlaw(config.BookkeepingDatabase, "its bookkeeping in "+config.BookkeepingDatabase))
	}
	for _, table := range tables {
		found, err := s.examineTable(ctx, table)
		if flaws = append(flaws, found...); err != nil {
			return flaws, err
		}
	}
	return flaws, nil
}

func flaw(reason, cure string) sink.Flaw {
	return sink.Flaw{Divergence: sink.Divergence{Reason: reason, Cure: cure}}
}

func (s *Sink) grantFlaw(database, what string) sink.Flaw {
	return flaw("the sink's user may not write "+what, "on the target: GRANT ALL ON "+sqltext.Ident(database)+".* TO the sink's user")
}

// deniesWrites has the server check privileges, which it does for an EXPLAIN too, and before it looks for the table.
func (s *Sink) deniesWrites(ctx context.Context, table, column string) bool {
	statements := []string{"INSERT INTO %s (%s) VALUES (DEFAULT)", "UPDATE %s SET %s = DEFAULT WHERE FALSE"}
	if s.cfg.Deletes == config.DeletesDelete {
		statements = append(statements, "DELETE FROM %s WHERE %s IS NULL")
	}
	for _, statement := range statements {
		if _, err := dbconn.Texts(ctx, s.db, "EXPLAIN "+fmt.Sprintf(statement, table, sqltext.Ident(column))); dbconn.IsDenied(err) {
			return true
		}
	}
	return false
}

func (s *Sink) examineTable(ctx context.Context, source *change.Table) (flaws []sink.Flaw, err error) {
	target := s.cfg.Target(source.Name)
	if s.deniesWrites(ctx, sqltext.Table(target), source.Columns[0].Name) {
		return []sink.Flaw{s.grantFlaw(target.Database, target.String())}, nil
	}
	have, err := s.readTable(ctx, s.db, target)
	evolves := s.cfg.SchemaEvolution != config.EvolveNone
	if err != nil || have == nil && evolves && len(source.Key) > 0 {
		return nil, err
	}
	want := adapt(source, s.cfg, s.server.Load())
	for _, mismatch := range s.mismatches(source.Name, &book{}, afterBasic(have, want, evolves), want) {
		if len(want.Key) > 0 && have != nil {
			mismatch.Reason = "table " + target.String() + ": " + mismatch.Reason
		}
		flaws = append(flaws, sink.Flaw{Divergence: mismatch})
	}
	if have == nil {
		return flaws, nil
	}
	for _, c := range have.Columns {
		if want.Column(c.Name) == nil && !c.Nullable && c.Default == nil && !c.AutoIncrement && c.Generated == "" {
			flaws = append(flaws, flaw(fmt.Sprintf("table %s has the NOT NULL column %s, which the source lacks, so no row can be inserted", target, c.Name),
				"on the target, give the column a default or let it be NULL"))
		}
	}
	triggers, err := dbconn.Texts(ctx, s.db, "SELECT trigger_name FROM information_schema.triggers WHERE event_object_schema = ? AND event_object_table = ?",
		target.Database, target.Table)
	for _, trigger := range triggers {
		flaws = append(flaws, sink.Flaw{Doubtful: true, Divergence: sink.Divergence{
			Reason: fmt.Sprintf("table %s has the trigger %s, which fires on the sink's writes and may change or repeat them", target, trigger[0]),
			Cure:   "on the target: DROP TRIGGER " + sqltext.Ident(target.Database) + "." + sqltext.Ident(trigger[0]),
		}})
	}
	return flaws, err
}

// afterBasic is a target's table once a sink that may do so has added and widened its columns.
func afterBasic(have, want *change.Table, evolves bool) *change.Table {
	if have == nil || !evolves {
		return have
	}
	have = have.Clone()
	for _, wanted := range want.Columns {
		if column := have.Column(wanted.Name); column == nil {
			have.Columns = append(have.Columns, wanted)
		} else {
			*column = *widened(column, &wanted, have)
		}
	}
	return have
}
