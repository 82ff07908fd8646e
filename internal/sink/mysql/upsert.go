package mysql

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

const (
	// maxStatementRows is where longer statements cease to be faster.
	maxStatementRows = 1000
	// maxStatementBytes lets a statement stay in the server's cache while it is parsed and run.
	maxStatementBytes = 256 << 10
	// maxSharedBytes is the most that a row may take a statement to. The smallest default of max_allowed_packet is 4 MiB.
	maxSharedBytes = 1 << 20
)

// statement is one upsert.
type statement struct {
	sql     []byte
	records []*sink.Record
	staged  *stage // set if its only row is large
	lax     bool   // strict mode would refuse its only row
	err     error  // its only record cannot be written as SQL
}

// statementBuffers holds room for a statement of the usual size. A larger one outgrows it, and is not kept.
var statementBuffers = sync.Pool{New: func() any { return new(make([]byte, 0, maxStatementBytes+64<<10)) }}

// Upserts makes as few statements as their size allows. It builds each while the target runs the one before.
func (w writer) Upserts(records []*sink.Record) iter.Seq[sqlsink.Upsert] {
	return func(yield func(sqlsink.Upsert) bool) {
		used, spare := statementBuffers.Get().(*[]byte), statementBuffers.Get().(*[]byte)
		defer statementBuffers.Put(used)
		defer statementBuffers.Put(spare)
		rest := records
		next := w.build(*used, rest)
		for len(rest) > 0 {
			current := next
			rest = rest[len(current.records):]
			exec := func(ctx context.Context) error {
				var building sync.WaitGroup
				if len(rest) > 0 {
					building.Go(func() { next = w.build(*spare, rest) })
				}
				err := w.send(ctx, current)
				building.Wait()
				if err != nil {
					return err
				}
				return w.checkComputed(ctx, w.plan, current.records)
			}
			if !yield(sqlsink.Upsert{Records: current.records, Exec: exec}) {
				return
			}
			used, spare = spare, used
		}
	}
}

// send runs a statement, and marks its error if a row is at fault.
func (w writer) send(ctx context.Context, s statement) (err error) {
	if s.err != nil {
		return badRowError{s.err}
	}
	if w.listsClaims {
		if err := w.listClaims(ctx, s.records); err != nil {
			return err
		}
	}
	if s.lax {
		err = w.laxly(ctx, func() error { return w.execStaged(ctx, s.sql, s.staged) })
	} else {
		err = w.execStaged(ctx, s.sql, s.staged)
	}
	switch {
	case isConflict(err) && !w.cfg.History:
		return conflictError{err}
	case len(w.computed) > 0 && isExpressionError(err):
		return badRowError{err}
	case dbconn.Is(err, errNoDefault) && w.cfg.ReadsPlainTopics(): // the next record may have that member
		return badRowError{err}
	}
	return err
}

// Diagnose blames a check or a generated column that refuses a row which the source has.
func (w writer) Diagnose(refusal error) error {
	if dbconn.Code(refusal) == 0 { // the row never reached the server
		return nil
	}
	if err := w.blameChecks(w.table, refusal); err != nil {
		return err
	}
	if suspects := w.suspects(refusal); len(suspects) > 0 {
		return blame(suspects)
	}
	return nil
}

// build makes a statement of the first record, and of as many after it as fit.
func (w writer) build(buffer []byte, records []*sink.Record) (s statement) {
	s.sql = buffer[:0]
	s.sql = append(s.sql, w.head...)
	if isLarge(records[0]) {
		s.staged = &stage{}
		s.err = w.checkUnstaged(records[0])
		records = records[:1]
	}
	n := 0
	for ; n < min(len(records), maxStatementRows) && len(s.sql) < maxStatementBytes && !s.lax && s.err == nil; n++ {
		if n > 0 && isLarge(records[n]) {
			break
		}
		longer, lax, err := w.appendTuple(s.sql, records[n], n == 0, s.staged)
		if n > 0 && (err != nil || lax || len(longer) > maxSharedBytes) {
			break // this row goes by itself
		}
		s.sql = longer
		s.lax = lax
		s.err = err
	}
	s.sql = append(s.sql, w.tail...)
	s.records = records[:max(n, 1)]
	return s
}

func (w writer) appendTuple(
	sql []byte, record *sink.Record, first bool, staged *stage,
) (_ []byte, lax bool, err error) {
	if slices.Contains(record.Key.Values, change.Value{}) {
		return sql, false, sqlsink.ErrNullKey
	}
	if !first {
		sql = append(sql, ',')
	}
	sql, lax, err = w.appendRow(sql, record, first, staged)
	if w.cfg.Deletes == config.DeletesSoft {
		sql = append(append(sql, ','), deletedLiteral(w.table, record.Op == sqlsink.SoftDelete)...)
	}
	return append(sql, ')'), lax, err
}
