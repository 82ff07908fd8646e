package handler

import (
	"context"
	"time"

	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/kafka/largerecord"
	"github.com/binwake/binwake/internal/sink"
)

// rollbackTime is how long before the deadline work stops, so that the target hears of it.
const rollbackTime = time.Second

// invocation is one event on its way.
type invocation struct {
	*Handler
	decoder *decoder
	reply   Reply
	batch   *sink.Batch    // the next, as far as it is decoded
	rest    []event.Record // what is not decoded yet
}

func (h *Handler) apply(ctx context.Context, payload []byte) (Reply, error) {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-rollbackTime))
		defer cancel()
	}
	e, err := event.Parse(payload)
	if err != nil {
		return Reply{}, err
	}
	i := &invocation{Handler: h, rest: e.Records}
	i.reply.Records = len(e.Records)
	for i.nextBatch(); i.batch != nil; i.nextBatch() {
		if err := i.checkView(i.batch.Topic); err != nil {
			return i.reply, err
		}
		i.applySlices(ctx)
		for i.hasRoom() {
			if err := i.decodeNext(ctx); err != nil {
				return i.reply, err
			}
		}
		if len(i.batch.Records) == 0 {
			continue
		}
		if i.asksBrokers() {
			if err := i.checkForeign(ctx); err != nil {
				return i.reply, err
			}
		}
		result, err := i.Sink.Apply(ctx, i.batch)
		i.reply.Add(result)
		if err != nil {
			return i.reply, err
		}
	}
	i.Log.Debug("applied a batch", "table", i.Table.String(), "records", i.reply.Records,
		"upserted", i.reply.Upserted, "deleted", i.reply.Deleted, "parked", i.reply.Parked)
	return i.reply, nil
}

// nextBatch starts a batch of the next record's topic, if there is a record.
func (i *invocation) nextBatch() {
	if len(i.rest) == 0 {
		i.batch = nil
		i.reply.Unapplied = nil
		return
	}
	i.decoder = i.newDecoder()
	i.batch = i.newBatch(i.rest[0].Topic, i.decoder)
	i.batch.Records = make([]sink.Record, 0, len(i.rest))
	i.reply.Unapplied = i.rest
}

// hasRoom reports whether the next record belongs in the batch. One that is larger than a batch goes alone.
func (i *invocation) hasRoom() bool {
	if len(i.rest) == 0 || i.rest[0].Topic != i.batch.Topic {
		return false
	}
	taken := i.decoder.bytes
	return taken == 0 || largerecord.SizeOf(i.rest[0].Value) <= i.decoder.budget.Batch()-taken
}

// decodeNext adds the next record to the batch, unless it is another table's. An error changes nothing.
func (i *invocation) decodeNext(ctx context.Context) error {
	start := len(i.batch.Records)
	records, err := i.decoder.decode(ctx, i.batch.Records, &i.rest[0])
	if err != nil {
		return err
	}
	isOthers := len(records) > start && isAnothers(records[start].Table, i.Table)
	if i.asksBrokers() && (isOthers || len(records) == start) {
		records = append(records[:start], i.passOverOthers(&i.rest[0], records[start:]))
	} else if isOthers {
		records = records[:start]
		i.reply.Skipped++
	}
	if len(records) > start {
		passOverIfForOthers(&records[start], i.Config.Name)
	}
	if len(records) > start && i.Cutoff.Covers(records[start].Stamp) {
		if err := i.decoder.withhold(ctx, &records[start], i.Cutoff); err != nil {
			return err
		}
	}
	i.batch.Records = records
	i.rest = i.rest[1:]
	return nil
}
