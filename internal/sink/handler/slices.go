package handler

import (
	"context"
	"iter"
	"slices"

	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/kafka/largerecord"
	"github.com/binwake/binwake/internal/sink"
)

// leastSlice is the fewest records that are worth a transaction of their own.
const leastSlice = 500

// applySlices has the sink begin on a large batch while it is decoded. What that leaves stays in the batch.
func (i *invocation) applySlices(ctx context.Context) {
	slicer, ok := i.Sink.(sink.Slicer)
	records := len(i.rest)
	count := min(i.Config.Connections, records/leastSlice)
	// Another program's records need a look at the brokers, and large ones the memory of one at a time.
	if !ok || count < 2 || i.Compat != nil || i.NoBookkeeping || slices.ContainsFunc(i.rest, isPointer) {
		return
	}
	applied, result := slicer.ApplySlices(ctx, i.batch, i.decodeSlices(ctx, (records+count-1)/count))
	if applied == 0 {
		return
	}
	i.reply.Add(result)
	last := i.batch.Records[applied-1].Raw
	for at := range i.reply.Unapplied {
		if &i.reply.Unapplied[at] == last {
			i.reply.Unapplied = i.reply.Unapplied[at+1:]
			break
		}
	}
	i.batch.Records = i.batch.Records[applied:]
}

func isPointer(record event.Record) bool {
	_, ok := largerecord.PointerIn(record.Value)
	return ok
}

// decodeSlices decodes the batch, and yields its records so many at a time. It ends at an error, which apply then meets again.
func (i *invocation) decodeSlices(ctx context.Context, size int) iter.Seq[[]sink.Record] {
	return func(yield func([]sink.Record) bool) {
		for i.hasRoom() {
			start := len(i.batch.Records)
			for len(i.batch.Records) < start+size && i.hasRoom() {
				if i.decodeNext(ctx) != nil {
					return
				}
			}
			if slice := slices.Clip(i.batch.Records[start:]); len(slice) == 0 || !yield(slice) {
				return
			}
		}
	}
}
