package publish

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/kafka/largerecord"
)

// Pending is how many bytes were sent since the last commit.
func (p *Producer) Pending() int { return p.pending }

// InFlight is how many of those bytes only a commit is sure to free. On the embedded broker all of them count,
// as its room is measured at each commit.
func (p *Producer) InFlight() int {
	if p.cluster.Embedded() {
		return p.pending
	}
	return p.pending - int(p.arrived.Load())
}

// weight is about the memory that a buffered record takes.
func weight(record *kgo.Record) int {
	const overhead = 200
	return overhead + len(record.Key) + len(record.Value)
}

func (p *Producer) partitionByKey(record *kgo.Record, partitions int32) int32 {
	return int32(p.byKey.Partition(record, int(partitions)))
}

// sendAnySize is the way out for a record of any format. One that is too large for Kafka goes as a pointer.
func (p *Producer) sendAnySize(ctx context.Context, record *kgo.Record) (err error) {
	if len(record.Key)+len(record.Value) > largerecord.Threshold && p.output == nil {
		record.Value, err = largerecord.Offload(ctx, p.largeRecords, record.Topic, record.Value)
		if err != nil {
			return err
		}
	}
	p.send(record)
	return nil
}

// send only buffers a record. The next commit hears whether it arrived.
func (p *Producer) send(record *kgo.Record) {
	p.pending += weight(record)
	if p.output == nil {
		p.gather(record)
	} else if record.Value != nil {
		p.output.write(record.Topic, record.Value)
	}
}

func (p *Producer) acknowledged(record *kgo.Record, err error) {
	if err != nil {
		p.failure.CompareAndSwap(nil, &recordError{record.Topic, err})
		return
	}
	p.arrived.Add(int64(weight(record)))
}

func (p *Producer) flush(ctx context.Context) error {
	if p.output != nil {
		return p.output.flush(ctx)
	}
	p.SendGathered()
	if err := p.writers.flush(ctx); err != nil {
		return err
	}
	if failure := p.failure.Load(); failure != nil {
		return failure
	}
	return nil
}

// Commit makes the records sent so far and the changes to the state durable together.
func (p *Producer) Commit(ctx context.Context, changes checkpoint.Entries) error {
	if err := p.heartbeat(ctx); err != nil {
		return err
	}
	return p.CommitState(ctx, changes)
}

// CommitState is Commit without a heartbeat, which could be the very record that the broker refuses.
func (p *Producer) CommitState(ctx context.Context, changes checkpoint.Entries) error {
	return p.call(ctx, "committing", func(ctx context.Context) error {
		if !p.cluster.Embedded() {
			for key, value := range changes.Records(p.committed) {
				p.send(&kgo.Record{Topic: p.cluster.StateTopic(), Key: []byte(key), Value: value})
			}
		}
		if err := p.flush(ctx); err != nil {
			return err
		}
		p.committed.Apply(changes)
		if p.cluster.Embedded() {
			return errors.Join(p.stateFile.Write(p.committed, changes), p.begin())
		}
		if err := p.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
			return err
		}
		return p.begin()
	})
}

// Abort withdraws the records since the last commit, from consumers that read only what is committed.
func (p *Producer) Abort(ctx context.Context) error {
	p.open = transaction{}
	return p.call(ctx, "aborting", func(ctx context.Context) error {
		if err := p.flush(ctx); err != nil || p.cluster.Embedded() {
			return err
		}
		if err := p.client.EndTransaction(ctx, kgo.TryAbort); err != nil {
			return err
		}
		return p.begin()
	})
}

func (p *Producer) begin() error {
	p.pending = 0
	p.arrived.Store(0)
	if p.cluster.Embedded() {
		return nil
	}
	return p.client.BeginTransaction()
}
