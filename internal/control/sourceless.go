package control

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/kafka/board"
)

// Without a source no capture commits a state. One is derived from the configuration and the brokers, in which
// each topic that a sink reads is a published table. So the runner and most commands need not know.

const (
	// NoCapture is the CaptureStatus.State of such a pipeline.
	NoCapture = "none"
	// NoTopic is the SinkStatus.State of a table whose topic nobody has created yet.
	NoTopic = "no topic"
)

func (c *Control) derivedState(ctx context.Context) (*checkpoint.State, error) {
	tables, err := c.admin.ForeignTables(ctx, c.Config)
	if err != nil {
		return nil, err
	}
	state := &checkpoint.State{
		Log: &checkpoint.Log{Format: checkpoint.Format}, Tables: map[change.Name]*checkpoint.Table{},
	}
	for name, topic := range tables {
		state.Tables[name] = c.foreignTable(name, topic)
	}
	return state, nil
}

func (c *Control) foreignTable(name change.Name, topic kafka.TopicInfo) *checkpoint.Table {
	return &checkpoint.Table{
		Name: name, Captured: true, Definition: &change.Table{Name: name}, Marker: &change.Marker{},
		Topic: checkpoint.Topic{
			Name: c.Config.ChosenTopic(name), ID: topic.ID, Partitions: topic.Partitions, Format: c.Config.ForeignFormat(),
		},
	}
}

// needSource refuses work that has to read the source.
func (c *Control) needSource(command string) error {
	if !c.Config.Sourceless() {
		return nil
	}
	return usageErrorf("%s reads the source, and this pipeline has none; "+
		"binwake replay SINK applies what the topics hold again", command)
}

// CreateTopicsWithoutSource does what capture does as it starts. Another program's topics are its own to create,
// except on the embedded broker.
func (c *Control) CreateTopicsWithoutSource(ctx context.Context) error {
	if err := c.Config.CheckTablesCanBeFound(); err != nil {
		return err
	}
	if err := c.admin.EnsureOwnTopics(ctx); err != nil || !c.Cluster.Embedded() {
		return err
	}
	for _, table := range c.Config.TablesIn(nil) {
		if _, err := c.admin.EnsureTopic(ctx, c.Config.ChosenTopic(table), c.Config.TopicOf(table)); err != nil {
			return err
		}
	}
	return nil
}

// WatchWithoutSource takes the place of capture and its watchdog until ctx ends.
func (c *Control) WatchWithoutSource(ctx context.Context, log *slog.Logger) {
	log.Info("there is no source; the sinks are following their topics")
	for logged := ""; sleep(ctx, c.stallLimit()/8) == nil; {
		err := c.lookForStalls(ctx)
		if err != nil && ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			log.Warn("looking for stalled sinks failed; retrying", "error", err)
		}
	}
}

func (c *Control) lookForStalls(ctx context.Context) error {
	state, err := c.State(ctx)
	if err != nil {
		return err
	}
	all := c.newObservations("", state.Published()...)
	if _, err := c.observe(ctx, all); err != nil {
		return err
	}
	return c.postStandstills(ctx, all)
}

// postStandstills notes where each lagging sink stands, so that a later look can tell whether it has moved.
// Status does that too, as a stack without a source has no process that could.
func (c *Control) postStandstills(ctx context.Context, all []*observation) (err error) {
	for _, o := range all {
		posted := o.notes.Stall
		switch point := o.progressToken(); {
		case o.err != nil:
		case o.due() && (posted == nil || posted.Point != point):
			stall := &board.Stall{Point: point, Since: time.Now()}
			err = errors.Join(err, c.Board.Post(ctx, board.Note{Place: o.Place, Stall: stall}))
		case !o.due() && posted != nil:
			err = errors.Join(err, c.Board.Remove(ctx, board.Note{Place: o.Place, Stall: posted}))
		}
	}
	return err
}
