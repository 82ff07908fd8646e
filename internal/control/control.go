// Package control is what commands do to a pipeline, on this machine or in the control function.
//
// It never touches capture directly: it reads the state that capture commits, the board and the sinks'
// bookkeeping, and writes requests to the control topic. Arguments and results are plain data, and
// calls.go lists the methods that a deployed stack serves.
//
// A command's files start with its name: status, verify, resync, reindex, accept, replay, forget, deadletters,
// topics and tail. They all reason from an observation, which is the evidence on one table in one sink.
// Capture's leader also runs the audit, the watchdog and the inspector, which background.go starts.
package control

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control/doctor"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/kafka/board"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/source"
)

// Control is a connection to one pipeline. It is safe for concurrent use.
type Control struct {
	Config  *config.Config
	Cluster *kafka.Cluster
	Sinks   map[string]sink.Sink
	Board   *board.Board

	client  *kgo.Client
	admin   *kafka.Admin
	state   checkpoint.Reader
	decoder *checkpoint.Decoder
	source  source.Source
	// captureIsCurrent is set once capture's state was seen in today's format, which it then keeps.
	captureIsCurrent atomic.Bool
	// silences holds, by a sink's name, when status last waited in full for a target that did not answer.
	silences sync.Map
}

// Open checks that Kafka answers. The source and the targets are reached when they are needed.
func Open(ctx context.Context, cfg *config.Config, cluster *kafka.Cluster) (_ *Control, err error) {
	if err := cluster.Ping(ctx); err != nil {
		return nil, err
	}
	c := &Control{Config: cfg, Cluster: cluster, Sinks: map[string]sink.Sink{}, Board: board.Open(cluster, cfg.DataDir)}
	c.client, err = cluster.Client(kgo.DisableIdempotentWrite())
	if err != nil {
		return nil, err
	}
	c.admin = cluster.Admin(c.client)
	c.state = checkpoint.NewReader(cluster, cfg.DataDir)
	c.decoder = new(checkpoint.Decoder)
	c.source = source.Open(&cfg.Source)
	for name, settings := range cfg.Sinks {
		target, err := sink.Open(settings)
		if err != nil {
			c.Close()
			return nil, err
		}
		c.Sinks[name] = target
	}
	return c, nil
}

// Close ends every connection.
func (c *Control) Close() {
	for _, target := range c.Sinks {
		target.Close()
	}
	c.source.Close()
	c.Board.Close()
	c.state.Close()
	c.client.Close()
}

// State returns capture's state as it was last committed. Its tables are shared, and must not be changed.
func (c *Control) State(ctx context.Context) (*checkpoint.State, error) {
	if c.Config.Sourceless() {
		return c.derivedState(ctx)
	}
	entries, err := c.state.Read(ctx)
	if err != nil {
		return nil, err
	}
	return c.decoder.Decode(entries)
}

// Doctor checks the source, Kafka and every target from where this Control runs.
func (c *Control) Doctor(ctx context.Context) (*doctor.Report, error) {
	return doctor.Check(ctx, c.Config, c.Cluster), nil
}

// stallLimit is how long a sink with records to apply may stand still before that is a problem.
func (c *Control) stallLimit() time.Duration { return time.Duration(c.Config.StallLimit) }

// usageErrorf returns an error in what the user asked for, with which a command exits with 2.
func usageErrorf(format string, args ...any) error {
	return &config.Error{Message: fmt.Sprintf(format, args...)}
}

// sleep fails if ctx ends first.
func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
