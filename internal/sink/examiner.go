package sink

import (
	"context"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
)

// Examiner is a Sink that can tell beforehand what would keep it from copying a table.
type Examiner interface {
	// Examine holds the target against published definitions. It changes nothing, and needs no route's topic.
	Examine(ctx context.Context, tables []*change.Table, routeOf func(change.Name) Route) ([]Flaw, error)
}

// Flaw is something about a target that needs attention.
type Flaw struct {
	problem.Problem
	// Doubtful says that it may be meant so.
	Doubtful bool
}
