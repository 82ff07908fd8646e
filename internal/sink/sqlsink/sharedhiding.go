package sqlsink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// A column that one writer hides later cannot be dropped while another has it, and the resync does not write it.
// So the first writer's rows keep their values in it, which the sink reports until a person has acted.

func hiddenSubject(column string) string { return "the hidden values of column " + column }

// noteHidden brings State.Hidden to a marker's definition.
func (r *Run) noteHidden(marker *change.Marker) {
	s, cutoff := &r.State, r.batch.Cutoff
	published := func(name string) bool { return caseless.Column(marker.Table, name) != nil }
	s.Hidden = slices.DeleteFunc(s.Hidden, published)
	if s.Definition == nil {
		return
	}
	// A stream that hides something from its start, as a sink's own does, cannot name what an earlier one had.
	vague := cutoff.Stream != 0 && cutoff.Version == 0 && s.Version == 0
	for _, name := range s.Definition.ColumnNames() {
		if published(name) || slices.Contains(s.Hidden, name) || !vague && !caseless.Contains(cutoff.Columns, name) {
			continue
		}
		s.Hidden = append(s.Hidden, name)
		s.Accepted.Subjects = slices.DeleteFunc(s.Accepted.Subjects, func(subject string) bool {
			return subject == hiddenSubject(name)
		})
	}
}

// hiddenValues reports the hidden columns that the table keeps for other writers, and a history's exposed versions.
// They have one cure, since `binwake accept` takes all of them at once.
func (r *Run) hiddenValues(fit Fit) (found []sink.Finding) {
	var statements []string
	for _, name := range r.State.Hidden {
		erase := fit.Erase(name)
		if erase == "" || r.State.Accepts(hiddenSubject(name)) {
			continue
		}
		statements = append(statements, erase+" WHERE "+fit.Among(r.rowsToErase()))
		const reason = "column %s is hidden now, and this table's rows keep their values in it, as another writer has it too"
		p := problem.New(problem.Leftover, fmt.Sprintf(reason, name), "").Or("hide it from the target's other writers too")
		found = append(found, sink.Finding{Problem: *p, Subject: hiddenSubject(name)})
	}
	var steps []string
	if len(statements) > 0 {
		steps = append(steps, fit.OnTarget(strings.Join(statements, "; ")))
	}
	accept := sink.AcceptCommand(r.Route.Table, r.Config.Name)
	// No resync brings a deleted version back, so the statement that deletes them all is not the first cure.
	if exposed, condition := r.exposedVersions(fit); condition != "" {
		steps = append(steps, "on the target, set masked columns to NULL and delete filtered rows, in the versions WHERE "+condition)
		giveUp := fit.OnTarget(strings.Join(append(statements, fit.Delete(condition)), "; "))
		exposed.Alternative = "to give up all of those versions for good, " + giveUp + ", then " + accept
		found = append(found, exposed)
	}
	for i := range found {
		found[i].Cure = strings.Join(steps, ", then ") + ", then " + accept
	}
	return found
}

// rowsToErase keeps a cure for what the route hides from the rows of other writers.
func (r *Run) rowsToErase() Claimants {
	if !r.Config.History {
		return r.Within(r.ownership().Reportable())
	}
	// No claim outlasts its row, and the versions from before the table was a shard's have no name.
	own := r.Within(sink.AllRows)
	if shard := own.Shard; shard != nil {
		unnamed := slices.Repeat(change.Row{change.TextValue("")}, len(shard.Columns))
		own.Shard = &change.Scope{Columns: shard.Columns, Values: append(slices.Clone(shard.Values), unnamed)}
	}
	return own
}
