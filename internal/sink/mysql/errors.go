package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/mysql/sqltext"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// Server errors that the sink acts on.
const (
	errDuplicate    = 1062
	errPacket       = 1153
	errGuard        = 1242 // see plan.guard
	errNoSavepoint  = 1305
	errNoDefault    = 1364
	errWrongValue   = 1525
	errNoPartition  = 1526
	errDuplicateKey = 1586
	errSignal       = 1644
	errMixedEngines = 1785
	errCheck        = 3819
	errCheckMariaDB = 4025
)

// These wrap errors whose kind is known only where they arise, so that Classify can tell. Their text stays the same.
type (
	// badRowError is a row or key that cannot be written as SQL, or that an expression of the table's refused.
	badRowError struct{ error }
	// conflictError says that an upsert ran into a row with another key, by a unique value.
	conflictError struct{ error }
	// misfitError says that the target lacks a table, column or key that records need.
	misfitError struct{ error }
)

func (e badRowError) Unwrap() error   { return e.error }
func (e conflictError) Unwrap() error { return e.error }
func (e misfitError) Unwrap() error   { return e.error }

func misfit(kind problem.Kind, cure, reason string) error {
	return misfitError{problem.New(kind, reason, cure)}
}

func (d *dialect) Classify(err error) sqlsink.Fault {
	switch {
	case errors.As(err, new(miscomputedError)), errors.As(err, new(checkError)), dbconn.Is(err, dbconn.ErrDeadlock),
		dbconn.Is(err, errNoPartition) && d.cfg.SchemaEvolution == config.EvolveFollow:
		return sqlsink.Repairable
	case errors.As(err, new(conflictError)):
		return sqlsink.Conflict
	case errors.As(err, new(misfitError)):
		return sqlsink.Misfit
	case errors.As(err, new(badRowError)), isRowError(err):
		return sqlsink.BadRow
	case dbconn.IsMissing(err):
		return sqlsink.Missing
	case isDenial(err):
		return sqlsink.Denied
	case dbconn.Is(err, dbconn.ErrLockTimeout):
		return sqlsink.Locked
	}
	return sqlsink.Other
}

func (s *session) Repair(ctx context.Context, failure error) error {
	if miscomputed, ok := errors.AsType[miscomputedError](failure); ok {
		return s.stopComputing(ctx, miscomputed)
	}
	if refusing, ok := errors.AsType[checkError](failure); ok {
		return s.dropChecks(ctx, refusing.names)
	}
	// Markers do not describe partitions, so a target does without those that fall short.
	if dbconn.Is(failure, errNoPartition) {
		return s.removePartitioning(ctx)
	}
	return nil
}

// isRowError reports whether a statement failed over the values of some row.
func isRowError(err error) bool {
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return false
	}
	// The classes of truncation, bad data, a broken constraint and a trigger's SIGNAL; then the
	// errors of those kinds that have no class: text, size, time zone, geometry, JSON and CHECK.
	return slices.Contains([]string{"01", "22", "23", "45"}, string(failure.SQLState[:2])) ||
		dbconn.Is(err, 1118, 1267, 1300, 1366, 1411, errWrongValue, errSignal, 1977, 3037, 3157, 3643, 3752, errCheck,
			3854, 3988, 6136)
}

// isExpressionError reports whether a function refused its arguments: of regular expressions, JSON,
// geometry or compression.
func isExpressionError(err error) bool {
	code := dbconn.Code(err)
	return 3684 <= code && code <= 3700 ||
		dbconn.Is(err, 1139, 1210, 1259, 1301, 1441, 3020, 3105, 3141, 3143, 3146, 3156, 3995)
}

func isConflict(err error) bool { return dbconn.Is(err, errGuard, errDuplicate, errDuplicateKey) }

func isDenial(err error) bool { return dbconn.IsDenied(err) || dbconn.Is(err, dbconn.ErrAccessDenied) }

func isPacketTooLarge(err error) bool {
	return errors.Is(err, mysql.ErrPktTooLarge) || dbconn.Is(err, errPacket)
}

const (
	readOnlyCure = "point the sink's url at the server that takes writes, or turn read_only off on this one"
	readerCure   = "point the sink's url at the server that takes writes, on Aurora the cluster's writer endpoint"
)

func (s *session) Explain(ctx context.Context, err error) error {
	const errReadOnly, errReadOnlyTransaction, errReadOnlyMode = 1290, 1792, 1836
	const errReadOnlyTable, errReadOnlyEngine = 1036, 1874
	if failure, ok := errors.AsType[*mysql.MySQLError](err); ok && isRowError(err) {
		p := problem.Of(err, problem.SinkFailing, "remove the cause on the target")
		reason := strings.Replace(p.Reason, failure.Message, "the target refused a row", 1)
		return &problem.Problem{Kind: p.Kind, Reason: reason, Cure: p.Cure, Alternative: p.Alternative, Detail: failure.Message}
	}
	if dbconn.Is(err, dbconn.ErrLockTimeout) {
		return sink.Locked(s.target)
	}
	err = dbconn.Scrub(err)
	if s.target.Table != "" { // a look at the server alone has none
		err = fmt.Errorf("table %s: %w", s.target, err)
	}
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded): // the driver may only say that the connection is bad
		return problem.Errorf("if this repeats, look for locks or load on the target", "%w, as the invocation ran out of time", err)
	case dbconn.Is(err, errReadOnly, errReadOnlyTransaction, errReadOnlyMode):
		return problem.Wrap(problem.TargetReadOnly, err, readOnlyCure)
	case dbconn.Is(err, errReadOnlyTable, errReadOnlyEngine):
		return problem.Wrap(problem.TargetReadOnly, err, readerCure)
	case dbconn.Is(err, dbconn.ErrAccessDenied), dbconn.IsLockedOut(err):
		return problem.Of(err, problem.TargetDenied, "check the sink's user and password")
	case dbconn.IsDenied(err):
		return problem.Wrap(problem.TargetDenied, err,
			"grant the sink's user that privilege, and all privileges on "+config.BookkeepingDatabase+".*")
	case dbconn.IsMissing(err):
		return problem.Wrap(problem.MissingTable, err, "create it on the target")
	case dbconn.Is(err, dbconn.ErrUnknownColumn):
		return problem.Wrap(problem.MissingColumn, err, "add it on the target")
	case dbconn.Is(err, errNoDefault):
		return problem.Wrap("", err, "give a default to the target's NOT NULL column that the source lacks")
	case dbconn.Is(err, errNoPartition):
		cure := "on the target: ALTER TABLE " + sqltext.Table(s.target) + " REMOVE PARTITIONING"
		return problem.Wrap("", err, cure).Or("add the partition there")
	case isPacketTooLarge(err):
		return problem.Wrap("", err, "raise max_allowed_packet on the target")
	}
	return err
}
