// Package poller does on one machine what event source mappings do on AWS.
//
// Each table has a mapping with its own consumer group. It builds the event that Lambda would
// build, and invokes the handler with those bytes until it succeeds. Like Lambda at its worst, it
// delivers aborted records and mixes partitions. An offset is committed only after its record was
// applied, and a mapping that fails or is slow does not hold up the others.
package poller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/kafka"
)

const (
	// queuedBytes bounds the records that wait for mappings which are keeping up.
	queuedBytes    = 6 << 20
	commitInterval = time.Second
)

// Mapping ties a topic to a handler.
type Mapping struct {
	Topic     checkpoint.Topic
	Group     string
	Handler   lambda.Handler
	BatchSize int
	// Window is how long records gather before an invocation.
	Window time.Duration
	// Eager lets a small batch run beside many others, for a sink that may use the connections which that takes.
	Eager bool
	Log   *slog.Logger
}

// Poller runs mappings. Those of distinct topics share two clients, so that a table costs little,
// and so they use their groups only to store offsets.
type Poller struct {
	active, quiet *feed
	sorting       sorting
	admin         *kadm.Client
	ctx           context.Context
	cancel        context.CancelFunc
	lanes         *lanes
	wg            sync.WaitGroup
	// sibling, if it was needed, runs the mappings whose topics have one here already.
	sibling      *Poller
	startSibling func() (*Poller, error)
	// committing keeps an older commit from landing after a newer one, or after a mapping was removed.
	committing sync.Mutex

	mu      sync.Mutex
	room    *sync.Cond
	workers map[string]*worker // by topic
	queued  int                // bytes, without those of stalled workers
}

// Start returns a Poller without mappings.
func Start(cluster *kafka.Cluster, log *slog.Logger) (*Poller, error) {
	return start(cluster, usualSorting, log)
}

func start(cluster *kafka.Cluster, sorting sorting, log *slog.Logger) (*Poller, error) {
	active, err := newFeed(cluster, 200*time.Millisecond)
	if err != nil {
		return nil, err
	}
	quiet, err := newFeed(cluster, time.Second)
	if err != nil {
		active.client.Close()
		return nil, err
	}
	p := &Poller{
		active: active, quiet: quiet, sorting: sorting, admin: kadm.NewClient(active.client), lanes: newLanes(),
		workers: map[string]*worker{},
	}
	p.startSibling = func() (*Poller, error) { return start(cluster, sorting, log) }
	p.room = sync.NewCond(&p.mu)
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.wg.Go(func() { p.fetch(active, quiet, log) })
	p.wg.Go(func() { p.fetch(quiet, active, log) })
	p.wg.Go(p.commitRegularly)
	return p, nil
}

// Stop ends every invocation, and commits what was applied.
func (p *Poller) Stop() {
	if p.sibling != nil {
		p.sibling.Stop()
	}
	p.cancel()
	p.mu.Lock()
	p.room.Broadcast()
	p.mu.Unlock()
	p.wg.Wait()
	p.commitAtEnd()
	p.active.client.Close()
	p.quiet.client.Close()
}

// Add starts all of the mappings or none, each at its group's offsets or at the start of its topic.
// One call for many costs far less than a call for each.
func (p *Poller) Add(ctx context.Context, mappings ...Mapping) error {
	mappings, sharing := p.splitShared(mappings)
	groups := make([]string, len(mappings))
	for i, m := range mappings {
		groups[i] = m.Group
	}
	fetched := p.admin.FetchManyOffsets(ctx, groups...)
	var added []*worker
	for _, m := range mappings {
		committed := fetched[m.Group]
		if committed.Err != nil && !errors.Is(committed.Err, kerr.GroupIDNotFound) {
			return fmt.Errorf("reading the offsets of group %s: %w", m.Group, committed.Err)
		}
		added = append(added, &worker{
			Mapping: m, poller: p, wake: make(chan struct{}, 1), applied: kadm.Offsets{},
			next: startsOf(m.Topic, committed.Fetched), ended: make(chan struct{}),
		})
	}
	if err := p.addToSibling(ctx, sharing); err != nil {
		return err
	}
	p.mu.Lock()
	for _, w := range added {
		p.workers[w.Topic.Name] = w
		working, cancel := context.WithCancel(p.ctx)
		w.cancel = cancel
		p.wg.Go(func() {
			defer close(w.ended)
			w.run(working)
		})
	}
	p.mu.Unlock()
	feed := p.active
	if len(added) > p.sorting.fewTopics { // most of so many are quiet, and the others soon move
		feed = p.quiet
	}
	p.take(feed, added)
	return nil
}

func startsOf(topic checkpoint.Topic, committed kadm.OffsetResponses) map[int32]kgo.Offset {
	starts := map[int32]kgo.Offset{}
	for partition := range topic.Partitions {
		starts[partition] = kgo.NewOffset().AtStart()
		offset, ok := committed.Lookup(topic.Name, partition)
		if ok && offset.At >= 0 && !belongsToOtherTopic(offset.Metadata, topic.ID) {
			starts[partition] = kgo.NewOffset().At(offset.At)
		}
	}
	return starts
}

// topicNote goes with each committed offset, which could otherwise be taken for one in a later topic of the same name.
const topicNote = "topic:"

func belongsToOtherTopic(metadata, topicID string) bool {
	id, noted := strings.CutPrefix(metadata, topicNote)
	return noted && id != topicID
}

func (p *Poller) commitRegularly() {
	for {
		began := time.Now()
		p.commit(p.ctx)
		// Each group is a request of its own. With many, they are committed less often.
		select {
		case <-time.After(max(commitInterval, min(20*time.Since(began), 10*commitInterval))):
		case <-p.ctx.Done():
			return
		}
	}
}

// commit leaves a failure for the next time: the fence makes it harmless to deliver records again.
func (p *Poller) commit(ctx context.Context) {
	p.committing.Lock()
	defer p.committing.Unlock()
	due := map[*worker]kadm.Offsets{}
	p.mu.Lock()
	for _, w := range p.workers {
		if w.uncommitted && !w.removed {
			offsets := kadm.Offsets{}
			w.applied.Each(offsets.Add)
			due[w] = offsets
			w.uncommitted = false
		}
	}
	p.mu.Unlock()
	for w, offsets := range due {
		if p.admin.CommitAllOffsets(ctx, w.Group, offsets) != nil {
			p.mu.Lock()
			w.uncommitted = true
			p.mu.Unlock()
		}
	}
}
