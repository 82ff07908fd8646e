package postgres

import (
	"context"
	"crypto/rand"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/source"
)

var _ source.Identifier = (*Source)(nil)

// SameServer implements source.Identifier. An advisory lock is one database's, as the slot's changes are.
func (s *Source) SameServer(ctx context.Context, target source.LockObserver) bool {
	conn, err := s.db.Acquire(ctx)
	if err != nil {
		return false
	}
	defer dbconn.Discard(conn) // which releases the lock
	lock := "binwake-doctor-" + rand.Text()
	_, err = conn.Exec(ctx, "/* binwake */ SELECT pg_advisory_lock(hashtextextended($1, 0))", lock)
	return err == nil && target.SeesLock(ctx, lock)
}

// Fold implements source.Identifier. Every name is quoted, so none is folded.
func (*Source) Fold(_ context.Context, name change.Name) change.Name { return name }
