package sink

import (
	"context"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
)

// Progress is how far a sink has got with one route. Both kinds of bookkeeping, sqlsink and ledger,
// store one and follow its rules, which touch no server.
type Progress struct {
	// Stream identifies the life of the topic that the cursors and versions belong to. It is 0 for
	// another tool's records.
	Stream int64 `json:"stream,omitempty"`
	// Version and Definition are those of the last marker that ran, and Dropped says that it was a drop.
	Version    int64         `json:"version,omitempty"`
	Definition *change.Table `json:"definition,omitempty"`
	Dropped    bool          `json:"dropped,omitempty"`
	// MinVersion is the last version whose marker changed or removed rows. That marker will not run
	// again, so a replayed record from before it cannot be applied.
	MinVersion int64            `json:"settled,omitempty"`
	Cursors    map[int32]Cursor `json:"cursors,omitempty"`
	TargetState
}

// Cursor is how far a sink has read one partition.
type Cursor struct {
	// Next is the fence: records below this offset were dealt with.
	Next int64 `json:"next"`
	// Sequence is that of the last stamped record, and Version the highest that any had.
	Sequence int64 `json:"sequence"`
	Version  int64 `json:"version"`
	// Timestamp is the newest of any record.
	Timestamp int64 `json:"timestamp"`
}

// UnknownSequence is a Cursor's Sequence after a rewind: the next record may have any.
const UnknownSequence = -1

// Reasons for a divergence that commands give too.
const (
	LostReason = "records are missing: they expired before this sink read them, " +
		"or the target was restored from a backup"
	AheadReason = "the target has applied records that capture does not know, " +
		"as data_dir or Kafka is an older copy or another one, so the sink applies nothing"
)

// ErrUnknownAction refuses a marker that only a later release can run.
var ErrUnknownAction = problem.Errorf("upgrade the sink", "this binwake does not know the action")

// NewestStream returns the highest stream among the route's and some records'. If that is not
// Stream, the topic or capture's state was created again, and the route has to enter it.
func (p *Progress) NewestStream(records []Record) int64 {
	newest := p.Stream
	for i := range records {
		newest = max(newest, records[i].Stamp.Stream)
	}
	return newest
}

// EnterStream starts counting offsets and versions again. A route that knew an earlier stream may
// have missed changes between the two, so it is marked as diverged.
func (p *Progress) EnterStream(stream int64) {
	knewOne := p.Stream != 0
	p.Stream = stream
	p.restart()
	if p.Halted() { // only the old stream could not be trusted
		p.Diverged.Kind = problem.RecordsLost
	}
	if knewOne {
		p.Diverge(Divergence{
			Kind:   problem.RecordsLost,
			Reason: "the topic or capture's state was created again, so changes may be missing",
		})
	}
}

// restart forgets all that is counted in offsets or versions. Definition stays, since the target
// still has the table that it describes.
func (p *Progress) restart() {
	*p = Progress{Stream: p.Stream, Definition: p.Definition, Cursors: map[int32]Cursor{}, TargetState: p.TargetState}
	p.Held = nil
	p.CompactedThrough = 0
	p.Accepted.LostBefore = nil
	p.Accepted.OverwriteUntil = min(p.Accepted.OverwriteUntil, 1) // if it is set, the first resync ends it
	if p.Diverged != nil {
		p.Diverged.Through = 0
		p.Diverged.Gap = nil
	}
}

// Rewind lets records be applied again: from the given offsets, or from scratch if there are none.
// It renews the token, so that the replay carries out no earlier order to prune.
func (p *Progress) Rewind(offsets map[int32]int64) {
	p.renewToken()
	for partition, offset := range offsets {
		if cursor, ok := p.Cursors[partition]; ok && offset < cursor.Next {
			cursor.Next = offset
			cursor.Sequence = UnknownSequence
			p.Cursors[partition] = cursor
		}
	}
	if offsets != nil {
		return
	}
	p.restart()
	// A replay from scratch finds every loss again by itself, but has no way to remove extra rows.
	// Nor does it miss another program's records that are gone.
	if p.Diverged != nil && !p.Diverged.Extra && !p.Diverged.Expired {
		p.Diverged = nil
	}
}

// Recreated reports whether a record comes from a topic that was created again with no new stream.
// Another tool's records name no stream, so the only sign is a record that is below the fence, and
// yet newer than every record seen.
func (p *Progress) Recreated(r *Record) bool { return p.recreatedSince(p.Cursors[r.Raw.Partition], r) }

func (p *Progress) recreatedSince(c Cursor, r *Record) bool {
	return p.Stream == 0 && r.Raw.Offset < c.Next && r.Raw.Timestamp > c.Timestamp
}

// Unapplied is the fence. It returns those of a batch's records that were not dealt with before.
func (p *Progress) Unapplied(records []Record) []*Record {
	unapplied := make([]*Record, 0, len(records))
	var cursor Cursor
	for i := range records {
		r := &records[i]
		if i == 0 || r.Raw.Partition != records[i-1].Raw.Partition {
			cursor = p.Cursors[r.Raw.Partition]
		}
		if r.Stamp.Stream != 0 && r.Stamp.Stream < p.Stream {
			continue
		}
		if p.recreatedSince(cursor, r) {
			cursor = Cursor{}
		}
		if r.Raw.Offset >= cursor.Next {
			unapplied = append(unapplied, r)
		}
	}
	return unapplied
}

// NoteFork halts the route, and reports that it did, if a record of its stream is newer than all that
// it has seen and yet stands before some of them. The topic was then restored and written again, so
// its offsets and versions no longer mean what the bookkeeping says.
func (p *Progress) NoteFork(records []Record) bool {
	if p.Stream == 0 || p.Halted() {
		return false
	}
	for i := range records {
		r := &records[i]
		c := p.Cursors[r.Raw.Partition]
		earlier := r.Raw.Offset < c.Next || r.Stamp.Version < c.Version
		if earlier && r.Raw.Timestamp > c.Timestamp && r.Stamp.Stream == p.Stream {
			p.Diverge(Divergence{Kind: problem.OutOfOrder, Reason: AheadReason})
			return true
		}
	}
	return false
}

// Pass moves the fences past some unapplied records of a batch. It notes any records that are missing
// before them, and reports whether that changed the TargetState. A sequence that goes back is no
// gap: capture sends again what it had not committed.
func (p *Progress) Pass(ctx context.Context, batch *Batch, records []*Record) (noted bool, err error) {
	for len(records) > 0 {
		partition := records[0].Raw.Partition
		c := p.Cursors[partition]
		for ; len(records) > 0 && records[0].Raw.Partition == partition; records = records[1:] {
			r := records[0]
			if r.Stamp.Sequence > c.Sequence+1 && c.Sequence != UnknownSequence {
				changed, err := p.noteGap(ctx, batch, c.Next, r)
				if err != nil {
					return noted, err
				}
				noted = noted || changed
			}
			if r.Stamp.Compacted && p.noteReplaced(r) {
				noted = true
			}
			if batch.Gap != nil && r.Raw.Offset > c.Next {
				changed, err := p.noteForeignGap(ctx, batch, c.Next, r)
				if err != nil {
					return noted, err
				}
				noted = noted || changed
			}
			c.pass(r)
		}
		p.Cursors[partition] = c
	}
	return noted, nil
}

func (c *Cursor) pass(r *Record) {
	if r.Stamp.Sequence > 0 {
		c.Sequence = r.Stamp.Sequence
	}
	c.Next = r.Raw.Offset + 1
	c.Version = max(c.Version, r.Stamp.Version)
	c.Timestamp = max(c.Timestamp, r.Raw.Timestamp)
}

// noteGap notes that the records between an offset and a record are missing. On a compacted topic
// that is no loss, if later records of the same keys have replaced them.
func (p *Progress) noteGap(ctx context.Context, batch *Batch, from int64, r *Record) (changed bool, err error) {
	// The highest version that the missing records can have had.
	through := r.Stamp.Version
	if r.Marker != nil && !r.Marker.Repeated {
		through--
	}
	if r.Stamp.Compacted {
		missed, err := batch.Missed(ctx, from, r.Raw)
		if err != nil {
			return false, err
		}
		if !missed {
			return p.noteCompaction(through), nil
		}
	}
	p.Diverge(Divergence{Kind: problem.RecordsLost, Reason: LostReason, Through: through, Gap: &Gap{r.Raw.Partition, from}})
	return true, nil
}

// clockSlack is how far capture's clock may be ahead of a sink's.
const clockSlack = time.Minute

// noteCompaction notes that later records have replaced some unread ones, and reports whether that changed anything.
func (p *Progress) noteCompaction(through int64) (changed bool) {
	changed = through > p.CompactedThrough
	p.CompactedThrough = max(p.CompactedThrough, through)
	if needed := time.Now().Add(clockSlack); p.CompactedBefore < needed.UnixMilli() {
		p.CompactedBefore = needed.Add(clockSlack).UnixMilli() // with room, as each change takes all of a route's locks
		return true
	}
	return changed
}

// noteReplaced has the table read again, and reports so, if a row that was read for other sinks may
// have taken the place of a change that this one never saw.
func (p *Progress) noteReplaced(r *Record) bool {
	forOthers := r.Op == change.Withheld && len(r.Sinks) > 0
	if !forOthers || r.Raw.Timestamp > p.CompactedBefore {
		return false
	}
	if d := p.Diverged; d != nil && d.Unfilled && d.Through >= r.Stamp.Version {
		return false
	}
	p.Diverge(Divergence{
		Kind:     problem.RecordsLost,
		Reason:   "compaction may have replaced unread changes with rows that were read for another sink",
		Through:  r.Stamp.Version,
		Unfilled: true,
	})
	return true
}

// IsObsolete reports whether a record is a change from before MinVersion, which has to be left out.
func (p *Progress) IsObsolete(r *Record) bool {
	return r.Marker == nil && r.Op != change.Withheld && r.Stamp.Version != 0 && r.Stamp.Version < p.MinVersion
}

// NoteObsolete notes that such a record was left out.
func (p *Progress) NoteObsolete() {
	p.Diverge(Divergence{
		Kind:    problem.RecordsLost,
		Reason:  "records from before a schema change, truncate or prune arrived after it, and were left out",
		Through: p.Version,
	})
}

// IsDue is the barrier. It reports whether no partition can still bring a record from before a
// marker. A marker without a table stands in for one that was lost.
func (p *Progress) IsDue(marker *change.Marker) bool {
	if marker.Table == nil { // it does not say how many partitions there are, so all that are known count
		for _, cursor := range p.Cursors {
			if cursor.Version < marker.Version {
				return false
			}
		}
	}
	for partition := range marker.Partitions {
		if p.Cursors[partition].Version < marker.Version {
			return marker.Version == 1 // nothing comes before the first
		}
	}
	return true
}

// Advance notes that a marker has run.
func (p *Progress) Advance(marker *change.Marker) {
	p.Version = marker.Version
	if marker.Table != nil {
		p.Definition = marker.Table
		p.Dropped = marker.Action == change.Drop
	}
}

// Status returns the part of a route's status that a Progress knows.
func (p *Progress) Status(sinkName string, table change.Name, o Ownership) Status {
	return Status{
		Sink: sinkName, Table: table, TargetState: p.TargetState, Ownership: o,
		Stream: p.Stream, Version: p.Version, Cursors: p.Cursors, Dropped: p.Dropped,
	}
}
