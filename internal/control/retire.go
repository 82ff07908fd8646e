package control

import (
	"context"

	"github.com/binwake/binwake/internal/source"
)

// Retired says what Retire removed.
type Retired struct {
	// Slot is empty if the source kept nothing for the pipeline.
	Slot string `json:"slot"`
}

// Retire has a source give up the log that it keeps for a pipeline. It needs no broker.
func Retire(ctx context.Context, from source.Source) (done Retired, err error) {
	if keeper, keeps := from.(source.Keeper); keeps {
		done.Slot, err = keeper.Release(ctx)
	}
	return done, err
}

// Retire is the function of that name, for the pipeline's own source.
func (c *Control) Retire(ctx context.Context) (Retired, error) { return Retire(ctx, c.source) }

// retention is what the source keeps for the pipeline. It is nil if that is nothing, or the source does not say in time.
func (c *Control) retention(ctx context.Context) *source.Retention {
	keeper, keeps := c.source.(source.Keeper)
	if !keeps {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, peekLimit)
	defer cancel()
	kept, _ := keeper.Retention(ctx)
	return kept
}
