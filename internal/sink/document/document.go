// Package document keeps a table's current rows in a store that holds one JSON object per key.
//
// Every write, a delete too, names a rank, and the store refuses one that is not above the key's
// last. A marker rewrites or deletes a document at the rank after the one it read, so it loses
// against any change that came in between.
package document

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/format/native"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/ledger"
)

// Document is one row in a store.
type Document struct {
	ID   string
	Rank ledger.Rank
	Stamp
	// Body is the row as a JSON object. It is nil in a delete, and for a value that has expired.
	Body []byte
	// Err is why the store will never take the document.
	Err error
}

// Stamp is what a store keeps beside a row. It is zero for a document that binwake did not write.
type Stamp struct {
	Format int   `json:"format"`
	Stream int64 `json:"stream"`
	// Version is that of the row's last change, and Shape that of the definition that Body follows.
	Version int64 `json:"version"`
	Shape   int64 `json:"shape"`
}

// Format is the version of the stored form of a document and its stamp.
const Format = 1

// Query selects documents. A store may return more than it asks for.
type Query struct {
	Table *change.Table
	// Stream, VersionBelow and ShapeBelow select by stamp, unless they are zero.
	Stream, VersionBelow, ShapeBelow int64
	Scope                            *change.Scope
}

// Matches reports whether a stamp is one that the query asks for.
func (q Query) Matches(s Stamp) bool {
	switch {
	case q.ShapeBelow > 0:
		return s.Stream == q.Stream && s.Shape < q.ShapeBelow
	case q.VersionBelow > 0:
		return s.Stream < q.Stream || s.Stream == q.Stream && s.Version < q.VersionBelow
	}
	return true
}

// Store holds documents.
type Store interface {
	ledger.Shelf
	NewEra(ctx context.Context, route sink.Route, after int64) (int64, error)
	// Define makes room for some tables' columns. It returns ledger.ErrLost if it was told that
	// NewEra has been called, and finds no trace of that.
	Define(ctx context.Context, route sink.Route, tables []*change.Table, prepared bool) error
	// Put writes or deletes documents, each unless the store has seen its rank or a higher one. It sets Err on those it rejects.
	Put(ctx context.Context, route sink.Route, documents []Document) error
	// Get returns the body under each ID, or nil.
	Get(ctx context.Context, route sink.Route, ids []string) ([][]byte, error)
	// Scan yields documents, some at a time. It misses none that was written before the call and is left alone during it.
	Scan(ctx context.Context, route sink.Route, query Query) iter.Seq2[[]Document, error]
}

// Sink is a sink.Sink and a sink.Comparer over a Store.
type Sink struct {
	*ledger.Sink
	target
}

// New makes a sink of a store.
func New(cfg *config.Sink, store Store) *Sink {
	t := target{cfg: cfg, store: store}
	return &Sink{Sink: ledger.New(cfg, store, t), target: t}
}

// target is the ledger.Target.
type target struct {
	cfg   *config.Sink
	store Store
}

func (target) NeedsKey() bool { return true }

func (t target) NewEra(ctx context.Context, route sink.Route, after int64) (int64, error) {
	return t.store.NewEra(ctx, route, after)
}

// ErrNoKey rejects a record that names no row.
var ErrNoKey = errors.New("the record has no key, and this sink keeps rows by their key; give the table a primary key")

func (t target) Write(ctx context.Context, route sink.Route, rows []ledger.Row, fenced bool) (result sink.Result, err error) {
	// A key's last change in the batch may be on an earlier partition than its first.
	last := make(map[string]int, len(rows))
	for i, row := range rows {
		if !row.Keyed {
			row.Err = ErrNoKey
		} else if at, seen := last[row.ID]; !seen || rows[at].Rank <= row.Rank {
			last[row.ID] = i
		}
	}
	documents, records := make([]Document, 0, len(last)), make([]*sink.Record, 0, len(last))
	var tables []*change.Table
	var encoder *native.Encoder
	var bodies []byte
	for i, row := range rows {
		if !row.Keyed || last[row.ID] != i {
			continue
		}
		d := Document{ID: row.ID, Rank: row.Rank, Stamp: Stamp{Format: Format, Stream: row.Stream, Version: row.Version, Shape: row.Version}}
		if row.Op != change.Delete {
			if len(tables) == 0 || tables[len(tables)-1] != row.Definition {
				tables, encoder = append(tables, row.Definition), native.NewEncoder(row.Definition)
			}
			start := len(bodies)
			bodies = encoder.AppendRow(bodies, row.Values)
			d.Body = slices.Clip(bodies[start:])
		}
		documents, records = append(documents, d), append(records, row.Record)
	}
	if err := t.store.Define(ctx, route, tables, fenced); err != nil {
		return result, err
	}
	if err := t.store.Put(ctx, route, documents); err != nil {
		return result, err
	}
	for i, d := range documents {
		switch records[i].Err = d.Err; {
		case d.Err != nil:
		case d.Body == nil:
			result.Deleted++
		default:
			result.Upserted++
		}
	}
	return result, nil
}
