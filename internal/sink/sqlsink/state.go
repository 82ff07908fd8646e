package sqlsink

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// Format is the version of the bookkeeping: of its tables, and of State.
const Format = 2

// State is what is known of a route. It is stored as JSON, and only a run with all locks changes it.
// Its Cursors are stored apart, so that runs on different partitions can move them side by side.
type State struct {
	Format int `json:"format,omitempty"`
	sink.Progress
	// MarkerLost says that the marker of Version never came, so Definition may be out of date.
	MarkerLost bool `json:"blind,omitempty"`
	// Retargeted says that the route was moved to a table which has yet to get Definition.
	Retargeted bool `json:"retargeted,omitempty"`

	// History says that the table is that of `mode: history`. It has had every record from before version Reached.
	History bool    `json:"history,omitempty"`
	Reached int64   `json:"reached,omitempty"`
	Hiding  *hiding `json:"hiding,omitempty"`

	// Claims says that the route notes each row that it writes: see claims.go. Tracked says that it
	// has noted all that the source has.
	Claims  bool `json:"claims,omitempty"`
	Tracked bool `json:"tracked,omitempty"`
	// Shard is the only rows that the route deals with, if it is set: see shard.go.
	Shard *change.Scope `json:"own_shard,omitempty"`
	// Since is when the route took its role or was last replayed, in Unix milliseconds. Older records are history.
	Since int64 `json:"since,omitempty"`
	// Canary is the key of a row that the target must have: see canary.go.
	Canary change.Row `json:"witness,omitempty"`

	// Waiting says that there may be parked rows, or markers that have not run.
	Waiting bool `json:"waiting,omitempty"`
	// Draining says that rows were parked, or a marker ran, since the parked rows were last tried.
	// Until they are, a parked row is work in hand, and no sign that another row is in its way.
	Draining bool `json:"draining,omitempty"`
	// Alters holds the changes of columns that parked rows have yet to go through.
	Alters []alteration `json:"renames,omitempty"`
	// Begun is the version of a marker that began while rows were blocked, and has not ended.
	Begun int64 `json:"begun,omitempty"`

	// NeedsRead says that the last mark has left something undone, as it counted on every row coming again.
	NeedsRead bool `json:"needs_read,omitempty"`

	Mark       *mark       `json:"mark,omitempty"`
	Checkpoint *checkpoint `json:"walk,omitempty"`
	// LastProgress is when a marker that takes several transactions last got further.
	LastProgress time.Time `json:"worked,omitzero"`

	SchemaState
}

// HasDefinition reports whether Definition describes the records of the present version.
func (s *State) HasDefinition() bool { return s.Definition != nil && !s.MarkerLost }

// parseState reads a State of any format up to this one.
func parseState(stored []byte) (state State, err error) {
	err = json.Unmarshal(stored, &state)
	switch {
	case state.Format > Format:
		return State{}, problem.Errorf("upgrade binwake",
			"its bookkeeping has format %d, and this binwake reads up to %d", state.Format, Format)
	case state.Format == 1 && err == nil:
		err = state.migrateFormat1(stored)
	}
	return state, err
}

// Look returns a run that has read a route's bookkeeping, without its locks.
func (s *Sink) Look(ctx context.Context, route sink.Route) (*Run, error) {
	return s.NewRun(route).look(ctx)
}

func (r *Run) look(ctx context.Context) (*Run, error) {
	if err := r.read(ctx); err != nil {
		return nil, r.explainRefusal(ctx, err)
	}
	return r, nil
}

// explainRefusal explains a failure to read the bookkeeping, if the target has answered.
func (r *Run) explainRefusal(ctx context.Context, err error) error {
	if r.sink.faultOf(err) == Locked {
		return problem.Wrap(problem.Stalled, fmt.Errorf("the sink's bookkeeping is locked: %w", sink.ErrLocked),
			"end whatever locks the tables of "+config.BookkeepingDatabase+" on the target")
	}
	return r.explainDenial(ctx, err)
}

func (r *Run) explainDenial(ctx context.Context, err error) error {
	if r.sink.faultOf(err) == Denied {
		return r.explain(ctx, err)
	}
	return err
}

// read loads the route's bookkeeping. A new route has an empty State, as has one whose target has no bookkeeping.
func (r *Run) read(ctx context.Context) error {
	stored, err := r.session.Load(ctx)
	if err != nil && r.sink.faultOf(err) != Missing {
		return err
	}
	return r.take(stored)
}

// take makes what was loaded the run's own.
func (r *Run) take(stored Stored) (err error) {
	r.loadedState = stored.State
	if stored.State != nil {
		r.State, err = parseState(stored.State)
		if err != nil {
			return err
		}
	}
	r.adopt(stored)
	return nil
}

// adopt takes in what was loaded besides the State.
func (r *Run) adopt(stored Stored) {
	r.State.Cursors = stored.Cursors
	if r.State.Cursors == nil {
		r.State.Cursors = map[int32]sink.Cursor{}
	}
	r.stateTarget = stored.Target
	r.peers = stored.Peers
	r.findOthers()
}

// load is read for a run that may change the bookkeeping. It creates or upgrades that if need be,
// and the run's first commit then stores the new format, which an older release refuses.
func (r *Run) load(ctx context.Context) error {
	if err := r.read(ctx); err != nil || r.State.Format == Format {
		return err
	}
	if err := r.RequireAllLocks(); err != nil {
		return err
	}
	r.State.Format = Format
	return r.session.CreateBookkeeping(ctx)
}

func (r *Run) peerState(ctx context.Context, peer *Peer) (State, error) {
	stored, err := r.session.PeerState(ctx, peer.ID)
	if err != nil {
		return State{}, err
	}
	return parseState(stored)
}

// save writes the cursors that have moved, and State if it has changed.
func (r *Run) save(ctx context.Context) error {
	if r.batch.NoBookkeeping {
		return nil
	}
	if len(r.moved) > 0 {
		if err := r.session.SaveCursors(ctx, r.moved); err != nil {
			return err
		}
		clear(r.moved)
	}
	if !r.exclusive {
		return nil
	}
	state := r.State
	state.Cursors = nil
	state.Definition = cmp.Or(state.Definition, r.earlier)
	stored, err := json.Marshal(state)
	if err != nil || string(stored) == r.savedState {
		return err
	}
	r.savedState = string(stored)
	return r.session.SaveState(ctx, cmp.Or(r.stateTarget, r.Target.String()), stored)
}

// clearStream forgets the markers and parked rows of a stream whose Progress has started again. It
// keeps what is known of the target.
func (r *Run) clearStream(ctx context.Context) error {
	old := r.State
	r.State = State{
		Format: Format, Progress: old.Progress, Claims: old.Claims, Tracked: old.Tracked, Since: old.Since, Shard: old.Shard,
		History: old.History, Hiding: old.Hiding,
		SchemaState: SchemaState{
			Leftovers: old.Leftovers, Lacking: old.Lacking, Omitted: old.Omitted, Unconstrained: old.Unconstrained,
			Hidden: old.Hidden,
		},
	}
	r.session.DropPlan()
	return r.session.ClearStream(ctx)
}
