package postgres

import (
	"context"
	"fmt"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/catalog"
	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// countersQuery leaves out a sequence that several columns draw from, as one of them may have a narrower type.
const countersQuery = `SELECT attname, seqrelid, name, seqmax,
		has_sequence_privilege(seqrelid, 'SELECT') AND has_sequence_privilege(seqrelid, 'UPDATE')
	FROM (` + sequencesQuery + `) s (attname, seqrelid, name, seqmin, seqmax, rising)
	WHERE rising AND (SELECT count(*) FROM pg_depend WHERE classid = 'pg_attrdef'::regclass
		AND refclassid = 'pg_class'::regclass AND refobjid = seqrelid) <= 1`

func (s *session) Counters(ctx context.Context) (counters []sqlsink.Counter, _ error) {
	have, err := s.readTable(ctx)
	if have == nil {
		return nil, err
	}
	var column string
	var q sequence
	var allowed bool
	var names []string
	args, dest := []any{catalog.Describe(have).OID}, []any{&column, &q.oid, &q.name, &q.high, &allowed}
	err = dbconn.Each(ctx, s.db, countersQuery, args, dest, func() error {
		if c := have.Column(column); c != nil && c.Native.AutoIncrement && q.high > 0 && c.Type.IsNumeric() {
			counters = append(counters, s.counterOf(c, q, allowed))
			names = append(names, q.name)
		}
		return nil
	})
	for i := 0; err == nil && i < len(counters); i++ {
		if !counters[i].Denied {
			err = s.db.QueryRow(ctx, "SELECT greatest(last_value, 0) FROM "+names[i], unprepared).Scan(&counters[i].Next)
		}
	}
	return counters, err
}

func (s *session) counterOf(c *change.Column, q sequence, allowed bool) sqlsink.Counter {
	counter := sqlsink.Counter{Column: c.Name, Max: uint64(q.high), Denied: !allowed}
	switch {
	case c.Type == change.Integer:
		counter.Max = min(counter.Max, sqlsink.MaxID(c))
	case c.Length > 0 && c.Length-c.Scale < len(fmt.Sprint(counter.Max)):
		highest := uint64(1)
		for range c.Length - c.Scale {
			highest *= 10
		}
		counter.Max = highest - 1
	}
	counter.Statement = func(next uint64) string {
		return fmt.Sprintf("SELECT setval(%s, %d, false) FROM %s WHERE last_value < %[2]d", sqltext.String(q.name), next, q.name)
	}
	// The lock is that of follow, which must not get between the look and the move.
	counter.Move = func(ctx context.Context, next uint64) error {
		err := s.exec(ctx, "SELECT pg_advisory_xact_lock"+q.lock()+"; "+counter.Statement(next))
		if isRefusal(err) {
			return nil
		}
		return err
	}
	return counter
}
