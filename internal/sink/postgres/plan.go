package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// plan is how to write records with one set of columns, at one version. It never changes.
type plan struct {
	sqlsink.Fields
	table *change.Table // the target's
	key   matcher

	// written holds the fields that a statement sends, and checked those that it reads back.
	written, checked []placedField
	// statements write the rows, which their parameters hold.
	statements []string
	// replaceable, if set, is the condition for the rows that they may write over.
	replaceable string
	// guarded says that a row may meet one that is not, or another spelling of its key, and is then left unwritten.
	guarded   bool
	sequences []sequence
}

// placedField is a field, and where a record's row has it.
type placedField struct {
	field
	at int
}

func (f placedField) of(record *sink.Record) (change.Value, error) {
	v, err := record.ReadValue(f.source, record.Row.Values[f.at])
	if err != nil {
		return v, badRowError{err}
	}
	return v, nil
}

// writer is the sqlsink.Plan: a plan, in a session.
type writer struct {
	*session
	*plan
}

func (w writer) Rows(records []*sink.Record) (sqlsink.Rows, error) {
	keys, err := w.keysOf(records)
	if err != nil {
		return nil, err
	}
	condition, err := w.key.among(keys)
	return keyedRows{w.session, w.table, w.KeyNames, condition}, err
}

func (*plan) RollsBack() bool { return true }

func (w writer) Column(name string) *change.Column {
	f, _ := w.fieldFor(w.plan, name)
	return f.source
}

func (p *plan) keysOf(records []*sink.Record) ([]change.Row, error) {
	columns := make([]*change.Column, len(p.key))
	for i, f := range p.key {
		columns[i] = f.source
	}
	keys := make([]change.Row, len(records))
	for i, record := range records {
		key, err := sqlsink.ExactKey(record, columns)
		if err != nil {
			return nil, badRowError{err}
		}
		keys[i] = key
	}
	return keys, nil
}

func (s *session) Plan(ctx context.Context, record *sink.Record) (sqlsink.Plan, error) {
	p, err := s.plans.For(s.run, record, func() (*plan, error) {
		p, err := s.newPlan(ctx, record)
		s.planned = s.planned || err == nil
		return p, err
	})
	if err != nil {
		return nil, err
	}
	return writer{s, p}, nil
}

func (s *session) DropPlan() { s.plans.Drop(s.run) }

func (s *session) newPlan(ctx context.Context, record *sink.Record) (p *plan, err error) {
	p = &plan{Fields: s.run.FieldsOf(record)}
	p.table, err = s.readTable(ctx)
	if err != nil {
		return nil, err
	}
	if p.table == nil {
		return nil, misfit(problem.MissingTable, "create it", "it does not exist on the target")
	}
	if wrong := s.wrongMode(p.table); wrong != nil {
		return nil, wrong
	}
	if err := s.planKey(p); err != nil || !sqlsink.WritesRow(record) {
		return p, err
	}
	if err := s.planRow(p); err != nil {
		return nil, err
	}
	if p.Guards() {
		p.replaceable = fmt.Sprintf("(%s = %d OR NOT %s)", s.claimant(p.KeyNames), s.run.WriterID(), s.alive(p.table))
	}
	p.planStatements(s.softDeletes(p.table), s.cfg.History)
	p.sequences, err = s.sequencesOf(ctx, p)
	return p, err
}

func (s *session) fieldFor(p *plan, name string) (field, error) {
	f := field{source: s.state.Definition.Column(name), target: p.table.Column(name)}
	if f.target == nil && f.source == nil && s.state.HasDefinition() {
		return field{}, fmt.Errorf("%w: it has a column that the table's definition lacks", sqlsink.ErrBadRecord)
	}
	if f.target == nil && s.cfg.ReadsPlainTopics() {
		return field{}, sqlsink.NoColumnFor(name)
	}
	if f.target == nil {
		return field{}, misfit(problem.MissingColumn, "add it", "the target has no column "+name)
	}
	if f.source == nil || s.state.MarkerLost {
		return guess(f.target), nil
	}
	return f, nil
}

var errNoDeletedColumn = misfit(problem.MissingColumn, "add it as boolean NOT NULL DEFAULT false",
	"deletes: soft needs the column "+sqlsink.DeletedColumn+" on the target")

func (s *session) planKey(p *plan) error {
	if s.state.HasDefinition() && !slices.Equal(s.state.Definition.Key, p.KeyNames) {
		return fmt.Errorf("%w: its key is not the table's", sqlsink.ErrBadRecord)
	}
	for _, name := range p.KeyNames {
		f, err := s.fieldFor(p, name)
		if err != nil {
			return err
		}
		p.key = append(p.key, f)
	}
	if !s.cfg.History && !p.table.HasUniqueWithin(p.KeyNames) {
		return misfit(problem.MissingKey, "add one",
			"the target has no primary or unique key on ("+strings.Join(p.KeyNames, ", ")+"), so rows cannot be matched")
	}
	if s.cfg.Deletes == config.DeletesSoft && !s.softDeletes(p.table) {
		return errNoDeletedColumn
	}
	return nil
}

func (s *session) planRow(p *plan) error {
	for at, name := range p.RowNames {
		omitted, err := s.run.Omits(name, hasColumn(p.table))
		if err != nil {
			return err
		}
		if omitted {
			continue
		}
		if slices.Index(p.RowNames, name) != at {
			return fmt.Errorf("%w: it names a column twice", sqlsink.ErrBadRecord)
		}
		f, err := s.fieldFor(p, name)
		if err != nil {
			return err
		}
		generated := f.target.Native.Generated != ""
		if !generated {
			p.written = append(p.written, placedField{f, at})
		}
		if !f.guessed && (generated || !holds(f.target, new(declared(f.source)))) {
			p.checked = append(p.checked, placedField{f, at})
		}
	}
	for _, f := range p.key {
		switch name := f.target.Name; {
		case !slices.Contains(p.RowNames, name):
			return fmt.Errorf("%w: its row lacks the key's column %s", sqlsink.ErrBadRecord, name)
		case f.target.Native.Generated != "" && !p.hasArbiter(), len(p.written) == 0:
			return miscomputedError{[]string{name}}
		}
	}
	return nil
}

func hasColumn(have *change.Table) func(string) bool {
	return func(name string) bool { return have.Column(name) != nil }
}

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}
