package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// Claims, and the keys that a resync has seen, name a row by a hash that the server computes.

// rowHash identifies a row of t by its key as the target stores it, so that noting and sweeping agree
// whatever the columns' types are there.
func rowHash(key []string) string {
	return "sha224(convert_to(ROW(" + qualified(key) + ")::text, 'UTF8'))"
}

// KeepsKey reports whether rowHash gives the same for a column after an ALTER.
func (*session) KeepsKey(before, after *change.Column) bool {
	was, is := declared(before), declared(after)
	return was.Native.Declared == is.Native.Declared ||
		was.Type == change.Integer && is.Type == change.Integer || isText(&was) && isText(&is)
}

// claimant is the expression for the writer that has claimed a row of t, or 0.
func (s *session) claimant(key []string) string {
	return fmt.Sprintf("coalesce((SELECT c.writer_id FROM %s c WHERE c.target_id = %d AND c.key_hash = %s), 0)",
		claimsTable, s.run.TargetID(), rowHash(key))
}

// claimedBy is the condition for the rows of some claimants.
func (s *session) claimedBy(key []string, c sqlsink.Claimants) string {
	column := func(name string) string { return qualified([]string{name}) + "::text" }
	return c.Condition(s.claimant(key)) + c.AndInShard(key, column, sqltext.String)
}

func (w writer) Claimants(ctx context.Context, records []*sink.Record, visit func(*sink.Record, uint64)) error {
	keys, err := w.keysOf(records)
	if err != nil {
		return err
	}
	joined, err := w.key.join(w.table, keys)
	if err != nil {
		return err
	}
	query := fmt.Sprintf("/* binwake */ SELECT u.n, %s FROM %s WHERE %[1]s <> %[3]d AND %[4]s",
		w.claimant(w.KeyNames), joined, w.run.WriterID(), w.alive(w.table))
	var place int
	var id uint64
	return dbconn.Each(ctx, w.db, query, []any{pgx.QueryExecModeExec}, []any{&place, &id}, func() error {
		visit(records[place-1], id)
		return nil
	})
}

func (s *session) ClearSeen(ctx context.Context, from []byte) ([]byte, error) {
	return s.clearHashes(ctx, fmt.Sprintf("%s WHERE id = %d", seenTable, s.run.ID), from)
}

func (s *session) ClearClaims(ctx context.Context, from []byte) ([]byte, error) {
	own := fmt.Sprintf("%s WHERE target_id = %d AND writer_id = %d", claimsTable, s.run.TargetID(), s.run.WriterID())
	return s.clearHashes(ctx, own, from)
}

// clearHashes deletes a bounded number of a table's rows that meet a condition. It starts where the
// last call ended, as the server has yet to vacuum what that one deleted.
func (s *session) clearHashes(ctx context.Context, tableAndCondition string, from []byte) (next []byte, err error) {
	const sliceHashes = 50_000
	rest := fmt.Sprintf(`%s AND key_hash >= '\x%x'`, tableAndCondition, from)
	query := fmt.Sprintf("SELECT key_hash FROM %s ORDER BY key_hash LIMIT 1 OFFSET %d", rest, sliceHashes)
	err = s.db.QueryRow(ctx, query, pgx.QueryExecModeExec).Scan(&next)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, s.exec(ctx, "DELETE FROM "+rest)
	}
	if err != nil {
		return nil, err
	}
	return next, s.exec(ctx, fmt.Sprintf(`DELETE FROM %s AND key_hash < '\x%x'`, rest, next))
}
