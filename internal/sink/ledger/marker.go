package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
)

// advance runs every marker that all partitions have passed. An invocation that runs out of time
// leaves the rest to its retry, which finds only the rows that are still to do.
func (r *run) advance(ctx context.Context, b *book) error {
	for marker := b.due(); marker != nil; marker = b.due() {
		note, err := r.act(ctx, b, marker)
		if err != nil {
			return fmt.Errorf("applying the %s marker: %w", marker.Action, err)
		}
		era := b.Era
		b, err = r.update(ctx, r.batch.Route, func(b *book) error {
			if b.Era != era {
				return errOvertaken
			}
			if b.Version < marker.Version {
				note(b)
				b.Version, b.Definition, b.Dropped = marker.Version, marker.Table, marker.Action == change.Drop
				b.Markers = slices.DeleteFunc(b.Markers, func(m *change.Marker) bool { return m.Version <= marker.Version })
			}
			return nil
		})
		if err != nil {
			return err
		}
		r.result.Markers++
	}
	r.result.Diverged = b.Diverged != nil
	return nil
}

// act does what a marker asks of the rows, and returns what that changes in the book.
func (r *run) act(ctx context.Context, b *book, marker *change.Marker) (note func(*book), err error) {
	switch marker.Action {
	case change.Create:
		return func(*book) {}, nil
	case change.Mark:
		return func(b *book) { b.Mark = marker.Version }, nil
	case change.Alter:
		return r.alter(ctx, b, marker)
	case change.Truncate, change.Drop:
		return r.empty(ctx, b, marker)
	case change.Sweep:
		return r.sweep(ctx, b, marker)
	}
	return nil, errors.New("this binwake does not know the action; upgrade the sink")
}

func (r *run) alter(ctx context.Context, b *book, marker *change.Marker) (note func(*book), err error) {
	done := true
	if b.Definition != nil && !marker.Resync {
		if reshaping := NewReshaping(b.Stream, b.Definition, marker); reshaping != nil {
			done, err = r.target.Reshape(ctx, r.batch.Route, reshaping)
		}
	}
	return func(b *book) {
		if b.Settled = marker.Version; !done {
			b.diverge(sink.Drift{Reason: "the table's columns changed, and the rows written before that have the old ones", Through: marker.Version})
		}
	}, err
}

func (r *run) empty(ctx context.Context, b *book, marker *change.Marker) (note func(*book), err error) {
	if r.cfg.SkipsTruncate() {
		return func(b *book) { b.Mark = 0 }, nil
	}
	_, left, err := r.remove(ctx, Removal{Marker: marker, Stream: b.Stream, Below: marker.Version})
	return func(b *book) {
		b.Mark, b.Settled = 0, marker.Version
		if b.cure(marker.Version); left {
			b.diverge(sink.Drift{Reason: "the source's table was emptied, and the target kept rows that it does not own", Through: marker.Version, Extra: true})
		}
	}, err
}

func (r *run) sweep(ctx context.Context, b *book, marker *change.Marker) (note func(*book), err error) {
	mark := b.Mark
	// After a gap, a row that was not written may be one whose record was lost.
	if mark == 0 || b.Diverged != nil && b.Diverged.Through >= mark {
		return func(b *book) { b.Mark = 0 }, nil
	}
	removed, left := 0, false
	// Nor does it prove anything if some changes are skipped.
	if !slices.ContainsFunc([]change.Op{change.Insert, change.Update, change.Delete, change.Read}, r.cfg.Skips) {
		removed, left, err = r.remove(ctx, Removal{Marker: marker, Stream: b.Stream, Below: mark})
	}
	return func(b *book) {
		if b.Mark = 0; removed > 0 {
			b.Settled = mark
		}
		if marker.Scope == nil {
			b.cure(mark)
		}
		if left {
			b.diverge(sink.Drift{Reason: "the target has rows that the source does not", Through: marker.Version, Extra: true})
		}
	}, err
}

func (r *run) remove(ctx context.Context, removal Removal) (removed int, left bool, err error) {
	removed, left, err = r.target.Remove(ctx, r.batch.Route, removal)
	r.result.Deleted += removed
	return removed, left, err
}

// cure forgets a divergence from before a version that replaced every row.
func (b *book) cure(version int64) {
	if b.Diverged != nil && b.Diverged.Through < version {
		b.Diverged = nil
	}
}
