// Package ledger is the bookkeeping of the sinks whose stores have no transactions.
//
// A partition's fence moves only after its rows are written, and a marker acts only after every
// partition's fence has passed it. Rows never wait: each carries its version, so a marker can tell
// the rows before it from those after, and a Rank, so that no write replaces a newer one. Every
// step can therefore be done twice, or late, without harm. The tests here prove it on a store in
// memory, and the suite in tests/sinks on real ones.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// Sink is a sink.Sink over a store.
type Sink struct {
	StateStore
	cfg    *config.Sink
	target Target
	pause  atomic.Pointer[Pause]
}

// New joins a store's two parts.
func New(cfg *config.Sink, states StateStore, target Target) *Sink {
	return &Sink{StateStore: states, cfg: cfg, target: target}
}

// Status implements sink.Sink.
func (s *Sink) Status(ctx context.Context, route sink.Route) (sink.Status, error) {
	st, _, err := s.load(ctx, route)
	if err != nil {
		return sink.Status{}, s.named(err)
	}
	status := st.Status(s.cfg.Name, route.Table, s.ownership(st))
	status.Definition = st.Definition
	status.Generation = st.Opened
	status.Resyncing = st.Mark != 0
	if st.Checkpoint != nil {
		status.LastProgress = st.Checkpoint.Saved
	}
	return status, nil
}

// ownership is Tracked in every store, as each row has a stamp.
func (s *Sink) ownership(st *state) sink.Ownership {
	o := st.Ownership(s.cfg)
	o.Tracked = true
	return o
}

// Inspect implements sink.Sink.
func (s *Sink) Inspect(ctx context.Context, route sink.Route) ([]sink.Finding, error) {
	if found, err := s.InspectPlace(ctx, route, s.target.Naming); len(found) > 0 || err != nil {
		return found, err
	}
	return s.InspectRows(ctx, route)
}

// InspectRows is the part of Inspect that needs no Naming.
func (s *Sink) InspectRows(ctx context.Context, route sink.Route) ([]sink.Finding, error) {
	st, _, err := s.load(ctx, route)
	switch {
	case err != nil || st.Dropped || st.Generation == 0 || st.Opened != st.Generation:
		return nil, s.named(err)
	case st.Definition != nil && len(st.Definition.Key) == 0 && s.target.NeedsKey():
		return []sink.Finding{sink.NoKey(route.Table)}, nil
	}
	if refusal := s.refusal(st.Definition); refusal != nil {
		return []sink.Finding{{Problem: *refusal}}, nil
	}
	if err := s.target.Intact(ctx, route); !errors.Is(err, ErrLost) {
		return s.repeatFindings(route, st), s.named(err)
	}
	status := st.Status(s.cfg.Name, route.Table, s.ownership(st))
	lost := problem.New(problem.RowsLost, ErrLost.Error(), status.ResyncCommand())
	return []sink.Finding{{Problem: *lost}}, nil
}

// Amend implements sink.Sink.
func (s *Sink) Amend(ctx context.Context, route sink.Route, edit func(*sink.TargetState)) error {
	_, err := s.update(ctx, route, func(st *state) error {
		edit(&st.TargetState)
		return nil
	})
	return s.named(err)
}

// Rewind implements sink.Sink. The records come again in a new generation, so they replace what they wrote before.
func (s *Sink) Rewind(ctx context.Context, route sink.Route, offsets map[int32]int64) error {
	_, err := s.update(ctx, route, func(st *state) error {
		st.Rewind(offsets)
		st.Pause = nil
		if offsets == nil {
			st.forgetMarkers()
		} else if st.Opened > 0 { // a part of the records does not make up for rows that are gone
			st.CheckIntact = true
		}
		return s.nextGeneration(ctx, route, st)
	})
	return s.named(err)
}

func (s *Sink) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sink %s: %w", s.cfg.Name, err)
}
