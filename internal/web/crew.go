package web

import (
	"context"
	"sync"
)

// crew runs the work that outlives a request, for as long as the server runs.
type crew struct {
	ctx    context.Context
	cancel context.CancelFunc
	// mu keeps work from being added once stop waits.
	mu      sync.Mutex
	working sync.WaitGroup
}

func newCrew(ctx context.Context) *crew {
	ctx, cancel := context.WithCancel(ctx)
	return &crew{ctx: ctx, cancel: cancel}
}

// start does nothing once the server has stopped.
func (c *crew) start(work func(context.Context)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() == nil {
		c.working.Go(func() { work(c.ctx) })
	}
}

func (c *crew) stop() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.working.Wait()
}
