package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// session is the sqlsink.Session.
type session struct {
	*dialect
	run    *sqlsink.Run
	state  *sqlsink.State
	target change.Name

	// conn holds the locks. Statements go to db, which is conn while there is one, and else the pool.
	conn *sql.Conn
	db   interface {
		dbconn.Querier
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	}
	// shared holds the columns of the target's other writers, once Define or Mismatches has read them.
	shared []change.Column
}

func (s *session) Connect(ctx context.Context) (err error) {
	pool := s.pool
	if sink.IsHurried(ctx) {
		pool = s.hurried
	}
	s.conn, err = pool.Conn(ctx)
	if isDenial(err) {
		return err // the target answered, and Explain says what it refused
	}
	if err != nil {
		return sqlsink.Unreachable(err)
	}
	s.db = s.conn
	return nil
}

// Lock takes named locks, which last until they are released or their connection ends.
func (s *session) Lock(ctx context.Context, locks []sqlsink.Lock) error {
	wait := sqlsink.LockWaitOf(ctx)
	calls := make([]string, len(locks))
	for i, lock := range locks {
		calls[i] = fmt.Sprintf("GET_LOCK('binwake.%x.%d', %d)", lock.ID, lock.Stripe, int(wait.Seconds()))
	}
	waiting, cancel := context.WithTimeout(ctx, sqlsink.AnswerWait)
	defer cancel()
	var held sql.NullBool
	if err := s.conn.QueryRowContext(waiting, "SELECT "+strings.Join(calls, " AND ")).Scan(&held); err != nil {
		return sqlsink.Unanswered(err)
	}
	if !held.Bool {
		return sqlsink.ErrBusy
	}
	return nil
}

// Unlock closes the connection after a real failure, which also undoes whatever it had set.
func (s *session) Unlock(ctx context.Context, failure error) {
	if s.conn != nil {
		reusable := failure == nil || errors.Is(failure, sqlsink.ErrNeedsAllLocks) && s.exec(ctx, "ROLLBACK") == nil
		if reusable && s.exec(ctx, "DO RELEASE_ALL_LOCKS()") == nil {
			_ = s.conn.Close()
		} else {
			dbconn.Discard(s.conn)
		}
	}
	s.conn = nil
	s.db = s.pool
}

func (s *session) Begin(ctx context.Context) error  { return s.exec(ctx, "BEGIN") }
func (s *session) Commit(ctx context.Context) error { return s.exec(ctx, "COMMIT") }

func (s *session) Savepoint(ctx context.Context, name string) error {
	return s.exec(ctx, "SAVEPOINT "+name)
}

// Release sends nothing, as the next savepoint of the name replaces this one.
func (*session) Release(context.Context, string) error { return nil }

// RollbackTo ignores a savepoint that is gone, which happens when the method affected has had to commit early.
func (s *session) RollbackTo(ctx context.Context, name string) error {
	if err := s.exec(ctx, "ROLLBACK TO SAVEPOINT "+name); !dbconn.Is(err, errNoSavepoint) {
		return err
	}
	return nil
}

func (s *session) exec(ctx context.Context, statement string, args ...any) error {
	_, err := s.db.ExecContext(ctx, statement, args...)
	return err
}

// execBytes runs a statement without copying it. The driver is done with it when this returns.
func (s *session) execBytes(ctx context.Context, statement []byte) error {
	_, err := s.affected(ctx, unsafe.String(unsafe.SliceData(statement), len(statement)))
	return err
}

// affected runs a statement that changes rows, and counts them.
func (s *session) affected(ctx context.Context, statement string) (int64, error) {
	result, err := s.db.ExecContext(ctx, statement)
	// Under GTIDs, a MyISAM table takes no write in a transaction that has written to the
	// bookkeeping. The fence moves last, so what is committed here is only done again after a crash.
	if dbconn.Is(err, errMixedEngines) && s.exec(ctx, "COMMIT AND CHAIN") == nil {
		result, err = s.db.ExecContext(ctx, statement)
	}
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// exists reports whether the text after a FROM selects any row.
func (s *session) exists(ctx context.Context, from string) (found bool, err error) {
	err = s.db.QueryRowContext(ctx, "/* binwake */ SELECT EXISTS(SELECT 1 FROM "+from+")").Scan(&found)
	return found, err
}

// laxly runs work outside strict mode.
func (s *session) laxly(ctx context.Context, work func() error) error {
	if err := s.exec(ctx, "SET sql_mode = '"+dbconn.LaxMode+"'"); err != nil {
		return err
	}
	err := work()
	if restoring := s.exec(ctx, "SET sql_mode = '"+dbconn.StrictMode+"'"); restoring != nil {
		return restoring
	}
	return err
}
