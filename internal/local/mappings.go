package local

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/kafka/board"
	"github.com/binwake/binwake/internal/kafka/largerecord"
	"github.com/binwake/binwake/internal/local/poller"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/handler"
)

// outline is all that a table's mapping depends on.
type outline struct {
	topic                   checkpoint.Topic
	cutoff                  change.Cutoff
	captured, hidingUnclear bool
}

func outlineOf(t *checkpoint.Table) outline {
	return outline{t.Topic, t.Cutoff, t.Captured, t.HidingUnclear}
}

func (o outline) equal(other outline) bool { return reflect.DeepEqual(o, other) }

// look brings the mappings in line with capture's state and the board. If that works, it tells how long reading those took.
func (r *runner) look(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	began := time.Now()
	state, err := r.control.State(ctx)
	if err != nil {
		return 0, err
	}
	notes, err := r.base.board.Read(ctx)
	if err != nil {
		return 0, err
	}
	took := time.Since(began)
	tables := r.tablesToApply(state, notes)
	r.unmapOthers(tables)
	if err := r.mapNew(ctx, tables); err != nil {
		return 0, err
	}
	seen := map[change.Name]outline{}
	for _, t := range state.Published() {
		seen[t.Name] = outlineOf(t)
	}
	r.seen.Store(&seen)
	return took, nil
}

// tablesToApply lists the tables that are to have a mapping now.
func (r *runner) tablesToApply(state *checkpoint.State, notes *board.Notes) []*checkpoint.Table {
	// Capture has yet to say which records hold what this configuration hides, so the mappings from before a reload end too.
	if hiding := r.control.Config.Hiding(); hiding != "" && hiding != state.Schema.Hiding {
		return nil
	}
	return slices.DeleteFunc(control.TablesOf(state, r.settings()), func(t *checkpoint.Table) bool {
		// Until capture has opened a table's native topic, the state names the one in another tool's format.
		unready := t.Topic.Format != ""
		if r.control.Config.Sourceless() {
			unready = t.Topic.Partitions == 0
		}
		return unready || t.HidingUnclear || notes.Paused(board.Place{Sink: r.name, Table: t.Name})
	})
}

// unmapOthers removes every mapping that is not that of one of the tables as they are now.
func (r *runner) unmapOthers(tables []*checkpoint.Table) {
	kept := map[change.Name]outline{}
	for _, t := range tables {
		was, ok := r.mapped[t.Name]
		// A client does not follow a topic that was re-created, so it takes a new one.
		if ok && was.topic.Name == t.Topic.Name && (was.topic.ID != t.Topic.ID || was.topic.Partitions != t.Topic.Partitions) {
			r.unmapAll()
			return
		}
		if ok && was.equal(outlineOf(t)) {
			kept[t.Name] = was
		}
	}
	var topics []string
	for name, was := range r.mapped {
		if _, ok := kept[name]; !ok {
			topics = append(topics, was.topic.Name)
		}
	}
	if len(topics) > 0 {
		r.poller.Remove(topics...)
		// The other tables of a shared topic have gone too, and are mapped again.
		maps.DeleteFunc(kept, func(_ change.Name, was outline) bool { return slices.Contains(topics, was.topic.Name) })
		r.mapped = kept
	}
}

// unmapAll closes the connections too.
func (r *runner) unmapAll() {
	if r.poller != nil {
		r.poller.Stop()
		r.target.Close()
	}
	r.poller = nil
	r.target = nil
	r.mapped = nil
}

// mapNew gives a mapping to each table that has none.
func (r *runner) mapNew(ctx context.Context, tables []*checkpoint.Table) error {
	if err := r.connect(); err != nil {
		return err
	}
	tables = slices.DeleteFunc(tables, func(t *checkpoint.Table) bool {
		_, mapped := r.mapped[t.Name]
		return mapped
	})
	if len(tables) == 0 {
		return nil
	}
	var added []poller.Mapping
	for _, t := range tables {
		added = append(added, r.mapping(t))
	}
	if err := r.poller.Add(ctx, added...); err != nil {
		return err
	}
	for _, t := range tables {
		r.mapped[t.Name] = outlineOf(t)
	}
	return nil
}

func (r *runner) connect() (err error) {
	if r.poller != nil {
		return nil
	}
	r.target, err = sink.Open(r.settings())
	if err != nil {
		return err
	}
	r.poller, err = poller.Start(r.base.Cluster, r.log)
	if err != nil {
		r.target.Close()
		return err
	}
	r.mapped = map[change.Name]outline{}
	return nil
}

func (r *runner) mapping(t *checkpoint.Table) poller.Mapping {
	cfg, settings := r.control.Config, r.settings()
	return poller.Mapping{
		Topic: t.Topic, Group: r.base.Cluster.Group(r.name, t.Name), BatchSize: settings.BatchSize,
		Eager: settings.Connections > 1,
		// A sink stands still while its batch gathers, which must not pass for a stall.
		Window: min(settings.LocalWindow, time.Duration(cfg.StallLimit)/2),
		Log:    r.log.With("table", t.Name.String()),
		Handler: &handler.Handler{
			Cluster: r.base.Cluster, Config: settings, Sink: r.target, Table: t.Name, Cutoff: t.Cutoff,
			Blobs: largerecord.Open(cfg.LargeRecords.Location), DeadLetters: r.base.deadLetters,
			Board: r.base.board, Log: r.log, Compat: cfg.FormatFor(settings), Brokers: r.base.admin,
		},
	}
}
