package capture

import (
	"context"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/source"
)

// start opens the stream, brings the state in line with the configuration and the topics, and
// sends each table's current marker. It is given a loss that earlier sessions have found, or nil.
func (e *engine) start(ctx context.Context, state *checkpoint.State, found *source.LostError) (err error) {
	since := downtime{firstRun: state.Log == nil, wasUnlogged: e.schema.Unlogged, fromFormat1: lacksLineage(state)}
	if err := e.checkCoverage(ctx, since.firstRun); err != nil {
		return err
	}
	since.unlogged = e.schema.Unlogged
	e.nextRequest, err = e.producer.RequestsEnd(ctx)
	if err != nil {
		return err
	}
	e.requestsAtStart = e.nextRequest
	if !since.firstRun {
		e.nextRequest = min(e.nextRequest, state.Log.NextRequest)
	}

	since.loss, err = e.openStream(ctx, state.Log, found)
	if err != nil {
		return err
	}
	if resumed := !since.firstRun && since.loss == ""; resumed {
		if err := e.relist(ctx, since.loggedAgain); err != nil {
			return err
		}
	}
	if err := e.watchParents(ctx); err != nil {
		return err
	}

	known := e.sortedTables()
	e.seedLineage(known)
	if err := e.noticeNewHiding(ctx, since.firstRun); err != nil {
		return err
	}
	e.schema.Patterns = e.Config.Source.Tables
	e.schema.Sinks = e.Config.SinkNames()
	e.changes.SetSchema(e.schema)
	if err := e.reopenAll(ctx, known, since); err != nil {
		return err
	}

	if err := e.startViews(ctx, state, since); err != nil {
		return err
	}
	e.logStart(known)
	e.began = time.Now()
	if err := e.commitAndTell(ctx); err != nil {
		return err
	}
	return e.settleHiding(ctx)
}

// downtime is what a start has found out about the time since the last commit.
type downtime struct {
	firstRun bool
	// fromFormat1 says that the state does not tell what was published. See format1.go.
	fromFormat1 bool
	// loss is why the source cannot supply the changes of that time, or empty.
	loss                  string
	wasUnlogged, unlogged source.Unlogged
	// outdated holds the tables of a view whose definitions have changed outside its stream.
	outdated map[change.Name]bool
}

// loggedAgain reports whether the source logs a database that it had left out.
func (d downtime) loggedAgain(database string) bool {
	return d.wasUnlogged.Covers(database) && !d.unlogged.Covers(database)
}

// gap says why the stream lacks some of a table's changes, or returns "".
func (d downtime) gap(name change.Name) string {
	if d.loss == "" && d.loggedAgain(name.Database) {
		return "the source did not log its changes for a time"
	}
	if d.loss == "" && d.outdated[name] {
		return "its definition was read from the catalog"
	}
	return d.loss
}

func (e *engine) logStart(tables []*table) {
	captured := 0
	for _, t := range tables {
		if t.channel != nil {
			captured++
		}
	}
	if captured == 0 {
		e.Log.Warn("no table matches source.tables yet; check the names and the user's SELECT privilege")
	}
	e.warnOfUnmatched()
	// Scripts wait for these words, whatever the source.
	e.Log.Info("capture is following the "+e.rules.LogName(), "tables", captured)
}

func (e *engine) warnOfUnmatched() {
	for _, reason := range e.privacy.Unmatched() {
		e.Log.Warn("a name in the configuration hides nothing; check its spelling", "error", reason)
	}
}
