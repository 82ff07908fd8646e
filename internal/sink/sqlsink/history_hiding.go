package sqlsink

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// When something is hidden later, the resync that follows brings a history only new versions. The older ones keep
// what they had, and the sink cannot tell which of their values that is. So it reports them until a person has acted.

// hiding is what a history held when it met its table's latest cutoff.
type hiding struct {
	change.Cutoff
	// Newest is the number of the last version from before, or 0 if there was none.
	Newest int64 `json:"newest,omitempty"`
	// Swept is the sweep that ended the resync. A version that has outlasted it is as the source publishes it now.
	Swept *Ending `json:"swept,omitempty"`
}

// isVague reports whether any column that the source's table lacks may be a hidden one. A stream that hides
// something from its start, as a sink's own does, cannot name those that an earlier stream had.
func (h *hiding) isVague() bool { return h.Version == 0 && h.Newest != 0 && h.Swept == nil }

func (h *hiding) subject() string {
	return fmt.Sprintf("the versions from before the hiding (%d.%d)", h.Stream, h.Version)
}

// noteCutoff comes before any record that is newer than the cutoff.
func (r *Run) noteCutoff(ctx context.Context) error {
	cutoff, known := r.batch.Cutoff, r.State.Hiding
	if !r.Config.History || cutoff.Stream == 0 || known != nil && known.Stream == cutoff.Stream && known.Version == cutoff.Version {
		return nil
	}
	if err := r.RequireAllLocks(); err != nil {
		return err
	}
	table, err := r.session.ReadTable(ctx, nil)
	if err != nil || table.Unusable != nil {
		return cmp.Or(err, table.Unusable)
	}
	hasVersions := table.Exists
	if r.State.Definition == nil { // a new shard answers for none of the others' versions
		hasVersions, err = r.hasRowsInShard(ctx, hasVersions)
		if err != nil {
			return err
		}
	}
	var newest Version
	if hasVersions {
		newest, err = table.Newest(ctx)
		if err != nil {
			return err
		}
	}
	r.State.Hiding = &hiding{Cutoff: cutoff, Newest: newest.Number}
	return r.CommitState(ctx)
}

// noteSwept is for a marker after which every current version has been read again, or has ended.
func (r *Run) noteSwept(marker *change.Marker) {
	h := r.State.Hiding
	if h != nil && h.Swept == nil && !h.Covers(change.Stamp{Stream: r.State.Stream, Version: marker.Version}) {
		h.Swept = r.endingOf(marker)
	}
}

// dropHidden drops the columns that are left out now, where the sink may, and else has them reported.
func (r *Run) dropHidden(ctx context.Context, marker *change.Marker) error {
	h := r.State.Hiding
	if h == nil || len(h.Columns) == 0 && !h.isVague() {
		return nil
	}
	table, err := r.session.ReadTable(ctx, marker.Table)
	if err != nil {
		return err
	}
	for _, name := range table.ColumnNames() {
		isOwn := slices.ContainsFunc(historyColumns, func(c change.Column) bool { return c.Name == name })
		isHidden := caseless.Contains(h.Columns, name)
		switch kept := (Leftover{Name: name}); {
		case isOwn || caseless.Column(marker.Table, name) != nil:
		case isHidden && r.Config.SchemaEvolution == config.EvolveFollow && !r.sharesHistory():
			if err := table.DropColumn(ctx, name); err != nil {
				return err
			}
		case (isHidden || h.isVague()) && !slices.Contains(r.State.Leftovers, kept):
			r.State.Leftovers = append(r.State.Leftovers, kept)
		}
	}
	return nil
}

// exposedVersions reports the versions that may hold what is hidden now. In place of a cure it returns the
// condition that selects them, which is "" if there are none.
func (r *Run) exposedVersions(fit Fit) (_ sink.Finding, condition string) {
	h := r.State.Hiding
	if h == nil || h.Newest == 0 || h.Swept == nil || r.State.Accepts(h.subject()) {
		return sink.Finding{}, ""
	}
	exposed := fmt.Sprintf("%s <= %d AND NOT %s AND NOT (%s AND %s > '%s')",
		VersionColumn, h.Newest, IsCurrent, h.Swept.sameLineage(), PositionColumn, h.Swept.Position)
	if own := r.rowsToErase(); own.Shard != nil || len(own.Writers) > 0 {
		exposed += " AND " + fit.Among(own)
	}
	reason := "the versions that ended before the last hiding may hold what is hidden now"
	if h.Version == 0 {
		reason += ", unless that is no more than before the table's new stream"
	}
	return sink.Finding{Problem: *problem.New(problem.Leftover, reason, ""), Subject: h.subject()}, exposed
}

// onlySuspects reports whether a column is reported for a vague hiding. It may just be one that the source has dropped.
func (r *Run) onlySuspects(l Leftover) bool {
	return r.Config.History && r.State.Hiding != nil && !l.Index && !caseless.Contains(r.State.Hiding.Columns, l.Name)
}
