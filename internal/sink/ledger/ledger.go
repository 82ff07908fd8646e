// Package ledger is the bookkeeping of the sinks whose stores have no transactions.
//
// A partition's fence moves only after its rows are written, and a marker acts only after every
// partition's fence has passed it. Rows never wait: each carries its version, so a marker can tell
// the rows before it from those after, and a Rank, so that no write replaces a newer one. Every
// step can therefore be done twice, or late, without harm. The suite in tests/sinks proves it.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/sink"
)

// TombstoneLife is how long a store remembers a delete. Lambda ends an invocation after 15 minutes.
const TombstoneLife = 20 * time.Minute

// Shelf keeps each route's book, as bytes.
type Shelf interface {
	// Load returns a book and a token for Save. A route that is new has neither.
	Load(ctx context.Context, route sink.Route) (book []byte, token string, err error)
	// Save stores a book, unless it has changed since the token was read.
	Save(ctx context.Context, route sink.Route, book []byte, token string) (saved bool, err error)
	Forget(ctx context.Context, groupPrefix string) error
	Close()
}

// Target is what a store does with rows.
type Target interface {
	// NewEra returns a number above the given one, and above the era of every row that the store has.
	NewEra(ctx context.Context, route sink.Route, after int64) (int64, error)
	// Write stores rows, which may be none. It sets Err on each that can never be stored.
	// Unless they are fenced, NewEra may not have been called.
	Write(ctx context.Context, route sink.Route, rows []Row, fenced bool) (sink.Result, error)
	// Remove deletes old rows, and reports whether it left any that the source does not have.
	Remove(ctx context.Context, route sink.Route, removal Removal) (removed int, left bool, err error)
	// Reshape brings old rows along with an ALTER, and reports whether it could.
	Reshape(ctx context.Context, route sink.Route, reshaping *Reshaping) (done bool, err error)
	// NeedsKey reports whether the store cannot keep the rows of a table without a key.
	NeedsKey() bool
}

// ErrLost is how Write says that the place which NewEra prepared is gone, with its rows.
var ErrLost = errors.New("the target's rows were deleted")

// Removal is the rows that a truncate, a drop or a sweep makes obsolete: those of an older stream
// or of a version below Below, within the marker's scope.
type Removal struct {
	*change.Marker
	Stream, Below int64
}

// Sink is a sink.Sink over a store.
type Sink struct {
	Shelf
	cfg    *config.Sink
	target Target
}

// New joins a store's two parts.
func New(cfg *config.Sink, shelf Shelf, target Target) *Sink {
	return &Sink{Shelf: shelf, cfg: cfg, target: target}
}

// Status implements sink.Sink.
func (s *Sink) Status(ctx context.Context, route sink.Route) (sink.Status, error) {
	b, _, err := s.load(ctx, route)
	if err != nil {
		return sink.Status{}, s.named(err)
	}
	status := sink.Status{Stream: b.Stream, Version: b.Version, Cursors: map[int32]sink.Cursor{}, LastError: b.LastError}
	for partition, c := range b.Cursors {
		status.Cursors[partition] = sink.Cursor(c)
	}
	if b.Definition != nil && len(b.Definition.Key) == 0 && s.target.NeedsKey() && !b.Dropped {
		status.Divergences = append(status.Divergences, sink.Divergence{
			Reason: fmt.Sprintf("table %s has no key, and this sink keeps rows by their key", route.Table),
			Cure:   "give the table a primary key, or name its key under tables in the configuration",
		})
	}
	if d := b.Diverged; d != nil {
		cure := sink.ResyncCommand(route.Table, d.Extra || s.cfg.Owns(true))
		if b.Dropped {
			cure = "delete the table's rows on the target, or stop capturing the table"
		}
		status.Divergences = append(status.Divergences, sink.Divergence{Reason: d.Reason, Cure: cure})
	}
	return status, nil
}

// Rewind implements sink.Sink. The records come again in a new era, so they replace what they wrote before.
func (s *Sink) Rewind(ctx context.Context, route sink.Route, offsets map[int32]int64) error {
	_, err := s.update(ctx, route, func(b *book) error {
		if offsets == nil {
			b.startAfresh(b.Stream)
		}
		for partition, offset := range offsets {
			if c, ok := b.Cursors[partition]; ok && offset < c.Next {
				c.Next, c.Sequence = offset, sink.UnknownSequence
				b.Cursors[partition] = c
			}
		}
		return s.openEra(ctx, route, b)
	})
	return s.named(err)
}

func (s *Sink) openEra(ctx context.Context, route sink.Route, b *book) (err error) {
	if b.Era, err = s.target.NewEra(ctx, route, b.Era); err == nil && b.Era >= 1<<eraBits {
		return fmt.Errorf("table %s was replayed or captured anew %d times, which is the limit; delete its rows on the target, and give the sink a new name", route.Table, b.Era-1)
	}
	return err
}

func (s *Sink) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sink %s: %w", s.cfg.Name, err)
}
