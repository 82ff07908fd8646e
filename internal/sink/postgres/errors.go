package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// The SQLSTATEs, and classes of them, that the sink acts on.
const (
	errUnsupported = "0A000"
	errTwice       = "21000" // one statement has two keys that the table takes for one
	errData        = "22"
	errConstraint  = "23"
	errNotNull     = "23502"
	errForeignKey  = "23503"
	errUnique      = "23505"
	errCheck       = "23514"
	errExclusion   = "23P01"
	errReadOnly    = "25006"
	errDependents  = "2BP01"
	errSyntaxOrUse = "42"
	errTypes       = "42804"
	errNameTaken   = "42P07"
	errLimit       = "54" // a row too large for an index, or a document too deep
	errRaised      = "P0"
)

// These wrap errors whose kind is known only where they arise, so that Classify can tell. Their text stays the same.
type (
	// badRowError is a row or key that the target cannot hold.
	badRowError struct{ error }
	// conflictError says that an upsert ran into a row with another key.
	conflictError struct{ error }
	// misfitError says that the target lacks a table, column or key that records need.
	misfitError struct{ error }
	// noPartitionError says that a partitioned table has no place for a row.
	noPartitionError struct {
		error
		table change.Name
	}
)

func (e badRowError) Unwrap() error      { return e.error }
func (e conflictError) Unwrap() error    { return e.error }
func (e misfitError) Unwrap() error      { return e.error }
func (e noPartitionError) Unwrap() error { return e.error }

func misfit(kind problem.Kind, cure, reason string) error {
	return misfitError{problem.New(kind, reason, cure)}
}

// errOldPlan has a row tried again before it is blamed, as someone may have changed a column's type.
var errOldPlan = errors.New("the table may have changed since its statement was made")

// strictDomainError says that the target's copy of a domain has a constraint that the source's has lost.
// Without a name, that is NOT NULL.
type strictDomainError struct{ domain, constraint string }

func (e strictDomainError) Error() string {
	return "domain " + e.domain + " refuses a value that the source has in it"
}

func (d *dialect) Classify(err error) sqlsink.Fault {
	switch {
	case errors.As(err, new(miscomputedError)), errors.As(err, new(strictDomainError)), errors.Is(err, errOldPlan),
		errors.As(err, new(noPartitionError)), dbconn.Is(err, dbconn.ErrDeadlock):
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
	if strict, ok := errors.AsType[strictDomainError](failure); ok {
		if strict.constraint == "" {
			return s.ddl(ctx, "ALTER DOMAIN "+strict.domain+" DROP NOT NULL")
		}
		return s.ddl(ctx, "ALTER DOMAIN "+strict.domain+" DROP CONSTRAINT IF EXISTS "+sqltext.Ident(strict.constraint))
	}
	if missing, ok := errors.AsType[noPartitionError](failure); ok {
		return s.addDefaultPartition(ctx, missing)
	}
	return nil
}

// isRowError reports whether a statement failed over the values of some row.
func isRowError(err error) bool { return dbconn.Is(err, errData, errConstraint, errLimit, errRaised) }

func isDenial(err error) bool { return dbconn.IsDenied(err) || dbconn.IsRefusedLogin(err) }

// isRefusal reports whether the server found fault with DDL itself, so that trying again is no use.
func isRefusal(err error) bool {
	return !dbconn.IsDenied(err) && (isRowError(err) || dbconn.Is(err, errSyntaxOrUse, errUnsupported, errDependents,
		dbconn.ErrUnknownSchema, "55000", "55006")) // an object is in the wrong state, or in use
}

const readOnlyCure = "point the sink's url at the server that takes writes, " +
	"or turn default_transaction_read_only off on this one"

func (s *session) Explain(ctx context.Context, err error) error {
	if dbconn.Is(err, dbconn.ErrLockTimeout) {
		return sink.Locked(s.target)
	}
	err = dbconn.Scrub(err)
	if s.target.Table != "" { // a look at the server alone has none
		err = fmt.Errorf("table %s: %w", s.target, err)
	}
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return problem.Errorf("if this repeats, look for locks or load on the target",
			"%w, as the invocation ran out of time", err)
	case dbconn.Is(err, errReadOnly):
		return problem.Wrap(problem.TargetReadOnly, err, readOnlyCure)
	case dbconn.IsRefusedLogin(err):
		return problem.Of(err, problem.TargetDenied, "check the sink's user and password")
	case dbconn.IsDenied(err):
		return problem.Wrap(problem.TargetDenied, err, "grant the sink's role that privilege; it has to own the tables "+
			"that it alters, and the schema "+config.BookkeepingDatabase)
	case dbconn.IsMissing(err):
		return problem.Wrap(problem.MissingTable, err, "create it on the target")
	case dbconn.Is(err, dbconn.ErrUnknownColumn):
		return problem.Wrap(problem.MissingColumn, err, "add it on the target")
	case dbconn.Is(err, errDependents):
		return problem.Wrap("", err, "drop what depends on it on the target, such as a view")
	case isRowError(err):
		return problem.Of(err, problem.SinkFailing, "remove the cause on the target")
	}
	return err
}
