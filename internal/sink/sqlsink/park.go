package sqlsink

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/kafka/largerecord"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/budget"
)

// A row is parked for one of two reasons. It is ahead, if its version's marker has yet to run. Or it
// is blocked, if another row holds one of its unique values: the change that frees the value is then
// still on its way, on another partition. Parking lets the fence pass it, so that no partition waits.

// sliceRows is how many parked rows a drain takes per transaction, if they fit a page of the budget.
const sliceRows = 2000

func keyHash(record *sink.Record) []byte {
	digest := sha256.Sum256([]byte(identity(record)))
	return digest[:20]
}

// parkedAs is what a record is parked under. A history keeps every change, and reads them in their partitions' order.
func (r *Run) parkedAs(record *sink.Record) []byte {
	if !r.Config.History {
		return keyHash(record)
	}
	place := binary.BigEndian.AppendUint32(nil, uint32(record.Raw.Partition))
	place = binary.BigEndian.AppendUint64(place, uint64(record.Raw.Offset))
	return binary.BigEndian.AppendUint64(place, uint64(record.Index))
}

// parkAhead keeps the rows of a version whose marker has not run.
func (r *Run) parkAhead(ctx context.Context, version int64, records []*sink.Record) error {
	if err := r.expectMarker(ctx, version); err != nil {
		return err
	}
	// A table without a key is refused by its marker, and not row by row.
	records = slices.DeleteFunc(records, lacksKey)
	if r.Config.History {
		return r.park(ctx, version, records)
	}
	merged := r.merge(records)
	if err := r.contestAhead(ctx, version, merged, records); err != nil {
		return err
	}
	return r.park(ctx, version, merged)
}

// park keeps records of distinct keys for later. Each replaces an older change to its key.
func (r *Run) park(ctx context.Context, version int64, records []*sink.Record) error {
	if len(records) == 0 {
		return nil
	}
	if err := r.RequireAllLocks(); err != nil {
		return err
	}
	r.State.Waiting = true
	r.State.Draining = true
	r.result.Parked += len(records)
	rows := make([]ParkedRow, len(records))
	for i, record := range records {
		rows[i] = ParkedRow{Hash: r.parkedAs(record), Raw: record.Raw, Index: record.Index}
	}
	return r.session.Park(ctx, version, rows)
}

// unparkKeys drops the blocked changes that some newer records replace.
func (r *Run) unparkKeys(ctx context.Context, records []*sink.Record) error {
	if parked, err := r.session.HasParked(ctx, r.State.Version); err != nil || !parked {
		return err
	}
	hashes := make([][]byte, len(records))
	for i, record := range records {
		hashes[i] = keyHash(record)
	}
	return r.session.Unpark(ctx, r.State.Version, hashes)
}

// parked is some of the present version's parked rows.
type parked struct {
	records []*sink.Record
	// hashes holds what each is stored under. An ALTER may have changed its key since.
	hashes map[*sink.Record][]byte
	bytes  int
}

func (p *parked) add(record *sink.Record, hash []byte) {
	if p.hashes == nil {
		p.hashes = map[*sink.Record][]byte{}
	}
	p.records = append(p.records, record)
	p.hashes[record] = hash
	p.bytes += sizeOf(record.Raw)
}

// sizeOf is the bytes that a record holds on to once it is decoded: those of both of its rows.
func sizeOf(raw *event.Record) int { return len(raw.Key) + largerecord.SizeOf(raw.Value) }

// unpark drops some of the records in a slice of parked rows.
func (r *Run) unpark(ctx context.Context, slice *parked, records []*sink.Record) error {
	hashes := make([][]byte, len(records))
	for i, record := range records {
		hashes[i] = slice.hashes[record]
	}
	return r.session.Unpark(ctx, r.State.Version, hashes)
}

// eachParked calls visit, in a transaction, with every slice of the present version's parked rows.
func (r *Run) eachParked(ctx context.Context, visit func(*parked) error) error {
	after := []byte{}
	for limit := sliceRows; ; {
		slice, err := r.readParked(ctx, after, limit)
		if err != nil || len(slice.records) == 0 {
			return err
		}
		after = slice.hashes[slice.records[len(slice.records)-1]]
		limit = min(sliceRows, 2*len(slice.records)) // the target sends even the rows that do not fit
		// In the source's order, fewer rows block each other.
		slices.SortFunc(slice.records, func(a, b *sink.Record) int { return cmp.Compare(a.Raw.Offset, b.Raw.Offset) })
		if err := r.Transaction(ctx, func() error { return visit(slice) }); err != nil {
			return err
		}
	}
}

// readParked decodes the rows that follow a hash: as many as fit a page, or one that is larger.
func (r *Run) readParked(ctx context.Context, after []byte, limit int) (*parked, error) {
	var rows []ParkedRow
	room := budget.OfProcess().Page()
	err := r.session.ReadParked(ctx, r.State.Version, after, limit, func(row ParkedRow) {
		room -= sizeOf(row.Raw)
		if room >= 0 || len(rows) == 0 {
			rows = append(rows, row)
		}
	})
	if err != nil {
		return nil, err
	}
	slice := &parked{}
	for i := range rows {
		rows[i].Raw.Topic = r.Route.Topic
		entries, err := r.batch.Decode(ctx, rows[i].Raw)
		if err != nil {
			return nil, err
		}
		record := &entries[min(rows[i].Index, len(entries)-1)] // one that no longer decodes has a single entry
		r.alterParked(record)
		slice.add(record, rows[i].Hash)
	}
	return slice, nil
}

// drain writes those of the present version's parked rows that can be written now.
func (r *Run) drain(ctx context.Context) error {
	tangled := &parked{}
	room := budget.OfProcess().Tangle()
	err := r.eachParked(ctx, func(slice *parked) error {
		blocked, err := r.writeParked(ctx, slice.records)
		if err != nil {
			return err
		}
		for _, record := range blocked {
			if tangled.bytes+sizeOf(record.Raw) < room {
				tangled.add(record, slice.hashes[record])
			}
		}
		return r.unpark(ctx, slice, without(slice.records, blocked))
	})
	if err != nil || len(tangled.records) == 0 {
		return err
	}
	// A later slice may have freed some of them, and the others may block only each other.
	return r.Transaction(ctx, func() error {
		blocked, err := r.writeUntangling(ctx, tangled.records)
		if err != nil {
			return err
		}
		return r.unpark(ctx, tangled, without(tangled.records, blocked))
	})
}

// writeParked writes, skips or rejects parked records, and returns those that are still blocked.
func (r *Run) writeParked(ctx context.Context, records []*sink.Record) (blocked []*sink.Record, err error) {
	var wanted, unwritten []*sink.Record
	for _, record := range records {
		switch {
		case record.Err != nil:
			r.reject(record, record.Err)
			unwritten = append(unwritten, record)
		case r.Config.Skips(record.Op):
			unwritten = append(unwritten, record)
		default:
			wanted = append(wanted, record)
		}
	}
	if err := r.noteSeen(ctx, unwritten); err != nil {
		return nil, err
	}
	if r.Config.History {
		return r.writeScreened(ctx, r.merge(wanted), wanted)
	}
	return r.writeScreened(ctx, wanted, wanted)
}
