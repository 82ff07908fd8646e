package local

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/kafka/request"
	"github.com/binwake/binwake/internal/local/poller"
	"github.com/binwake/binwake/internal/sink"
)

const (
	// A runner looks for tables that another process's capture has added after lookInterval, or with many
	// tables after idleFactor times as long as its last look took, but within longestInterval.
	lookInterval    = 3 * time.Second
	idleFactor      = 200
	longestInterval = 30 * time.Second
	// While table after table is added, it rests for busyFactor times as long, but for no more than lookInterval.
	busyFactor = 4
	// Requests within requestGap of each other are served together, as are all old ones at a start.
	requestGap = 10 * time.Millisecond
)

// runner keeps one sink's mappings in line with the captured tables and the pauses, and carries out its replays.
// The mappings outlast its task, so that they go on through a reload.
type runner struct {
	name    string
	base    *base
	log     *slog.Logger
	changed chan struct{}
	task    *task
	// control is replaced only between two tasks.
	control *control.Control

	// These three are nil until the first look.
	target sink.Sink
	poller *poller.Poller
	mapped map[change.Name]outline
	// seen holds the tables as the last look found them. It is nil during a look, and after one that failed.
	seen atomic.Pointer[map[change.Name]outline]
}

func (r *runner) settings() *config.Sink { return r.control.Config.Sinks[r.name] }

// suits reports whether its mappings are also those of another configuration.
func (r *runner) suits(cfg *config.Config) bool {
	// Each look follows the list of tables.
	changes := cfg.ChangesSince(r.control.Config).Without("sinks." + r.name + ".tables")
	readsOtherwise := cfg.Sourceless() && changes.Touch(cfg.FormatKeys()...)
	return cfg.Sinks[r.name] != nil && !changes.Touch("sinks."+r.name, "stall_limit") && !readsOtherwise
}

// nudge has the runner look at the tables soon. It never waits. A look reads the state of every table, so
// there is none if only some have changed, and in no way that concerns their mappings.
func (r *runner) nudge(only []*checkpoint.Table) {
	seen := r.seen.Load()
	isNews := func(t *checkpoint.Table) bool { return !(*seen)[t.Name].equal(outlineOf(t)) }
	if seen == nil || len(only) == 0 || slices.ContainsFunc(only, isNews) {
		signal(r.changed)
	}
}

func (r *runner) run(ctx context.Context) error {
	requests, err := request.Follow(ctx, r.control.Cluster, 0)
	if err != nil {
		return err
	}
	defer requests.Close()
	requested := true // something may have been while nothing ran
	for ctx.Err() == nil {
		var err error
		r.seen.Store(nil)
		if requested {
			err = r.control.ServeRequests(ctx, r.name, func(asked request.Request) error { return r.serve(ctx, asked) })
		}
		// A replay that could not be looked for or answered is tried again, before any table is mapped.
		requested = err != nil
		var took time.Duration
		if !requested {
			took, err = r.look(ctx)
		}
		if err != nil && ctx.Err() == nil {
			r.log.Warn("looking for tables to apply failed; retrying", "error", err)
		}
		select {
		case <-time.After(min(busyFactor*took, lookInterval)):
		case <-ctx.Done():
		}
		if r.wait(ctx, requests, time.After(min(max(lookInterval, idleFactor*took), longestInterval))) {
			requested = true
		}
	}
	return nil
}

func (r *runner) serve(ctx context.Context, asked request.Request) error {
	if asked.Replay != nil {
		r.unmapAll()
		return r.control.Rewind(ctx, *asked.Replay)
	}
	_, err := r.look(ctx)
	return err
}

// wait returns when it is time to look again, and reports whether that is for a request to this runner.
func (r *runner) wait(ctx context.Context, requests *request.Follower, tick <-chan time.Time) (requested bool) {
	for {
		select {
		case asked := <-requests.C:
			if asked.Err != nil {
				r.log.Error("a request cannot be read, and is not carried out",
					"offset", asked.Offset, "error", asked.Err)
			}
			if asked.Sink() == r.name {
				requested = true
				tick = time.After(requestGap)
			}
			continue
		case failure := <-requests.Failed:
			r.log.Warn("looking for requests failed; retrying", "error", failure)
		case <-r.changed:
		case <-tick:
		case <-ctx.Done():
		}
		return requested
	}
}

func (r *runner) close() {
	r.task.stop(nil)
	r.unmapAll()
}
