package postgres

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/catalog"
	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/postgres/scan"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// session is the sqlsink.Session.
type session struct {
	*dialect
	run    *sqlsink.Run
	state  *sqlsink.State
	target change.Name

	// conn holds the locks. Statements go to db, which is conn while there is one, and else the pool own.
	conn *pgxpool.Conn
	own  *dbconn.Pool
	db   dbconn.Querier
	// planned says that the route's plan was made from the table as this session found it.
	planned bool
	// shared holds the columns of the target's other writers, once Define or Mismatches has read them.
	shared []change.Column
}

func (s *session) Connect(ctx context.Context) (err error) {
	pool := s.pool
	if sink.IsHurried(ctx) {
		pool = s.hurried
	}
	s.conn, err = pool.Acquire(ctx)
	if isDenial(err) {
		return err // the target answered, and Explain says what it refused
	}
	if err != nil {
		return sqlsink.Unreachable(err)
	}
	s.db = s.conn
	return nil
}

// Lock takes advisory locks, which last until they are released or their connection ends.
func (s *session) Lock(ctx context.Context, locks []sqlsink.Lock) error {
	wait := sqlsink.LockWaitOf(ctx)
	keys := make([]int64, len(locks))
	for i, lock := range locks {
		keys[i] = int64(lock.ID) ^ int64(lock.Stripe)
	}
	waiting, cancel := context.WithTimeout(ctx, sqlsink.AnswerWait)
	defer cancel()
	_, err := s.conn.Exec(waiting, `SELECT count(pg_advisory_lock(key)) FROM unnest($1::int8[]) key
		WHERE set_config('lock_timeout', $2, true) IS NOT NULL`, keys, wait.String())
	switch {
	case dbconn.Is(err, dbconn.ErrLockTimeout, dbconn.ErrDeadlock):
		return sqlsink.ErrBusy
	case err != nil:
		return sqlsink.Unanswered(err)
	}
	return nil
}

// Unlock closes the connection after a real failure, as its cure may be a setting that only a new session gets.
func (s *session) Unlock(ctx context.Context, failure error) {
	if s.conn == nil {
		return
	}
	statement := "SELECT pg_advisory_unlock_all()"
	if s.inTransaction() {
		statement = "ROLLBACK; " + statement
	}
	reusable := failure == nil || errors.Is(failure, sqlsink.ErrNeedsAllLocks) || s.Classify(failure) == sqlsink.Repairable
	if reusable && s.exec(ctx, statement) == nil {
		s.conn.Release()
	} else {
		dbconn.Discard(s.conn)
	}
	s.conn = nil
	s.db = s.own
}

func (s *session) inTransaction() bool {
	const idle = 'I'
	return s.conn != nil && s.conn.Conn().PgConn().TxStatus() != idle
}

// Begin has each statement answer for its own rows, which a deferred constraint would leave to the commit.
func (s *session) Begin(ctx context.Context) error {
	return s.exec(ctx, "BEGIN; SET CONSTRAINTS ALL IMMEDIATE")
}

// Commit looks at the answer, as the server rolls a spoiled transaction back without an error.
func (s *session) Commit(ctx context.Context) error {
	tag, err := s.db.Exec(ctx, "COMMIT")
	if err == nil && tag.String() != "COMMIT" {
		return pgx.ErrTxCommitRollback
	}
	return err
}

func (s *session) Savepoint(ctx context.Context, name string) error {
	return s.exec(ctx, "SAVEPOINT "+name)
}

func (s *session) Release(ctx context.Context, name string) error {
	return s.exec(ctx, "RELEASE "+name)
}

func (s *session) RollbackTo(ctx context.Context, name string) error {
	return s.exec(ctx, "ROLLBACK TO "+name+"; RELEASE "+name)
}

// tentatively runs work in a transaction that outlives its failure.
func (s *session) tentatively(ctx context.Context, work func() error) error {
	const savepoint = "tentative"
	if err := s.Savepoint(ctx, savepoint); err != nil {
		return err
	}
	failure := work()
	if failure == nil {
		return s.Release(ctx, savepoint)
	}
	if err := s.RollbackTo(ctx, savepoint); err != nil {
		return err
	}
	return failure
}

// unprepared has the server plan a statement for each use. The bookkeeping's tables go from empty to large within
// seconds, which a kept plan would not notice.
const unprepared = pgx.QueryExecModeCacheDescribe

// exec runs statements. Without arguments, there may be several.
func (s *session) exec(ctx context.Context, statement string, args ...any) error {
	_, err := s.affected(ctx, statement, args...)
	return err
}

// affected runs a statement that changes rows, and counts them.
func (s *session) affected(ctx context.Context, statement string, args ...any) (int64, error) {
	if len(args) > 0 {
		args = append([]any{unprepared}, args...)
	}
	tag, err := s.db.Exec(ctx, statement, args...)
	return tag.RowsAffected(), err
}

// exists reports whether the text after a FROM selects any row.
func (s *session) exists(ctx context.Context, from string) (found bool, err error) {
	err = s.db.QueryRow(ctx, "/* binwake */ SELECT EXISTS (SELECT FROM "+from+")", pgx.QueryExecModeExec).Scan(&found)
	return found, err
}

// read runs a query whose result has a table's columns.
func (s *session) read(ctx context.Context, table *change.Table, query string, args [][]byte) ([]change.Row, error) {
	conn := s.conn
	if conn == nil {
		var err error
		conn, err = s.own.Acquire(ctx)
		if err != nil {
			return nil, err
		}
		defer conn.Release()
	}
	rows, _, err := scan.Collect(conn.Conn().PgConn().ExecParams(ctx, query, args, nil, nil, nil), table, 0)
	return rows, err
}

// schemaLock keeps two routes from creating one schema or type at once, which IF NOT EXISTS does not.
const schemaLock = "hashtextextended('binwake.schema', 0)"

// serially runs work, outside a transaction, under the lock for what tables share.
func (s *session) serially(ctx context.Context, work func() error) error {
	if err := s.exec(ctx, "SELECT pg_advisory_lock("+schemaLock+")"); err != nil {
		return err
	}
	return cmp.Or(work(), s.exec(ctx, "SELECT pg_advisory_unlock("+schemaLock+")"))
}

// readTable returns the definition of the target's table, or nil if it is missing.
func (s *session) readTable(ctx context.Context) (*change.Table, error) {
	if err := checkTableName(s.target); err != nil {
		return nil, err
	}
	return catalog.Table(ctx, s.db, s.target)
}
