package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

const (
	// maxStatementRows is where longer statements cease to be faster.
	maxStatementRows  = 5000
	maxStatementBytes = 1 << 20
)

// Upserts makes as few statements as their size allows.
func (w writer) Upserts(records []*sink.Record) iter.Seq[sqlsink.Upsert] {
	return func(yield func(sqlsink.Upsert) bool) {
		for rest := records; len(rest) > 0; {
			n := 0
			for size := 0; n < min(len(rest), maxStatementRows) && size < maxStatementBytes; n++ {
				size += rest[n].Row.Values.Size()
			}
			if w.cfg.History && len(w.checked) > 0 { // only the last version that was inserted can be read back
				n = 1
			}
			some := rest[:n]
			rest = rest[n:]
			if !yield(sqlsink.Upsert{Records: some, Exec: func(ctx context.Context) error { return w.upsert(ctx, some) }}) {
				return
			}
		}
	}
}

var errOtherRow = errors.New("another row has its key, spelled in another way, or is not the sink's")

// upsert writes rows and raises their sequences, in one round trip.
func (w writer) upsert(ctx context.Context, records []*sink.Record) error {
	arrays, types, err := w.arrays(records)
	if err != nil {
		return err
	}
	var batch pgconn.Batch
	for _, statement := range w.statements {
		batch.ExecParams(statement, arrays, types, []int16{pgtype.BinaryFormatCode}, nil)
	}
	for _, sequence := range w.sequences {
		sequence.follow(&batch, records)
	}
	var counts []int64
	results := w.conn.Conn().PgConn().ExecBatch(ctx, &batch)
	for results.NextResult() {
		tag, _ := results.ResultReader().Close() // results has the error too
		counts = append(counts, tag.RowsAffected())
	}
	if err := results.Close(); err != nil {
		return w.blame(err)
	}
	if w.guarded && counts[len(w.statements)-1] < int64(len(records)) {
		return conflictError{errOtherRow}
	}
	return w.readBack(ctx, records)
}

// arrays returns the parameters of the plan's statements, and their types.
func (w writer) arrays(records []*sink.Record) (arrays [][]byte, types []uint32, _ error) {
	if slices.ContainsFunc(records, func(r *sink.Record) bool { return slices.Contains(r.Key.Values, change.Value{}) }) {
		return nil, nil, badRowError{sqlsink.ErrNullKey}
	}
	for _, f := range w.written {
		array, err := f.array(records)
		if err != nil {
			return nil, nil, err
		}
		arrays = append(arrays, array)
		if f.target.Type == change.Binary {
			types = append(types, pgtype.ByteaArrayOID)
		} else {
			types = append(types, pgtype.TextArrayOID)
		}
	}
	if w.softDeletes(w.table) {
		array := newArray(pgtype.TextOID, len(records), 0)
		for _, record := range records {
			array = appendElement(array, deletedText(w.table, record.Op == sqlsink.SoftDelete))
		}
		arrays = append(arrays, array)
		types = append(types, pgtype.TextArrayOID)
	}
	return arrays, types, nil
}

// array returns a field's values as an array of text or of bytes, in the binary form, which has no escapes.
func (f placedField) array(records []*sink.Record) ([]byte, error) {
	element := uint32(pgtype.TextOID)
	if f.target.Type == change.Binary {
		element = pgtype.ByteaOID
	}
	size := 0
	for _, record := range records {
		size += len(record.Row.Values[f.at].Data)
	}
	array := newArray(element, len(records), size)
	for _, record := range records {
		v, err := f.of(record)
		if err != nil {
			return nil, err
		}
		if v.Kind == change.Null {
			array = binary.BigEndian.AppendUint32(array, math.MaxUint32) // a length of -1
			continue
		}
		text := v.Data
		if element == pgtype.TextOID {
			text, err = f.text(v)
			if err != nil {
				return nil, err
			}
		}
		array = appendElement(array, text)
	}
	return array, nil
}

// newArray starts an array of one dimension, with room for elements of about so many bytes in all.
func newArray(element uint32, length, bytes int) []byte {
	const dimensions, mayHaveNulls, lowerBound = 1, 1, 1
	header := []uint32{dimensions, mayHaveNulls, element, uint32(length), lowerBound}
	array := make([]byte, 0, 4*(len(header)+length)+bytes)
	for _, word := range header {
		array = binary.BigEndian.AppendUint32(array, word)
	}
	return array
}

func appendElement(array []byte, data string) []byte {
	return append(binary.BigEndian.AppendUint32(array, uint32(len(data))), data...)
}

// blame marks an upsert's error, where its code alone does not tell whether a row or the table is at fault.
func (w writer) blame(err error) error {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	isSent := func(f placedField) bool { return f.target.Name == failure.ColumnName }
	switch {
	case dbconn.Is(err, errUnique, errExclusion, errTwice) && !w.cfg.History:
		return conflictError{err}
	case failure.Code == errCheck && failure.Routine == "ExecFindPartition":
		return noPartitionError{err, change.Name{Database: failure.SchemaName, Table: failure.TableName}}
	case failure.Code == errNotNull && w.cfg.ReadsPlainTopics(): // the next record may have that member
	case failure.Code == errNotNull && failure.ColumnName != "" && !slices.ContainsFunc(w.written, isSent):
		return problem.Errorf("give a default to the target's NOT NULL column that the source lacks",
			"column %s has no value", failure.ColumnName)
	}
	return err
}

// Diagnose blames a plan that is older than the table, or a domain that refuses a value which the source has in it.
func (w writer) Diagnose(refusal error) error {
	if errors.As(refusal, new(conflictError)) {
		return nil
	}
	if !w.planned {
		return errOldPlan
	}
	failure, ok := errors.AsType[*pgconn.PgError](refusal)
	if !ok || failure.DataTypeName == "" || w.cfg.SchemaEvolution == config.EvolveNone {
		return nil
	}
	name := sqltext.Ident(failure.SchemaName) + "." + sqltext.Ident(failure.DataTypeName)
	isIt := func(t change.UserType) bool { return quotedName(t) == name }
	uses := func(f placedField) bool { return slices.ContainsFunc(f.target.Native.Types, isIt) }
	isUnlike := func(f placedField) bool { return uses(f) && (f.guessed || !f.isExact()) }
	if !slices.ContainsFunc(w.written, uses) || slices.ContainsFunc(w.written, isUnlike) {
		return nil
	}
	return strictDomainError{domain: name, constraint: failure.ConstraintName}
}
