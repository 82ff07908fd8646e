package postgres

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/source"
)

const (
	// pruneInterval keeps the list short enough for a checkpoint to hold it.
	pruneInterval = 100 * time.Millisecond
	// barrierPause is the time between a barrier's looks.
	barrierPause = 20 * time.Millisecond
)

// unseen holds the transactions that the stream has delivered, until a snapshot sees them.
//
// A commit is in the WAL before it is visible, for as long as it waits for a synchronous standby. Later
// commits may pass it meanwhile, so no watermark can show that a read has seen it.
type unseen struct {
	db *dbconn.Pool
	// last is the one that add was last given. Only the stream's goroutine uses it.
	last uint32

	mu     sync.Mutex
	xids   []uint32
	latest *snapshot // nil at first
}

// snapshot is which transactions had ended at one moment.
type snapshot struct {
	next    uint32
	running []uint32
}

// sees compares as the server does, in a circle, as the stream has only the lower 32 bits of a transaction's number.
func (s *snapshot) sees(xid uint32) bool {
	return s != nil && int32(xid-s.next) < 0 && !slices.Contains(s.running, xid)
}

func newUnseen(db *dbconn.Pool, xids []uint32) *unseen { return &unseen{db: db, xids: xids} }

func (u *unseen) add(xid uint32) {
	if xid == u.last {
		return
	}
	u.last = xid
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.latest.sees(xid) {
		u.xids = append(u.xids, xid)
	}
}

func (u *unseen) list() []uint32 {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.xids)
}

// look takes a snapshot, and forgets what that sees.
func (u *unseen) look(ctx context.Context) (*snapshot, error) {
	now := &snapshot{}
	err := u.db.QueryRow(ctx, `/* binwake */ SELECT pg_snapshot_xmax(s)::xid::text::int8,
		ARRAY(SELECT x::xid::text::int8 FROM pg_snapshot_xip(s) x)
		FROM pg_current_snapshot() s`).Scan(&now.next, &now.running)
	if err != nil {
		return nil, err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.latest = now
	u.xids = slices.DeleteFunc(u.xids, now.sees)
	return now, nil
}

// run needs no errors, as the stream fails too if the server is gone.
func (u *unseen) run(ctx context.Context) {
	for pause(ctx, pruneInterval) == nil {
		if len(u.list()) > 0 {
			_, _ = u.look(ctx)
		}
	}
}

// barrier waits for the transactions that are unseen now. What one snapshot sees, every later one does.
func (u *unseen) barrier() source.Barrier {
	awaited := u.list()
	return func(ctx context.Context) error {
		for len(awaited) > 0 {
			now, err := u.look(ctx)
			if err != nil {
				return explain(err)
			}
			awaited = slices.DeleteFunc(awaited, now.sees)
			if len(awaited) > 0 {
				if err := pause(ctx, barrierPause); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// hidesDDL reports whether a delivered transaction may have changed the catalog in ways that no read sees yet.
func (u *unseen) hidesDDL(ctx context.Context, xid uint32) (hides bool, err error) {
	if !slices.Contains(u.list(), xid) {
		return false, nil
	}
	// It keeps its locks until it is visible.
	err = u.db.QueryRow(ctx, `/* binwake */ WITH locks AS (SELECT * FROM pg_locks WHERE granted)
		SELECT EXISTS (SELECT FROM locks own JOIN locks other USING (virtualtransaction)
			WHERE own.transactionid::text = $1::int8::text AND own.mode = 'ExclusiveLock'
			  AND other.locktype = 'relation' AND other.mode = 'AccessExclusiveLock')`, int64(xid)).Scan(&hides)
	return hides, err
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
