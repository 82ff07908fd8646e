package poller

import (
	"context"
	"slices"
	"time"
)

// commitLimit bounds the last commit of mappings that have ended.
const commitLimit = 2 * time.Second

// Remove ends the invocations of some topics' mappings, and commits what they have applied. The others go on.
func (p *Poller) Remove(topics ...string) {
	var leaving []*worker
	p.mu.Lock()
	for _, topic := range slices.Compact(slices.Sorted(slices.Values(topics))) {
		if w := p.workers[topic]; w != nil && !w.removed {
			leaving = append(leaving, w)
		}
	}
	p.mu.Unlock()
	if p.sibling != nil {
		p.sibling.Remove(topics...)
	}
	for _, w := range leaving {
		w.cancel()
	}
	for _, w := range leaving {
		<-w.ended
	}
	p.commitAtEnd()
	p.mu.Lock()
	for _, w := range leaving {
		w.removed = true
		w.weigh(-w.bytes)
		w.queue = nil
	}
	p.room.Broadcast()
	p.mu.Unlock()
	for _, w := range leaving {
		p.awaitRelease(w)
	}
}

// awaitRelease waits until the worker's feed has let go of its topic. Before that, records that were fetched for
// it could reach a new mapping of the same topic.
func (p *Poller) awaitRelease(w *worker) {
	const interval = 10 * time.Millisecond // a feed may be between two rounds, or the topic between two feeds
	for {
		p.mu.Lock()
		_, held := p.workers[w.Topic.Name]
		if held {
			p.active.endRound()
			p.quiet.endRound()
		}
		p.mu.Unlock()
		if !held {
			return
		}
		time.Sleep(interval)
	}
}

func (p *Poller) commitAtEnd() {
	ctx, cancel := context.WithTimeout(context.Background(), commitLimit)
	defer cancel()
	p.commit(ctx)
}
