package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/catalog"
	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// Screen takes three requests, and one more for each table that is locked or fails.
func (d *dialect) Screen(ctx context.Context, runs []*sqlsink.Run) ([]sink.Screening, error) {
	var names []change.Name
	for _, run := range runs {
		names = append(names, run.Target)
	}
	tables, err := catalog.Tables(ctx, d.glances, names)
	if err != nil {
		return nil, err
	}
	triggered, err := d.triggeredTables(ctx)
	if err != nil {
		return nil, err
	}
	verdicts := make([]sink.Screening, len(runs))
	var questions []question
	for i, run := range runs {
		have, definition := tables[run.Target], run.State.Definition
		s := d.newSession(run)
		// The columns of a table's other writers are not read, as they can only excuse a mismatch.
		if run.State.Dropped || slices.Contains(triggered, run.Target) ||
			run.State.HasDefinition() && len(s.mismatches(have, s.adapt(definition))) > 0 {
			continue
		}
		canary := run.State.Canary
		if !run.State.HasDefinition() || canary == nil {
			verdicts[i] = sink.Sound
			continue
		}
		if m := matchOn(definition, have, definition.Key); len(m) == len(canary) {
			if condition, err := m.among([]change.Row{canary}); err == nil {
				questions = append(questions, question{i, "SELECT 1 FROM " + from(have) + " WHERE " + condition + " LIMIT 1"})
			}
		}
	}
	return verdicts, d.lookForCanaries(ctx, questions, verdicts)
}

// triggeredTables lists those on whose writes a trigger, a foreign key or a rule would fire.
func (d *dialect) triggeredTables(ctx context.Context) ([]change.Name, error) {
	rows, err := d.glances.Query(ctx, `/* binwake */ SELECT DISTINCT nspname, relname FROM (
			SELECT tgrelid FROM pg_trigger WHERE `+fires+` UNION SELECT ev_class FROM pg_rewrite WHERE `+rewrites+`
		) firing (id)
		JOIN pg_class c ON c.oid = coalesce(pg_partition_root(id), id) JOIN pg_namespace n ON n.oid = relnamespace`)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowToStructByPos[change.Name])
}

// question is a query that finds the canary of one of the runs.
type question struct {
	run   int
	query string
}

// lookForCanaries sends questions together. The server stops at one that fails, so the rest are then sent again.
func (d *dialect) lookForCanaries(ctx context.Context, questions []question, verdicts []sink.Screening) error {
	conn, err := d.glances.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	for len(questions) > 0 {
		// A read waits only for DDL or a LOCK TABLE, so a table that does not answer at once is busy.
		queries := []string{"SET LOCAL lock_timeout = '5ms'"}
		for _, q := range questions {
			queries = append(queries, q.query)
		}
		results, err := conn.Conn().PgConn().Exec(ctx, strings.Join(queries, ";")).ReadAll()
		results = slices.DeleteFunc(results, func(r *pgconn.Result) bool { return r.Err != nil || !r.CommandTag.Select() })
		for i, result := range results {
			if len(result.Rows) > 0 {
				verdicts[questions[i].run] = sink.Sound
			}
		}
		if dbconn.Code(err) == "" || len(results) == len(questions) {
			return err
		}
		if dbconn.Is(err, dbconn.ErrLockTimeout) {
			verdicts[questions[len(results)].run] = sink.Busy
		}
		questions = questions[len(results)+1:]
	}
	return nil
}
