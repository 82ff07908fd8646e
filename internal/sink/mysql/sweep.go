package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/scan"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sqltext"
)

// mark opens a resync: from here on, the keys that are written are noted.
func (r *run) mark(ctx context.Context, marker *change.Marker) error {
	if err := r.clearSeen(ctx); err != nil {
		return err
	}
	target, err := r.readTable(ctx, r.conn, r.target)
	if r.book.Mark = nil; err != nil || target == nil {
		return err
	}
	within, ok := r.within(target, marker)
	if !ok {
		return nil
	}
	if marker.Scope != nil {
		if err := r.forgetBlockedWithin(ctx, marker); err != nil {
			return err
		}
	}
	holds, err := r.exists(ctx, sqltext.Table(r.target)+" WHERE "+within)
	r.book.Mark = &mark{Version: marker.Version, Empty: !holds}
	return err
}

// forgetBlockedWithin treats a blocked row within a scope as deleted. If the source still has it,
// the resync brings it again; if it were written later instead, it would outlive the sweep.
func (r *run) forgetBlockedWithin(ctx context.Context, marker *change.Marker) error {
	tuples := map[string]bool{}
	for _, tuple := range marker.Scope.Values {
		tuples[tuple.Identity()] = true
	}
	return r.eachParked(ctx, func(slice *parked) error {
		var gone []*sink.Record
		for _, record := range slice.records {
			var tuple change.Row
			for _, name := range marker.Scope.Columns {
				if at := slices.Index(record.Row.Names, name); at >= 0 {
					v, _ := record.Dialect(marker.Table.Column(name), record.Row.Values[at])
					tuple = append(tuple, v)
				}
			}
			if tuples[tuple.Identity()] && !r.cfg.Skips(change.Delete) {
				record.Op, record.Row.Names, gone = change.Delete, nil, append(gone, record)
			}
		}
		if _, err := r.write(ctx, gone); err != nil {
			return err
		}
		return r.unparkHashes(ctx, r.book.Version, slice.except(without(slice.records, gone)))
	})
}

// within is the condition for the rows that a resync covers; false if the target lacks its columns.
func (r *run) within(target *change.Table, marker *change.Marker) (string, bool) {
	_, keyed := target.Positions(marker.Table.Key)
	if keyed = keyed && len(marker.Table.Key) > 0; marker.Scope == nil || !keyed {
		return r.alive(target), keyed
	}
	condition, err := sqltext.MatchOn(marker.Table, marker.Scope.Columns).AppendAny(nil, marker.Scope.Values)
	return r.alive(target) + " AND " + string(condition), err == nil && marker.Scope.Fits(target)
}

// alive is the condition for rows that are not soft-deleted.
func (r *run) alive(target *change.Table) string {
	if r.cfg.Deletes != config.DeletesSoft || target.Column(deletedColumn) == nil {
		return "TRUE"
	}
	return "NOT (" + deletedColumn + " <=> " + deletedLiteral(target, true) + ")"
}

// seenHash identifies a target row by its key as the target stores it, so that noting and
// sweeping agree whatever the columns' types are there.
func (r *run) seenHash(target *change.Table, key []string) string {
	parts := make([]string, len(key))
	for i, name := range key {
		value := sqltext.Table(r.target) + "." + sqltext.Ident(name)
		if class := target.Column(name).Class(); class == change.Float || class == change.Double {
			value += "+0e0"
		}
		parts[i] = "HEX(" + sqltext.Binary(value) + ")"
	}
	return "UNHEX(SHA2(CONCAT_WS(','," + strings.Join(parts, ",") + "),224))"
}

// noteSeen records, during a resync, that the source has these keys.
func (r *run) noteSeen(ctx context.Context, records []*sink.Record) error {
	if r.book.Mark == nil || r.book.Mark.Empty {
		return nil
	}
	var keys []*sink.Record
	for _, record := range records {
		if record.Op != change.Delete && len(record.Key.Values) > 0 {
			key := *record
			key.Op = change.Delete // so that it needs a plan for its key alone
			keys = append(keys, &key)
		}
	}
	rejected := len(r.rejected)
	w := writer{run: r}
	err := w.byPlan(ctx, keys, func(ctx context.Context, p *plan, keys []*sink.Record) error {
		start := fmt.Sprintf("INSERT IGNORE INTO %s SELECT %d, %s FROM %s WHERE ", seenTable, r.id, r.seenHash(p.table, p.keyNames), sqltext.Table(r.target))
		return w.byKeys(ctx, p, keys, start, func(int) {})
	})
	r.rejected = r.rejected[:rejected] // writing them has rejected the same ones
	return err
}

func (r *run) clearSeen(ctx context.Context) error {
	for {
		if n, err := r.affected(ctx, fmt.Sprintf("DELETE FROM %s WHERE id = %d LIMIT 50000", seenTable, r.id)); err != nil || n < 50000 {
			return err
		}
	}
}

// sweep closes a resync: it deletes or reports the rows that were not written since its mark.
func (r *run) sweep(ctx context.Context, marker *change.Marker) error {
	open, diverged := r.book.Mark, r.book.Diverged
	// After a gap, a row that was not written may be one whose record was lost.
	if open == nil || diverged != nil && diverged.Through >= open.Version {
		r.book.Mark = nil
		return nil
	}
	extra, err := r.sweepRows(ctx, marker)
	if err != nil {
		return err
	}
	owns, err := r.owns(ctx)
	if err != nil {
		return err
	}
	if marker.Scope == nil {
		suspect := owns || marker.Prune != change.PruneNever || diverged != nil && (diverged.Extra || !r.book.Shared)
		r.book.Diverged, r.book.Shared = nil, extra && (!suspect || r.book.Shared)
		if extra && suspect {
			r.book.diverge(sink.Drift{Reason: "the target has rows that the source does not", Through: marker.Version, Extra: true})
		}
	}
	// The mark goes first: a retry that found it open with no keys noted would delete every row.
	if err := r.transaction(ctx, func() error { r.book.Mark = nil; return nil }); err != nil {
		return err
	}
	return r.clearSeen(ctx)
}

// sweepRows deletes the stale rows if it may, and otherwise reports whether there are any.
func (r *run) sweepRows(ctx context.Context, marker *change.Marker) (extra bool, err error) {
	target, err := r.readTable(ctx, r.conn, r.target)
	if err != nil || target == nil || r.book.Mark.Empty || r.cfg.Skips(change.Delete) || r.cfg.Skips(change.Read) {
		return false, err
	}
	within, ok := r.within(target, marker)
	if !ok {
		return false, nil
	}
	stale := fmt.Sprintf("%s AND NOT EXISTS (SELECT 1 FROM %s _binwake_seen WHERE _binwake_seen.id = %d AND _binwake_seen.key_hash = %s)",
		within, seenTable, r.id, r.seenHash(target, marker.Table.Key))
	owns, err := r.owns(ctx)
	switch {
	case err != nil:
		return false, err
	case marker.Scope != nil:
		removed, err := r.removeAll(ctx, target, stale)
		if removed {
			r.book.Settled = marker.Version
		}
		return false, err
	case marker.Prune == change.PruneAlways, marker.Prune == change.PruneOwned && owns:
		return false, r.sweepInSlices(ctx, target, marker, stale)
	}
	for _, scope := range marker.Pending {
		if pending, ok := r.within(target, &change.Marker{Table: marker.Table, Scope: &scope}); ok {
			stale += " AND (" + pending + ") IS NOT TRUE"
		}
	}
	return r.exists(ctx, sqltext.Table(r.target)+" WHERE "+stale)
}

// sweepSliceRows is how many rows one statement of a sweep looks at or deletes.
const sweepSliceRows = 10_000

// removeAll removes the rows that meet a condition, in statements of bounded size.
func (r *run) removeAll(ctx context.Context, target *change.Table, condition string) (removed bool, err error) {
	for {
		n, err := r.affected(ctx, fmt.Sprintf("%s%s LIMIT %d", r.removal(target), condition, sweepSliceRows))
		if removed = removed || n > 0; err != nil || n < sweepSliceRows {
			return removed, err
		}
	}
}

// sweepInSlices walks the table in key order, and commits how far it got with each slice.
func (r *run) sweepInSlices(ctx context.Context, target *change.Table, marker *change.Marker, stale string) error {
	keys := &change.Table{Name: r.target, Key: marker.Table.Key}
	for _, name := range keys.Key {
		keys.Columns = append(keys.Columns, *target.Column(name))
	}
	open, match := r.book.Mark, sqltext.MatchOn(keys, keys.Key)
	scanner, err := scan.New(ctx, r.conn, nil, scan.Query{Table: keys, After: open.Swept})
	for last := false; !last && err == nil; {
		var chunk scan.Chunk
		if chunk, err = scanner.Next(ctx); err != nil || len(chunk.Rows) == 0 {
			break
		}
		end, statement := chunk.Rows[len(chunk.Rows)-1], []byte(r.removal(target)+stale)
		if open.Swept != nil {
			statement, _ = match.AppendAfter(append(statement, " AND "...), open.Swept) // the scan has written both keys
		}
		statement, _ = match.AppendAfter(append(statement, " AND NOT "...), end)
		last, err = chunk.Last, r.transaction(ctx, func() error {
			n, err := r.affected(ctx, string(statement))
			if open.Swept = end; n > 0 {
				r.book.Settled, r.result.Deleted = marker.Version, r.result.Deleted+int(n)
			}
			return err
		})
	}
	return err
}
