package capture

import (
	"cmp"
	"context"
	"slices"

	"github.com/binwake/binwake/internal/capture/publish"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/source"
)

// Statement implements source.Handler.
func (e *engine) Statement(ctx context.Context, statement *source.Statement) error {
	for _, each := range e.engines {
		if err := each.followStatement(ctx, statement); err != nil {
			return err
		}
	}
	if len(statement.Effects) == 0 {
		return nil
	}
	return e.commitIfDue(ctx)
}

// followStatement is one engine's part of Statement.
func (e *engine) followStatement(ctx context.Context, statement *source.Statement) error {
	for _, step := range statement.Lineage {
		e.privacy.Follow(step)
	}
	if len(statement.Effects) == 0 {
		return nil
	}
	for _, effect := range statement.Effects {
		if t := e.tables[effect.Name]; t != nil && t.Replay != nil && !statement.Appends {
			t.Replay.ColumnsChangedAt = new(e.stream.Position())
			e.store(t)
		}
		if err := e.applyAndPublish(ctx, statement, effect); err != nil {
			return err
		}
	}
	e.repointChildren(statement.Effects)
	return e.watchParents(ctx)
}

// applyAndPublish applies an effect, and publishes its statement in the formats that carry one.
func (e *engine) applyAndPublish(ctx context.Context, statement *source.Statement, effect source.Effect) error {
	// A statement without a text may only be what a look at the catalog found, at no known time.
	if statement.Origin.Streamed && (statement.Text != "" || effect.Emptied) {
		e.statementTime = statement.Origin.Time.UnixMilli()
		defer func() { e.statementTime = 0 }()
	}
	var before, after *publish.Channel
	if t := e.tables[effect.Name]; t != nil {
		before = t.channel
		if e.liesBefore(statement.Start, t.AheadUntil) {
			effect.Unknown = "it lies between source.start and the first run"
		}
	}
	if err := e.apply(ctx, effect); err != nil || !e.producer.PublishesStatements() {
		return err
	}
	if t := e.tables[effect.Name]; t != nil {
		if t.Held != nil {
			return nil
		}
		after = t.channel
	}
	err := e.producer.Statement(ctx, before, after, format.Statement{
		SQL: statement.Text, Origin: statement.Origin, Truncated: effect.Emptied && before != nil && after != nil,
	})
	if fault := faultOf(err); fault != nil {
		e.hold(e.entry(effect.Name), fault)
		return nil
	}
	return err
}

// apply gives a table the definition that an effect has, or the catalog's if that cannot be trusted.
func (e *engine) apply(ctx context.Context, effect source.Effect) error {
	defer e.followMerges(effect.Name)
	if e.tables[effect.Name] == nil && !e.Config.Source.Watches(effect.Name.Database) {
		return nil
	}
	t := e.entry(effect.Name)
	switch {
	case t.SkipUntil != nil: // its definition has the effect already
		return nil
	case effect.Unknown != "":
		return e.reloadFromCatalog(ctx, t, "a statement could not be followed: "+effect.Unknown)
	case e.hidingChangedAt != nil && t.Captured && effect.Table != nil && (t.Definition == nil || effect.From != nil):
		return e.reloadFromCatalog(ctx, t, "it got its name before the hiding changed")
	}
	t.Unreadable = nil
	if !effect.Until.IsZero() {
		t.SkipUntil = &effect.Until
		e.skipped[t] = struct{}{}
	}
	e.unconfirmedTables[t.Name] = struct{}{}
	return e.redefine(ctx, t, effect)
}

// repointChildren keeps foreign keys on parents that were renamed, or whose columns were.
func (e *engine) repointChildren(effects []source.Effect) {
	for _, t := range e.tables {
		if t.Definition == nil || t.SkipUntil != nil {
			continue
		}
		for i, key := range t.Definition.ForeignKeys {
			at := slices.IndexFunc(effects, func(effect source.Effect) bool {
				return *cmp.Or(effect.From, &effect.Name) == key.Parent && (effect.From != nil || len(effect.Renamed) > 0)
			})
			if at < 0 {
				continue
			}
			t.Definition = t.Definition.Clone()
			moved := &t.Definition.ForeignKeys[i]
			moved.Parent = effects[at].Name
			for j, column := range moved.ParentColumns {
				moved.ParentColumns[j] = caseless.NewName(effects[at].Renamed, column)
			}
			e.children = nil
			e.store(t)
		}
	}
}
