package mysql

import (
	"context"
	"fmt"
	"strconv"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/dbconn"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sqltext"
)

// Status implements sink.Sink.
func (s *Sink) Status(ctx context.Context, route sink.Route) (sink.Status, error) {
	id := routeID(route)
	b, cursors, lastError, err := readBook(ctx, s.db, id)
	if dbconn.IsMissing(err) {
		return sink.Status{}, nil
	}
	status := sink.Status{Stream: b.Stream, Version: b.Version, Cursors: cursors, LastError: lastError}
	if err == nil && b.Waiting {
		err = s.countParked(ctx, id, &status)
	}
	if err == nil && b.Definition != nil && !b.Blind {
		status.Divergences, err = s.compareSchema(ctx, route, &b)
	}
	if d := b.Diverged; d != nil && !b.Dropped {
		prune := d.Extra || s.cfg.Owns(b.Created)
		status.Divergences = append(status.Divergences, sink.Divergence{Reason: d.Reason, Cure: sink.ResyncCommand(route.Table, prune)})
	}
	return status, err
}

func (s *Sink) countParked(ctx context.Context, id uint64, status *sink.Status) error {
	err := s.db.QueryRowContext(ctx, "SELECT COUNT(IF(version > ?, 1, NULL)), COUNT(IF(version <= ?, 1, NULL)) FROM "+parkedTable+" WHERE id = ?",
		status.Version, status.Version, id).Scan(&status.Parked, &status.Blocked)
	if err != nil || status.Blocked == 0 {
		return err
	}
	keys, err := dbconn.Texts(ctx, s.db, "SELECT LEFT(record_key, 200) FROM "+parkedTable+" WHERE id = ? AND version <= ? LIMIT 5", id, status.Version)
	for _, key := range keys {
		status.BlockedKeys = append(status.BlockedKeys, key[0])
	}
	return err
}

func (s *Sink) compareSchema(ctx context.Context, route sink.Route, b *book) ([]sink.Divergence, error) {
	target := s.cfg.Target(route.Table)
	have, err := s.readTable(ctx, s.db, target)
	switch {
	case err != nil || b.Dropped && (have == nil || s.cfg.Deletes != config.DeletesDelete):
		return nil, err
	case b.Dropped:
		return []sink.Divergence{{Reason: "the source dropped the table, and the target kept it", Cure: "on the target: DROP TABLE " + sqltext.Table(target)}}, nil
	}
	found := s.mismatches(route.Table, b, respell(have, b.Definition), adapt(b.Definition, s.cfg, s.server.Load()))
	if len(found) > 0 {
		// While a marker runs, the table is ahead of the book.
		if again, _, _, err := readBook(ctx, s.db, routeID(route)); err != nil || again.Version != b.Version || s.markerDue(ctx, route) {
			return nil, err
		}
	}
	return found, nil
}

func (s *Sink) markerDue(ctx context.Context, route sink.Route) (due bool) {
	_ = s.db.QueryRowContext(ctx, "SELECT EXISTS(SELECT 1 FROM "+markersTable+" WHERE id = ?)", routeID(route)).Scan(&due)
	return due
}

// Rewind implements sink.Sink.
func (s *Sink) Rewind(ctx context.Context, route sink.Route, offsets map[int32]int64) error {
	r := s.newRun(&sink.Batch{Route: route})
	r.exclusive = true
	return r.locked(ctx, func(ctx context.Context) error {
		if err := r.loadBook(ctx); err != nil {
			return err
		}
		holdsRows, err := r.exists(ctx, sqltext.Table(r.target))
		if err != nil && !dbconn.IsMissing(err) {
			return err
		}
		return r.transaction(ctx, func() error {
			for partition, offset := range offsets {
				if cursor, ok := r.cursors[partition]; ok && offset < cursor.Next {
					cursor.Next, cursor.Sequence = offset, sink.UnknownSequence
					r.cursors[partition], r.moved[partition] = cursor, true
				}
			}
			if offsets != nil {
				return nil
			}
			// An empty table can follow the old markers back to its first shape; one with rows would lose columns.
			if holdsRows {
				r.book.Definition = nil
			}
			return r.startAfresh(ctx)
		})
	})
}

// Forget implements sink.Sink.
func (s *Sink) Forget(ctx context.Context, groupPrefix string) error {
	ids, err := dbconn.Texts(ctx, s.db, "SELECT id FROM "+routesTable+" WHERE LEFT(consumer_group, ?) = ?", len(groupPrefix), groupPrefix)
	if dbconn.IsMissing(err) {
		return nil
	}
	for _, row := range ids {
		id, _ := strconv.ParseUint(row[0], 10, 64)
		for _, table := range []string{partitionsTable, markersTable, parkedTable, seenTable, routesTable} {
			if err == nil {
				_, err = s.db.ExecContext(ctx, fmt.Sprintf("DELETE FROM %s WHERE id = %d", table, id))
			}
		}
	}
	return err
}
