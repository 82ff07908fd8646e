package local

import "context"

// task is a goroutine that can be stopped. A nil one has ended.
type task struct {
	cancel context.CancelCauseFunc
	ended  chan struct{}
}

// spawn starts a task. An error from before it was told to stop is the process's.
func (p *process) spawn(ctx context.Context, work func(context.Context) error) *task {
	ctx, cancel := context.WithCancelCause(ctx)
	t := &task{cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(t.ended)
		if err := work(ctx); err != nil && ctx.Err() == nil {
			p.fail(err)
		}
	}()
	return t
}

// stop returns once the task has ended. The cause may be nil.
func (t *task) stop(cause error) {
	if t != nil {
		t.cancel(cause)
		<-t.ended
	}
}
