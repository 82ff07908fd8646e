package control

import (
	"context"
	"reflect"

	"github.com/binwake/binwake/internal/board"
	"github.com/binwake/binwake/internal/checkpoint"
)

// postCutoffs copies the tables' cutoffs to the board, for the functions, which may not read capture's state.
func (c *Control) postCutoffs(ctx context.Context, state *checkpoint.State) error {
	if c.Cluster.Embedded() {
		return nil
	}
	cutoffs := &board.Cutoffs{Hiding: state.Schema.Hiding}
	for _, t := range state.Sorted(func(t *checkpoint.Table) bool { return t.Cutoff.Stream != 0 }) {
		cutoffs.Tables = append(cutoffs.Tables, board.TableCutoff{Table: t.Name, Cutoff: t.Cutoff})
	}
	note := board.Note{Cutoffs: cutoffs}
	posted, err := c.Board.Get(ctx, note)
	if err != nil || reflect.DeepEqual(posted.Cutoffs, cutoffs) || posted.Cutoffs == nil && cutoffs.Hiding == "" {
		return err
	}
	return c.Board.Post(ctx, note)
}
