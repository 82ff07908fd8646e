package sink

import (
	"context"

	"github.com/binwake/binwake/internal/change"
)

// Examiner is a Sink that can tell beforehand what would keep it from copying a table.
type Examiner interface {
	// Examine holds the target against published definitions. It changes nothing.
	Examine(ctx context.Context, tables []*change.Table) ([]Flaw, error)
}

// Flaw is something about a target that needs attention.
type Flaw struct {
	Divergence
	// Doubtful says that it may be meant so.
	Doubtful bool
}
