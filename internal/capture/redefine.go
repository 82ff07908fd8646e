package capture

import (
	"cmp"
	"context"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/source"
)

// redefine gives a table a definition, announces what that means for sinks, and queues the resync it needs.
func (e *engine) redefine(ctx context.Context, t *table, effect source.Effect) error {
	defer e.store(t)
	return e.isolate(t, func() error {
		e.stopJob(t)
		old := t.Definition
		t.Definition = effect.Table
		e.derive(t)
		e.observe(t)
		if !t.Captured {
			t.Held = nil
			t.Unreadable = nil
			return nil
		}
		verdict := e.judge(t)
		fault, err := e.open(ctx, t, verdict)
		if fault != nil {
			e.hold(t, fault)
		}
		if fault != nil || err != nil {
			return err
		}
		if t.cutOffAtDefinition(verdict) {
			effect.Rewritten = cmp.Or(effect.Rewritten, moreIsHidden)
		}
		e.noteVerdict(t, verdict)
		if t.Held != nil {
			return e.release(ctx, t)
		}
		e.announceDefinition(t, old, effect)
		return nil
	})
}

// release goes on with a table that was held. To its sinks, that is as if another had taken its name.
func (e *engine) release(ctx context.Context, t *table) error {
	e.Log.Info("a table is no longer held", "table", t.Name.String())
	fault := t.Held
	t.Held = nil
	delete(e.held, t)
	if err := e.repeatMarker(ctx, t); err != nil {
		return err
	}
	e.announceDefinition(t, nil, source.Effect{Name: t.Name, Table: t.Definition, From: &t.Name, Rewritten: "it was held"})
	// Only the resync shows that the cause is gone.
	for _, job := range t.Progress.Jobs {
		job.Fault = fault
	}
	e.unconfirmedTables[t.Name] = struct{}{}
	return nil
}

// repeatMarker sends a table's last marker, which was committed but may not have been sent.
func (e *engine) repeatMarker(ctx context.Context, t *table) error {
	if !t.Captured || t.Marker == nil {
		return nil
	}
	t.Marker.Repeated = true
	return e.producer.Marker(ctx, t.Table)
}

// announceDefinition announces the marker that takes sinks from their last definition to the table's new one.
// Old is the source's last definition, and before, the published one.
func (e *engine) announceDefinition(t *table, old *change.Table, effect source.Effect) {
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
		return
	}
	if before != nil && !sameKey(before, t.channel.Plan.Table) {
		t.rewindFirstRead()
	}
	if len(effect.Renamed) > 0 {
		t.Progress.Spellings = nil
	}
	marker := change.Marker{Action: change.Alter}
	switch {
	case before == nil:
		marker.Action = change.Create
		t.restartSpellings()
	case effect.Emptied:
		marker.Action = change.Truncate
		t.restartSpellings()
	case effect.From == nil:
		e.describeAlter(t, old, before, &effect, &marker)
	}
	marker.Filled = e.fillings(before, t.channel.Plan.Table, marker.Renamed)
	marker.Resync = effect.Rewritten != ""
	if marker.Resync {
		e.clearJobs(t)
		e.queueResync(t, wholeTable(effect.Rewritten))
	}
	// While a read is due, a target may hold rows that the source no longer has, and that do not fit.
	marker.Lax = effect.Lax || len(t.Progress.Jobs) > 0
	unchanged := marker.Action == change.Alter && len(marker.Renamed) == 0 && change.Same(before, t.channel.Plan.Table)
	if !unchanged || t.Marker.Partitions != t.Topic.Partitions {
		e.announce(t, marker)
	}
}

// describeAlter fills in a marker's renames, and finds the reasons for a resync that only show in
// the published table or in its jobs.
func (e *engine) describeAlter(t *table, old, before *change.Table, effect *source.Effect, marker *change.Marker) {
	plan, after := t.channel.Plan, t.channel.Plan.Table
	marker.Renamed = plan.Renames(effect.Renamed, before)
	because := func(reason string) { effect.Rewritten = cmp.Or(effect.Rewritten, reason) }
	if !slices.EqualFunc(before.Key, after.Key, func(a, b string) bool { return change.NewName(marker.Renamed, a) == b }) {
		because("the key changed")
	}
	for i := range after.Columns {
		c, from := &after.Columns[i], plan.Source(i)
		was := change.OldName(effect.Renamed, from)
		published := before.Column(change.OldName(marker.Renamed, c.Name))
		if old.Column(was) != nil && (published == nil || !e.rules.Holds(c, published)) {
			because("column " + c.Name + " is published in another way than before")
		}
	}
	for i := range t.Definition.Columns {
		c := &t.Definition.Columns[i]
		was := old.Column(c.Name)
		isNew := was == nil || change.OldName(effect.Renamed, c.Name) != c.Name
		if plan.Uses(c.Name) && old != nil && (isNew || plan.ReadsOtherwise(was, c)) {
			because("column " + c.Name + " is new to a transform, or has another form")
		}
	}
	e.carryJobs(t, old, effect.Renamed)
}

// fillings lists what the rows of a table hold in its new columns, as far as the definition tells.
func (e *engine) fillings(before, after *change.Table, renamed []change.Rename) (filled []change.Fill) {
	if before == nil {
		return nil
	}
	for i := range after.Columns {
		c := &after.Columns[i]
		v, known := e.rules.Filling(c)
		// A target's older rows may be any shard's, so they get no shard's name.
		if after.Shard != nil && slices.Contains(after.Shard.Columns, c.Name) {
			v, known = change.TextValue(""), true
		}
		if known && before.Column(change.OldName(renamed, c.Name)) == nil {
			filled = append(filled, change.Fill{Column: c.Name, Value: v})
		}
	}
	return filled
}

// sameKey reports whether two definitions have keys of the same names and types.
func sameKey(a, b *change.Table) bool {
	return slices.EqualFunc(a.Key, b.Key, func(x, y string) bool { return x == y && a.Column(x).SameType(b.Column(y)) })
}
