package custom

import (
	"context"
	"slices"
	"strings"

	"github.com/binwake/binwake/functions/sdk"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/ledger"
)

// target is the ledger.Target. It knows only the rows that it wrote, as no other has a rank.
type target struct {
	cfg  *config.Sink
	code *instance
}

// Survey takes the target for empty, unless the sink is not meant to have the source's older rows.
func (t *target) Survey(context.Context, sink.Route) (ledger.Contents, error) {
	return ledger.Contents{Empty: !t.cfg.Skips(change.Read), Unseen: true}, nil
}

func (*target) LastGeneration(context.Context, sink.Route) (int64, error) { return 0, nil }
func (*target) OpenGeneration(context.Context, sink.Route, int64) error   { return nil }
func (*target) Intact(context.Context, sink.Route) error                  { return nil }
func (*target) NeedsKey() bool                                            { return true }
func (t *target) Naming() string                                          { return t.code.currentPlace() }

var errNoKey = problem.Errorf("give the table a primary key", "the record has no key")

// Write hands over each run of rows that share a definition.
func (t *target) Write(ctx context.Context, route sink.Route, rows []ledger.Row, _ *ledger.Guard) (result sink.Result, _ error) {
	var keyed []*ledger.Row
	for i := range rows {
		if rows[i].Keyed {
			keyed = append(keyed, &rows[i])
		} else {
			rows[i].Err = errNoKey
		}
	}
	for len(keyed) > 0 {
		end := slices.IndexFunc(keyed, func(row *ledger.Row) bool { return row.Definition != keyed[0].Definition })
		if end < 0 {
			end = len(keyed)
		}
		written, err := t.writeAlike(ctx, route, keyed[:end])
		if err != nil {
			return result, err
		}
		result.Add(written)
		keyed = keyed[end:]
	}
	return result, nil
}

func (t *target) writeAlike(ctx context.Context, route sink.Route, rows []*ledger.Row) (result sink.Result, _ error) {
	table := tableOf(route.Table, rows[0].Definition)
	table.Key = slices.Clone(rows[0].Key.Names) // another tool's records may have it only there
	given := make([]*sdk.Row, len(rows))
	for i, row := range rows {
		given[i] = rowOf(row)
	}
	// The sink gets a list of its own, which it may sort or filter in place.
	if err := t.code.call(ctx, func(s sdk.Sink) error { return s.Write(ctx, table, slices.Clone(given)) }); err != nil {
		return result, err
	}
	for i, row := range rows {
		row.Err = given[i].Err()
		switch {
		case row.Err != nil:
		case row.Op == change.Delete:
			result.Deleted++
		default:
			result.Upserted++
		}
	}
	return result, nil
}

var reasons = map[change.Action]sdk.Reason{change.Truncate: sdk.Truncate, change.Drop: sdk.Drop, change.Sweep: sdk.Prune}

// Remove cannot look for old rows. So where it may delete none, it reports them if a delete may have been lost.
func (t *target) Remove(ctx context.Context, route sink.Route, r ledger.Removal, checkpoint *ledger.Checkpoint) error {
	_, removes := t.code.prototype.(sdk.Remover)
	switch {
	case r.Scope != nil && len(r.Scope.Values) == 0:
		return nil
	case r.Reach == sink.NoRows:
		if r.MayLackDeletes && r.Scope == nil {
			checkpoint.Undone = "deletes may have been lost, and a resync without a prune does not make up for them"
		}
		return nil
	case !removes:
		checkpoint.Undone = describe(r.Marker) + " was not carried out, as a sink of type " + t.cfg.Type + " has no Remove method"
		return nil
	case r.Spared.Any():
		checkpoint.Undone = ledger.SparedReason
		return nil
	}
	checkpoint.Uncounted = true
	return t.code.call(ctx, func(s sdk.Sink) error {
		return s.(sdk.Remover).Remove(ctx, tableOf(route.Table, r.Table), removalOf(r))
	})
}

func describe(marker *change.Marker) string {
	if marker.Scope != nil && len(marker.Orders) == 0 {
		return "the cascade of the foreign key on " + strings.Join(marker.Scope.Columns, ", ")
	}
	return "a " + string(reasons[marker.Action])
}

func removalOf(r ledger.Removal) sdk.Removal {
	removal := sdk.Removal{
		Reason: reasons[r.Action],
		Before: Position{Stream: r.Stream, Version: r.Below, Generation: r.Generation}.Rank(),
	}
	if r.Kept != nil && r.Reach < sink.AllRows {
		removal.From = Position{Stream: r.Kept.Stream, Version: r.Kept.Version}.Rank()
	}
	if r.Scope != nil {
		for _, tuple := range r.Scope.Values {
			removal.Where = append(removal.Where, named(r.Scope.Columns, tuple))
		}
	}
	return removal
}

// Reshape has the rows read again, unless they only gained columns that are NULL.
func (t *target) Reshape(_ context.Context, _ sink.Route, r *ledger.Reshaping, checkpoint *ledger.Checkpoint) error {
	checkpoint.Stale = !r.Additive && !t.cfg.Skips(change.Read)
	checkpoint.Refill = r.KeepsIDs()
	return nil
}
