package sqlsink

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
)

// exclusively runs work on a route's bookkeeping, with all of its locks.
func (s *Sink) exclusively(ctx context.Context, route sink.Route, work func(*Run) error) error {
	r := s.NewRun(route)
	r.exclusive = true
	return r.locked(ctx, func(ctx context.Context) error {
		if err := r.load(ctx); err != nil {
			return err
		}
		return work(r)
	})
}

// Amend implements sink.Sink.
func (s *Sink) Amend(ctx context.Context, route sink.Route, edit func(*sink.TargetState)) error {
	return s.exclusively(ctx, route, func(r *Run) error {
		amended := r.State.TargetState
		edit(&amended)
		before, after := r.State.Accepted, amended.Accepted
		// The rows that were accepted are no longer the sink's, and no claim says which those are.
		if after.Kept != nil && after.Kept != before.Kept {
			if err := r.dropClaims(ctx); err != nil {
				return err
			}
		}
		// The canary may be among the rows that are now allowed to be missing.
		if len(after.Keys) > len(before.Keys) || after.Missing != before.Missing {
			if err := r.chooseCanary(ctx, r.State.Canary); err != nil {
				return err
			}
		}
		r.State.TargetState = amended
		return r.CommitState(ctx)
	})
}

// Rewind implements sink.Sink.
func (s *Sink) Rewind(ctx context.Context, route sink.Route, offsets map[int32]int64) error {
	return s.exclusively(ctx, route, func(r *Run) error {
		hasRows, err := r.hasRows(ctx)
		if err != nil {
			return err
		}
		return r.Transaction(ctx, func() error {
			diverged := r.State.Diverged
			r.State.Rewind(offsets)
			// A replay puts no version among those that a history has, so it cures nothing there.
			if r.Config.History && hasRows {
				r.State.Diverged = diverged
			}
			r.State.Since = time.Now().UnixMilli()
			if offsets != nil {
				maps.Copy(r.moved, r.State.Cursors)
				return nil
			}
			r.State.Stream = 0 // the replay's records say which it is
			// An empty table can follow the old markers back to its first shape; one with rows would lose columns.
			if hasRows {
				r.State.Definition = nil
			}
			return r.clearStream(ctx)
		})
	})
}

// Forget implements sink.Sink.
func (s *Sink) Forget(ctx context.Context, groupPrefix string) error {
	routes, err := s.dialect.Routes(ctx)
	if s.faultOf(err) == Missing {
		return nil
	}
	if err != nil {
		return err
	}
	isForgotten := func(route StoredRoute) bool { return strings.HasPrefix(route.Group, groupPrefix) }
	for _, route := range routes {
		if !isForgotten(route) {
			continue
		}
		database, table, _ := strings.Cut(route.Target, ".")
		batch := &sink.Batch{Route: sink.Route{Group: route.Group}}
		r := s.runFor(batch, route.ID, change.Name{Database: database, Table: table})
		// A writer keeps its claims if it goes on under another sink's name.
		goesOn := slices.ContainsFunc(routes, func(other StoredRoute) bool {
			return !isForgotten(other) && other.Target == route.Target && r.group.SameSource(sink.ParseGroup(other.Group))
		})
		if !goesOn {
			if err := r.forgetClaims(ctx); err != nil {
				return err
			}
		}
		if err := r.session.ClearStream(ctx); err != nil {
			return err
		}
		if err := r.session.DeleteState(ctx); err != nil { // last, so that a retry finds the route
			return err
		}
	}
	return nil
}

// demoteOwners spares them if each keeps to a shard of its own, where the route has left no row.
func (r *Run) demoteOwners(ctx context.Context) error {
	if r.read(ctx) == nil && r.State.Shard != nil && len(r.others) == 0 {
		return nil
	}
	return r.session.DemoteOwners(ctx)
}

// forgetClaims drops a writer's claims. Its rows then have no known writer, so the routes that stay
// no longer own more than they wrote.
func (r *Run) forgetClaims(ctx context.Context) error {
	r.exclusive = true
	if err := r.locked(ctx, r.demoteOwners); err != nil {
		return err
	}
	from, err := r.session.ClearClaims(ctx, nil)
	for from != nil && err == nil {
		from, err = r.session.ClearClaims(ctx, from)
	}
	if r.sink.faultOf(err) == Missing { // no run has made room for claims yet
		return nil
	}
	return err
}
