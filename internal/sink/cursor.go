package sink

// UnknownSequence is a Cursor's Sequence after a rewind: the next record may have any.
const UnknownSequence = -1

// Cursor is how far a sink has read one partition.
type Cursor struct {
	// Next is the fence: records below this offset were dealt with.
	Next int64
	// Sequence is that of the last stamped record, and Version the highest that any had.
	Sequence int64
	Version  int64
	// Timestamp is the newest of any record.
	Timestamp int64
}

// Behind reports whether a record is below the fence.
//
// Another tool's records name no stream. One of those that is below the fence, yet newer than
// every record seen, comes from a topic that was created again.
func (c Cursor) Behind(r *Record, stream int64) bool {
	return r.Raw.Offset < c.Next && (stream != 0 || r.Raw.Timestamp <= c.Timestamp)
}

// Pass moves the cursor past a record. If records before it are missing, it returns the highest
// version that they can have had, and otherwise -1. A sequence that goes back is no gap: capture
// sends again what it had not committed.
func (c *Cursor) Pass(r *Record) (lostThrough int64) {
	lostThrough = -1
	if r.Stamp.Sequence > c.Sequence+1 && c.Sequence != UnknownSequence {
		if lostThrough = r.Stamp.Version; r.Marker != nil && !r.Marker.Repeated {
			lostThrough--
		}
	}
	if r.Stamp.Sequence > 0 {
		c.Sequence = r.Stamp.Sequence
	}
	c.Next, c.Version, c.Timestamp = r.Raw.Offset+1, max(c.Version, r.Stamp.Version), max(c.Timestamp, r.Raw.Timestamp)
	return lostThrough
}
