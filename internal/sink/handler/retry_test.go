package handler

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/deadletter"
)

// registry is a format in which a record is the id of a schema, which a server has to be asked for.
type registry struct {
	format.Format
	down    bool
	lookups int
	cache   map[string]bool
}

func (r *registry) NewDecoder() format.Decoder { return r }

func (r *registry) Decode(ctx context.Context, into []format.Entry, _, value []byte) ([]format.Entry, error) {
	id := string(value)
	switch {
	case id == "junk":
		return into, errors.New("the value names no schema")
	case r.cache[id]:
	case ctx.Err() != nil:
		return into, ctx.Err()
	case r.down:
		return into, &format.TemporaryError{Cause: &net.OpError{Op: "dial", Err: errors.New("refused")}}
	default:
		r.lookups++
		r.cache[id] = true
	}
	return append(into, format.Entry{Op: change.Insert}), nil
}

// target counts what a handler applies, and what it keeps as dead letters.
type target struct {
	sink.Sink
	applied, letters int
}

func (t *target) Apply(ctx context.Context, batch *sink.Batch) (sink.Result, error) {
	for _, record := range batch.Records {
		if record.Err == nil {
			t.applied++
		} else if err := batch.Reject(ctx, []sink.Record{record}); err != nil {
			return sink.Result{}, err
		}
	}
	return sink.Result{}, nil
}

func (t *target) Keep(_ context.Context, letters []deadletter.Letter) error {
	t.letters += len(letters)
	return nil
}

func newHandler(compat format.Format) (*Handler, *target) {
	to := &target{}
	return &Handler{
		Cluster: kafka.New(&config.Config{Name: "p"}), Config: &config.Sink{Name: "s"},
		Sink: to, DeadLetters: to, Compat: compat, Log: slog.New(slog.DiscardHandler),
	}, to
}

func eventOf(values ...string) []byte {
	e := event.Event{Source: event.MSK}
	for i, value := range values {
		e.Records = append(e.Records, event.Record{Topic: "t", Offset: int64(i), Value: []byte(value)})
	}
	return e.Append(nil)
}

func TestADecoderThatSaysTryAgainFailsTheBatchAndMakesNoDeadLetter(t *testing.T) {
	schemas := &registry{down: true, cache: map[string]bool{"known": true}}
	h, to := newHandler(schemas)
	payload := eventOf("known", "junk", "new")
	reply, err := h.Apply(t.Context(), payload)
	if !format.IsTemporary(err) || len(reply.Unapplied) != 3 || to.applied+to.letters != 0 {
		t.Fatalf("got %v, with %d records unapplied and %+v", err, len(reply.Unapplied), to)
	}
	if kind := problemOf(err).Kind; kind != problem.SinkFailing {
		t.Errorf("status would call it %s", kind)
	}

	schemas.down = false
	if _, err := h.Apply(t.Context(), payload); err != nil || to.applied != 2 || to.letters != 1 {
		t.Errorf("once the registry is back: %v, with %+v", err, to)
	}
}

func TestADecoderKeepsItsCacheBetweenInvocations(t *testing.T) {
	schemas := &registry{cache: map[string]bool{}}
	h, to := newHandler(schemas)
	if _, err := h.Apply(t.Context(), eventOf("a", "a", "b")); err != nil {
		t.Fatal(err)
	}
	schemas.down = true
	if _, err := h.Apply(t.Context(), eventOf("b", "a")); err != nil || schemas.lookups != 2 || to.applied != 5 {
		t.Errorf("got %v, after %d lookups and with %+v", err, schemas.lookups, to)
	}
}

func TestARecordOfANewerReleaseWaitsForTheUpgrade(t *testing.T) {
	h, to := newHandler(nil)
	reply, err := h.Apply(t.Context(), eventOf(`{"binwake":99}`))
	if err == nil || problemOf(err).Cure != "upgrade the sink" || len(reply.Unapplied) != 1 || to.letters != 0 {
		t.Errorf("got %v, with %d records unapplied and %+v", err, len(reply.Unapplied), to)
	}
}
