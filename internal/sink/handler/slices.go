package handler

import (
	"context"
	"iter"
	"slices"

	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/sink"
)

// leastSlice is the fewest records that are worth a transaction of their own.
const leastSlice = 500

// applySlices has the sink begin on a large batch while it is decoded. What that leaves stays in the batch.
func (i *invocation) applySlices(ctx context.Context) {
	slicer, ok := i.Sink.(sink.Slicer)
	records := len(i.reply.Unapplied)
	count := min(i.Config.Connections, records/leastSlice)
	// Another program's records need a look at the brokers, and large ones the memory of one at a time.
	if !ok || count < 2 || i.Compat != nil || i.NoBookkeeping || slices.ContainsFunc(i.rest, isLarge) {
		return
	}
	applied, result := slicer.ApplySlices(ctx, i.batch, i.slices(ctx, (records+count-1)/count))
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

func isLarge(record event.Record) bool { return isPointer(&record) }

// slices decodes the batch, and yields its records so many at a time. It ends at an error, which apply then meets again.
func (i *invocation) slices(ctx context.Context, size int) iter.Seq[[]sink.Record] {
	return func(yield func([]sink.Record) bool) {
		for start := 0; ; {
			for len(i.batch.Records) < start+size && i.hasRoom() {
				if i.decodeNext(ctx) != nil {
					return
				}
			}
			end := min(start+size, len(i.batch.Records))
			if end == start || !yield(i.batch.Records[start:end:end]) {
				return
			}
			start = end
		}
	}
}
