package control

import (
	"context"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka"
)

// Reassignment raises the replication of a pipeline's topics, and evens out their replicas and leaders.
// With Apply, it is passed to Control.Reassign until it is Done.
type Reassignment struct {
	// Table is empty for all topics, binwake's own too.
	Table string `json:"table,omitempty"`
	// Apply carries the plan out.
	Apply bool         `json:"apply"`
	Moves []kafka.Move `json:"moves"`
	// Left counts the moves that are not complete.
	Left int  `json:"left"`
	Done bool `json:"done"`
}

// Reassign makes a plan and starts it, or looks once at one that was started.
func (c *Control) Reassign(ctx context.Context, r Reassignment) (_ Reassignment, err error) {
	if len(r.Moves) > 0 && r.Apply {
		r.Left, err = c.admin.FinishMoves(ctx, r.Moves)
	} else {
		r.Moves, err = c.planMoves(ctx, r.Table)
		r.Left = len(r.Moves)
		if err == nil && r.Apply {
			err = c.admin.StartMoves(ctx, r.Moves)
		}
	}
	r.Done = r.Left == 0
	return r, err
}

func (c *Control) planMoves(ctx context.Context, table string) ([]kafka.Move, error) {
	state, err := c.State(ctx)
	if err != nil {
		return nil, err
	}
	present, coming, err := c.presentAndComing(ctx, state, table)
	if err != nil {
		return nil, err
	}
	tables := slices.Concat(present, coming)
	if c.hasOthersTopics() {
		if table != "" {
			return nil, errOthersTopics
		}
		tables = nil
	}
	replication := map[string]int16{}
	for _, t := range tables {
		for _, topic := range t.topics {
			replication[topic] = max(replication[topic], c.Config.TopicOf(t.table).Replication)
		}
	}
	if table == "" {
		for _, topic := range append(c.Cluster.OwnTopics(), c.sideTopics(tables)...) {
			replication[topic] = c.Config.Kafka.Replication
		}
	}
	return c.admin.PlanMoves(ctx, replication)
}

// sideTopics lists those in which another tool's format has more about some tables, such as their DDL.
func (c *Control) sideTopics(tables []tableTopics) []string {
	if c.Config.Compat == nil {
		return nil
	}
	var names []change.Name
	for _, t := range tables {
		names = append(names, t.table)
	}
	return c.Config.Compat.SideTopics(c.Config.Name, names)
}
