package ledger

import (
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/sink"
)

// No marker says when another program's keys move to other partitions, where offsets start again. So the ranks
// of its records hold a clock in place of the layout and the offset. It rises with each offset of a partition,
// and keeps up with the records' times, which order the changes to a key across partitions.

const (
	clockBits = layoutBits + offsetBits
	// tickBits is the room for the offsets of one millisecond.
	tickBits = 8
	// lastTime is in the year 2109, and leaves room for any offset. A later time counts for nothing.
	lastTime = (1<<clockBits - 1<<offsetBits) >> tickBits
)

// clocks holds each partition's clock at the offset before its fence.
type clocks map[int32]int64

// ranksByClock holds for the stores that keep one document for each key.
func (r *run) ranksByClock() bool {
	return r.cfg.Sourceless && r.cfg.Can.PlainTopics == config.AsDocuments && !r.batch.NoBookkeeping
}

// eachClock visits some unapplied records, each with its clock.
func (st *state) eachClock(records []*sink.Record, visit func(record *sink.Record, clock int64)) {
	var clock, next int64
	for i, record := range records {
		raw := record.Raw
		if i == 0 || raw.Partition != records[i-1].Raw.Partition {
			clock = st.Clocks[raw.Partition]
			next = st.Cursors[raw.Partition].Next
		}
		clock = max(clock+raw.Offset+1-next, raw.Offset)
		if raw.Timestamp > 0 && raw.Timestamp < lastTime {
			clock = max(clock, raw.Timestamp<<tickBits)
		}
		next = raw.Offset + 1
		visit(record, clock)
	}
}

// rankByClock gives their ranks to the rows that were made of some of the records.
func (st *state) rankByClock(records []*sink.Record, rows []Row) {
	st.eachClock(records, func(record *sink.Record, clock int64) {
		if len(rows) > 0 && rows[0].Record == record {
			rows[0].Rank = Rank((st.Generation<<clockBits | clock) << spareBits)
			rows = rows[1:]
		}
	})
}

// passClocks has to come before the fences pass the same records.
func (st *state) passClocks(records []*sink.Record) {
	if st.Clocks == nil {
		st.Clocks = clocks{}
	}
	st.eachClock(records, func(record *sink.Record, clock int64) { st.Clocks[record.Raw.Partition] = clock })
}
