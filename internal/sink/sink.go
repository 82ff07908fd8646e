// Package sink says what every kind of target does.
//
// Applying a batch twice, late, or beside another invocation gives the same rows as applying it
// once. A record is applied, kept for later or handed to Batch.Reject, and whatever else keeps
// the target from equalling the source shows in Status or Inspect. Ownership alone decides which
// rows a sink may delete or overwrite beyond those that it wrote.
//
// There are two kinds of bookkeeping: sqlsink for a target with transactions, and ledger for a store
// without. The rules that they share are the methods of Progress and TargetState.
package sink

import (
	"context"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/kafka/event"
)

// Sink is one configured target. It serves any number of tables at once.
type Sink interface {
	// Apply applies a batch. After an error the batch comes again.
	Apply(ctx context.Context, batch *Batch) (Result, error)
	// Status reads a table's bookkeeping.
	Status(ctx context.Context, route Route) (Status, error)
	// Inspect looks at the target itself, for the problems that its bookkeeping does not know of.
	Inspect(ctx context.Context, route Route) ([]Finding, error)
	// Amend changes a table's TargetState, between two batches.
	Amend(ctx context.Context, route Route, edit func(*TargetState)) error
	// Rewind lets a table's records be applied again: from the given offsets, or from scratch if there are none.
	Rewind(ctx context.Context, route Route, offsets map[int32]int64) error
	// Forget removes the bookkeeping of every consumer group with a prefix, and no rows.
	Forget(ctx context.Context, groupPrefix string) error
	Close()
}

// Route is one table's way into one sink, and the key of its bookkeeping.
type Route struct {
	Group string
	Topic string
	Table change.Name
}

// Key stands for the topic in the key of the route's bookkeeping. A view's topic has the same one as the
// shared topic. So to a sink that begins to hide something, its view is a new stream of the route that it had:
// it forgets its parked records, applies no more of the shared ones, and still knows its table.
func (r Route) Key() string {
	group := ParseGroup(r.Group)
	shared, _ := kafka.Names{Pipeline: group.Pipeline}.SharedTopic(group.Sink, r.Topic)
	return shared
}

// Batch is the records of one route in one invocation.
type Batch struct {
	Route
	// Records holds each partition's records together and in order.
	Records []Record
	// Cutoff is the table's. The records have been cut down by it, and what the target holds has not.
	Cutoff change.Cutoff
	// NoBookkeeping asks that the records be applied at once, with no bookkeeping.
	NoBookkeeping bool
	// Decode reads a record again that the sink kept for later.
	Decode func(ctx context.Context, raw *event.Record) ([]Record, error)
	// Reject takes the records that can never be applied. The sink calls it before it commits,
	// and does not commit if it fails.
	Reject func(ctx context.Context, rejected []Record) error
	// Missed reports whether a compacted topic's records between an offset and a record were lost
	// to the sink, and not merely compacted away.
	Missed func(ctx context.Context, from int64, to *event.Record) (bool, error)
	// Gap is set for another program's records, and says why those between an offset and a record did not come.
	Gap func(ctx context.Context, from int64, to *event.Record) (Absence, error)
}

// Record is one entry of a Kafka record.
type Record struct {
	format.Entry
	Raw *event.Record
	// Index tells apart the entries of a record that has several.
	Index int
	// Err is why the record cannot be applied. Its Entry then holds what could be read.
	Err error
}

// Result counts what an invocation did.
type Result struct {
	Upserted int `json:"upserted"`
	Deleted  int `json:"deleted"`
	// Skipped counts the records that were applied before, or that the configuration leaves out.
	Skipped  int `json:"skipped"`
	Parked   int `json:"parked"`
	Markers  int `json:"markers"`
	Rejected int `json:"dead_letters"`
	// Diverged says that the target is known to differ until someone acts.
	Diverged bool `json:"diverged"`
}

// Halted is the result of a batch that is left out whole, as its stream cannot be trusted.
func Halted(batch *Batch) Result { return Result{Skipped: len(batch.Records), Diverged: true} }

// Add takes in another part of the same invocation.
func (r *Result) Add(o Result) {
	r.Upserted += o.Upserted
	r.Deleted += o.Deleted
	r.Skipped += o.Skipped
	r.Parked += o.Parked
	r.Markers += o.Markers
	r.Rejected += o.Rejected
	r.Diverged = r.Diverged || o.Diverged
}
