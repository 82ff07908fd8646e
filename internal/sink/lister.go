package sink

import (
	"context"

	"github.com/binwake/binwake/internal/change"
)

// Lister is a Sink that can tell what its target holds before any table is routed to it.
type Lister interface {
	// Tables names the target's tables and views, but for the server's own and the bookkeeping.
	Tables(ctx context.Context) ([]change.Name, error)
}
