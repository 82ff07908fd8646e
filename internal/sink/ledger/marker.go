package ledger

import (
	"context"
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// advance runs every marker that all partitions have passed. An invocation that runs out of time
// leaves the rest to its retry, which goes on from the state's Checkpoint.
func (r *run) advance(ctx context.Context, st *state) (*state, error) {
	for marker := st.due(); marker != nil; marker = st.due() {
		note, err := r.act(ctx, st, marker)
		if err != nil {
			return nil, fmt.Errorf("applying the %s marker: %w", marker.Action, err)
		}
		generation := st.Generation
		st, err = r.update(ctx, r.batch.Route, func(st *state) error {
			if st.Generation != generation {
				return errOvertaken
			}
			if st.Version < marker.Version { // or else another invocation has been quicker
				note(st)
				st.Checkpoint = nil
				layout := st.settledLayout()
				st.Advance(marker)
				if st.settledLayout() != layout {
					st.Floors.recheck()
				}
				hasRun := func(m *change.Marker) bool { return m.Version <= marker.Version }
				st.Markers = slices.DeleteFunc(st.Markers, hasRun)
				st.dropLinks(marker)
				st.dropSpared()
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		r.result.Markers++
	}
	r.result.Diverged = st.Differs()
	return st, nil
}

// act does what a marker asks of the rows, and returns what that changes in the state.
func (r *run) act(ctx context.Context, st *state, marker *change.Marker) (note func(*state), err error) {
	switch marker.Action {
	case change.Create:
		return func(*state) {}, nil
	case change.Mark:
		return func(st *state) { st.Mark = marker.Version }, nil
	case change.Cancel:
		return func(st *state) { st.Mark = 0 }, nil
	case change.Alter:
		return r.alter(ctx, st, marker)
	case change.Truncate, change.Drop:
		return r.empty(ctx, st, marker)
	case change.Sweep:
		return r.sweep(ctx, st, marker)
	}
	return nil, sink.ErrUnknownAction
}

func (r *run) alter(ctx context.Context, st *state, marker *change.Marker) (note func(*state), err error) {
	checkpoint := r.resume(st, marker)
	changesIDs := false
	if st.Definition != nil && !marker.Resync {
		if reshaping := NewReshaping(st.Stream, st.Definition, marker); reshaping != nil {
			changesIDs = !reshaping.KeepsIDs()
			reshaping.Reach = r.ownership(st).Owned()
			err = checkpoint.end(ctx, r.target.Reshape(ctx, r.batch.Route, reshaping, checkpoint))
		}
	}
	return func(st *state) {
		st.MinVersion = marker.Version
		if changesIDs {
			st.restartLinks(marker.Version)
		}
		if r.refusal(st.Definition) != nil && r.refusal(marker.Table) == nil {
			st.Diverge(sink.Divergence{Kind: problem.RowsLost, Through: marker.Version, Unfilled: true,
				Reason: "the target lacks the changes from while the sink refused the table"})
		}
		if checkpoint.Stale {
			st.Diverge(sink.Divergence{Kind: problem.StaleValues, Through: marker.Version, Unfilled: checkpoint.Refill,
				Reason: "the table's columns changed, and the rows written before that have the old ones"})
		}
	}, err
}

func (r *run) empty(ctx context.Context, st *state, marker *change.Marker) (note func(*state), err error) {
	if r.cfg.SkipsTruncate() {
		return func(st *state) { st.Mark = 0 }, nil
	}
	removed, err := r.remove(ctx, st, marker, marker.Version)
	return func(st *state) {
		st.Mark = 0
		st.MinVersion = marker.Version
		st.Repeats.end(marker.Version)
		st.FinishRemoval(r.ownership(st), marker, r.cfg.Name, marker.Version, removed)
	}, err
}

// sweep closes a resync: it deletes or reports the rows that were last written before its mark.
func (r *run) sweep(ctx context.Context, st *state, marker *change.Marker) (note func(*state), err error) {
	mark := st.Mark
	if mark == 0 || st.DivergedSince(mark) {
		return func(st *state) { st.Mark = 0 }, nil
	}
	if st.PruneDue && marker.Scope == nil {
		pruning := *marker
		pruning.Prune = change.PruneOwned
		marker = &pruning
	}
	var removed sink.RemovalResult
	removes := r.sweepsRows(marker)
	if removes {
		removed, err = r.remove(ctx, st, marker, mark)
	}
	return func(st *state) {
		st.Mark = 0
		if removed.Removed > 0 || removed.Uncounted {
			st.MinVersion = mark
		}
		r.noteRead(st, marker, mark, removes)
		isStale := st.Diverged != nil && st.Diverged.Kind == problem.StaleValues
		st.PruneDue = marker.Scope != nil && (st.PruneDue || isStale && marker.Prune == change.PruneOwned)
		if marker.Scope == nil && !r.skipsWrites() {
			st.completeLinks(mark)
		}
		st.FinishRemoval(r.ownership(st), marker, r.cfg.Name, mark, removed)
		if !r.cfg.CanMatch(marker.Match) { // the table had no such sink when this was published
			st.Diverge(sink.Divergence{Kind: problem.StaleValues, Through: marker.Version, Unfilled: true, MayLackDeletes: true,
				Reason: "a cascade may have reached rows that spell their parent's key in another way"})
		}
	}, err
}

// sweepsRows reports whether a sweep can go by what was written since its mark. A sink that skips changes has rows
// that were not, and that the source still has. Under a skipped read of a whole table they are too many to list.
func (s *Sink) sweepsRows(marker *change.Marker) bool {
	_, isDisposable := s.target.(Disposable)
	_, spares := s.target.(Sparing)
	switch {
	case s.cfg.Skips(change.Delete):
		return false
	case !s.skipsWrites():
		return true
	case marker.Scope != nil:
		return spares || isDisposable
	}
	return spares && !s.cfg.Skips(change.Read)
}

// skipsWrites reports whether the store is not told of every row.
func (s *Sink) skipsWrites() bool {
	return slices.ContainsFunc([]change.Op{change.Insert, change.Update, change.Read}, s.cfg.Skips)
}

func (r *run) remove(ctx context.Context, st *state, marker *change.Marker, below int64) (sink.RemovalResult, error) {
	o := r.ownership(st)
	checkpoint := r.resume(st, marker)
	before := checkpoint.Removed
	reportable := o.Reportable()
	// A row that was spared an unsure delete has no stamp, and must stay reported for as long as it is there.
	unsorted := st.Diverged != nil && st.Diverged.Unsorted && marker.Scope == nil
	if unsorted {
		reportable = sink.AllRows
	}
	lookup := st.lookup(marker)
	if r.skipsWrites() {
		lookup = BySearch
	}
	err := r.target.Remove(ctx, r.batch.Route, Removal{
		Marker: marker, Stream: st.Stream, Below: below, Generation: st.Generation, MayLackDeletes: st.MayLackDeletes(),
		Reach: st.Reach(o, marker, r.cfg.Name), Reportable: reportable, Kept: st.Accepted.Kept,
		Lookup: lookup, Spared: st.Spared[below],
	}, checkpoint)
	if unsorted && checkpoint.Written { // the store may have looked no further
		checkpoint.Unclaimed = true
	}
	r.result.Deleted += int(checkpoint.Removed - before)
	return checkpoint.RemovalResult, checkpoint.end(ctx, err)
}
