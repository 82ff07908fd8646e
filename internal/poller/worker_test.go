package poller

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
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
		p := &Poller{slots: make(chan struct{}, 1)}
		p.room = sync.NewCond(&p.mu)
		w := &worker{
			Mapping: Mapping{Handler: &stopping{stop: stop}, BatchSize: 1, Log: slog.New(slog.DiscardHandler)},
			poller:  p, wake: make(chan struct{}, 2), applied: kadm.Offsets{},
		}
		w.push([]*kgo.Record{{Topic: "t", Offset: 0}})
		w.push([]*kgo.Record{{Topic: "t", Offset: 1}})
		if w.run(ctx); w.uncommitted {
			t.Fatalf("offsets %v count as applied", w.applied)
		}
	}
}
