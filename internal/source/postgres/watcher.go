package postgres

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/catalog"
	"github.com/binwake/binwake/internal/source"
)

const (
	// The catalog is polled at pollInterval, or more rarely so that it takes a fiftieth of the time.
	pollInterval    = time.Second
	pollRestFactor  = 50
	maxPollInterval = 15 * time.Second
)

// digestSQL changes with any DDL, which writes or deletes rows of these catalogs.
// It is much cheaper than reading the tables.
const digestSQL = `/* binwake */ SELECT concat(count(*), ' ', sum(xmin::text::int8)) FROM (
	SELECT xmin FROM pg_class WHERE oid >= 16384 AND relpersistence <> 't'
	UNION ALL SELECT xmin FROM pg_attribute WHERE attrelid >= 16384
	UNION ALL SELECT xmin FROM pg_type WHERE oid >= 16384
	UNION ALL SELECT xmin FROM pg_index UNION ALL SELECT xmin FROM pg_inherits UNION ALL SELECT xmin FROM pg_namespace
	UNION ALL SELECT xmin FROM pg_enum UNION ALL SELECT xmin FROM pg_attrdef UNION ALL SELECT xmin FROM pg_constraint
	UNION ALL SELECT xmin FROM pg_publication UNION ALL SELECT xmin FROM pg_publication_rel
	UNION ALL SELECT xmin FROM pg_depend WHERE refclassid = 'pg_publication'::regclass) rows`

// look is the watched schemas' tables at one moment, and a position after that.
type look struct {
	tables map[change.Name]catalog.Entry
	at     source.Position
}

// watcher polls the catalog, for the DDL that no change follows.
type watcher struct {
	session *session
	wake    func()
	// insisted asks for a look even if nothing has changed.
	insisted atomic.Bool
	digest   string
	last     map[change.Name]catalog.Entry

	mu sync.Mutex
	// looks holds the oldest and the newest that the stream has not reached.
	looks []*look
}

// insist is for a definition that the last look has not settled.
func (w *watcher) insist() { w.insisted.Store(true) }

func (w *watcher) run(ctx context.Context) {
	for rest := pollInterval; pause(ctx, rest) == nil; {
		began := time.Now()
		w.poll(ctx)
		rest = min(max(pollInterval, pollRestFactor*time.Since(began)), maxPollInterval)
	}
}

// poll only logs a failure. If the server is gone, the stream fails too.
func (w *watcher) poll(ctx context.Context) {
	insisted := w.insisted.Swap(false)
	err := w.take(ctx, insisted)
	if err != nil && insisted {
		w.insist()
	}
	if err != nil && !isLocked(err) && ctx.Err() == nil {
		w.session.log.Warn("reading the source's catalog failed; retrying", "error", explain(err))
	}
}

func (w *watcher) take(ctx context.Context, insisted bool) error {
	ctx, cancel := context.WithTimeout(ctx, 2*askLimit)
	defer cancel()
	var digest string
	err := w.session.db.QueryRow(ctx, digestSQL).Scan(&digest)
	if err != nil || digest == w.digest && !insisted {
		return err
	}
	tables, err := w.session.readWatched(ctx)
	if err != nil {
		return err
	}
	if insisted || w.last == nil || !maps.EqualFunc(tables, w.last, sameEntry) {
		at, err := w.session.Watermark(ctx)
		if err != nil {
			return err
		}
		w.post(&look{tables, at})
	}
	w.digest = digest
	w.last = tables
	return nil
}

func sameEntry(a, b catalog.Entry) bool { return a.Gap == b.Gap && change.Same(a.Table, b.Table) }

func (w *watcher) post(l *look) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.looks = append(w.looks[:min(len(w.looks), 1)], l)
	w.wake()
}

// reached removes the looks that a pass has reached, and returns the newest of them, or nil.
func (w *watcher) reached(p *pass) (newest *look) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.looks) > 0 && p.Reached(w.looks[0].at) {
		newest = w.looks[0]
		w.looks = slices.Delete(w.looks, 0, 1)
	}
	return newest
}
