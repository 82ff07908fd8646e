package sqlsink

import (
	"strings"
	"sync"

	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/sink"
)

// Fields is what a dialect's plan is for: records with some columns, at one version.
type Fields struct {
	stream, version int64
	guards          bool
	// RowNames is empty in a plan for deletes.
	KeyNames, RowNames []string
}

// FieldsOf copies a record's names, so that a plan does not hold on to a whole batch.
func (r *Run) FieldsOf(record *sink.Record) Fields {
	f := Fields{stream: r.State.Stream, version: r.State.Version, guards: r.guardsRows(), KeyNames: cloneNames(record.Key.Names)}
	if WritesRow(record) {
		f.RowNames = cloneNames(record.Row.Names)
	}
	return f
}

func cloneNames(names []string) []string {
	clones := make([]string, len(names))
	for i, name := range names {
		clones[i] = strings.Clone(name)
	}
	return clones
}

// Fits reports whether a record has these columns.
func (f *Fields) Fits(record *sink.Record) bool {
	return format.SameNames(f.KeyNames, record.Key.Names) &&
		(!WritesRow(record) || format.SameNames(f.RowNames, record.Row.Names))
}

// IsCurrent reports whether a route is still at their version.
func (f *Fields) IsCurrent(s *State) bool { return f.stream == s.Stream && f.version == s.Version }

// Guards reports whether an upsert has to fail with a Conflict on a live row that the run's writer has not claimed.
func (f *Fields) Guards() bool { return f.guards }

// fielded is a dialect's plan, which embeds Fields.
type fielded interface {
	Fits(record *sink.Record) bool
	IsCurrent(s *State) bool
	Guards() bool
}

// Plans keeps the plan that each route last used. It is safe for concurrent use.
type Plans[P fielded] struct{ byRoute sync.Map }

// Last returns a route's plan, if it has one.
func (p *Plans[P]) Last(r *Run) (last P, found bool) {
	stored, _ := p.byRoute.Load(r.ID)
	last, found = stored.(P)
	return last, found
}

// Fits reports whether a route's plan has a record's columns, at whichever version.
func (p *Plans[P]) Fits(r *Run, record *sink.Record) bool {
	last, found := p.Last(r)
	return found && last.Fits(record)
}

// For returns a route's plan if that serves a record, and else keeps a new one in its place.
func (p *Plans[P]) For(r *Run, record *sink.Record, newPlan func() (P, error)) (P, error) {
	if last, found := p.Last(r); found && last.Fits(record) && last.IsCurrent(&r.State) && last.Guards() == r.guardsRows() {
		return last, nil
	}
	plan, err := newPlan()
	if err == nil {
		p.byRoute.Store(r.ID, plan)
	}
	return plan, err
}

// Drop discards a route's plan.
func (p *Plans[P]) Drop(r *Run) { p.byRoute.Delete(r.ID) }
