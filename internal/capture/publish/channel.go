package publish

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/capture/transform"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/format/native"
	"github.com/binwake/binwake/internal/problem"
)

// Channel publishes the changes of one definition of one table.
type Channel struct {
	// Plan says how the table is published.
	Plan *transform.Plan

	producer *Producer
	table    *checkpoint.Table
	native   *native.Encoder // nil if the table has no native topic
	compat   format.Encoder  // nil if the configured format is the native one, unless the table is an outbox
	outbox   bool
	headers  []kgo.RecordHeader
	key      []int // positions in the published table
}

// Channel prepares to publish a table under a definition.
func (p *Producer) Channel(t *checkpoint.Table, definition *change.Table, settings transform.Settings) (*Channel, error) {
	plan, err := transform.New(definition, settings)
	if err != nil {
		return nil, refused(err)
	}
	for _, topic := range t.Topics() {
		// An outbox's events go to other topics, under keys of their own.
		getsRows := topic.Format == "" || !p.cfg.IsOutbox(t.Name)
		if topic.Compacted && getsRows && len(plan.Table.Key) == 0 {
			reason := "it has no key, and topic " + topic.Name + " is compacted"
			return nil, refused(problem.New(problem.PublishRefused, reason, keylessCure))
		}
	}
	c := &Channel{Plan: plan, producer: p, table: t, outbox: t.Sink == "" && p.cfg.IsOutbox(t.Name)}
	c.key, _ = plan.Table.Positions(plan.Table.Key)
	for _, step := range settings.Transforms {
		for _, name := range slices.Sorted(maps.Keys(step.Header)) {
			c.headers = append(c.headers, kgo.RecordHeader{Key: name, Value: []byte(step.Header[name])})
		}
	}
	if t.Topic.Format == "" {
		c.native = native.NewEncoder(plan.Table)
	}
	if t.Sink != "" { // a view has no consumers
		return c, nil
	}
	c.compat, err = p.compatEncoder(plan.Table, settings.Table)
	if err != nil {
		return nil, refused(err)
	}
	return c, nil
}

// audience is who a change is for. Consumers read the compat topic, and sinks the native one.
type audience struct{ consumers, sinks bool }

// Change publishes a change to each of the table's topics.
func (c *Channel) Change(ctx context.Context, source *change.Change) error {
	return c.publish(ctx, source, audience{consumers: true, sinks: true})
}

// ChangeForSinks is Change without the compat topic.
func (c *Channel) ChangeForSinks(ctx context.Context, source *change.Change) error {
	return c.publish(ctx, source, audience{sinks: true})
}

// ChangeForConsumers is Change without the native topic.
func (c *Channel) ChangeForConsumers(ctx context.Context, source *change.Change) error {
	return c.publish(ctx, source, audience{consumers: true})
}

func (c *Channel) publish(ctx context.Context, source *change.Change, to audience) error {
	published, err := c.transform(source)
	if err != nil || published.Image() == nil {
		return refused(err)
	}
	// Only a compat format can refuse a change. It goes first, so that a refused change is in neither topic.
	if to.consumers && c.compat != nil {
		if err := c.sendCompat(ctx, published); err != nil {
			return err
		}
	}
	if to.sinks && c.native != nil {
		return c.sendNative(ctx, &published)
	}
	return nil
}

// transform returns a change as it is published, without rows if a filter leaves it out. An
// update that moves a row into or out of a filter becomes an insert or a delete.
func (c *Channel) transform(source *change.Change) (published change.Change, err error) {
	published = change.Change{Op: source.Op, Origin: source.Origin}
	published.Before, err = c.Plan.Apply(source.Before)
	if err != nil {
		return published, err
	}
	published.After, err = c.Plan.Apply(source.After)
	switch {
	case source.Op != change.Update:
	case published.After == nil:
		published.Op = change.Delete
	case published.Before == nil:
		published.Op = change.Insert
	}
	return published, err
}
