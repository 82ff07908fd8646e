package sqlsink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// DeletedColumn is what `deletes: soft` sets.
const DeletedColumn = "__deleted"

// Fit is a dialect's judgement of the target's table against a definition. Its statements are for a person to run.
type Fit interface {
	// Each of these returns "" if the table needs no such statement.
	Create() string
	AddColumn(want *change.Column) string
	AddKey() string
	Drop(l Leftover) string
	// Widen also returns the type that the column has.
	Widen(want *change.Column) (statement, has string)
	// Delete removes the rows that meet a condition.
	Delete(condition string) string
	// Erase empties a column that stays for another writer's sake. It has no WHERE yet, and is "" for any other column.
	Erase(column string) string
	// Among is the condition, for either of those two, for the rows of some claimants.
	Among(claimants Claimants) string
	// OnTarget words the step of a cure that runs some statements.
	OnTarget(statements string) string
}

// Mismatches words how the target's table falls short of a definition.
func (r *Run) Mismatches(want *change.Table, fit Fit) (found []sink.Finding) {
	if r.Config.History && r.State.Dropped { // its history is meant to stay
		return r.hiddenValues(fit)
	}
	if len(want.Key) == 0 {
		return []sink.Finding{sink.NoKey(r.Route.Table)}
	}
	resync := r.ResyncCommand()
	report := func(kind problem.Kind, statements, reason string, args ...any) {
		p := problem.New(kind, fmt.Sprintf(reason, args...), fit.OnTarget(statements))
		found = append(found, sink.Finding{Problem: *p})
	}
	if create := fit.Create(); create != "" {
		if r.State.Role != sink.NoRole { // it had rows, perhaps
			create += ", then " + resync
		}
		report(problem.MissingTable, create, "the target has no table %s", want.Name)
		return found
	}
	for i := range want.Columns {
		c := &want.Columns[i]
		switch add := fit.AddColumn(c); {
		case add != "" && r.Awaits(c.Name):
			report(problem.MissingColumn, add, "the target has no column %s", c.Name)
		case add != "":
			const reason = "column %s was dropped on the target, so rows go without it"
			report(problem.MissingColumn, add+", then "+resync, reason, c.Name)
			found[len(found)-1].Alternative = "drop it on the source too"
		case slices.Contains(r.State.Omitted, c.Name):
			found = append(found, sink.Finding{Problem: *problem.New(problem.StaleValues, EmptiedReason(c.Name), resync)})
		default:
			if widen, has := fit.Widen(c); widen != "" {
				const reason = "column %s is %s on the target, and cannot hold every value of the source's"
				report(problem.NarrowColumn, widen, reason, c.Name, has)
			}
		}
	}
	if add := fit.AddKey(); add != "" {
		report(problem.MissingKey, add, "the target has no key on %s", strings.Join(want.Key, ", "))
	}
	for _, l := range r.State.Leftovers {
		reason := "the source no longer has column %s, or it is hidden now, and the target kept it with its values"
		if l.Index {
			reason = "the source dropped or changed the unique key %s, and the target kept it"
		}
		if drop := fit.Drop(l); drop != "" {
			kept := problem.New(problem.Leftover, fmt.Sprintf(reason, l.Name), fit.OnTarget(drop))
			if r.onlySuspects(l) {
				kept.Cure = "only if it is hidden now, as its history goes with it, " + kept.Cure
			}
			found = append(found, r.Acceptable(kept, l.Subject()))
		}
	}
	return append(found, r.hiddenValues(fit)...)
}

// Awaits reports whether a column that the target lacks is one that it never had, so that rows wait for it.
func (r *Run) Awaits(column string) bool {
	return r.State.Role == sink.NoRole || column == DeletedColumn || slices.Contains(r.State.Lacking, column)
}

// AwaitsValues reports whether the rows that the target has may hold more than NULL in a column that it Awaits.
func (r *Run) AwaitsValues(c *change.Column) bool {
	mayHaveValues := !c.Nullable || c.Native.Default != nil || c.Native.Missing != nil || c.Native.Generated != ""
	return mayHaveValues && r.State.Role != sink.NoRole && r.Awaits(c.Name)
}

// WithFailedAlter adds to the mismatches of a table that exists why an ALTER has not cured them.
func (r *Run) WithFailedAlter(found []sink.Finding) []sink.Finding {
	if r.State.FailedFrom == nil && (r.State.Failure == "" || len(found) == 0) {
		return found
	}
	failed := problem.New(problem.AlterFailed, "an ALTER failed on the target: "+r.State.Failure,
		"remove its cause, then "+r.ResyncCommand())
	return append(found, sink.Finding{Problem: *failed})
}

// NoteKeyless remembers that a table without a key has left rows out.
func (r *Run) NoteKeyless(marker *change.Marker) {
	if len(marker.Table.Key) == 0 {
		const reason = "the table's rows were left out, as it had no key"
		r.State.Diverge(sink.Divergence{Kind: problem.RowsLost, Reason: reason, Through: marker.Version})
	}
}
