package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/kafka/board"
	"github.com/binwake/binwake/internal/kafka/request"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// Accept says whose known differences are wanted.
type Accept struct {
	Table string `json:"table"`
	// Sink is empty for every sink of the table.
	Sink string `json:"sink,omitempty"`
	// Undo takes back all that was accepted.
	Undo bool `json:"undo,omitempty"`
}

// Acceptance is what Accept did for one sink.
type Acceptance struct {
	// Sink is empty for an outbox's events.
	Sink     string   `json:"sink"`
	Accepted []string `json:"accepted"`
	// Remaining are the problems that cannot be accepted.
	Remaining []problem.Problem `json:"remaining"`
}

// Accept records that the differences which are known now are wanted. Later ones show again.
func (c *Control) Accept(ctx context.Context, a Accept) ([]Acceptance, error) {
	all, err := c.findForAccept(ctx, a)
	if err != nil {
		return nil, err
	}
	c.inspect(ctx, all)
	if c.Config.Sourceless() {
		c.findGaps(ctx, all)
	}
	for _, o := range all {
		if o.err != nil {
			return nil, sink.Unreachable(o.err)
		}
	}
	results, err := c.acceptMissedEvents(ctx, a)
	if err != nil {
		return nil, err
	}
	// Sinks that read one topic share their resync.
	overwrites, keeps := map[*checkpoint.Table]bool{}, map[*checkpoint.Table]bool{}
	for _, o := range all {
		given, err := c.acceptFor(ctx, o, a.Undo)
		if err != nil {
			return nil, fmt.Errorf("sink %s: %w", o.Sink, err)
		}
		results = append(results,
			Acceptance{Sink: o.Sink, Accepted: append([]string{}, given.descriptions...), Remaining: given.remaining})
		overwrites[o.table] = overwrites[o.table] || given.overwrites
		keeps[o.table] = keeps[o.table] || given.keeps
	}
	// A resync brings the rows that replace found ones, and tells the sink's rows from those that are kept.
	for t := range overwrites {
		if t.Definition != nil && !c.Config.Sourceless() && (overwrites[t] || keeps[t] && !c.keepsEdits(ctx, t)) {
			if _, err := c.requestResync(ctx, t, nil, request.Resync{SinksOnly: true}); err != nil {
				return results, err
			}
		}
	}
	return results, nil
}

// acceptMissedEvents tells capture to go on without the events that an outbox has missed, or cannot publish.
func (c *Control) acceptMissedEvents(ctx context.Context, a Accept) ([]Acceptance, error) {
	state, err := c.State(ctx)
	if err != nil {
		return nil, err
	}
	t, err := findTable(state, a.Table)
	if err != nil || a.Sink != "" || a.Undo {
		return []Acceptance{}, nil //nolint:nilerr // a pipeline without a source has no tables
	}
	accept := request.Accept{
		Table: t.Name, Times: t.Progress.Missed.Times, Stuck: t.Replay != nil && t.Replay.Fault != nil,
	}
	if accept.Times == 0 && !accept.Stuck {
		return []Acceptance{}, nil
	}
	_, err = c.send(ctx, request.Request{Accept: &accept})
	const loss = "the loss of the events so far that were missed or cannot be published"
	return []Acceptance{{Accepted: []string{loss}, Remaining: []problem.Problem{}}}, err
}

// keepsEdits reports whether any sink of a table may have accepted changes, which a resync would undo.
func (c *Control) keepsEdits(ctx context.Context, t *checkpoint.Table) bool {
	all := c.newObservations("", t)
	c.readBookkeeping(ctx, all...)
	return slices.ContainsFunc(all, func(o *observation) bool { return o.err != nil || o.bookkeeping.Accepted.Edits() })
}

// findForAccept also serves a pipeline without a source, whose tables only the operator can name.
func (c *Control) findForAccept(ctx context.Context, a Accept) ([]*observation, error) {
	if !c.Config.Sourceless() {
		_, all, err := c.observeTable(ctx, a.Table, a.Sink)
		return all, err
	}
	database, table, _ := strings.Cut(a.Table, ".")
	name := change.Name{Database: database, Table: table}
	if c.Config.ReadsPlainTopics() {
		name = config.PlainTopic(a.Table)
	}
	all := c.newObservations(a.Sink, c.foreignTable(name, kafka.TopicInfo{}))
	if len(all) == 0 {
		return nil, usageErrorf("no chosen sink applies %s; name a table as DB.TABLE, or a plain topic", a.Table)
	}
	_, err := c.observe(ctx, all)
	return all, err
}

// acceptFor records one sink's known differences as accepted, or takes all of them back.
func (c *Control) acceptFor(ctx context.Context, o *observation, undo bool) (given *acceptor, err error) {
	edit := func(state *sink.TargetState) {
		given = &acceptor{observation: o, state: state, remaining: []problem.Problem{}}
		if undo {
			state.Accepted = sink.Accepted{}
		} else {
			if c.Config.Sourceless() {
				given.acceptLoss()
			}
			given.acceptAll()
		}
	}
	// A trial on a copy shows whether there is anything to write.
	trial := o.bookkeeping.TargetState
	trial.Held = maps.Clone(trial.Held)
	if o.bookkeeping.Diverged != nil {
		trial.Diverged = new(*o.bookkeeping.Diverged)
	}
	edit(&trial)
	if len(given.descriptions) == 0 && !undo {
		return given, nil
	}
	if err := c.Sinks[o.Sink].Amend(ctx, o.route, edit); err != nil {
		return given, err
	}
	if undo {
		// The last comparison passed over what was accepted, so it proves nothing now.
		return given, c.Board.Remove(ctx, board.Note{Place: o.Place, Verified: &board.Verified{}})
	}
	if d := o.notes.Differs(); d != nil && d.Damage == nil {
		err = c.postVerified(ctx, o, func(p *board.Verified) { p.Covers = d.Time })
	}
	// A trigger that was accepted is no failure now. If the sink still fails, its next try posts that again.
	return given, errors.Join(err, c.removeNotes(ctx, func(n board.Note) bool {
		return n.Place == o.Place && n.Failure != nil && n.Failure.Problem.Kind == problem.Trigger
	}))
}

// acceptor turns an observation's known differences into accepted ones.
type acceptor struct {
	*observation
	state *sink.TargetState
	// descriptions says what was accepted, and remaining lists the problems that cannot be.
	descriptions []string
	remaining    []problem.Problem
	// overwrites and keeps say that found rows are to be replaced, and that extra ones are to stay.
	overwrites, keeps bool
}

func (a *acceptor) acceptAll() {
	accepted := &a.state.Accepted
	for _, finding := range a.findings {
		if finding.Subject != "" {
			accepted.Subjects = union(accepted.Subjects, finding.Subject)
			a.descriptions = append(a.descriptions, finding.Subject)
		}
	}
	if a.missesDrop() {
		accepted.Subjects = union(accepted.Subjects, a.missedDrop())
		a.descriptions = append(a.descriptions, "the rows of the dropped table")
	}
	a.overwrites = a.overwriteFoundRows()
	a.keeps = a.keepExtraRows()
	lossAccepted := false
	// Rows that are about to be overwritten are no difference to keep. The next comparison shows what is left.
	if d := a.notes.Differs(); d != nil && !a.overwrites {
		a.ignoreDifference(d)
		// A resync would teach the sink which rows are its own, but would undo the accepted changes.
		// So none follows, and the extra rows are accepted by their keys.
		if room := board.MaxKeys - len(accepted.Keys); accepted.Edits() {
			accepted.Keys = append(accepted.Keys, d.Extras[:min(len(d.Extras), room)]...)
		}
		lossAccepted = d.Missing > 0
		// A comparison that came after the loss has found all of the lost rows.
		loss := a.state.Diverged
		if lossAccepted && loss != nil && loss.Kind == problem.RowsLost && loss.Noted < d.Time.UnixNano() {
			a.state.Diverged = nil
		}
	}
	a.listRemaining(lossAccepted)
}

// listRemaining notes the problems that status will still show.
func (a *acceptor) listRemaining(lossAccepted bool) {
	after := *a.observation
	after.bookkeeping.TargetState = *a.state
	if d := a.notes.Differs(); d == nil || d.Damage == nil {
		after.notes.Difference = nil
	}
	after.findings = slices.DeleteFunc(slices.Clone(a.findings), func(f sink.Finding) bool {
		return f.Subject != "" || lossAccepted && f.Kind == problem.RowsLost
	})
	if failure := a.failure(lockLimit); failure != nil && failure.Kind != problem.Trigger {
		a.remaining = append(a.remaining, *failure)
	}
	for _, p := range after.differences(0, false) {
		if p.Kind != problem.FoundRows {
			a.remaining = append(a.remaining, p)
		}
	}
}

// overwriteFoundRows lets the next resync write over rows that the sink found on the target, if any are in its way.
func (a *acceptor) overwriteFoundRows() bool {
	failure := a.failure(lockLimit)
	if !a.state.Held.Has(problem.FoundRows) && (failure == nil || failure.Kind != problem.FoundRows) {
		return false
	}
	a.state.Accepted.OverwriteUntil = a.table.Marker.Version + 1
	a.descriptions = append(a.descriptions, "the source's rows in place of the target's under the same keys")
	return true
}

// keepExtraRows spares the rows that only the target has, if any are known.
func (a *acceptor) keepExtraRows() bool {
	divergence := a.state.Diverged
	differs := a.notes.Differs()
	extra := divergence != nil && divergence.Extra || differs != nil && differs.Extra > 0 ||
		a.state.Held.Has(problem.Referenced)
	// The rows of a dropped table have to outlast the next table of its name.
	dropped := a.table.Definition == nil && a.bookkeeping.Dropped && len(a.descriptions) > 0
	if !extra && !dropped {
		return false
	}
	a.state.KeepExtraRows(sink.StreamVersion{Stream: a.table.Topic.Stream, Version: a.table.Marker.Version + 1})
	a.descriptions = append(a.descriptions, "the rows that only the target has")
	return true
}

// ignoreDifference has comparisons leave out the rows that differ or, if they are too many to list, their columns.
func (a *acceptor) ignoreDifference(d *board.Difference) {
	accepted := &a.state.Accepted
	if len(d.Keys) == 0 && d.Listed() {
		return
	}
	if d.Listed() && len(accepted.Keys)+len(d.Keys) <= board.MaxKeys {
		accepted.Keys = append(accepted.Keys, d.Keys...)
		a.descriptions = append(a.descriptions, fmt.Sprintf("any difference in %d rows", len(d.Keys)))
		return
	}
	if len(d.Columns) > 0 {
		accepted.Columns = union(accepted.Columns, d.Columns...)
		a.descriptions = append(a.descriptions, "any difference in the columns "+strings.Join(d.Columns, ", "))
	}
	if d.Missing+d.Discarded > 0 {
		accepted.Missing = true
		a.descriptions = append(a.descriptions, "any missing row")
	}
}

// union returns the names in order, each once.
func union(names []string, more ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, more))))
}
