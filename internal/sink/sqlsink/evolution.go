package sqlsink

import (
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// This file is for a dialect's Define and Plan: the part of schema evolution that needs no engine's rules.

// SchemaState is where the target's table differs from the source's definition, and why.
type SchemaState struct {
	// Staged is the version whose renames have begun. Where two columns swap names, the table cannot show that.
	Staged int64 `json:"staged,omitempty"`
	// FailedFrom is the definition from before an ALTER that failed, and Failure says why it did.
	FailedFrom *change.Table `json:"unapplied,omitempty"`
	Failure    string        `json:"failure,omitempty"`
	// Leftovers names the columns and unique indexes that the source dropped and the target kept.
	Leftovers []Leftover `json:"leftovers,omitempty"`
	// Hidden names the columns that the route has written, and that are hidden now: see sharedhiding.go.
	Hidden []string `json:"hidden,omitempty"`
	// Mismatched says that the table did not fit Definition when it was last looked at.
	Mismatched bool `json:"mismatched,omitempty"`
	// Lacking names the source's columns that the target has yet to get, for which rows wait. Omitted
	// names those that someone dropped on the target, which rows go without.
	Lacking []string `json:"lacking,omitempty"`
	Omitted []string `json:"omitted,omitempty"`
	// Unconstrained names the columns that are to be NOT NULL, once a resync has given every row a value.
	Unconstrained []string `json:"unconstrained,omitempty"`
}

// Leftover is a column or a unique index.
type Leftover struct {
	Name  string `json:"name"`
	Index bool   `json:"index,omitempty"`
}

// Subject is what `binwake accept` records for it.
func (l Leftover) Subject() string {
	if l.Index {
		return "unique key " + l.Name
	}
	return "column " + l.Name
}

// BringsEveryRow reports whether all of the source's rows come after a marker.
func BringsEveryRow(marker *change.Marker) bool {
	return marker.Resync || marker.Action == change.Create || marker.Action == change.Truncate ||
		marker.Action == change.Mark && marker.Scope == nil
}

// NoteMissingTable has a table filled that a marker has to create, unless its rows follow anyway.
func (r *Run) NoteMissingTable(marker *change.Marker) {
	r.countOnRead(marker)
	if !BringsEveryRow(marker) && !r.batch.NoBookkeeping {
		r.State.NoteUnfilled(marker.Version)
	}
}

// NoteStale has the table read again for values that its rows lack, unless they follow the marker anyway.
func (r *Run) NoteStale(marker *change.Marker, reason string) {
	r.countOnRead(marker)
	if !BringsEveryRow(marker) {
		r.State.Diverge(sink.Divergence{Kind: problem.StaleValues, Reason: reason, Through: marker.Version, Unfilled: true})
	}
}

// NoteDeclined remembers that the source changed from one definition to another, and the target did not.
// It lists every unique index as a leftover, so the dialect has to strike those that are no longer one.
func (r *Run) NoteDeclined(from, to *change.Table, marker *change.Marker) {
	leave := func(l Leftover) {
		if !slices.Contains(r.State.Leftovers, l) {
			r.State.Leftovers = append(r.State.Leftovers, l)
		}
	}
	for _, name := range from.ColumnNames() {
		if to.Column(name) == nil {
			leave(Leftover{Name: name})
		}
	}
	for _, index := range from.Indexes {
		if index.IsUnique() {
			leave(Leftover{Name: index.Name, Index: true})
		}
	}
	// Where only the new indexes were refused, FailedFrom is the new definition without any.
	columnsFollowed := r.State.FailedFrom != nil && r.State.FailedFrom.Indexes == nil
	if len(marker.Renamed) > 0 && !columnsFollowed {
		reason := fmt.Sprintf("column %s was renamed to %s on the source and not on the target, so older rows lack its values",
			marker.Renamed[0].From, marker.Renamed[0].To)
		r.State.Diverge(sink.Divergence{Kind: problem.StaleValues, Reason: reason, Through: marker.Version})
	}
}

// NoteOmitted remembers the columns that someone dropped on the target, before a marker's ALTER can
// add them again without their values. The function has reports whether the target has a column.
func (r *Run) NoteOmitted(from, to *change.Table, marker *change.Marker, has func(column string) bool) {
	s := &r.State
	if from == nil || s.FailedFrom != nil {
		return
	}
	for _, name := range from.ColumnNames() {
		now := change.NewName(marker.Renamed, name)
		stays := to.Column(now) != nil && change.OldName(marker.Renamed, now) == name
		// Under its new name, the column shows that the ALTER has run already.
		if stays && !has(name) && !has(now) && !slices.Contains(s.Lacking, name) && !slices.Contains(s.Omitted, name) {
			s.Omitted = append(s.Omitted, name)
		}
	}
}

// ReviewColumns brings Lacking and Omitted up to date after a marker.
func (r *Run) ReviewColumns(want *change.Table, marker *change.Marker, has func(column string) bool) {
	var omitted []string
	for _, name := range r.State.Omitted {
		name = change.NewName(marker.Renamed, name)
		switch {
		case want.Column(name) == nil:
		case !has(name):
			omitted = append(omitted, name)
		default:
			through := marker.Version
			if BringsEveryRow(marker) { // so that this very resync cures it
				through--
			}
			r.State.Diverge(sink.Divergence{Kind: problem.StaleValues, Reason: EmptiedReason(name), Through: through})
		}
	}
	r.State.Omitted = omitted
	r.State.Lacking = slices.DeleteFunc(want.ColumnNames(), func(name string) bool {
		return has(name) || slices.Contains(omitted, name)
	})
}

// EmptiedReason says why an omitted column is stale once it is back.
func EmptiedReason(column string) string {
	return "column " + column + " was dropped on the target and added again, so rows lack its values"
}

// Omits reports whether a plan has to write rows without one of their fields: one that the source
// dropped while they were parked, or one that someone has dropped on the target, as the source may be about to.
func (r *Run) Omits(field string, has func(column string) bool) (bool, error) {
	s := &r.State
	if field == "" {
		return true, nil
	}
	switch present, lacked := has(field), slices.Contains(s.Lacking, field); {
	case present && lacked: // someone has added it by hand
		s.Lacking = slices.DeleteFunc(s.Lacking, func(name string) bool { return name == field })
		return false, r.RequireAllLocks()
	case present, lacked, s.MarkerLost, s.Definition.Column(field) == nil:
		return false, nil
	case slices.Contains(s.Omitted, field):
		return true, nil
	}
	s.Omitted = append(s.Omitted, field)
	s.Mismatched = true
	return true, r.RequireAllLocks()
}
