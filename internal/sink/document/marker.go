package document

import (
	"context"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format/native"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/ledger"
)

// rewrite puts back, at the next rank, each document that edit has changed. It counts those that the store took and refused.
func (t target) rewrite(ctx context.Context, route sink.Route, query Query, edit func(*Document) bool) (taken, refused int, err error) {
	for found, err := range t.store.Scan(ctx, route, query) {
		if err != nil {
			return taken, refused, err
		}
		var edited []Document
		for _, d := range found {
			if query.Matches(d.Stamp) && edit(&d) {
				d.Rank++
				edited = append(edited, d)
			}
		}
		if err := t.store.Put(ctx, route, edited); err != nil {
			return taken, refused, err
		}
		for _, d := range edited {
			if d.Err != nil {
				refused++
			} else {
				taken++
			}
		}
	}
	return taken, refused, nil
}

func (t target) Remove(ctx context.Context, route sink.Route, r ledger.Removal) (removed int, left bool, err error) {
	inScope, pending := func([]byte) bool { return true }, within(r.Table, r.Pending...)
	if r.Scope != nil {
		if len(r.Scope.Values) == 0 {
			return 0, false, nil
		}
		inScope = within(r.Table, *r.Scope)
	}
	prunes := r.Action != change.Sweep || r.Prune != change.PruneNever
	query := Query{Table: r.Table, Stream: r.Stream, VersionBelow: r.Below, Scope: r.Scope}
	removed, refused, err := t.rewrite(ctx, route, query, func(d *Document) bool {
		written := d.Stamp != Stamp{}
		switch owned := t.cfg.Owns(written); {
		case !inScope(d.Body):
			return false
		case r.Scope != nil || r.Prune == change.PruneAlways || prunes && owned || written && d.Body == nil:
			d.Body = nil
			return true
		default:
			left = left || (prunes || owned || written) && !pending(d.Body)
			return false
		}
	})
	return removed, left || refused > 0, err
}

func (t target) Reshape(ctx context.Context, route sink.Route, r *ledger.Reshaping) (done bool, err error) {
	query := Query{Table: r.From, Stream: r.Stream, ShapeBelow: r.Version}
	if r.Unknown {
		return t.lacks(ctx, route, query)
	}
	if err := t.store.Define(ctx, route, []*change.Table{r.To}, true); err != nil {
		return false, err
	}
	encoder := native.NewEncoder(r.To)
	_, refused, err := t.rewrite(ctx, route, query, func(d *Document) bool {
		if d.Body == nil {
			return false
		}
		d.Body, d.Shape = encoder.AppendRow(nil, r.Apply(Parse(r.From, d.Body))), r.Version
		return true
	})
	return refused == 0, err
}

// lacks reports whether no document meets a query.
func (t target) lacks(ctx context.Context, route sink.Route, query Query) (bool, error) {
	for found, err := range t.store.Scan(ctx, route, query) {
		if err != nil {
			return false, err
		}
		for _, d := range found {
			if d.Body != nil && query.Matches(d.Stamp) {
				return false, nil
			}
		}
	}
	return true, nil
}
