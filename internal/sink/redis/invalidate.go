package redis

import (
	"context"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/document"
	"github.com/binwake/binwake/internal/sink/ledger"
)

// invalidator is the ledger.Target that only deletes keys, which an application fills again.
// Deleting one too many costs a cache miss and no more, so it needs no stamps.
type invalidator struct{ *server }

func (invalidator) NeedsKey() bool { return true }

func (v invalidator) Write(ctx context.Context, route sink.Route, rows []ledger.Row, _ bool) (sink.Result, error) {
	prefix, suffix := v.affixes(route)
	keys := make([]string, 0, len(rows))
	for _, row := range rows {
		switch key := prefix + row.ID + suffix; {
		case !row.Keyed:
			row.Err = document.ErrNoKey
		case strings.HasPrefix(key, bookkeeping):
			row.Err = errReserved
		default:
			keys = append(keys, key)
		}
	}
	return sink.Result{Deleted: len(keys)}, v.unlink(ctx, keys)
}

// Remove cannot read an application's values, so even a cascade invalidates the whole table.
func (v invalidator) Remove(ctx context.Context, route sink.Route, r ledger.Removal) (removed int, left bool, err error) {
	if r.Scope != nil && len(r.Scope.Values) == 0 || r.Action == change.Sweep && r.Scope == nil && r.Prune == change.PruneNever {
		return 0, false, nil
	}
	if !v.cfg.Owns(true) && r.Prune != change.PruneAlways {
		return 0, true, nil
	}
	removed, err = v.flush(ctx, route)
	return removed, false, err
}

func (v invalidator) Reshape(ctx context.Context, route sink.Route, _ *ledger.Reshaping) (done bool, err error) {
	if !v.cfg.Owns(true) {
		return false, nil
	}
	_, err = v.flush(ctx, route)
	return true, err
}

func (v invalidator) flush(ctx context.Context, route sink.Route) (removed int, err error) {
	prefix, suffix := v.affixes(route)
	for keys, err := range v.matching(ctx, prefix, suffix) {
		if keys = slices.DeleteFunc(keys, func(key string) bool { return strings.HasPrefix(key, bookkeeping) }); err == nil {
			err = v.unlink(ctx, keys)
		}
		if removed += len(keys); err != nil {
			return removed, err
		}
	}
	return removed, nil
}

func (v invalidator) unlink(ctx context.Context, keys []string) error {
	pipeline := v.client.Pipeline()
	for slice := range slices.Chunk(keys, sliceKeys) {
		pipeline.Unlink(ctx, slice...)
	}
	_, err := pipeline.Exec(ctx)
	return v.explain(err)
}
