package capture

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/capture/privacy"
	"github.com/binwake/binwake/internal/capture/publish"
	"github.com/binwake/binwake/internal/capture/transform"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/source"
)

// table is a table's state, with what is derived from its definition.
type table struct {
	*checkpoint.Table
	key     []int // where the key's columns stand
	traits  source.Traits
	channel *publish.Channel // nil unless the table exists and is captured
	verdict *privacy.Verdict // under which channel publishes
	active  *activeJob       // nil unless the table is being read
	queue   jobQueue
	tracer  *tracer // nil unless cascades are traced through the table
	// holdPause is how long the table was last held before another try.
	holdPause time.Duration
	// rereadPause is the same for a read of a table without a key, which starts over at each try.
	rereadPause time.Duration
	// checkedVersion is the source.Rows.TableVersion for which mayHaveMoved last asked the catalog.
	checkedVersion uint64
	likeness       likeness
	// keepsHiding says that the last run published the table to a topic of the same name, and hid the same.
	keepsHiding bool

	outbox bool
	sent   map[string]struct{} // the outbox's events that the stream has published during its first snapshot
}

func (e *engine) newTable(stored *checkpoint.Table) *table {
	outbox := e.pipeline == nil && e.Config.IsOutbox(stored.Name) // a view has only its rows
	return &table{Table: stored, outbox: outbox, sent: map[string]struct{}{}}
}

// entry returns a table's state, which starts empty.
func (e *engine) entry(name change.Name) *table {
	if e.tables[name] == nil {
		e.tables[name] = e.newTable(&checkpoint.Table{Name: name, Captured: e.captures(name), Sink: e.sinkName()})
	}
	return e.tables[name]
}

// Definition implements source.Definitions.
func (e *engine) Definition(name change.Name) (table *change.Table, current bool) {
	t := e.tables[name]
	if t == nil {
		return nil, e.Config.Source.Watches(name.Database)
	}
	return t.Definition, t.SkipUntil == nil && t.Unreadable == nil
}

// Tables implements source.Definitions.
func (e *engine) Tables(database string) (names []change.Name) {
	for name, t := range e.tables {
		if (database == "" || name.Database == database) && t.Definition != nil {
			names = append(names, name)
		}
	}
	return names
}

// derive works out again what follows from a table's definition and settings.
func (e *engine) derive(t *table) {
	e.endTracer(t)
	t.key = nil
	t.traits = source.Traits{}
	t.channel = nil
	t.checkedVersion = 0
	e.children = nil
	e.merges = nil
	if t.Definition == nil {
		return
	}
	t.Definition = transform.Keyed(t.Definition, e.Config.Table(t.Name))
	t.key, _ = t.Definition.Positions(t.Definition.Key)
	t.traits = e.rules.Traits(t.Definition)
}

// isReadable reports whether the table can be read, now or once it is no longer held.
func (t *table) isReadable() bool { return t.Captured && t.Definition != nil }

func (e *engine) sortedTables() []*table {
	return slices.SortedFunc(maps.Values(e.tables), func(a, b *table) int { return a.Name.Compare(b.Name) })
}

// openTopics is Producer.OpenTopics, and keeps the list of taken names.
func (e *engine) openTopics(ctx context.Context, t *table) (fresh publish.Opened, err error) {
	before := t.Topics()
	if e.pipeline != nil {
		fresh, err = e.openViewTopic(ctx, t)
	} else {
		fresh, err = e.producer.OpenTopics(ctx, t.Table, e.taken)
	}
	for _, topic := range before {
		e.taken.Remove(topic.Name)
	}
	e.takeTopics(t.Table)
	return fresh, err
}

func (e *engine) takeTopics(t *checkpoint.Table) {
	for _, topic := range t.Topics() {
		e.taken.Add(topic.Name)
	}
}
