package poller

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/event"
)

const (
	// invocationLimit is the function's timeout.
	invocationLimit = time.Minute
	// stallTime is how long an invocation may take before its table steps out of the others' way.
	stallTime = 2 * time.Second
)

// worker runs one mapping. The poller's mutex guards the fields below wake.
type worker struct {
	Mapping
	poller *Poller
	wake   chan struct{}

	queue       []*kgo.Record
	bytes       int
	stalled     bool
	applied     kadm.Offsets
	uncommitted bool
}

func weight(record *kgo.Record) int {
	const overhead = 200
	return overhead + len(record.Key) + len(record.Value)
}

func (w *worker) push(records []*kgo.Record) {
	w.queue = append(w.queue, records...)
	for _, record := range records {
		w.weigh(weight(record))
	}
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *worker) weigh(bytes int) {
	if w.bytes += bytes; !w.stalled {
		w.poller.queued += bytes
	}
}

func (w *worker) run(ctx context.Context) {
	// A batch is given up only when ctx ends. Nothing behind it may then count as applied.
	for ctx.Err() == nil {
		select {
		case <-w.wake:
		case <-ctx.Done():
			return
		}
		for w.deliver(ctx) {
			continue
		}
	}
}

// batch is the room for one event. It is reused, as it is megabytes large.
type batch struct {
	event   event.Event
	payload []byte
}

var batches = sync.Pool{New: func() any { return &batch{event: event.Event{Source: event.SelfManaged}} }}

// deliver applies the next batch, and reports whether there was one.
func (w *worker) deliver(ctx context.Context) bool {
	select {
	case w.poller.slots <- struct{}{}:
	case <-ctx.Done():
		return false
	}
	leave := sync.OnceFunc(func() { <-w.poller.slots })
	defer leave()
	b := batches.Get().(*batch)
	defer batches.Put(b)
	ends := w.take(&b.event)
	if len(b.event.Records) > 0 {
		b.payload = b.event.Append(b.payload[:0])
		clear(b.event.Records)
		if !w.invoke(ctx, b.payload, leave) {
			return false
		}
	}
	w.poller.mu.Lock()
	defer w.poller.mu.Unlock()
	for partition, end := range ends {
		w.applied.Add(kadm.Offset{Topic: w.Topic.Name, Partition: partition, At: end, LeaderEpoch: -1, Metadata: topicNote + w.Topic.ID})
		w.uncommitted = true
	}
	return len(w.queue) > 0
}

// take moves as many records as Lambda would into an event, and returns the offset after each partition's last.
func (w *worker) take(e *event.Event) map[int32]int64 {
	w.poller.mu.Lock()
	defer w.poller.mu.Unlock()
	ends, size, n := map[int32]int64{}, 1024, 0
	for e.Records = e.Records[:0]; n < len(w.queue) && len(e.Records) < w.BatchSize; n++ {
		fetched := w.queue[n]
		if !fetched.Attrs.IsControl() {
			record := event.FromKafka(fetched)
			if size += record.EncodedSize(); size > event.MaxSize && len(e.Records) > 0 {
				break
			}
			e.Records = append(e.Records, record)
		}
		ends[fetched.Partition] = fetched.Offset + 1
		w.weigh(-weight(fetched))
	}
	w.queue = slices.Delete(w.queue, 0, n)
	w.poller.room.Signal()
	if len(ends) > 1 {
		slices.SortStableFunc(e.Records, func(a, b event.Record) int { return cmp.Compare(a.Partition, b.Partition) })
	}
	return ends
}

// invoke calls the handler until it succeeds, and reports whether it did before ctx ended.
func (w *worker) invoke(ctx context.Context, payload []byte, leaveSlot func()) bool {
	stalled := make(chan struct{})
	slow := time.AfterFunc(stallTime, func() {
		w.setStalled(true)
		leaveSlot()
		close(stalled)
	})
	defer func() {
		if !slow.Stop() {
			<-stalled
			w.setStalled(false)
		}
	}()
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval, pause.MaxInterval = 100*time.Millisecond, 5*time.Second
	for reported, lastReport := "", (time.Time{}); ; {
		err := w.call(ctx, payload)
		if err == nil || ctx.Err() != nil {
			if err == nil && reported != "" {
				w.Log.Info("applying records again")
			}
			return err == nil
		}
		leaveSlot()
		if err.Error() != reported || time.Since(lastReport) > time.Minute {
			reported, lastReport = err.Error(), time.Now()
			w.Log.Warn("applying records failed; retrying", "error", reported)
		}
		select {
		case <-time.After(pause.NextBackOff()):
		case <-ctx.Done():
			return false
		}
	}
}

func (w *worker) call(ctx context.Context, payload []byte) error {
	ctx, cancel := context.WithTimeout(ctx, invocationLimit)
	defer cancel()
	_, err := w.Handler.Invoke(ctx, payload)
	return err
}

// setStalled stops or resumes fetching for this worker, and takes its queue out of the shared budget or back in.
func (w *worker) setStalled(stalled bool) {
	p := w.poller
	if stalled {
		p.client.PauseFetchTopics(w.Topic.Name)
	} else {
		p.client.ResumeFetchTopics(w.Topic.Name)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if w.stalled = stalled; stalled {
		p.queued -= w.bytes
		p.room.Signal()
	} else {
		p.queued += w.bytes
	}
}
