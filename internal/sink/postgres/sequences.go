package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/binwake/binwake/internal/postgres/catalog"
	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/sink"
)

// sequence is one that numbers a column of the target. No log carries its value, so it follows the rows that are
// written, and the copy can take inserts of its own.
type sequence struct {
	column placedField
	oid    uint32
	name   string
	// low and high are its bounds, and rising says which way it counts.
	low, high int64
	rising    bool
}

// sequencesQuery finds the sequence of each identity, and those that the columns' defaults draw from.
const sequencesQuery = `/* binwake */
	SELECT attname, seqrelid, seqrelid::regclass::text, seqmin, seqmax, seqincrement > 0
	FROM (
		SELECT refobjsubid, objid FROM pg_depend
		WHERE refclassid = 'pg_class'::regclass AND refobjid = $1 AND classid = 'pg_class'::regclass AND deptype = 'i'
		UNION ALL
		SELECT adnum, refobjid FROM pg_attrdef a JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = a.oid
		WHERE adrelid = $1 AND refclassid = 'pg_class'::regclass
	) used (attnum, seqrelid) JOIN pg_sequence USING (seqrelid) JOIN pg_attribute USING (attnum) WHERE attrelid = $1`

func (s *session) sequencesOf(ctx context.Context, p *plan) (sequences []sequence, _ error) {
	if !slices.ContainsFunc(p.written, func(f placedField) bool { return f.target.Native.AutoIncrement }) {
		return nil, nil
	}
	var column string
	var q sequence
	args, dest := []any{catalog.Describe(p.table).OID}, []any{&column, &q.oid, &q.name, &q.low, &q.high, &q.rising}
	err := dbconn.Each(ctx, s.db, sequencesQuery, args, dest, func() error {
		for _, f := range p.written {
			if f.target.Name == column && f.target.Native.AutoIncrement {
				q.column = f
				sequences = append(sequences, q)
			}
		}
		return nil
	})
	return sequences, err
}

// follow adds the statements that move the sequence to the furthest of some records' values. It never moves back:
// the lock keeps another partition's batch from getting between the look and the move.
func (q sequence) follow(batch *pgconn.Batch, records []*sink.Record) {
	var furthest int64
	found := false
	for _, record := range records {
		v, _ := q.column.of(record) // it was just read for the statement
		n, err := strconv.ParseInt(v.Data, 10, 64)
		// A value outside its bounds is one that it can never give.
		if err == nil && q.low <= n && n <= q.high && (!found || n > furthest == q.rising) {
			furthest = n
			found = true
		}
	}
	if !found {
		return
	}
	behind := "<="
	if !q.rising {
		behind = ">="
	}
	lock := q.lock()
	for _, statement := range []string{
		"SELECT pg_advisory_lock" + lock,
		fmt.Sprintf("SELECT setval(%d::oid, %d) FROM %s WHERE last_value %s %[2]d", q.oid, furthest, q.name, behind),
		"SELECT pg_advisory_unlock" + lock,
	} {
		batch.ExecParams(statement, nil, nil, nil, nil)
	}
}

// lock is the arguments of the advisory lock under which the sequence is moved.
func (q sequence) lock() string {
	return fmt.Sprintf("(hashtext('binwake.sequence'), %d)", int32(q.oid))
}
