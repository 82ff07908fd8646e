package sqlsink

import (
	"context"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// Status implements sink.Sink.
func (s *Sink) Status(ctx context.Context, route sink.Route) (sink.Status, error) {
	r, err := s.newGlance(route).look(ctx)
	if err != nil {
		return sink.Status{}, err
	}
	return r.fullStatus(ctx)
}

// fullStatus adds what only few routes have, and so is asked for one by one.
func (r *Run) fullStatus(ctx context.Context) (status sink.Status, err error) {
	status = r.status()
	status.Altered, err = r.triggeredColumns(ctx)
	if err != nil || !r.State.Waiting {
		return status, err
	}
	parked, err := r.session.CountParked(ctx, status.Version)
	status.Parked = parked.Ahead
	if parked.Draining {
		status.Draining = parked.Current
	} else {
		status.Blocked = parked.Current
		status.BlockedKeys = parked.Keys
	}
	return status, err
}

func (r *Run) status() sink.Status {
	status := r.State.Status(r.Config.Name, r.Route.Table, r.ownership())
	status.Untracked = r.untrackedWriters()
	status.Resyncing = r.State.Mark != nil
	status.LastProgress = r.State.LastProgress
	return status
}

// ResyncCommand is the command that reads the route's table again.
func (r *Run) ResyncCommand() string {
	status := r.status()
	return status.ResyncCommand()
}

// Acceptable makes a finding of a problem with something that the operator may want to keep.
func (r *Run) Acceptable(p *problem.Problem, subject string) sink.Finding {
	p.Alternative = "to keep it, run " + sink.AcceptCommand(r.Route.Table, r.Config.Name)
	return sink.Finding{Problem: *p, Subject: subject}
}

// Inspect implements sink.Sink.
func (s *Sink) Inspect(ctx context.Context, route sink.Route) ([]sink.Finding, error) {
	r, err := s.newGlance(route).look(ctx)
	if err != nil {
		return nil, err
	}
	found, err := r.inspect(ctx)
	if s.faultOf(err) == Locked { // if records wait for the table, the sink reports that itself
		return found, nil
	}
	return found, err
}

func (r *Run) inspect(ctx context.Context) ([]sink.Finding, error) {
	triggers, err := r.session.Triggers(ctx)
	if err != nil {
		return nil, err
	}
	var found []sink.Finding
	if !r.State.Dropped {
		found = r.unaccepted(triggers)
	}
	if !r.State.HasDefinition() || r.State.Version < r.State.Reached { // a replay has yet to get to the table's shape
		return found, nil
	}
	ofTable, err := r.inspectTable(ctx)
	if err != nil || len(ofTable) == 0 {
		return found, r.explainDenial(ctx, err)
	}
	if changing, err := r.isChanging(ctx); err != nil || changing {
		return found, err
	}
	return append(found, ofTable...), nil
}

// isChanging reports whether what a run without locks has seen of the table may be passing. While a
// marker runs, the table is ahead of the State; and a batch may have replaced the canary meanwhile.
func (r *Run) isChanging(ctx context.Context) (bool, error) {
	marker, err := r.nextMarker(ctx)
	if err != nil {
		return false, err
	}
	parked, err := r.session.HasParked(ctx, r.State.Version)
	if err != nil {
		return false, err
	}
	now, err := r.sink.newGlance(r.Route).look(ctx)
	if err != nil {
		return false, err
	}
	// A marker that waits for earlier rows has changed nothing, and what was found may be why they are stuck.
	running := marker != nil && now.State.IsDue(marker) && (!parked || now.State.Begun != 0)
	return running || now.State.Version != r.State.Version || !slices.Equal(now.State.Canary, r.State.Canary), nil
}

func (r *Run) inspectTable(ctx context.Context) ([]sink.Finding, error) {
	table, err := r.session.ReadTable(ctx, r.State.Definition)
	if err != nil {
		return nil, err
	}
	if r.State.Dropped && !r.Config.History {
		return r.inspectDropped(ctx, table)
	}
	found, err := table.Mismatches(ctx)
	if err != nil || !table.Keyed || r.State.Canary == nil {
		return found, err
	}
	hasCanary, err := r.hasRow(ctx, r.State.Canary)
	if hasCanary || r.sink.faultOf(err) == Locked {
		return found, nil
	}
	return append(found, sink.Finding{Problem: *problem.New(problem.RowsLost, emptiedTableReason, r.ResyncCommand())}), err
}

const droppedSubject = "dropped table"

// inspectDropped reports what a table that the source dropped has left, with a cure that removes no
// row of anyone else's.
func (r *Run) inspectDropped(ctx context.Context, table Table) ([]sink.Finding, error) {
	if !table.Exists || r.Config.Deletes != config.DeletesDelete || r.State.Accepts(droppedSubject) {
		return nil, nil
	}
	o := r.ownership()
	if o.Owned() == sink.AllRows && len(r.others) == 0 && r.State.Shard == nil {
		kept := problem.New(problem.DroppedTable, "the source dropped the table, and the target kept it",
			"on the target: "+table.DropStatement())
		return []sink.Finding{r.Acceptable(kept, droppedSubject)}, nil
	}
	const reason = "the source dropped the table, and the target kept its rows"
	if !table.Keyed || !o.Tracked && o.Owned() != sink.AllRows {
		kept := problem.New(problem.DroppedTable, reason,
			"delete them on the target unless they are wanted, then "+sink.AcceptCommand(r.Route.Table, r.Config.Name))
		return []sink.Finding{{Problem: *kept, Subject: droppedSubject}}, nil
	}
	own := r.Within(o.Reportable())
	if left, err := table.Any(ctx, Filter{Claimants: own}); err != nil || !left {
		return nil, err
	}
	kept := problem.New(problem.DroppedTable, reason, "on the target: "+table.DeleteStatement(own))
	return []sink.Finding{r.Acceptable(kept, droppedSubject)}, nil
}

// Obstacles returns what would keep a table that exists waiting for a person. The route needs no
// topic: its own bookkeeping then shows as a relative's.
func (s *Sink) Obstacles(ctx context.Context, route sink.Route, table *change.Table) (found []sink.Finding, _ error) {
	r, err := s.Look(ctx, route)
	if err != nil {
		return nil, err
	}
	if relative := r.relative(); relative != nil {
		r.State, err = r.peerState(ctx, relative)
	} else {
		var hasRows bool
		r.State.Shard = shardOf(table)
		hasRows, err = r.hasRows(ctx)
		if err == nil {
			hasRows, err = r.hasRowsInShard(ctx, hasRows)
		}
		if sink.InitialRole(r.Config.OwnsRows, hasRows) == sink.NoRole {
			found = append(found, sink.Finding{Problem: *sink.OwnerUnknown(r.Config.Name, "table "+r.Target.String())})
		}
	}
	if err != nil {
		return nil, err
	}
	triggers, err := r.session.Triggers(ctx)
	return append(found, r.unaccepted(triggers)...), err
}
