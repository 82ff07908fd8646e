package mysql

import (
	"context"
	"errors"
	"slices"

	"github.com/go-sql-driver/mysql"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/dbconn"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sqltext"
)

const (
	// maxStatementBytes is well within the smallest default of max_allowed_packet, 4 MiB.
	maxStatementBytes = 512 << 10
	// maxStatementKeys keeps a list of keys within what the range optimizer will take on.
	maxStatementKeys = 500
)

// Server errors that the sink acts on.
const (
	errDuplicate    = 1062
	errPacket       = 1153
	errGuard        = 1242 // see plan.guard
	errNoDefault    = 1364
	errNoPartition  = 1526
	errDuplicateKey = 1586
	errNoSavepoint  = 1305
	errMixedEngines = 1785
)

// isRowError reports whether a statement failed over the values of some row.
func isRowError(err error) bool {
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return false
	}
	// The classes of truncation, bad data, a broken constraint and a trigger's SIGNAL; then the
	// errors of those kinds that have no class: text, size, time zone, geometry, JSON and CHECK.
	return slices.Contains([]string{"01", "22", "23", "45"}, string(failure.SQLState[:2])) ||
		dbconn.Is(err, 1118, 1267, 1300, 1366, 1411, 1644, 1977, 3037, 3157, 3643, 3752, 3819, 3854, 3988, 6136)
}

func isPacketTooLarge(err error) bool {
	return errors.Is(err, mysql.ErrPktTooLarge) || dbconn.Is(err, errPacket)
}

// write applies changes to distinct keys, and returns those that have to wait. Deletes go first,
// as they can only free unique values.
func (r *run) write(ctx context.Context, records []*sink.Record) (blocked []*sink.Record, err error) {
	var deletes []*sink.Record
	upserts := make([]*sink.Record, 0, len(records))
	for _, record := range records {
		switch {
		case record.Op != change.Delete:
			upserts = append(upserts, record)
		case r.keepsRow(record): // so a row that came and went within one batch is kept too
			kept := *record
			kept.Op, upserts = softDelete, append(upserts, &kept)
		default:
			deletes = append(deletes, record)
		}
	}
	w := writer{run: r}
	if err := w.byPlan(ctx, deletes, w.delete); err != nil {
		return nil, err
	}
	if err := w.byPlan(ctx, upserts, w.upsert); err != nil {
		return nil, err
	}
	return w.blocked, r.noteSeen(ctx, upserts)
}

// softDelete is the Op of a delete that is written as an upsert of its last row.
const softDelete change.Op = "soft"

func (r *run) keepsRow(deleted *sink.Record) bool {
	definition := r.book.Definition
	return r.cfg.Deletes == config.DeletesSoft && definition != nil && !r.book.Blind && len(deleted.Row.Names) == len(definition.Columns)
}

// writer is one pass over some records.
type writer struct {
	*run
	blocked []*sink.Record
	sql     []byte
}

// byPlan calls write for each run of records that share a plan.
func (w *writer) byPlan(ctx context.Context, records []*sink.Record, write func(context.Context, *plan, []*sink.Record) error) error {
	for len(records) > 0 {
		first, n := records[0], 1
		for n < len(records) && sameFields(first, records[n]) {
			n++
		}
		p, err := w.planFor(ctx, first)
		switch {
		case errors.Is(err, errBadRecord):
			for _, record := range records[:n] {
				w.reject(record, err)
			}
		case errors.As(err, new(*misfitError)) && w.book.Blind:
			// Only a later marker can cure this, and failing would keep it from being read.
			w.blocked = append(w.blocked, records[:n]...)
		case err != nil:
			return err
		default:
			w.sortForIndex(records[:n])
			if err := write(ctx, p, records[:n]); err != nil {
				return err
			}
		}
		records = records[n:]
	}
	return nil
}

func (w *writer) delete(ctx context.Context, p *plan, records []*sink.Record) error {
	return w.byKeys(ctx, p, records, w.removal(p.table), func(n int) { w.result.Deleted += n })
}

// removal starts the statement that removes rows, up to its condition.
func (r *run) removal(target *change.Table) string {
	if r.cfg.Deletes != config.DeletesSoft {
		return "/* binwake */ DELETE FROM " + sqltext.Table(r.target) + " WHERE "
	}
	statement := "/* binwake */ UPDATE " + sqltext.Table(r.target) + " SET " + deletedColumn + " = " + deletedLiteral(target, true)
	for i := range target.Columns {
		if c := &target.Columns[i]; c.OnUpdateNow { // it would take the target's time
			statement += ", " + sqltext.Ident(c.Name) + " = " + sqltext.Ident(c.Name)
		}
	}
	return statement + " WHERE "
}

// byKeys completes a statement with the keys of records, as often as it takes.
func (w *writer) byKeys(ctx context.Context, p *plan, records []*sink.Record, start string, done func(n int)) error {
	for some := range slices.Chunk(records, maxStatementKeys) {
		keys := make([]change.Row, len(some))
		var err error
		for i := 0; i < len(some) && err == nil; i++ {
			keys[i], err = p.key(some[i])
		}
		if err == nil {
			w.sql, err = p.match.AppendAny(append(w.sql[:0], start...), keys)
		}
		if err == nil {
			if err = w.execBytes(ctx, w.sql); err != nil && !isRowError(err) {
				return err
			}
		}
		switch half := len(some) / 2; {
		case err == nil:
			done(len(some))
		case half == 0:
			w.reject(some[0], err)
		default:
			for _, part := range [][]*sink.Record{some[:half], some[half:]} {
				if err := w.byKeys(ctx, p, part, start, done); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// maxUntangleRounds bounds the search for a set of rows that block only each other.
const maxUntangleRounds = 8

// untangle writes the blocked rows whose unique values are held by rows that are blocked
// themselves, as after a swap. It deletes their old rows and inserts the new ones, and keeps that
// only if every insert succeeds. It returns the rows that still have to wait.
func (r *run) untangle(ctx context.Context, candidates []*sink.Record) (waiting []*sink.Record, err error) {
	for round := 0; round < maxUntangleRounds && len(candidates) > 1; round++ {
		if err := r.exec(ctx, "SAVEPOINT untangle"); err != nil {
			return nil, err
		}
		result, rejected := r.result, len(r.rejected)
		w := writer{run: r}
		err := w.byPlan(ctx, candidates, func(ctx context.Context, p *plan, records []*sink.Record) error {
			return w.byKeys(ctx, p, records, "/* binwake */ DELETE FROM "+sqltext.Table(r.target)+" WHERE ", func(int) {})
		})
		if err != nil {
			return nil, err
		}
		blocked, err := r.write(ctx, candidates)
		if err != nil || len(blocked) == 0 {
			return waiting, err
		}
		// A MyISAM table's rows stay deleted, and come back when they can be written.
		if err := r.exec(ctx, "ROLLBACK TO SAVEPOINT untangle"); err != nil && !dbconn.Is(err, errNoSavepoint) {
			return nil, err
		}
		r.result, r.rejected = result, r.rejected[:rejected]
		waiting, candidates = append(waiting, blocked...), without(candidates, blocked)
		// What is left may need no deletes at all.
		if candidates, err = r.write(ctx, candidates); err != nil {
			return nil, err
		}
	}
	return append(waiting, candidates...), nil
}

func without(records, others []*sink.Record) []*sink.Record {
	excluded := make(map[*sink.Record]bool, len(others))
	for _, record := range others {
		excluded[record] = true
	}
	return slices.DeleteFunc(slices.Clone(records), func(record *sink.Record) bool { return excluded[record] })
}

// sameFields reports whether one plan serves two records that are both deletes, or both not.
func sameFields(a, b *sink.Record) bool {
	return format.SameNames(a.Key.Names, b.Key.Names) && (!writesRow(a) || format.SameNames(a.Row.Names, b.Row.Names))
}
