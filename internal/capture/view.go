package capture

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/capture/publish"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/source"
)

// A sink that hides something reads a view: topics of its own, which never get what it hides. A view has an
// engine of its own, with its own tables, lineage, jobs, holds and cutoffs. The pipeline's engine hands it
// each event, and commits its state together with its own. Both run on one goroutine.
//
// A view has all of its sink's tables. One that hides nothing today may do so after the next statement, and
// a sink that was reading the shared topic could not be stopped in time.
//
// A view lasts for as long as its sink, also without hide. The sink could only go back to the shared topics
// through a new stream there, for which every other sink would get all rows again.

const viewIsNew = "its sink has begun to hide something"

// startViews gives each sink that has a view its engine, once the pipeline's tables are open.
func (e *engine) startViews(ctx context.Context, state *checkpoint.State, since downtime) error {
	for name, stored := range state.Views {
		if e.Config.Sinks[name] == nil {
			e.changes.RemoveView(name, stored)
		}
	}
	for _, name := range e.Config.SinkNames() {
		sink, stored := e.Config.Sinks[name], state.Views[name]
		if stored == nil && !sink.Hides() {
			continue
		}
		view := e.newView(ctx, sink, stored)
		e.engines = append(e.engines, view)
		if err := view.startView(ctx, since, stored == nil); err != nil {
			return err
		}
	}
	return nil
}

// newView returns a view's engine. Its stored state is nil if the view is new.
func (e *engine) newView(ctx context.Context, sink *config.Sink, stored *checkpoint.State) *engine {
	isNew := stored == nil
	if isNew {
		stored = e.privacy.Fork()
	}
	service := *e.Service
	service.Config = e.Config.ViewOf(sink)
	service.Log = e.Log.With("sink", sink.Name)
	service.Progress = func(change.Name, checkpoint.Job, bool) {} // a table has one bar, for the shared read

	view := newEngine(ctx, &service, e.session, e.producer, &checkpoint.State{Schema: stored.Schema})
	view.pipeline = e
	view.sink = sink
	view.stream = e.stream
	view.chunks = e.chunks
	view.taken = e.taken
	view.coverage.HidesCascades = e.coverage.HidesCascades
	view.privacy = e.privacy.View(sink, stored)
	view.privacy.Changed = view.storeLineage
	for name, t := range stored.Tables {
		view.tables[name] = view.newTable(t)
		view.takeTopics(t)
	}
	if isNew {
		for name, lineage := range stored.Lineage {
			view.changes.SetLineage(name, lineage)
		}
	}
	return view
}

// startView is the part of start that concerns a view.
func (e *engine) startView(ctx context.Context, since downtime, isNew bool) error {
	since.fromFormat1 = false
	since.outdated = e.adoptDefinitions(since.loss != "")
	if isNew && !since.firstRun {
		since.loss = viewIsNew
	}
	known := e.sortedTables()
	e.seedLineage(known)
	if err := e.noticeNewHiding(ctx, since.firstRun); err != nil {
		return err
	}
	e.changes.SetSchema(e.schema)
	if err := e.reopenAll(ctx, known, since); err != nil {
		return err
	}
	e.warnOfUnmatched()
	return nil
}

// adoptDefinitions takes over the definitions that the pipeline's start has read from the catalog. It returns
// the published tables whose definitions have changed by that.
func (e *engine) adoptDefinitions(afterLoss bool) (outdated map[change.Name]bool) {
	outdated = map[change.Name]bool{}
	for name := range e.pipeline.tables {
		e.entry(name)
	}
	for name, t := range e.tables {
		if t.SkipUntil != nil && !afterLoss {
			continue // its own is from the catalog too
		}
		shared := cmp.Or(e.pipeline.tables[name], &table{Table: &checkpoint.Table{}})
		outdated[name] = t.Marker != nil && (shared.SkipUntil != nil || !change.Same(t.Definition, shared.Definition))
		t.Definition = shared.Definition
		t.SkipUntil = shared.SkipUntil
		t.AheadUntil = shared.AheadUntil
		t.Unreadable = shared.Unreadable
	}
	return outdated
}

// root is the pipeline's engine, which may be this one.
func (e *engine) root() *engine { return cmp.Or(e.pipeline, e) }

// views lists the engines that this one commits for. A view has none.
func (e *engine) views() []*engine { return e.engines[1:] }

// sinkName is empty in the pipeline's engine.
func (e *engine) sinkName() string {
	if e.sink == nil {
		return ""
	}
	return e.sink.Name
}

// captures reports whether this engine publishes a table.
func (e *engine) captures(name change.Name) bool {
	return e.Config.Source.Captures(name) && (e.sink == nil || e.sink.Tables.Match(name))
}

// reading counts the reads under way. The limit on them is the source's, so it holds for all engines together.
func (e *engine) reading() (count int) {
	for _, each := range e.root().engines {
		count += len(each.active)
	}
	return count
}

// openViewTopic fails while the table has no shared topic, after which the view's is named.
func (e *engine) openViewTopic(ctx context.Context, t *table) (publish.Opened, error) {
	shared := e.pipeline.tables[t.Name]
	switch {
	case shared != nil && shared.Topic.Name != "":
		return e.producer.OpenViewTopic(ctx, t.Table, shared.Topic, e.taken)
	case shared != nil && shared.Held != nil:
		return publish.Opened{}, &publish.RefusedError{Cause: shared.Held}
	}
	return publish.Opened{}, &publish.RefusedError{Cause: errors.New("it has no topic yet")}
}

// reloadEverywhere is reloadFromCatalog for a change outside the log, which the other engines may never notice.
func (e *engine) reloadEverywhere(ctx context.Context, t *table, reason string) error {
	for _, each := range e.root().engines {
		own := each.tables[t.Name]
		if own == nil || own != t && own.SkipUntil != nil {
			continue
		}
		if err := each.reloadFromCatalog(ctx, own, reason); err != nil {
			return err
		}
	}
	return nil
}

// stageViews adds what the views have done since the last commit to the changes for the next.
func (e *engine) stageViews() {
	for _, view := range e.views() {
		for t := range view.advanced {
			view.changes.SetProgress(t.Table)
		}
		e.changes.SetView(view.sink.Name, view.changes)
		clear(view.changes)
		clear(view.advanced)
		clear(view.chunked)
	}
}

// hasAnnounced reports whether a marker of any engine waits for a commit.
func (e *engine) hasAnnounced() bool {
	return slices.ContainsFunc(e.engines, func(each *engine) bool { return len(each.announced) > 0 })
}

// takeLoadedLinks lets a view look for what the pipeline's engine waits for in its loop.
func (e *engine) takeLoadedLinks() {
	select {
	case result := <-e.tracing.loaded():
		e.tracing.loading.load.result = &result
	default:
	}
}

// sharedRows is an event that several engines follow. It is decoded once for those that have the same definition.
type sharedRows struct {
	source.Rows
	definition *change.Table
	changes    []change.Change
	err        error
}

// Decode implements source.Rows.
func (r *sharedRows) Decode(ctx context.Context, definition *change.Table) ([]change.Change, error) {
	if definition != r.definition {
		r.definition = definition
		r.changes, r.err = r.Rows.Decode(ctx, definition)
	}
	return r.changes, r.err
}

// likeness is whether a view's definition of a table equals the pipeline's.
type likeness struct {
	own, shared *change.Table
	same        bool
}

// decodedAs returns the definition by which to decode a table's events. A source knows a definition by its
// address, so a view uses the pipeline's wherever that equals its own.
func (e *engine) decodedAs(t *table) *change.Table {
	if e.pipeline == nil || e.pipeline.tables[t.Name] == nil {
		return t.Definition
	}
	shared := e.pipeline.tables[t.Name].Definition
	if t.likeness.own != t.Definition || t.likeness.shared != shared {
		t.likeness = likeness{own: t.Definition, shared: shared, same: change.Same(t.Definition, shared)}
	}
	if t.likeness.same {
		return shared
	}
	return t.Definition
}
