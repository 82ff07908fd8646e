package handler

import (
	"context"
	"errors"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/format/native"
	"github.com/binwake/binwake/internal/format/plain"
	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/kafka/largerecord"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/budget"
)

// What an entry and each of its values take once they are decoded, beside their text.
const entryBytes, valueBytes = 400, 24

// decoder reads the records of one batch.
type decoder struct {
	blobs    largerecord.Store
	compat   format.Format
	format   format.Decoder
	budget   budget.Budget
	multiple budget.Multiple
	entries  []format.Entry // the last record's, kept for their room
	bytes    int            // about what the decoded records take
}

// newDecoder reads native records unless the handler has another format.
func (h *Handler) newDecoder() *decoder {
	d := &decoder{
		blobs: h.Blobs, compat: h.Compat, format: &native.Decoder{},
		budget: budget.OfProcess(), multiple: h.recordMultiple(),
	}
	if h.Compat != nil {
		d.format = h.Compat.NewDecoder()
	}
	return d
}

// malformedError marks a record that could not be read.
type malformedError struct{ error }

func (e malformedError) Unwrap() error { return e.error }

func isMalformed(err error) bool { return errors.As(err, new(malformedError)) }

// decode appends a record's entries. It fails only for what a retry may cure; a record that is
// at fault yields one entry with Err.
func (d *decoder) decode(ctx context.Context, into []sink.Record, raw *event.Record) ([]sink.Record, error) {
	plainTopic, isPlain := d.compat.(*plain.Records)
	if pointer, ok := largerecord.PointerIn(raw.Value); ok && !isPlain {
		return d.decodeLarge(ctx, into, raw, pointer)
	}
	key := raw.Key
	if isPlain && plainTopic.Key == plain.KeyOffset {
		key = plain.OffsetKey(raw.Topic, raw.Partition, raw.Offset)
	}
	var err error
	d.entries, err = d.format.Decode(ctx, d.entries[:0], key, raw.Value)
	return d.appendEntries(into, raw, len(raw.Value), d.entries, err)
}

// appendEntries appends what a format's decoder has made of a value of some size.
func (d *decoder) appendEntries(
	into []sink.Record, raw *event.Record, size int, entries []format.Entry, err error,
) ([]sink.Record, error) {
	if format.IsTemporary(err) {
		return nil, err
	}
	d.bytes += size
	if err != nil {
		return append(into, malformed(raw, entries, err)), nil
	}
	for i := range entries {
		into = append(into, sink.Record{Entry: entries[i], Raw: raw, Index: i})
		d.bytes += entryBytes + valueBytes*(len(entries[i].Row.Values)+len(entries[i].Before.Values))
	}
	return into, nil
}

// malformed is the entry of a record that is at fault. It keeps the stamp if that could be read, so
// that the sink finds no gap in the sequence, and the key of a row that the source has, so that no sweep deletes that.
func malformed(raw *event.Record, partial []format.Entry, err error) sink.Record {
	record := sink.Record{Raw: raw, Err: malformedError{err}}
	if len(partial) > 0 {
		record.Stamp = partial[0].Stamp
		record.Sinks = partial[0].Sinks
		if record.Stamp.Stream != 0 && partial[0].Op != change.Delete {
			record.Key = partial[0].Key
			record.ReadValue = partial[0].ReadValue
		}
		if errors.Is(err, format.ErrTruncate) {
			record.Table = partial[0].Table // on a shared topic, it is no concern of other tables
		}
	}
	return record
}
