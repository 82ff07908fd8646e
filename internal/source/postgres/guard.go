package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/source"
)

var _ source.Keeper = (*Source)(nil)

// Retention implements source.Keeper.
func (s *Source) Retention(ctx context.Context) (*source.Retention, error) {
	found, err := s.readSlot(ctx)
	if found == nil || !found.own || found.lost {
		return nil, err
	}
	r := &source.Retention{Slot: s.settings.Slot.Name, Bytes: max(0, found.retained)}
	r.Limit, err = s.serverLimit(ctx)
	if err != nil {
		return nil, err
	}
	if own := int64(s.settings.Slot.MaxRetained); own > 0 {
		r.Limit = min(own, cmp.Or(r.Limit, own))
	}
	r.Reason, r.Cure, err = s.whyRetained(ctx, found)
	return r, err
}

// serverLimit is max_slot_wal_keep_size in bytes, or 0 if there is none.
func (c *client) serverLimit(ctx context.Context) (bytes int64, err error) {
	err = c.db.QueryRow(ctx, `/* binwake */ SELECT CASE setting WHEN '-1' THEN 0 ELSE greatest(setting::int8 << 20, 1) END
		FROM pg_settings WHERE name = 'max_slot_wal_keep_size'`).Scan(&bytes)
	return bytes, explain(err)
}

// whyRetained names what keeps most of a slot's WAL, and what releases it.
func (s *Source) whyRetained(ctx context.Context, found *slot) (reason, cure string, err error) {
	const negligible = 1 << 20
	switch {
	case found.reader == 0:
		return "no capture reads the slot",
			"start capture, or if this pipeline is no longer needed, run binwake retire", nil
	case found.retained < negligible:
		return "", "", nil
	case 2*found.unconfirmed > found.retained:
		return "capture is behind, or an outbox is", "remove what holds capture back", nil
	}
	// Decoding has to start again from before the oldest transaction that has written something.
	var xid, prepared string
	var process int32
	err = s.db.QueryRow(ctx, `/* binwake */ SELECT xid::text, pid, gid FROM (
			SELECT backend_xid AS xid, pid, '' AS gid FROM pg_stat_activity WHERE backend_xid IS NOT NULL
			UNION ALL SELECT transaction, 0, gid FROM pg_prepared_xacts) open
		ORDER BY age(xid) DESC LIMIT 1`).Scan(&xid, &process, &prepared)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return "the server has yet to release what capture has confirmed", "wait half a minute", nil
	case process == 0:
		return fmt.Sprintf("the prepared transaction %q is undecided", prepared), "commit it or roll it back", explain(err)
	}
	return fmt.Sprintf("transaction %s is open, in the server's process %d", xid, process), "end that transaction", nil
}

// Warnings implements source.Inspector. It warns once the slot holds half of what it may.
func (s *Source) Warnings(ctx context.Context, _ time.Duration) ([]problem.Problem, error) {
	r, err := s.Retention(ctx)
	if r == nil || r.Limit == 0 || r.Bytes < r.Limit/2 {
		return nil, err
	}
	reason := fmt.Sprintf("the replication slot %s holds %s of WAL, and is given up at %s: %s",
		r.Slot, config.Size(r.Bytes), config.Size(r.Limit), cmp.Or(r.Reason, "the limit is that low"))
	const raise = "raise source.slot.max_retained, or the server's max_slot_wal_keep_size"
	if r.Cure == "" {
		return []problem.Problem{*problem.New(problem.BinlogRetention, reason, raise)}, err
	}
	return []problem.Problem{*problem.New(problem.BinlogRetention, reason, r.Cure).Or(raise)}, err
}

// Guard implements source.Keeper.
func (s *Source) Guard(ctx context.Context, log *slog.Logger) error {
	limit := s.settings.Slot.MaxRetained
	if limit == 0 {
		return nil
	}
	found, err := s.readSlot(ctx)
	if found == nil || !found.own || found.lost || found.retained <= int64(limit) {
		return err
	}
	reason, _, _ := s.whyRetained(ctx, found)
	// Capture connects again at once, so ending its stream and dropping the slot are one request. A server process
	// whose reader is stuck tries to send its last words, and ends only at a second signal.
	for again := true; again; again = dbconn.Is(err, errInUse) {
		_, err = s.db.Exec(ctx, `/* binwake */ SELECT pg_terminate_backend(active_pid, 500),
			pg_drop_replication_slot(slot_name)
			FROM pg_replication_slots WHERE slot_name = $1`, s.settings.Slot.Name)
	}
	if dbconn.Is(err, dbconn.ErrUnknownObject) {
		return nil // another instance was quicker
	}
	if err == nil {
		log.Error("dropped the replication slot, as it held more WAL than source.slot.max_retained",
			"slot", s.settings.Slot.Name, "retained", config.Size(found.retained).String(), "reason", reason)
	}
	return explain(err)
}

// Release implements source.Keeper.
func (s *Source) Release(ctx context.Context) (slot string, _ error) { return s.release(ctx) }

func (c *client) release(ctx context.Context) (slot string, _ error) {
	found, err := c.idleSlot(ctx)
	switch {
	case err != nil || found == nil:
		return "", err
	case !found.own:
		return "", c.foreignSlot()
	}
	return c.settings.Slot.Name, c.dropSlot(ctx)
}
