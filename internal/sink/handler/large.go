package handler

import (
	"context"
	"errors"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/format/native"
	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/kafka/largerecord"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/budget"
)

// Weigher is a sink's settings, if a record is known to take less than budget.Costly on its way to that sink.
type Weigher interface{ RecordMultiple() budget.Multiple }

func (h *Handler) recordMultiple() budget.Multiple {
	weigher, ok := h.Config.Settings.(Weigher)
	if !ok || h.Compat != nil { // only the native decoder is sparing with copies
		return budget.Costly
	}
	return weigher.RecordMultiple()
}

// decodeLarge is decode for a pointer. Its record gets a decoder of its own, since a decoder holds
// on to the last record that it has read.
func (d *decoder) decodeLarge(
	ctx context.Context, into []sink.Record, raw *event.Record, pointer largerecord.Pointer,
) ([]sink.Record, error) {
	var value []byte
	var err error
	refusal := d.budget.Check("the record", pointer.Size, d.multiple)
	if refusal == nil {
		d.budget.MakeRoom(pointer.Size)
		value, err = pointer.Fetch(ctx, d.blobs)
	} else {
		value, err = pointer.FetchEnd(ctx, d.blobs, native.EndBytes)
	}
	switch {
	case errors.Is(err, largerecord.ErrLost):
		return append(into, malformed(raw, nil, err)), nil
	case err != nil:
		return nil, err
	case refusal != nil:
		return d.decodeOversized(ctx, into, raw, value, refusal)
	}
	var own format.Decoder = &native.Decoder{InPlace: true}
	if d.compat != nil {
		own = d.compat.NewDecoder()
	}
	entries, err := own.Decode(ctx, nil, raw.Key, value)
	return d.appendEntries(into, raw, len(value), entries, err)
}

// decodeOversized makes what it can of a record that the function has no room for, from its value's end.
// A delete needs only its key. Any other change becomes a dead letter, which leaves no gap in the sequence.
func (d *decoder) decodeOversized(
	ctx context.Context, into []sink.Record, raw *event.Record, end []byte, refusal *problem.Problem,
) ([]sink.Record, error) {
	if native.IsMarkerKey(raw.Key) {
		return nil, refusal // no row can be applied without it
	}
	refusal.Cure += "; then run binwake dlq retry"
	entry, err := native.ReadEnd(end)
	if err != nil || d.compat != nil {
		return append(into, sink.Record{Raw: raw, Err: refusal}), nil //nolint:nilerr // the record is refused either way
	}
	value := native.DeleteOf(raw.Key, &entry, time.UnixMilli(raw.Timestamp))
	entries, err := d.format.Decode(ctx, nil, raw.Key, value)
	if entry.Op == change.Delete && len(raw.Key) > 0 {
		return d.appendEntries(into, raw, len(value), entries, err)
	}
	refused := format.Entry{Table: entry.Table, Stamp: entry.Stamp, Sinks: entry.Sinks}
	if err == nil { // by its key, a sweep spares the row
		refused.Key = entries[0].Key
		refused.ReadValue = entries[0].ReadValue
	}
	return append(into, sink.Record{Entry: refused, Raw: raw, Err: refusal}), nil
}
