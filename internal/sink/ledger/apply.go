package ledger

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/binwake/binwake/internal/sink"
)

// errOvertaken makes the batch come again, to be judged by the new book.
var errOvertaken = errors.New("a replay or a new stream began while the batch was written; it is tried again")

// run is one batch on its way.
type run struct {
	*Sink
	batch  *sink.Batch
	result sink.Result
}

// Apply implements sink.Sink.
func (s *Sink) Apply(ctx context.Context, batch *sink.Batch) (sink.Result, error) {
	r := &run{Sink: s, batch: batch}
	if batch.Unfenced {
		err := r.applyUnfenced(ctx)
		return r.result, s.named(err)
	}
	err := r.apply(ctx)
	if errors.Is(err, ErrLost) {
		if err = r.replaceLost(ctx); err == nil {
			r.result = sink.Result{}
			err = r.apply(ctx)
		}
	}
	if err = s.named(err); err != nil && !errors.Is(err, errOvertaken) && !errors.Is(err, context.Canceled) {
		r.noteFailure(ctx, err)
	}
	return r.result, err
}

func (r *run) apply(ctx context.Context) error {
	planned, err := r.update(ctx, r.batch.Route, func(b *book) error { return r.prepare(ctx, b) })
	if err != nil {
		return err
	}
	records := r.fresh(planned)
	r.result.Skipped += len(r.batch.Records) - len(records)
	if err := r.write(ctx, planned, records); err != nil {
		return err
	}
	b, err := r.update(ctx, r.batch.Route, func(b *book) error {
		if b.Era == planned.Era {
			r.pass(b)
		} else if b.Stream != planned.Stream && len(records) > 0 {
			b.diverge(sink.Drift{Reason: "rows of an earlier stream were written after the new one began", Through: b.reached()})
		}
		return nil
	})
	if err != nil {
		return err
	}
	if b.Era != planned.Era {
		return errOvertaken
	}
	return r.advance(ctx, b)
}

// prepare puts in the book what must be there before a row is written: the era, and the markers.
func (r *run) prepare(ctx context.Context, b *book) error {
	newest, recreated := b.Stream, false
	for i := range r.batch.Records {
		record := &r.batch.Records[i]
		c := sink.Cursor(b.Cursors[record.Raw.Partition])
		newest, recreated = max(newest, record.Stamp.Stream), recreated || record.Raw.Offset < c.Next && !c.Behind(record, b.Stream)
	}
	switch old := b.Stream; {
	case newest > old:
		if b.startAfresh(newest); old != 0 {
			b.diverge(sink.Drift{Reason: "the topic or capture's state was created again, so changes may be missing"})
		}
		recreated = true
	case recreated:
		b.startAfresh(0)
	}
	if recreated || b.Era == 0 {
		if err := r.openEra(ctx, r.batch.Route, b); err != nil {
			return err
		}
	}
	for _, record := range r.fresh(b) {
		if record.Marker != nil {
			b.expect(record.Marker)
		}
	}
	return nil
}

// fresh returns the records that were not dealt with before.
func (r *run) fresh(b *book) []*sink.Record {
	records := make([]*sink.Record, 0, len(r.batch.Records))
	for i := range r.batch.Records {
		record := &r.batch.Records[i]
		if stream := record.Stamp.Stream; (stream == 0 || stream == b.Stream) && record.Raw.Offset >= b.Cursors[record.Raw.Partition].Next {
			records = append(records, record)
		}
	}
	return records
}

// obsolete reports whether a row was replayed from before a marker that cannot act on it again.
func (b *book) obsolete(record *sink.Record) bool {
	return record.Marker == nil && record.Stamp.Version != 0 && record.Stamp.Version < b.Settled
}

// pass moves the fences, and notices what retention or a restored backup took.
func (r *run) pass(b *book) {
	for _, record := range r.fresh(b) {
		c := sink.Cursor(b.Cursors[record.Raw.Partition])
		if through := c.Pass(record); through >= 0 {
			b.diverge(sink.Drift{Reason: "records are missing: they expired before this sink read them, or the target was restored from a backup", Through: through})
		}
		if b.Cursors[record.Raw.Partition] = cursor(c); b.obsolete(record) {
			b.diverge(sink.Drift{Reason: "records from before a schema change, truncate or prune arrived after it, and were left out", Through: b.Version})
		}
	}
	b.LastError = ""
}

// write hands the target the rows among some records, and rejects those that are at fault.
func (r *run) write(ctx context.Context, b *book, records []*sink.Record) (err error) {
	rows := make([]Row, 0, len(records))
	var reader rowReader
	for _, record := range records {
		if record.Marker != nil || record.Err != nil {
			continue
		}
		row := Row{Record: record, Stream: b.Stream, Version: record.Stamp.Version}
		if record.Stamp.Stream == 0 {
			row.Version = b.reached()
		}
		definition := cmp.Or(record.Definition, b.definitionAt(row.Version))
		if r.cfg.Skips(record.Op) || b.obsolete(record) || definition != nil && len(definition.Key) == 0 && r.target.NeedsKey() {
			r.result.Skipped++ // Status reports the last two
			continue
		}
		if !r.batch.Unfenced {
			if row.Rank, err = b.rank(row.Version, record.Raw.Offset); err != nil {
				return err
			}
		}
		if record.Err = reader.read(&row, definition); record.Err == nil {
			rows = append(rows, row)
		}
	}
	written, err := r.target.Write(ctx, r.batch.Route, rows, !r.batch.Unfenced)
	if r.result.Add(written); err != nil {
		return err
	}
	var rejected []sink.Record
	for _, record := range records {
		if record.Err != nil {
			rejected = append(rejected, *record)
		}
	}
	if r.result.Rejected += len(rejected); len(rejected) == 0 {
		return nil
	}
	return r.batch.Reject(ctx, rejected)
}

// applyUnfenced is for sample events: with no bookkeeping, markers only define the table.
func (r *run) applyUnfenced(ctx context.Context) error {
	b, records := &book{}, make([]*sink.Record, len(r.batch.Records))
	for i := range records {
		records[i] = &r.batch.Records[i]
		if b.Stream = max(b.Stream, records[i].Stamp.Stream); records[i].Marker != nil {
			b.expect(records[i].Marker)
			r.result.Markers++
		}
	}
	return r.write(ctx, b, records)
}

// replaceLost says that the rows are gone before it makes room for new ones, which hides the loss.
func (r *run) replaceLost(ctx context.Context) error {
	_, err := r.update(ctx, r.batch.Route, func(b *book) error {
		b.diverge(sink.Drift{Reason: ErrLost.Error(), Through: b.reached()})
		return nil
	})
	if err == nil {
		_, err = r.update(ctx, r.batch.Route, func(b *book) error { return r.openEra(ctx, r.batch.Route, b) })
	}
	return err
}

// noteFailure leaves an error for Status, if the store still answers.
func (r *run) noteFailure(ctx context.Context, failure error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 800*time.Millisecond)
	defer cancel()
	_, _ = r.update(ctx, r.batch.Route, func(b *book) error {
		b.LastError = failure.Error()
		return nil
	})
}
