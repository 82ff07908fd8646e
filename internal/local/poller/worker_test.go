package poller

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/kafka/event"
)

// stopping is a handler whose first invocation is cut off, and whose later ones would succeed.
type stopping struct {
	stop    context.CancelFunc
	invoked bool
}

func (h *stopping) Invoke(context.Context, []byte) ([]byte, error) {
	if h.invoked {
		return nil, nil
	}
	h.invoked = true
	h.stop()
	return nil, context.Canceled
}

func TestNoOffsetPassesABatchThatWasCutOff(t *testing.T) {
	for range 100 { // select picks at random between the stop and more work
		ctx, stop := context.WithCancel(t.Context())
		p := &Poller{lanes: newLanes()}
		p.room = sync.NewCond(&p.mu)
		w := &worker{
			Mapping: Mapping{Handler: &stopping{stop: stop}, BatchSize: 1, Log: slog.New(slog.DiscardHandler)},
			poller:  p, wake: make(chan struct{}, 2), applied: kadm.Offsets{},
		}
		w.push([]*kgo.Record{{Topic: "t", Offset: 0}})
		w.push([]*kgo.Record{{Topic: "t", Offset: 1}})
		w.run(ctx)
		if w.uncommitted {
			t.Fatalf("offsets %v count as applied", w.applied)
		}
	}
}

// hesitant fails its second invocation, and holds its first until the next event was taken from the queue.
type hesitant struct {
	w     *worker
	count int
	calls chan int64
}

func (h *hesitant) Invoke(_ context.Context, payload []byte) ([]byte, error) {
	for h.w.queuedBytes() > 3<<20 {
		time.Sleep(time.Millisecond)
	}
	e, _ := event.Parse(payload)
	h.calls <- e.Records[0].Offset
	if h.count++; h.count == 2 {
		return nil, errors.New("the target is down")
	}
	return nil, nil
}

func TestAFullBatchIsBuiltAheadAndRetriedBeforeTheNext(t *testing.T) {
	p, h := &Poller{lanes: newLanes()}, &hesitant{calls: make(chan int64)}
	p.room = sync.NewCond(&p.mu)
	h.w = &worker{Mapping: Mapping{Handler: h, BatchSize: 10, Log: slog.New(slog.DiscardHandler)}, poller: p, wake: make(chan struct{}, 1), applied: kadm.Offsets{}}
	for offset := range int64(5) { // two fill an event
		h.w.push([]*kgo.Record{{Topic: "t", Offset: offset, Value: make([]byte, 2<<20)}})
	}
	go h.w.run(t.Context())
	for _, want := range []int64{0, 2, 2, 4} {
		if got := <-h.calls; got != want {
			t.Fatalf("got the event from offset %d, want that from %d", got, want)
		}
	}
}
