package publish

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/format/native"
)

// A native record's value holds its sequence within its partition. So the key is written first, the
// key picks the partition, and only then can the value be written.

// sendNative sends a change of key as a delete and an insert, since the two keys may have different partitions.
// So it does an update that is too large and has no key, as only the whole old row names such a row.
func (c *Channel) sendNative(ctx context.Context, published *change.Change) error {
	moved := format.KeyMoved(published, c.key)
	if !moved && (len(c.key) > 0 || published.Op != change.Update || c.excess(published) == 0) {
		return c.sendRow(ctx, published)
	}
	deleted := change.Change{Op: change.Delete, Before: published.Before, Moved: moved, Origin: published.Origin}
	if err := c.sendRow(ctx, &deleted); err != nil {
		return err
	}
	return c.sendRow(ctx, &change.Change{Op: change.Insert, After: published.After, Origin: published.Origin})
}

func (c *Channel) sendRow(ctx context.Context, published *change.Change) error {
	p := c.producer
	if len(c.key) > 0 && c.excess(published) > 0 {
		shortened := c.shorten(*published)
		published = &shortened
	}
	record := &kgo.Record{Topic: p.destination(c.table.Name, c.table.Topic), Timestamp: time.Now(), Headers: c.headers}
	if len(c.key) > 0 {
		record.Key = p.arena.keep(c.native.AppendKey(p.arena.room(), published.Image()))
		record.Partition = p.partitionByKey(record, c.table.Marker.Partitions)
	}
	stamp := nextStamp(c.table, record.Partition)
	if published.Origin.Streamed {
		c.table.Progress.Changes++
		stamp.Change = c.table.Progress.Changes
	}
	record.Value = p.arena.keep(c.native.AppendChange(c.roomFor(published), published, stamp, record.Timestamp))
	if size := len(record.Value); size > int(p.cfg.LargeRecords.Limit) {
		// A stand-in keeps the sequence whole, and gives sinks the key to read again.
		reason := fmt.Sprintf("the record has %d bytes, and large_records.limit is %s; "+
			"raise the limit or exclude the large column, then run binwake dlq retry", size, p.cfg.LargeRecords.Limit)
		p.log.Error("a record is too large; sinks put its key in the dead-letter topic",
			"table", c.table.Name.String(), "bytes", size)
		record.Value = c.native.AppendRefusal(nil, published, reason, stamp, record.Timestamp)
	}
	return p.sendAnySize(ctx, record)
}

// Marker sends a table's current marker to every partition of its native topic.
func (p *Producer) Marker(ctx context.Context, t *checkpoint.Table) error {
	if t.Topic.Format != "" {
		return nil
	}
	encoder := native.NewEncoder(t.Marker.Table)
	for partition := range t.Marker.Partitions {
		record := &kgo.Record{Topic: p.destination(t.Name, t.Topic), Partition: partition, Timestamp: time.Now()}
		var err error
		record.Key, record.Value, err = encoder.Marker(t.Marker, nextStamp(t, partition), record.Timestamp)
		if err != nil {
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
	return change.Stamp{
		Stream:    t.Topic.Stream,
		Sequence:  t.Progress.Sequences[partition],
		Version:   t.Marker.Version,
		Compacted: t.Topic.Compacted,
	}
}

// arena is the unused end of a block from which keys and values are cut, so that few need an allocation.
type arena struct{ free []byte }

// room returns an empty slice to append one key or value to.
func (a *arena) room() []byte {
	if cap(a.free) < 4<<10 {
		a.free = make([]byte, 0, 128<<10)
	}
	return a.free
}

// keep takes what was appended to room out of the arena. What outgrew the room has been moved by append.
func (a *arena) keep(data []byte) []byte {
	if len(data) <= cap(a.free) {
		a.free = a.free[len(data):len(data)]
	}
	return data[:len(data):len(data)]
}
