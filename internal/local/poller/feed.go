package poller

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/kafka"
)

// sorting says when a topic moves between the two feeds.
type sorting struct {
	// interval is how often topics are moved. A move restarts a feed's fetch, so they go together.
	interval time.Duration
	// fewTopics is how many the active feed keeps without moving any.
	fewTopics int
	// A topic is quiet after quietTime without a record, and active again after activeFetches in one interval.
	quietTime     time.Duration
	activeFetches int
}

var usualSorting = sorting{interval: 5 * time.Second, fewTopics: 100, quietTime: 10 * time.Second, activeFetches: 3}

// restPerTopic is about ten times what a topic adds to the cost of a fetch.
const restPerTopic = 30 * time.Microsecond

// feed is a client and the topics that it fetches. Each fetch costs the client and the broker some work for every
// one of them. So a poller has one feed for the active topics and one for the quiet, and a table that keeps
// changing costs the same however many others there are.
type feed struct {
	client *kgo.Client
	// workers is by topic. The poller's mutex guards it, and only the feed's own goroutine removes from it.
	workers map[string]*worker
	// endRound has it sort its topics now. The mutex guards it too.
	endRound context.CancelFunc
}

// newFeed is given how long a fetch waits for records, and so how long a topic that is added may go unnoticed.
func newFeed(cluster *kafka.Cluster, wait time.Duration) (*feed, error) {
	client, err := cluster.Client(
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(1<<20), kgo.FetchMaxPartitionBytes(512<<10), kgo.FetchMaxWait(wait),
	)
	return &feed{client: client, workers: map[string]*worker{}, endRound: func() {}}, err
}

// fetch serves a feed until the poller stops. It moves topics away only between two polls, when every record
// that it was given has been counted in its worker's place.
func (p *Poller) fetch(from, other *feed, log *slog.Logger) {
	for p.ctx.Err() == nil {
		began := time.Now()
		ctx, cancel := context.WithTimeout(p.ctx, p.sorting.interval)
		p.mu.Lock()
		from.endRound = cancel
		p.mu.Unlock()
		for ctx.Err() == nil {
			// A table that has woken up does not wait out the interval, as each of its fetches is costly here.
			if woke := p.poll(ctx, from, log); woke && time.Since(began) > p.sorting.interval/10 {
				break
			}
			p.pace(ctx, from)
		}
		cancel()
		p.take(other, p.release(from))
	}
}

// pace rests the quiet feed after a fetch, so that a trickle over many tables shares its fetches.
func (p *Poller) pace(ctx context.Context, from *feed) {
	if from != p.quiet {
		return
	}
	p.mu.Lock()
	rest := time.Duration(len(from.workers)) * restPerTopic
	p.mu.Unlock()
	select {
	case <-time.After(rest):
	case <-ctx.Done():
	}
}

// poll hands records to their workers, and waits while too many are queued. It reports whether
// a quiet topic has become active.
func (p *Poller) poll(ctx context.Context, from *feed, log *slog.Logger) (woke bool) {
	fetches := from.client.PollFetches(ctx)
	fetches.EachError(func(topic string, _ int32, err error) {
		if !errors.Is(err, ctx.Err()) && p.ctx.Err() == nil {
			log.Warn("reading from Kafka failed; retrying", "topic", topic, "error", err)
		}
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		if w := from.workers[fetched.Topic]; w != nil && !w.removed && len(fetched.Records) > 0 {
			w.next[fetched.Partition] = kgo.NewOffset().At(fetched.Records[len(fetched.Records)-1].Offset + 1)
			w.lastFetch = time.Now()
			w.fetches++
			woke = woke || from == p.quiet && w.fetches >= p.sorting.activeFetches
			w.push(fetched.Records)
		}
	})
	for p.queued >= queuedBytes && p.ctx.Err() == nil {
		p.room.Wait()
	}
	return woke
}

// release takes from a feed the workers that were removed, and returns those that belong in the other one.
func (p *Poller) release(from *feed) (leaving []*worker) {
	partitions := map[string][]int32{}
	p.mu.Lock()
	crowded := len(from.workers) > p.sorting.fewTopics
	for topic, w := range from.workers {
		leaves := w.fetches >= p.sorting.activeFetches
		if from == p.active {
			leaves = crowded && time.Since(w.lastFetch) > p.sorting.quietTime
		}
		w.fetches = 0
		if leaves || w.removed {
			delete(from.workers, topic)
			leaving = append(leaving, w)
			for partition := range w.next {
				partitions[topic] = append(partitions[topic], partition)
			}
		}
	}
	p.mu.Unlock()
	from.client.RemoveConsumePartitions(partitions)
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(leaving, func(w *worker) bool {
		if w.removed {
			delete(p.workers, w.Topic.Name)
		}
		return w.removed
	})
}

// take has a feed fetch for some workers, each from its place.
func (p *Poller) take(to *feed, workers []*worker) {
	starts := map[string]map[int32]kgo.Offset{}
	// The mutex is held until the client has the topics, or the feed might release one before that.
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range workers {
		to.workers[w.Topic.Name] = w
		starts[w.Topic.Name] = maps.Clone(w.next)
		w.lastFetch = time.Now()
	}
	to.client.AddConsumePartitions(starts)
}
