package control

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/binwake/binwake/internal/config"
)

// RunBackground runs the watchdog, the inspector and the audit until ctx ends.
// It is for capture's leader, so that a pipeline has one of each.
// It has connections of its own, and takes none from a sink. Capture's state is large, so that is read once for both.
func (c *Control) RunBackground(ctx context.Context, log *slog.Logger) {
	own, err := backoff.Retry(ctx, func() (*Control, error) { return Open(ctx, c.Config, c.Cluster) },
		backoff.WithBackOff(backoff.NewConstantBackOff(watchdogInterval)), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, _ time.Duration) {
			log.Warn("the audit cannot start; retrying", "error", err)
		}))
	if err != nil {
		return // ctx has ended
	}
	defer own.Close()
	own.state = c.state
	own.decoder = c.decoder
	var work sync.WaitGroup
	work.Go(func() { newWatchdog(own, log).run(ctx) })
	work.Go(func() { own.runInspector(ctx, log) })
	if !c.Config.Audit.Off {
		work.Go(func() { newAudit(own, log).run(ctx) })
	}
	work.Wait()
}

// restAfter is how long to rest after some work, for it to take no more than a share of the time.
func restAfter(work time.Duration, share config.Share) time.Duration {
	return time.Duration(float64(work) * float64(1/share-1))
}
