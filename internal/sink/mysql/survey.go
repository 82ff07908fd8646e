package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/mysql/catalog"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/mysql/sqltext"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// LoadAll takes one query, so that states and cursors are of one instant.
func (d *dialect) LoadAll(ctx context.Context, runs []*sqlsink.Run) ([]sqlsink.Stored, error) {
	var ids, targets []string
	for _, run := range runs {
		ids = append(ids, strconv.FormatUint(run.ID, 10))
		targets = append(targets, sqltext.String(run.Target.String()))
	}
	query := fmt.Sprintf(`SELECT 'state', id, state, target, 0, 0, 0, 0, 0 FROM %[1]s WHERE id IN (%[2]s)
		UNION ALL SELECT 'cursor', id, '', '', part, next_offset, sequence, version, newest FROM %[3]s WHERE id IN (%[2]s)
		UNION ALL SELECT 'peer', id, consumer_group, target, %[4]s, %[5]s, %[6]s, %[9]s, 0 FROM %[1]s
			WHERE target IN (%[7]s) AND %[8]s`,
		routesTable, strings.Join(ids, ","), partitionsTable, sqlsink.IsDropped, sqlsink.IsTracked, isOwner,
		strings.Join(targets, ","), hasRole, sqlsink.HasShard)
	loaded := sqlsink.NewLoaded(runs)
	err := dbconn.Each(ctx, d.glances, query, loaded.Columns(), loaded.Add)
	return loaded.Stored(), err
}

// screen is a look at many tables, in which each step can only lower a verdict.
type screen struct {
	*dialect
	catalog  *catalog.Server
	runs     []*sqlsink.Run
	verdicts []sink.Screening
}

// Screen takes three requests, and one more for each table that is locked or missing.
func (d *dialect) Screen(ctx context.Context, runs []*sqlsink.Run) ([]sink.Screening, error) {
	server, err := d.newSession(runs[0]).describe(ctx)
	if err != nil {
		return nil, err
	}
	s := screen{d, server, runs, slices.Repeat([]sink.Screening{sink.Sound}, len(runs))}
	for i, run := range runs {
		if run.State.Dropped {
			s.verdicts[i] = sink.Doubtful
		}
	}
	for _, step := range []func(context.Context) error{s.lookAtCatalog, s.lookForCanaries, s.compareDefinitions} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return s.verdicts, nil
}

// lookAtCatalog doubts the tables that have a trigger, and those that are views, of which SHOW CREATE TABLE
// can crash MySQL 5.7. It ignores the case of names, which at worst doubts one too many.
func (s screen) lookAtCatalog(ctx context.Context) error {
	var databases, tables []string
	for _, run := range s.runs {
		databases = append(databases, sqltext.String(s.catalog.Fold(run.Target).Database))
		tables = append(tables, sqltext.String(s.catalog.Fold(run.Target).Table))
	}
	slices.Sort(databases)
	query := `SELECT event_object_schema, event_object_table FROM information_schema.triggers
		WHERE event_object_schema IN (%[1]s) AND event_object_table IN (%[2]s)`
	if s.catalog.MariaDB || s.catalog.Version < 80000 {
		query += ` UNION ALL SELECT table_schema, table_name FROM information_schema.tables
			WHERE table_schema IN (%[1]s) AND table_name IN (%[2]s) AND table_type IN ('VIEW', 'SEQUENCE')`
	}
	rows, err := dbconn.Texts(ctx, s.glances,
		fmt.Sprintf(query, strings.Join(slices.Compact(databases), ","), strings.Join(tables, ",")))
	for i, run := range s.runs {
		isIt := func(row []string) bool {
			return strings.EqualFold(row[0], run.Target.Database) && strings.EqualFold(row[1], run.Target.Table)
		}
		if slices.ContainsFunc(rows, isIt) {
			s.verdicts[i] = sink.Doubtful
		}
	}
	return err
}

// question is a statement about one of the runs' tables.
type question struct {
	run       int
	statement string
}

// The errors of a statement that has run out of time, in MySQL and in MariaDB.
const errTimedOut, errTimedOutMariaDB = 3024, 1969

// limited gives a question that is a SELECT a time limit, as the shortest wait for a lock is a whole second.
func (s screen) limited(q question, limit time.Duration) string {
	rest, selects := strings.CutPrefix(q.statement, "SELECT")
	switch {
	case !selects:
		return q.statement
	case s.catalog.MariaDB:
		return fmt.Sprintf("SET STATEMENT max_statement_time = %f FOR %s", limit.Seconds(), q.statement)
	}
	return fmt.Sprintf("SELECT /*+ MAX_EXECUTION_TIME(%d) */%s", limit.Milliseconds(), rest)
}

func (s screen) lookForCanaries(ctx context.Context) error {
	var questions []question
	for i, run := range s.runs {
		definition, canary := run.State.Definition, run.State.Canary
		if s.verdicts[i] == sink.Doubtful || !run.State.HasDefinition() || canary == nil {
			continue
		}
		if len(canary) != len(definition.Key) {
			s.verdicts[i] = sink.Doubtful
			continue
		}
		condition, err := sqltext.MatchOn(definition, definition.Key).AppendAny(nil, []change.Row{canary})
		if err != nil {
			s.verdicts[i] = sink.Doubtful
			continue
		}
		statement := fmt.Sprintf("SELECT 1 FROM %s WHERE %s LIMIT 1", sqltext.Table(run.Target), condition)
		questions = append(questions, question{i, statement})
	}
	return s.ask(ctx, questions, func(_ *sqlsink.Run, rows [][]string) bool { return len(rows) > 0 })
}

// compareDefinitions does not read the columns of a table's other writers, which can only excuse a mismatch.
func (s screen) compareDefinitions(ctx context.Context) error {
	var questions []question
	for i, run := range s.runs {
		if s.verdicts[i] != sink.Doubtful && run.State.HasDefinition() {
			questions = append(questions, question{i, "SHOW CREATE TABLE " + sqltext.Table(run.Target)})
		}
	}
	return s.ask(ctx, questions, func(run *sqlsink.Run, rows [][]string) bool {
		if len(rows) == 0 {
			return false
		}
		have, err := s.catalog.Parse(run.Target, rows[0][1])
		definition := run.State.Definition
		return err == nil &&
			len(s.newSession(run).mismatches(restoreLabels(have, definition), adapt(definition, s.cfg, s.catalog))) == 0
	})
}

// ask sends questions together. The server stops at one that fails, so the rest are then sent again.
func (s screen) ask(ctx context.Context, questions []question, isSound func(*sqlsink.Run, [][]string) bool) error {
	// The first limit is ample for a loaded server. Where one table is locked, many may be, so the rest get a short one.
	const ample, short = 250 * time.Millisecond, 5 * time.Millisecond
	for limit := ample; len(questions) > 0; {
		statements := make([]string, len(questions))
		for i, q := range questions {
			statements[i] = s.limited(q, limit)
		}
		answers, err := dbconn.TextsOfEach(ctx, s.glances, statements)
		for i, rows := range answers {
			if run := questions[i].run; !isSound(s.runs[run], rows) {
				s.verdicts[run] = sink.Doubtful
			}
		}
		if dbconn.Code(err) == 0 || len(answers) == len(questions) {
			return err
		}
		failed := questions[len(answers)].run
		questions = questions[len(answers)+1:]
		s.verdicts[failed] = sink.Doubtful
		if dbconn.Is(err, errTimedOut, errTimedOutMariaDB, dbconn.ErrLockTimeout) {
			s.verdicts[failed] = sink.Busy
			limit = short
		}
		if dbconn.Is(err, dbconn.ErrLockTimeout) { // each of the other busy tables could take a second too
			questions = slices.DeleteFunc(questions, func(q question) bool { return s.verdicts[q.run] == sink.Busy })
		}
	}
	return nil
}
