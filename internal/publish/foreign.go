package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/checkpoint"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/format/canal"
	"github.com/binwake/binwake/internal/format/maxwell"
)

// useForeign gives a channel its encoder, if the format is another tool's.
func (c *Channel) useForeign(settings config.Table) (err error) {
	cfg, table := c.producer.cfg, c.Plan.Table
	switch cfg.Format {
	case config.FormatNative:
		return nil
	case config.FormatDebezium:
		c.splits = false // the encoder does, and adds headers
		c.foreign, err = c.producer.debezium.Encoder(table, settings.Transforms)
		return err
	case config.FormatMaxwell:
		c.foreign = maxwell.NewEncoder(cfg, table)
	case config.FormatCanal:
		c.foreign = canal.NewEncoder(cfg, table)
	}
	// These keep a change of key as one update, on the new key's partition. A sink needs the old key's delete on the old one.
	applied, by := cfg.Applied(c.table.Name), cfg.Partition.By
	c.splits = applied && (by == config.ByPrimaryKey || by == config.ByColumn)
	for _, column := range cfg.Partition.Columns {
		if applied && table.Column(column) != nil && !change.ContainsName(table.Key, column) {
			return fmt.Errorf("table %s: partition.columns has %s, which is not in its key, so a sink could apply a row's changes out of order; partition by primary_key", table.Name, column)
		}
	}
	return nil
}

// Statement publishes DDL in the formats that have a record for it. A channel is nil where there is no table.
func (p *Producer) Statement(ctx context.Context, before, after *Channel, s format.Statement) error {
	c := cmp.Or(after, before)
	if c == nil || c.foreign == nil {
		return nil
	}
	if before != nil {
		s.Before = before.Plan.Table
	}
	if after != nil {
		s.After = after.Plan.Table
	}
	messages := c.foreign.Statement(&s)
	if s.Truncated && len(messages) == 0 {
		p.log.Warn("a table was truncated, and these records cannot say so; empty its copies and resync it", "table", c.table.Name.String())
	}
	return p.deliver(ctx, c.table, c.headers, messages...)
}

// foreignMarker says what another tool's format can of a marker, which is little.
func (p *Producer) foreignMarker(ctx context.Context, t *checkpoint.Table) error {
	m := t.Marker
	if m.Repeated || m.Scope != nil && m.Action != change.Sweep {
		return nil
	}
	if m.Action == change.Sweep && m.Prune == change.PruneOwned {
		p.log.Warn("rows may be gone from the source, and these records cannot say which; binwake verify finds them", "table", t.Name.String())
	}
	if p.cfg.Format != config.FormatMaxwell || m.Scope != nil || m.Action != change.Mark && m.Action != change.Sweep {
		return nil
	}
	return p.deliver(ctx, t, nil, maxwell.NewEncoder(p.cfg, m.Table).Bootstrap(m.Action == change.Sweep))
}

// deliver sends messages to their own topics, or else to the table's.
func (p *Producer) deliver(ctx context.Context, t *checkpoint.Table, headers []kgo.RecordHeader, messages ...format.Message) error {
	for _, m := range messages {
		record := &kgo.Record{Topic: m.Topic, Key: m.Key, Value: m.Value, Timestamp: time.Now()}
		for _, header := range m.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: header.Name, Value: []byte(header.Value)})
		}
		record.Headers = slices.Concat(record.Headers, headers)
		var partitions int32
		var err error
		if m.Topic == "" {
			record.Topic, partitions = p.destination(t), t.Topic.Partitions
		} else if partitions, err = p.sideTopic(ctx, m.Topic); err != nil {
			return err
		}
		if m.Hash != nil {
			record.Partition = max(*m.Hash%partitions, -(*m.Hash % partitions))
		} else if m.Key != nil {
			record.Partition = int32(p.byKey.Partition(record, int(partitions)))
		}
		if size := len(m.Value); size > int(p.cfg.LargeRecords.Limit) {
			return fmt.Errorf("a record for %s has %d bytes, and large_records.limit is %s; raise the limit or exclude the large column", record.Topic, size, p.cfg.LargeRecords.Limit)
		}
		if m.Topic == "" {
			t.Progress.Sequences[record.Partition]++
		}
		if err := p.sendAnySize(ctx, record); err != nil {
			return err
		}
	}
	return nil
}

// heartbeat sends Debezium's, if one is due.
func (p *Producer) heartbeat(ctx context.Context) error {
	if interval := time.Duration(p.cfg.Debezium.Heartbeat); interval == 0 || time.Since(p.lastHeartbeat) < interval {
		return nil
	}
	p.lastHeartbeat = time.Now()
	return p.deliver(ctx, nil, nil, p.debezium.Heartbeat(p.lastHeartbeat))
}
