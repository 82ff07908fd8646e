package publish

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/blob"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/checkpoint"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/format/native"
	"github.com/binwake/binwake/internal/transform"
)

// Channel publishes the changes of one definition of one table.
type Channel struct {
	// Plan says how the table is published.
	Plan *transform.Plan

	producer *Producer
	table    *checkpoint.Table
	encoder  *native.Encoder
	foreign  format.Encoder // nil for the native format
	headers  []kgo.RecordHeader
	key      []int // in the published table
	// splits says that a change of key is sent as a delete and an insert.
	splits bool
}

// Channel prepares to publish a table under a definition.
func (p *Producer) Channel(t *checkpoint.Table, definition *change.Table) (*Channel, error) {
	settings := p.cfg.Table(t.Name)
	plan, err := transform.New(definition, settings)
	if err != nil {
		return nil, err
	}
	c := &Channel{Plan: plan, producer: p, table: t, encoder: native.NewEncoder(plan.Table), splits: true}
	c.key, _ = plan.Table.Positions(plan.Table.Key)
	for _, step := range settings.Transforms {
		for _, name := range slices.Sorted(maps.Keys(step.Header)) {
			c.headers = append(c.headers, kgo.RecordHeader{Key: name, Value: []byte(step.Header[name])})
		}
	}
	return c, c.useForeign(settings)
}

// Change publishes a change. An update that moves a row into or out of a filter becomes an insert or a delete.
func (c *Channel) Change(ctx context.Context, source *change.Change) (err error) {
	published := change.Change{Op: source.Op, Origin: source.Origin}
	if published.Before, err = c.Plan.Apply(source.Before); err != nil {
		return err
	}
	if published.After, err = c.Plan.Apply(source.After); err != nil {
		return err
	}
	switch {
	case published.Before == nil && published.After == nil:
		return nil
	case source.Op != change.Update:
	case published.After == nil:
		published.Op = change.Delete
	case published.Before == nil:
		published.Op = change.Insert
	case c.splits && format.KeyMoved(&published, c.key):
		if err := c.send(ctx, &change.Change{Op: change.Delete, Before: published.Before, Moved: true, Origin: source.Origin}); err != nil {
			return err
		}
		published.Op, published.Before = change.Insert, nil
	}
	return c.send(ctx, &published)
}

func (c *Channel) send(ctx context.Context, published *change.Change) error {
	p := c.producer
	if c.foreign != nil {
		return p.sendForeign(ctx, c, published)
	}
	record := &kgo.Record{Topic: p.destination(c.table), Timestamp: time.Now(), Headers: c.headers}
	if len(c.key) > 0 {
		record.Key = p.keep(c.encoder.AppendKey(p.room(), published.Image()))
		record.Partition = int32(p.byKey.Partition(record, int(c.table.Marker.Partitions)))
	}
	stamp := nextStamp(c.table, record.Partition)
	record.Value = p.keep(c.encoder.AppendChange(p.room(), published, stamp, record.Timestamp))
	if size := len(record.Value); size > int(p.cfg.LargeRecords.Limit) {
		reason := fmt.Sprintf("the record has %d bytes, and large_records.limit is %s; raise the limit or exclude the large column, then run binwake dlq retry", size, p.cfg.LargeRecords.Limit)
		p.log.Error("a record is too large; sinks put its key in the dead-letter topic", "table", c.table.Name.String(), "bytes", size)
		record.Value = c.encoder.AppendRefusal(nil, published, reason, stamp, record.Timestamp)
	}
	return p.sendAnySize(ctx, record)
}

// Marker sends a table's current marker to every partition.
func (p *Producer) Marker(ctx context.Context, t *checkpoint.Table) error {
	if t.Topic.Format != "" {
		return p.foreignMarker(ctx, t)
	}
	encoder := native.NewEncoder(t.Marker.Table)
	for partition := range t.Marker.Partitions {
		record := &kgo.Record{Topic: p.destination(t), Partition: partition, Timestamp: time.Now()}
		var err error
		if record.Key, record.Value, err = encoder.Marker(t.Marker, nextStamp(t, partition), record.Timestamp); err != nil {
			return err
		}
		if err := p.sendAnySize(ctx, record); err != nil {
			return err
		}
	}
	return nil
}

func nextStamp(t *checkpoint.Table, partition int32) change.Stamp {
	t.Progress.Sequences[partition]++
	return change.Stamp{Stream: t.Topic.Stream, Sequence: t.Progress.Sequences[partition], Version: t.Marker.Version, Compacted: t.Topic.Compacted}
}

func (p *Producer) sendAnySize(ctx context.Context, record *kgo.Record) (err error) {
	if len(record.Key)+len(record.Value) > blob.Threshold && p.output == nil {
		if record.Value, err = blob.Offload(ctx, p.blobs, record.Value); err != nil {
			return err
		}
	}
	p.send(record)
	return nil
}

// room returns an empty slice to append a key or value to. Most fit in it without an allocation.
func (p *Producer) room() []byte {
	if cap(p.buffer) < 4<<10 {
		p.buffer = make([]byte, 0, 128<<10)
	}
	return p.buffer
}

// keep takes what was appended to room out of it.
func (p *Producer) keep(data []byte) []byte {
	if len(data) <= cap(p.buffer) {
		p.buffer = p.buffer[len(data):len(data)]
	}
	return data[:len(data):len(data)]
}
