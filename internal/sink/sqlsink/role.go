package sqlsink

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// checkTarget does what has to come before a batch touches the target, and fails if the table has to wait.
func (r *Run) checkTarget(ctx context.Context) error {
	if r.stateTarget != "" && r.stateTarget != r.Target.String() {
		if err := r.retarget(ctx, "targets"); err != nil {
			return err
		}
	}
	if err := r.checkMode(ctx); err != nil {
		return err
	}
	found, err := r.findDependents(ctx)
	if err != nil {
		return err
	}
	r.children = found.children
	if r.State.Dropped { // the marker that creates the table again takes the role
		return nil
	}
	if r.State.Role == sink.NoRole {
		if err := r.takeShard(ctx, r.firstDefinition()); err != nil {
			return err
		}
	}
	if err := r.takeRole(ctx); err != nil {
		return err
	}
	if triggers := r.unaccepted(found.triggers); len(triggers) > 0 {
		r.sink.dependents.Delete(r.ID) // so that the next try sees at once if it was dropped
		return &triggers[0].Problem
	}
	if r.State.Role != sink.NoRole && !r.State.Claims && r.needsClaims() {
		if err := r.beginClaims(ctx); err != nil {
			return err
		}
	}
	// Writers take turns, so that no other gets between the look at a key and its write.
	if slices.ContainsFunc(r.others, func(w Peer) bool { return !w.Dropped }) {
		return r.RequireAllLocks()
	}
	return nil
}

// errNoRole takes back the writes to a table that someone created after the look for it, so that the
// next try looks at its rows first.
var errNoRole = fmt.Errorf("the table was created while the batch was applied: %w", sink.ErrUnfinished)

// probe reports whether the table exists, and whether it has rows.
func (r *Run) probe(ctx context.Context) (exists, hasRows bool, err error) {
	err = r.attempt(ctx, func() (err error) {
		hasRows, err = r.session.HasRows(ctx)
		return err
	})
	if r.sink.faultOf(err) == Missing {
		return false, false, nil
	}
	return err == nil, hasRows, err
}

func (r *Run) hasRows(ctx context.Context) (bool, error) {
	_, hasRows, err := r.probe(ctx)
	return hasRows, err
}

// takeRole settles whose the table's rows are, unless that is settled or there is no table yet.
func (r *Run) takeRole(ctx context.Context) error {
	if r.State.Role != sink.NoRole || r.batch.NoBookkeeping {
		return nil
	}
	if err := r.RequireAllLocks(); err != nil {
		return err
	}
	exists, hasRows, err := r.probe(ctx)
	if !exists {
		return err
	}
	table, err := r.session.ReadTable(ctx, nil)
	if err != nil {
		return err
	}
	if table.Unusable != nil {
		return table.Unusable
	}
	hasRows, err = r.hasRowsInShard(ctx, hasRows)
	if err != nil {
		return err
	}
	// The rows of a shard that is the route's alone cannot be those of the sink's other tables.
	if relative := r.relative(); relative != nil && hasRows && (r.State.Shard == nil || relative.SameSource(r.group)) {
		return r.inheritRole(ctx, relative)
	}
	role := sink.InitialRole(r.Config.OwnsRows, hasRows)
	if role == sink.NoRole {
		return sink.OwnerUnknown(r.Config.Name, "it")
	}
	r.setRole(role)
	return nil
}

// setRole gives the route its role. The table has none of the route's rows yet, so if claims begin
// now, they cover every row that it writes.
func (r *Run) setRole(role sink.Role) {
	r.State.TakeRole(role)
	r.State.Since = time.Now().UnixMilli()
	r.State.Claims = r.State.Claims || r.needsClaims()
	r.State.Tracked = r.State.Claims
}

// inheritRole takes over what a relative found when it first looked at the table.
func (r *Run) inheritRole(ctx context.Context, relative *Peer) error {
	theirs, err := r.peerState(ctx, relative)
	if err != nil {
		return err
	}
	r.State.Accepted.Kept = theirs.Accepted.Kept
	r.setRole(theirs.Role)
	if relative.SameSource(r.group) { // its rows are this route's
		r.State.Accepted.Subjects = append(r.State.Accepted.Subjects, theirs.Accepted.Subjects...)
		r.State.Claims = r.State.Claims || theirs.Claims
		r.State.Tracked = theirs.Tracked
	}
	return nil
}

// BeforeCreate commits that the sink is about to create the table. Afterwards, a retry could not tell
// it from one that was there.
func (r *Run) BeforeCreate(ctx context.Context) error {
	r.State.Leftovers = nil
	r.State.Omitted = nil
	r.setRole(sink.InitialRole(r.Config.OwnsRows, false))
	return r.CommitState(ctx)
}

// retarget forgets what was known of the last target, and keeps the route's place in the stream. It follows a change of a setting.
func (r *Run) retarget(ctx context.Context, setting string) error {
	old := r.State
	r.State = State{
		Format: old.Format, Progress: old.Progress, MarkerLost: old.MarkerLost, Waiting: old.Waiting, Alters: old.Alters,
		Retargeted: old.Definition != nil && !old.Dropped, History: r.Config.History,
	}
	r.State.TargetState = sink.TargetState{}
	r.State.Diverge(sink.Divergence{
		Kind:     problem.RowsLost,
		Reason:   "the sink's " + setting + " setting changed, so the table lacks older rows",
		Through:  old.Version,
		Unfilled: true,
	})
	r.stateTarget = r.Target.String()
	r.session.DropPlan()
	return r.CommitState(ctx)
}

// defineNewTarget gives a table that the route was moved to what its last marker gave the old one.
func (r *Run) defineNewTarget(ctx context.Context) error {
	if !r.State.Retargeted {
		return nil
	}
	// A column that this table lacks was never there, so it must not be taken for dropped.
	r.State.Lacking = r.State.Definition.ColumnNames()
	if err := r.define(ctx, &change.Marker{Version: r.State.Version, Table: r.State.Definition}); err != nil {
		return err
	}
	r.State.Retargeted = false
	return r.CommitState(ctx)
}
