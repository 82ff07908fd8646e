package poller

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/format/native"
	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/kafka/largerecord"
)

// worker runs one mapping. The poller's mutex guards the fields below wake.
type worker struct {
	Mapping
	poller *Poller
	cancel context.CancelFunc
	ended  chan struct{}
	wake   chan struct{}

	queue        []*kgo.Record
	waitingSince time.Time
	bytes        int
	stalled      bool
	applied      kadm.Offsets
	uncommitted  bool
	// removed says that it has ended, and that its feed is to let go of it.
	removed bool

	// next is where each partition's next fetch starts, and lastFetch when one last brought records.
	next      map[int32]kgo.Offset
	lastFetch time.Time
	// fetches counts those that did since the topics were last sorted.
	fetches int
}

// weight is about the memory that a queued record takes.
func weight(record *kgo.Record) int {
	const overhead = 200
	return overhead + len(record.Key) + len(record.Value)
}

// push queues fetched records. The caller holds the poller's mutex, as for weigh.
func (w *worker) push(records []*kgo.Record) {
	if len(w.queue) == 0 {
		w.waitingSince = time.Now()
	}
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
	w.bytes += bytes
	if !w.stalled {
		w.poller.queued += bytes
	}
}

func (w *worker) run(ctx context.Context) {
	// A batch is given up only when ctx ends. Nothing behind it may then count as applied.
	var ahead *batch
	for ctx.Err() == nil {
		if ahead != nil || w.queuedBytes() > 0 {
			if ahead == nil {
				w.gather(ctx)
			}
			ahead = w.deliver(ctx, ahead)
			continue
		}
		select {
		case <-w.wake:
		case <-ctx.Done():
		}
	}
}

func (w *worker) queuedBytes() int {
	w.poller.mu.Lock()
	defer w.poller.mu.Unlock()
	return w.bytes
}

// hasTrickle reports whether the queue holds only a few small rows.
func (w *worker) hasTrickle() bool {
	const trickleBytes = 64 << 10
	w.poller.mu.Lock()
	defer w.poller.mu.Unlock()
	return w.bytes <= trickleBytes && !slices.ContainsFunc(w.queue, func(record *kgo.Record) bool {
		_, isPointer := largerecord.PointerIn(record.Value)
		return isPointer || native.IsMarkerKey(record.Key)
	})
}

// batch is one event. It is reused, as it is megabytes large.
type batch struct {
	event   event.Event
	payload []byte          // empty if there were only control records
	ends    map[int32]int64 // the offset after each partition's last record
}

var batches = sync.Pool{New: func() any { return &batch{event: event.Event{Source: event.SelfManaged}} }}

func (w *worker) nextBatch() *batch {
	b := batches.Get().(*batch)
	b.ends = w.take(&b.event)
	b.payload = b.payload[:0]
	if len(b.event.Records) > 0 {
		b.payload = b.event.Append(b.payload)
		clear(b.event.Records)
	}
	return b
}

// deliver applies a batch, or else the next one. It returns the one after that, if it was built meanwhile.
func (w *worker) deliver(ctx context.Context, b *batch) (ahead *batch) {
	light := w.Eager && b == nil && w.hasTrickle()
	leave, entered := w.poller.lanes.first.enter(ctx, turn{light: light})
	if !entered {
		return nil
	}
	defer leave()
	if light && !w.hasTrickle() { // more has come meanwhile, so it needs another turn
		return nil
	}
	if b == nil {
		b = w.nextBatch()
	}
	defer batches.Put(b)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if len(b.payload) == 0 || w.invoke(ctx, b, leave) {
			w.noteApplied(b.ends)
		}
	}()
	ahead = w.buildAhead(ended)
	<-ended
	return ahead
}

// buildAhead keeps the target from waiting while an event is built. It takes only a full
// batch, since one that can still grow is better left to.
func (w *worker) buildAhead(ended <-chan struct{}) *batch {
	const fullBytes = event.MaxSize * 3 / 4 // base64 adds the rest
	for w.queuedBytes() < fullBytes {
		select {
		case <-w.wake:
		case <-ended:
			return nil
		}
	}
	return w.nextBatch()
}

func (w *worker) noteApplied(ends map[int32]int64) {
	w.poller.mu.Lock()
	defer w.poller.mu.Unlock()
	for partition, end := range ends {
		w.applied.Add(kadm.Offset{
			Topic: w.Topic.Name, Partition: partition, At: end, LeaderEpoch: -1,
			Metadata: topicNote + w.Topic.ID,
		})
		w.uncommitted = true
	}
}

// take moves as many records as Lambda would into an event, and returns the offset after each partition's last.
func (w *worker) take(e *event.Event) map[int32]int64 {
	w.poller.mu.Lock()
	defer w.poller.mu.Unlock()
	const envelopeBytes = 1024
	ends := map[int32]int64{}
	size := envelopeBytes
	e.Records = e.Records[:0]
	n := 0
	for ; n < len(w.queue) && len(e.Records) < w.BatchSize; n++ {
		fetched := w.queue[n]
		if !fetched.Attrs.IsControl() {
			record := event.FromKafka(fetched)
			size += record.EncodedSize()
			if size > event.MaxSize && len(e.Records) > 0 {
				break
			}
			e.Records = append(e.Records, record)
		}
		ends[fetched.Partition] = fetched.Offset + 1
		w.weigh(-weight(fetched))
	}
	w.queue = slices.Delete(w.queue, 0, n)
	w.poller.room.Broadcast()
	if len(ends) > 1 {
		slices.SortStableFunc(e.Records, func(a, b event.Record) int { return cmp.Compare(a.Partition, b.Partition) })
	}
	return ends
}

// setStalled stops or resumes fetching for this worker, and takes its queue out of the shared budget or back in.
func (w *worker) setStalled(stalled bool) {
	p := w.poller
	for _, f := range []*feed{p.active, p.quiet} { // the topic may move meanwhile
		if stalled {
			f.client.PauseFetchTopics(w.Topic.Name)
		} else {
			f.client.ResumeFetchTopics(w.Topic.Name)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	w.stalled = stalled
	if stalled {
		p.queued -= w.bytes
		p.room.Broadcast()
	} else {
		p.queued += w.bytes
	}
}
