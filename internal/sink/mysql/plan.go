package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/mysql/ddl"
	"github.com/binwake/binwake/internal/mysql/sqltext"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// plan is how to write records with one set of columns, at one version. It never changes.
type plan struct {
	sqlsink.Fields
	table *change.Table // the target's
	match sqltext.Match

	// columns holds each field's column as the source defines it, or else as the target does;
	// nil for a field that is not written.
	columns    []*change.Column
	targets    []*change.Column // for each field, the target's column or nil
	takesBytes []bool           // for each field: see longText
	takesJSON  []bool           // for each field: see appendDocument
	computed   []computed
	narrow     bool // some column cannot hold every value of the source's
	hasEnum    bool
	head, tail string // of the upsert, around its rows
	// replaceable, if set, is the condition for the rows that the upsert may write over.
	replaceable string
	// listsClaims says that it looks in claimedList, which has to be set before each upsert.
	listsClaims bool
}

func (p *plan) inKey(name string) bool { return caseless.Contains(p.KeyNames, name) }

// writer is the sqlsink.Plan: a plan, in a session.
type writer struct {
	*session
	*plan
}

func (w writer) Rows(records []*sink.Record) (sqlsink.Rows, error) {
	condition, err := w.condition(records)
	return keyedRows{w.session, w.table, w.KeyNames, condition}, err
}

func (p *plan) RollsBack() bool { return p.table.StorageEngine == "" }

func (w writer) Column(name string) *change.Column {
	_, source, _ := w.columnFor(w.plan, name)
	return source
}

func (s *session) Plan(ctx context.Context, record *sink.Record) (sqlsink.Plan, error) {
	p, err := s.plans.For(s.run, record, func() (*plan, error) { return s.newPlan(ctx, record) })
	if err != nil {
		return nil, err
	}
	return writer{s, p}, nil
}

func (s *session) DropPlan() { s.plans.Drop(s.run) }

func (s *session) newPlan(ctx context.Context, record *sink.Record) (*plan, error) {
	p := &plan{Fields: s.run.FieldsOf(record)}
	var err error
	p.table, err = s.readTable(ctx, s.target)
	if err != nil {
		return nil, err
	}
	if p.table == nil {
		return nil, misfit(problem.MissingTable, "create it", "it does not exist on the target")
	}
	if err := refuseEngine(p.table); err != nil {
		return nil, err
	}
	if wrong := s.wrongMode(p.table); wrong != nil {
		return nil, wrong
	}
	restoreLabels(p.table, s.state.Definition)
	if err := s.planKey(p); err != nil {
		return nil, err
	}
	if sqlsink.WritesRow(record) {
		if err := s.planRow(p); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// columnFor returns a field's column in the target, and the column by which to read its values.
func (s *session) columnFor(p *plan, name string) (target, source *change.Column, err error) {
	target, source = caseless.Column(p.table, name), caseless.Column(s.state.Definition, name)
	if target == nil && source == nil && s.state.HasDefinition() {
		return nil, nil, fmt.Errorf("%w: it has a column that the table's definition lacks", sqlsink.ErrBadRecord)
	}
	if target == nil && s.cfg.ReadsPlainTopics() {
		return nil, nil, sqlsink.NoColumnFor(name)
	}
	if target == nil {
		return nil, nil, misfit(problem.MissingColumn, "add it", "the target has no column "+name)
	}
	if source == nil || s.state.MarkerLost {
		source = target
	}
	return target, source, nil
}

func (s *session) planKey(p *plan) error {
	if s.state.HasDefinition() && !slices.Equal(s.state.Definition.Key, p.KeyNames) {
		return fmt.Errorf("%w: its key is not the table's", sqlsink.ErrBadRecord)
	}
	for _, name := range p.KeyNames {
		target, source, err := s.columnFor(p, name)
		if err != nil {
			return err
		}
		charset := ""
		if target.Type == change.String {
			charset = target.Native.Charset
		}
		p.match.Columns = append(p.match.Columns, source)
		p.match.Charsets = append(p.match.Charsets, charset)
	}
	if !s.cfg.History && !p.table.HasUniqueWithin(caseless.Resolve(p.table, p.KeyNames)) {
		return misfit(problem.MissingKey, "add one",
			"the target has no primary or unique key on ("+strings.Join(p.KeyNames, ", ")+"), so rows cannot be matched")
	}
	if s.cfg.Deletes == config.DeletesSoft && caseless.Column(p.table, sqlsink.DeletedColumn) == nil {
		return misfit(problem.MissingColumn, "add it as BOOLEAN NOT NULL DEFAULT 0",
			"deletes: soft needs the column "+sqlsink.DeletedColumn+" on the target")
	}
	return nil
}

func (s *session) planRow(p *plan) error {
	names := p.RowNames
	var written []string
	for field, name := range names {
		p.targets = append(p.targets, caseless.Column(p.table, name))
		p.takesJSON = append(p.takesJSON, p.holdsJSON(name))
		omitted, err := s.run.Omits(name, hasColumn(p.table))
		if err != nil {
			return err
		}
		if omitted {
			p.columns = append(p.columns, nil)
			p.takesBytes = append(p.takesBytes, false)
			continue
		}
		target, source, err := s.columnFor(p, name)
		if err != nil {
			return err
		}
		if caseless.Contains(written, name) {
			return fmt.Errorf("%w: it names a column twice", sqlsink.ErrBadRecord)
		}
		p.narrow = p.narrow || isNarrow(target, source)
		if target.Native.Generated != "" && source != target && target.Type != source.Type && !stores(target, source) {
			return miscomputedError{[]string{name}} // no comparison would tell
		}
		if target.Native.Generated != "" && source != target {
			unsteady := ddl.DependsOnSession(s.state.Definition, caseless.Position(s.state.Definition, name))
			p.computed = append(p.computed, computed{field, source, target, unsteady})
		}
		if target.Native.Generated != "" {
			source = nil
		} else {
			written = append(written, name)
			p.hasEnum = p.hasEnum || source.Type == change.Enum
		}
		p.columns = append(p.columns, source)
		p.takesBytes = append(p.takesBytes, p.holdsUTF8(name))
	}
	for _, name := range p.KeyNames {
		if !caseless.Contains(names, name) {
			return fmt.Errorf("%w: its row lacks the key's column %s", sqlsink.ErrBadRecord, name)
		}
	}
	if len(written) == 0 && len(p.computed) > 0 {
		return blame(p.computed)
	}
	if len(written) == 0 {
		return misfit("", "make one of them an ordinary column", "every column is generated on the target")
	}
	if s.cfg.Deletes == config.DeletesSoft {
		written = append(written, sqlsink.DeletedColumn)
	}
	p.head = "/* binwake */ INSERT INTO " + sqltext.Table(s.target) + " (" + sqltext.Idents(written) + ") VALUES "
	if s.cfg.History {
		return nil
	}
	if p.Guards() {
		s.planGuard(p)
	}
	p.tail = " ON DUPLICATE KEY UPDATE " + strings.Join(p.assignments(written), ",")
	return nil
}

// hasColumn returns a test for a table's columns, whose names have no case.
func hasColumn(have *change.Table) func(string) bool {
	return func(name string) bool { return caseless.Column(have, name) != nil }
}

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

// condition selects the rows with some records' keys.
func (p *plan) condition(records []*sink.Record) (string, error) {
	keys := make([]change.Row, len(records))
	for i, record := range records {
		key, err := sqlsink.ExactKey(record, p.match.Columns)
		if err != nil {
			return "", badRowError{err}
		}
		for at := range key {
			if key[at].Kind == change.NonFinite && p.match.Charsets[at] != "" { // as fromForeign writes it
				key[at].Kind = change.Text
			}
		}
		keys[i] = key
	}
	sql, err := p.match.AppendAny(nil, keys)
	if err != nil {
		return "", badRowError{err}
	}
	return string(sql), nil
}
