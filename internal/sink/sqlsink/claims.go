package sqlsink

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
)

// A claim says which writer a target's row came from. It commits with the row. A route that owns
// a table and has it to itself makes none, so the usual copy pays nothing for them.

// TargetID stands for the target's table in claims and locks.
func (r *Run) TargetID() uint64 { return digest(r.Target.String()) }

// WriterID stands for the route's source table and pipeline in claims.
func (r *Run) WriterID() uint64 { return writerID(r.group) }

func writerID(g sink.Group) uint64 { return digest(g.Pipeline, g.Table) }

func (r *Run) needsClaims() bool { return r.ownership().Owned() != sink.AllRows || len(r.others) > 0 }

// beginClaims is for a route that has made none so far. It is tracked at once if it has no rows.
func (r *Run) beginClaims(ctx context.Context) error {
	mayHaveRows, err := r.mayHaveRows(ctx)
	if err != nil {
		return err
	}
	r.State.Claims = true
	r.State.Tracked = !mayHaveRows
	return r.CommitState(ctx)
}

func (r *Run) mayHaveRows(ctx context.Context) (bool, error) {
	if r.State.Canary != nil {
		return true, nil
	}
	table, err := r.session.ReadTable(ctx, r.State.Definition)
	if err != nil || !table.Keyed {
		return table.Exists, err
	}
	return table.Any(ctx, Filter{Claimants: r.unclaimed()})
}

// Within selects the rows within a reach.
func (r *Run) Within(reach sink.Reach) Claimants {
	switch {
	case reach == sink.AllRows:
		return Claimants{Writers: r.otherWriterIDs(), Shard: r.State.Shard}
	case reach == sink.WrittenRows && r.State.Claims:
		return Claimants{Only: true, Writers: []uint64{r.WriterID()}, Shard: r.State.Shard}
	}
	return Claimants{Only: true}
}

// unclaimed selects the rows that no writer has claimed. The claims of one that was forgotten do not count.
func (r *Run) unclaimed() Claimants {
	writers := r.otherWriterIDs()
	if r.State.Claims {
		writers = append(writers, r.WriterID())
	}
	return Claimants{Writers: writers, Shard: r.State.Shard}
}

func (r *Run) otherWriterIDs() (ids []uint64) {
	for _, w := range r.others {
		ids = append(ids, writerID(w.Group))
	}
	return ids
}

// claim notes that the rows of some upserts are this writer's.
func (r *Run) claim(ctx context.Context, records []*sink.Record) error {
	if !r.State.Claims {
		return nil
	}
	return r.noteUpserts(ctx, records, Rows.Claim)
}

// dropClaims drops all of the writer's. The next resync of the whole table makes them again.
func (r *Run) dropClaims(ctx context.Context) error {
	if !r.State.Claims {
		return nil
	}
	// This is committed first, so that a route is never taken for tracked with half of its claims.
	r.State.Tracked = false
	if r.State.Mark != nil {
		r.State.Mark.Claims = false
	}
	if err := r.CommitState(ctx); err != nil {
		return err
	}
	return r.clearInSlices(ctx, r.session.ClearClaims)
}

// dropClaimsIfRekeyed is for an ALTER after which a row's key has other bytes, so that its claim no longer names it.
func (r *Run) dropClaimsIfRekeyed(ctx context.Context, marker *change.Marker) error {
	old := r.State.Definition
	same := func(before, after string) bool {
		return change.NewName(marker.Renamed, before) == after &&
			r.session.KeepsKey(old.Column(before), marker.Table.Column(after))
	}
	if old == nil || slices.EqualFunc(old.Key, marker.Table.Key, same) {
		return nil
	}
	return r.dropClaims(ctx)
}

// Condition is the SQL that selects them, given the expression for a row's claimant.
func (c Claimants) Condition(claimant string) string {
	ids := make([]string, len(c.Writers))
	for i, id := range c.Writers {
		ids[i] = strconv.FormatUint(id, 10)
	}
	switch {
	case len(ids) == 0 && c.Only:
		return "FALSE"
	case len(ids) == 0:
		return "TRUE"
	case c.Only:
		return claimant + " IN (" + strings.Join(ids, ",") + ")"
	}
	return claimant + " NOT IN (" + strings.Join(ids, ",") + ")"
}
