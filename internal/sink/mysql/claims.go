package mysql

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/mysql/sqltext"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// Claims, and the keys that a resync has seen, name a row by a hash that the server computes.

// rowHash identifies a row by its key as the target stores it, so that noting and sweeping agree
// whatever the columns' types are there.
func (s *session) rowHash(have *change.Table, key []string) string {
	parts := make([]string, len(key))
	for i, name := range key {
		value := sqltext.Table(s.target) + "." + sqltext.Ident(name)
		if t := caseless.Column(have, name).Type; t == change.Float || t == change.Double {
			value += "+0e0"
		}
		parts[i] = "HEX(" + sqltext.Binary(value) + ")"
	}
	return "UNHEX(SHA2(CONCAT_WS(','," + strings.Join(parts, ",") + "),224))"
}

// KeepsKey reports whether rowHash gives the same for a column after an ALTER.
func (*session) KeepsKey(before, after *change.Column) bool {
	return before.Type == after.Type && before.Native.Charset == after.Native.Charset && before.Scale == after.Scale
}

// claimant is the expression for the writer that has claimed a row, or 0.
func (s *session) claimant(have *change.Table, key []string) string {
	return fmt.Sprintf("IFNULL((SELECT writer_id FROM %s WHERE target_id = %d AND key_hash = %s), 0)",
		claimsTable, s.run.TargetID(), s.rowHash(have, key))
}

// isOwn is the condition for the rows that the run's writer has claimed.
func (s *session) isOwn(have *change.Table, key []string) string {
	return fmt.Sprintf("%s = %d", s.claimant(have, key), s.run.WriterID())
}

// claimedBy is the condition for the rows of some claimants.
func (s *session) claimedBy(have *change.Table, key []string, c sqlsink.Claimants) string {
	return c.Condition(s.claimant(have, key)) + c.AndInShard(key, sqltext.Ident, sqltext.String)
}

func (w writer) Claimants(ctx context.Context, records []*sink.Record, visit func(*sink.Record, uint64)) error {
	keys, err := w.condition(records)
	if err != nil {
		return err
	}
	claimant := w.claimant(w.table, w.KeyNames)
	notOwn := fmt.Sprintf("%s WHERE %s <> %d AND %s AND ", sqltext.Table(w.target), claimant, w.run.WriterID(), w.alive(w.table))
	if found, err := w.exists(ctx, notOwn+keys); err != nil || !found {
		return err
	}
	// Only the server knows which row a key matches, so each record asks for itself.
	queries := make([]string, len(records))
	for i := range records {
		key, _ := w.condition(records[i : i+1]) // it was part of keys
		queries[i] = fmt.Sprintf("SELECT %d, %s FROM %s%s", i, claimant, notOwn, key)
	}
	var at int
	var id uint64
	// A UNION's cost grows faster than its length.
	for some := range slices.Chunk(queries, 50) {
		err := dbconn.Each(ctx, w.db, strings.Join(some, " UNION ALL "), []any{&at, &id}, func() error {
			visit(records[at], id)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) ClearSeen(ctx context.Context, from []byte) ([]byte, error) {
	return s.clearHashes(ctx, fmt.Sprintf("%s WHERE id = %d", seenTable, s.run.ID), from)
}

func (s *session) ClearClaims(ctx context.Context, from []byte) ([]byte, error) {
	own := fmt.Sprintf("%s WHERE target_id = %d AND writer_id = %d", claimsTable, s.run.TargetID(), s.run.WriterID())
	return s.clearHashes(ctx, own, from)
}

// clearHashes deletes a bounded number of a table's rows that meet a condition. It starts where the
// last call ended, as the server has yet to purge what that one deleted.
func (s *session) clearHashes(ctx context.Context, tableAndCondition string, from []byte) (next []byte, err error) {
	const sliceHashes = 50_000
	rest := fmt.Sprintf("%s AND key_hash >= X'%x'", tableAndCondition, from)
	query := fmt.Sprintf("SELECT HEX(key_hash) FROM %s ORDER BY key_hash LIMIT 1 OFFSET %d", rest, sliceHashes)
	ends, err := dbconn.Texts(ctx, s.db, query)
	if err != nil {
		return nil, err
	}
	// A range also locks the row that follows it, which after the last slice would be another route's.
	if len(ends) == 0 {
		return nil, s.exec(ctx, "DELETE FROM "+tableAndCondition)
	}
	if err := s.exec(ctx, "DELETE FROM "+rest+" AND key_hash < X'"+ends[0][0]+"'"); err != nil {
		return nil, err
	}
	return hex.DecodeString(ends[0][0])
}
