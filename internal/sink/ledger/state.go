package ledger

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// stateFormat is the version of a stored state.
const stateFormat = 2

// state is all that is known of one route. It is stored as JSON, and replaced whole by compare and swap.
type state struct {
	Format int `json:"format"`
	sink.Progress
	Clocks clocks `json:"clocks,omitempty"`
	// Generation is the one in which rows are written, and Opened the one that the store has been told of.
	Generation int64 `json:"era"`
	Opened     int64 `json:"opened,omitempty"`
	// CheckIntact says that rows were written before any generation was opened, so the store must still have them.
	CheckIntact bool `json:"check_intact,omitempty"`
	// Place is the settings that chose where the rows go. The TargetState is true of no other.
	Place string `json:"place,omitempty"`
	// EarlierPlaces is kept only for a sink that cannot look at them.
	EarlierPlaces []string `json:"earlier_places,omitempty"`
	Layouts       []layout `json:"layouts,omitempty"`
	// Markers holds those that have arrived and have yet to run, in order.
	Markers []*change.Marker `json:"markers,omitempty"`
	// Mark is the version that opened the resync under way.
	Mark int64 `json:"mark,omitempty"`
	// Spared has, by its mark, the rows that a sweep must leave.
	Spared map[int64]Spared `json:"spared,omitempty"`
	// Repeats is set while a Counting target may count some rows twice, and no resync is going to cure that.
	Repeats repeats `json:"repeats,omitzero"`
	// PruneDue says that a cascade ran while old rows had other columns, by which it may not have found them.
	PruneDue bool `json:"prune_due,omitempty"`
	// Checkpoint is how far the first of Markers has got.
	Checkpoint *Checkpoint `json:"walk,omitempty"`
	Links      []link      `json:"links,omitempty"`
	// Tickets and Floors keep older writes from undoing newer ones, in a Forgetful store.
	Tickets []*ticket  `json:"tickets,omitempty"`
	Floors  floorPages `json:"floors,omitzero"`
	// Pause is the last that the target asked for.
	Pause *Pause `json:"pause,omitempty"`
}

// forgetMarkers drops all that markers have told, for when versions count from 1 again.
func (st *state) forgetMarkers() {
	st.Definition = nil
	st.Layouts = nil
	st.Links = nil
	st.Markers = nil
	st.Mark = 0
	st.Spared = nil
	st.Repeats.Version = 0
	st.Checkpoint = nil
}

// highestVersion is the highest version that any partition has come to.
func (st *state) highestVersion() (version int64) {
	for _, c := range st.Cursors {
		version = max(version, c.Version)
	}
	return version
}

// expect keeps a marker until every partition has passed it.
func (st *state) expect(marker *change.Marker) {
	byVersion := func(a, b *change.Marker) int { return cmp.Compare(a.Version, b.Version) }
	at, known := slices.BinarySearchFunc(st.Markers, marker, byVersion)
	if !known && marker.Version > st.Version {
		previous := st.Version
		if at > 0 {
			previous = st.Markers[at-1].Version
		}
		st.Markers = slices.Insert(st.Markers, at, marker)
		st.noteLayout(marker, previous)
	}
}

// due returns the next marker if it can run, or else nil.
func (st *state) due() *change.Marker {
	if len(st.Markers) == 0 || !st.IsDue(st.Markers[0]) {
		return nil
	}
	return st.Markers[0]
}

// definitionAt is the table as the rows of a version have it; nil if no marker has said.
func (st *state) definitionAt(version int64) *change.Table {
	for _, marker := range slices.Backward(st.Markers) {
		if marker.Version <= version {
			return marker.Table
		}
	}
	return st.Definition
}

// load returns a route's state, and the token with which to replace it.
func (s *Sink) load(ctx context.Context, route sink.Route) (*state, string, error) {
	stored, token, err := s.Load(ctx, route)
	st := &state{Format: stateFormat, Progress: sink.Progress{Cursors: map[int32]sink.Cursor{}}}
	if err != nil || stored == nil {
		return st, token, err
	}
	err = json.Unmarshal(stored, st)
	switch {
	case st.Format > stateFormat: // it need not parse, and must not be taken for damaged
		err = problem.Errorf("upgrade the sink", "the bookkeeping is in a newer format than this binwake reads")
	case err != nil:
		err = problem.Errorf("delete it, then "+sink.Command("resync", route.Table, s.cfg.Name),
			"the bookkeeping of %s is damaged", route.Table)
	case st.Format == 1:
		st.migrateFormat1()
	}
	return st, token, err
}

// update edits a state, and does so again for as long as another invocation gets in between.
func (s *Sink) update(ctx context.Context, route sink.Route, edit func(*state) error) (*state, error) {
	for pause := 4 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		st, token, err := s.load(ctx, route)
		if err != nil {
			return nil, err
		}
		before, _ := json.Marshal(st)
		if err := edit(st); err != nil {
			return nil, err
		}
		after, err := json.Marshal(st)
		if err != nil || bytes.Equal(before, after) {
			return st, err
		}
		if saved, err := s.Save(ctx, route, after, token); err != nil || saved {
			return st, err
		}
		select {
		case <-time.After(rand.N(pause)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
