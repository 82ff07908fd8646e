package capture

import (
	"cmp"
	"context"
	"slices"

	"github.com/binwake/binwake/internal/binlog"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/checkpoint"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/ddl"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/publish"
	"github.com/binwake/binwake/internal/transform"
)

// Statement follows DDL, and DML that was logged as a statement.
func (e *engine) Statement(ctx context.Context, statement *binlog.Statement) error {
	asking, cancel := context.WithTimeout(ctx, sourceLimit)
	defer cancel()
	outcome, err := statement.Follow(asking, e)
	if err != nil {
		return err
	}
	if outcome.Database != "" && e.Config.Source.Watches(outcome.Database) {
		if e.schema.Databases[outcome.Database] = outcome.Collation; outcome.Collation == "" {
			delete(e.schema.Databases, outcome.Database)
		}
		e.changes.SetSchema(e.schema)
	}
	for _, database := range outcome.Written {
		if names := e.Tables(database); len(names) > 0 {
			e.Unreliable("rows were changed by a statement that was logged as text", names)
		}
	}
	if len(outcome.Effects) == 0 {
		return nil
	}
	for _, effect := range outcome.Effects {
		if err := e.applyAndPublish(ctx, statement, effect); err != nil {
			return err
		}
	}
	e.repointChildren(outcome.Effects)
	if err := e.watchParents(ctx); err != nil {
		return err
	}
	return e.commitIfDue(ctx)
}

// applyAndPublish applies an effect, and publishes its statement in the formats that carry one.
func (e *engine) applyAndPublish(ctx context.Context, statement *binlog.Statement, effect ddl.Effect) error {
	var before, after *publish.Channel
	if t := e.tables[effect.Name]; t != nil {
		at := checkpoint.Position{File: statement.Origin.File, Offset: statement.Origin.Offset}
		if before = t.channel; t.AheadUntil != nil && t.AheadUntil.Server == e.reader.Log().Position.Server && at.Before(*t.AheadUntil) {
			effect.Doubt = "it lies between source.start and the first run"
		}
	}
	if err := e.apply(ctx, effect); err != nil || e.Config.Format == config.FormatNative {
		return err
	}
	if t := e.tables[effect.Name]; t != nil {
		after = t.channel
	}
	asking, cancel := context.WithTimeout(ctx, sourceLimit)
	defer cancel()
	sql, err := statement.SQL(asking)
	if err != nil {
		return err
	}
	return e.producer.Statement(ctx, before, after, format.Statement{SQL: sql, Origin: statement.Origin, Truncated: effect.Emptied && before != nil && after != nil})
}

func (e *engine) apply(ctx context.Context, effect ddl.Effect) error {
	if e.tables[effect.Name] == nil && !e.Config.Source.Watches(effect.Name.Database) {
		return nil
	}
	switch t := e.entry(effect.Name); {
	case t.SkipUntil != nil:
		return nil
	case effect.Doubt != "":
		return e.doubt(ctx, t, "a statement could not be followed: "+effect.Doubt)
	default:
		return e.redefine(ctx, t, effect)
	}
}

// repointChildren keeps foreign keys on parents that were renamed, or whose columns were.
func (e *engine) repointChildren(effects []ddl.Effect) {
	for _, t := range e.tables {
		if t.Definition == nil || t.SkipUntil != nil {
			continue
		}
		for i, key := range t.Definition.ForeignKeys {
			at := slices.IndexFunc(effects, func(effect ddl.Effect) bool {
				return *cmp.Or(effect.From, &effect.Name) == key.Parent && (effect.From != nil || len(effect.Renamed) > 0)
			})
			if at < 0 {
				continue
			}
			t.Definition = t.Definition.Clone()
			moved := &t.Definition.ForeignKeys[i]
			moved.Parent = effects[at].Name
			for j, column := range moved.ParentColumns {
				moved.ParentColumns[j] = change.NewName(effects[at].Renamed, column)
			}
			e.children = nil
			e.store(t)
		}
	}
}

// derive works out again what follows from a table's definition and settings.
func (e *engine) derive(t *table) (err error) {
	t.key, t.decoder, t.channel, e.children = nil, nil, nil, nil
	if t.Definition == nil {
		return nil
	}
	natural := *t.Definition
	natural.Key = natural.NaturalKey()
	t.Definition = transform.Keyed(&natural, e.Config.Table(t.Name))
	t.key, _ = t.Definition.Positions(t.Definition.Key)
	if t.Captured {
		t.Transforms = transform.Digest(e.Config.Table(t.Name))
		if t.channel, err = e.producer.Channel(t.Table, t.Definition); err != nil {
			return fatalError{err}
		}
	}
	return nil
}

// redefine gives a table a definition, announces what that means for sinks, and queues the resync it needs.
func (e *engine) redefine(ctx context.Context, t *table, effect ddl.Effect) error {
	defer e.store(t)
	e.stopReading(t)
	old := t.Definition
	t.Definition = effect.Table
	if t.Captured && effect.Table != nil && t.Topic.Name == "" {
		if _, err := e.producer.OpenTopics(ctx, t.Table, e.topicNames()); err != nil {
			return err
		}
	}
	if err := e.derive(t); err != nil || !t.Captured {
		return err
	}
	var before *change.Table
	if t.Marker != nil && t.Marker.Action != change.Drop {
		before = t.Marker.Table
	}
	if effect.Table == nil || effect.Emptied {
		e.clearJobs(t)
	}
	if effect.Table == nil {
		if before != nil {
			e.announce(t, change.Marker{Action: change.Drop, Table: before})
		}
		return nil
	}
	marker := change.Marker{Action: change.Alter}
	switch {
	case before == nil:
		marker.Action = change.Create
	case effect.Emptied:
		marker.Action = change.Truncate
	case effect.From == nil:
		if err := e.describeAlter(t, old, before, &effect, &marker); err != nil {
			return err
		}
	}
	if marker.Resync = effect.Rewritten != ""; marker.Resync {
		e.clearJobs(t)
		e.fallBack(t, wholeTable(effect.Rewritten))
	}
	marker.Lax = effect.Lax || len(t.Progress.Jobs) > 0
	if marker.Action != change.Alter || len(marker.Renamed) > 0 || !change.Same(before, t.channel.Plan.Table) || t.Marker.Partitions != t.Topic.Partitions {
		e.announce(t, marker)
	}
	return nil
}

// describeAlter fills in a marker's renames, and finds the reasons for a resync that only show in
// the published table or in its jobs.
func (e *engine) describeAlter(t *table, old, before *change.Table, effect *ddl.Effect, marker *change.Marker) error {
	plan, after := t.channel.Plan, t.channel.Plan.Table
	marker.Renamed = plan.Renames(effect.Renamed, before)
	if err := e.checkRenames(t, old, effect.Renamed); err != nil {
		return fatalError{err}
	}
	because := func(reason string) { effect.Rewritten = cmp.Or(effect.Rewritten, reason) }
	if !slices.EqualFunc(before.Key, after.Key, func(a, b string) bool { return change.NewName(marker.Renamed, a) == b }) {
		because("the key changed")
	}
	for i := range after.Columns {
		c, from := &after.Columns[i], plan.Source(i)
		was, published := change.OldName(effect.Renamed, from), before.Column(change.OldName(marker.Renamed, c.Name))
		if old.Column(was) != nil && (published == nil || !c.Holds(published)) {
			because("column " + c.Name + " is published in another way than before")
		}
	}
	for _, name := range t.Definition.ColumnNames() {
		if plan.Uses(name) && old != nil && (old.Column(name) == nil || change.OldName(effect.Renamed, name) != name) {
			because("column " + name + " is new to a transform")
		}
	}
	e.carryJobs(t, old, effect.Renamed)
	return nil
}

// checkRenames refuses a rename that would bring a hidden column to light.
func (e *engine) checkRenames(t *table, old *change.Table, renamed []change.Rename) error {
	settings := e.Config.Table(t.Name)
	for _, r := range renamed {
		if t.channel.Plan.Hides(r.To) {
			continue
		}
		if change.ContainsName(settings.ExcludeColumns, r.From) {
			return problem.Errorf("add that name to exclude_columns, or remove the old one", "table %s: the excluded column %s was renamed to %s", t.Name, r.From, r.To)
		}
		if was, err := transform.New(old, config.Table{Transforms: settings.Transforms}); err == nil && was.Hides(r.From) {
			return problem.Errorf("add that name to its transform, or remove the old one", "table %s: the masked or dropped column %s was renamed to %s", t.Name, r.From, r.To)
		}
	}
	return nil
}
