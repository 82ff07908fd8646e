// Package handler is the Lambda handler of every sink: it turns an event into batches.
//
// An invocation succeeds only if each of its records was applied, parked or kept as a dead letter.
// `binwake run` passes the same bytes to the same code, so there is one path to a target.
package handler

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/kafka/board"
	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/kafka/largerecord"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/deadletter"
)

// DeadLetters keeps rejected records.
type DeadLetters interface {
	Keep(ctx context.Context, letters []deadletter.Letter) error
}

// Handler applies one table's records to one sink. It implements lambda.Handler, and is safe for concurrent use.
type Handler struct {
	Cluster *kafka.Cluster
	Config  *config.Sink
	Sink    sink.Sink
	// Compat is the format of the records where another tool writes them. Without it, they are native.
	Compat format.Format
	// Brokers, if set, is asked which of that tool's records were aborted, and which are missing.
	Brokers *kafka.Admin
	// Table is the source table. Records that name another one, on a shared topic, are passed over.
	Table       change.Name
	Cutoff      change.Cutoff
	Blobs       largerecord.Store
	DeadLetters DeadLetters
	// Board, if set, is told of failures.
	Board *board.Board
	// NoBookkeeping applies records at once, with no bookkeeping. It is for sample events.
	NoBookkeeping bool
	Log           *slog.Logger

	reporter reporter
}

// Reply says what an invocation did.
type Reply struct {
	Records int `json:"records"`
	sink.Result
	// Unapplied is the records that a failure left: in each partition, all from some offset on.
	Unapplied []event.Record `json:"-"`
}

// Invoke implements lambda.Handler.
func (h *Handler) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	reply, err := h.Apply(ctx, payload)
	if err != nil {
		return nil, err
	}
	return json.Marshal(reply)
}

// Apply applies an event. After an error, the reply says how far it got.
func (h *Handler) Apply(ctx context.Context, payload []byte) (Reply, error) {
	reply, err := h.apply(ctx, payload)
	h.report(ctx, reply.Unapplied, err)
	return reply, err
}

func (h *Handler) newBatch(topic string, d *decoder) *sink.Batch {
	batch := &sink.Batch{
		Route:         sink.Route{Group: h.Cluster.Group(h.Config.Name, h.Table), Topic: topic, Table: h.Table},
		Cutoff:        h.Cutoff,
		NoBookkeeping: h.NoBookkeeping,
		Decode: func(ctx context.Context, raw *event.Record) ([]sink.Record, error) {
			return d.decode(ctx, nil, raw)
		},
		Reject: h.reject,
	}
	batch.Missed = func(ctx context.Context, from int64, to *event.Record) (bool, error) {
		return h.missed(ctx, batch, from, to)
	}
	return batch
}

// missed implements sink.Batch.Missed. An event's records are neighbours in their partition, so
// only a gap before the first of them can hold any.
func (h *Handler) missed(ctx context.Context, batch *sink.Batch, from int64, to *event.Record) (bool, error) {
	first := slices.IndexFunc(batch.Records, func(r sink.Record) bool { return r.Raw.Partition == to.Partition })
	if first >= 0 && batch.Records[first].Raw.Offset < to.Offset {
		return false, nil
	}
	gap := kafka.Gap{Topic: to.Topic, Partition: to.Partition, From: from, To: to.Offset}
	compacted, err := h.Cluster.Compacted(ctx, gap)
	return !compacted, err
}

// reject implements sink.Batch.Reject. The log says where a record stands and not why it failed,
// since the reason may quote its values.
func (h *Handler) reject(ctx context.Context, rejected []sink.Record) error {
	first := rejected[0]
	if h.Config.OnError == config.OnErrorStop {
		cause := fmt.Errorf("stopped at partition %d, offset %d, which cannot be applied: %w",
			first.Raw.Partition, first.Raw.Offset, first.Err)
		return problem.Wrap(problem.SinkStopped, cause, "remove the cause on the target").
			Or("set on_error to dead_letter, then start again or deploy")
	}
	letters := make([]deadletter.Letter, len(rejected))
	for i, record := range rejected {
		letters[i] = deadletter.Letter{
			Record: *record.Raw, Sink: h.Config.Name, Table: h.Table,
			Malformed: isMalformed(record.Err), Reason: record.Err.Error(),
		}
	}
	if err := h.DeadLetters.Keep(ctx, letters); err != nil {
		return err
	}
	h.Log.Warn("records went to the dead-letter topic; see binwake dlq list", "table", h.Table.String(),
		"count", len(letters), "partition", first.Raw.Partition, "offset", first.Raw.Offset)
	return nil
}
