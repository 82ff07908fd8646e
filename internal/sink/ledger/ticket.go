package ledger

import (
	"crypto/rand"
	"hash/crc64"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// ticketLife is how long an invocation is taken to be able to write. Lambda ends one after 15 minutes.
const ticketLife = 20 * time.Minute

// ticket is an invocation that has read the fences and may be writing rows. It is in the state before the
// first write, so whoever overtakes that invocation knows that older writes can still come.
type ticket struct {
	ID    string    `json:"id"`
	Until time.Time `json:"until"`
	// Generation and Layout are the oldest that its rows can have.
	Generation int64 `json:"generation"`
	Layout     int64 `json:"layout"`
	// Offsets has the first of each of its partitions.
	Offsets map[int32]int64 `json:"offsets"`
	// Keys is its records' keys. It is kept only for a store that forgets writes.
	Keys keyFilter `json:"keys,omitempty"`
	// FirstPage is the next page of floors when it was issued. NeedsPage is the oldest that can concern its
	// rows, which includes those of the invocations that were under way.
	FirstPage int64 `json:"first_page,omitempty"`
	NeedsPage int64 `json:"needs_page,omitempty"`
	// Rivals counts the other invocations that have had a ticket for the same keys meanwhile.
	Rivals int `json:"rivals,omitempty"`
}

// blankTicket is a ticket for no rows.
func (st *state) blankTicket() *ticket {
	return &ticket{
		ID: rand.Text(), Until: time.Now().Add(ticketLife), Generation: st.Generation, Layout: st.settledLayout(),
		Offsets: map[int32]int64{}, FirstPage: st.Floors.Next, NeedsPage: st.Floors.Next,
	}
}

// newTicket describes a batch's unapplied rows. It returns nil if there are none.
func (st *state) newTicket(records []sink.Record, withKeys bool) *ticket {
	rows := slices.DeleteFunc(st.Unapplied(records), func(r *sink.Record) bool { return r.Marker != nil })
	if len(rows) == 0 {
		return nil
	}
	t := st.blankTicket()
	for _, r := range slices.Backward(rows) {
		t.Offsets[r.Raw.Partition] = r.Raw.Offset
	}
	if withKeys {
		t.Keys = newKeyFilter(rows)
	}
	return t
}

// issue adds a ticket, and counts its rivals.
func (st *state) issue(t *ticket) {
	if st.awaitsLayout() { // its rows may be older than any floor, and a retry may pass the marker before they are written
		t.NeedsPage = st.Floors.Oldest
	}
	for _, other := range st.Tickets {
		t.NeedsPage = min(t.NeedsPage, other.FirstPage)
		if t.rivals(other) {
			t.Rivals++
			other.Rivals++
		}
	}
	st.Tickets = append(st.Tickets, t)
}

// rivals reports whether two invocations can write the same key.
func (t *ticket) rivals(other *ticket) bool {
	for partition := range t.Offsets {
		if _, shared := other.Offsets[partition]; shared {
			return true
		}
	}
	return !t.placesKeysAs(other)
}

func (t *ticket) placesKeysAs(other *ticket) bool {
	return t.Generation == other.Generation && t.Layout == other.Layout
}

// mayBeWrittenByRival reports whether an invocation besides a ticket's may be writing a record's key.
func (st *state) mayBeWrittenByRival(own *ticket, record *sink.Record) bool {
	return slices.ContainsFunc(st.Tickets, func(t *ticket) bool {
		_, shared := t.Offsets[record.Raw.Partition]
		return t.ID != own.ID && (!t.placesKeysAs(own) || shared && t.Keys.mayHold(record.Raw.Key))
	})
}

func (st *state) findTicket(id string) *ticket {
	at := slices.IndexFunc(st.Tickets, func(t *ticket) bool { return t.ID == id })
	if at < 0 {
		return nil
	}
	return st.Tickets[at]
}

// hasNewRivals reports whether a rival has started since a ticket was issued.
func (st *state) hasNewRivals(issued *ticket) bool {
	current := st.findTicket(issued.ID)
	return current != nil && current.Rivals > issued.Rivals
}

// isOvertaken reports whether newer changes may have been written before a ticket's rows.
func (st *state) isOvertaken(t *ticket) bool {
	for partition, offset := range t.Offsets {
		if offset < st.Cursors[partition].Next {
			return true
		}
	}
	return t.Generation != st.Generation
}

// handIn ends a ticket, before the fences move. What its rows may have brought back is then looked for.
func (st *state) handIn(t *ticket) {
	switch {
	case !st.isOvertaken(t) && !st.hasNewRivals(t):
	case st.findTicket(t.ID) != nil:
		st.Floors.recheck()
	default:
		st.Diverge(sink.Divergence{
			Kind: problem.StaleValues, Through: st.highestVersion(), Unfilled: true, MayLackDeletes: true,
			Reason: "an invocation that was given up for dead has written rows, which may have been deleted since",
		})
	}
	st.dropTicket(t)
}

func (st *state) dropTicket(t *ticket) {
	st.Tickets = slices.DeleteFunc(st.Tickets, func(other *ticket) bool { return other.ID == t.ID })
}

// expireTickets gives up the invocations that were killed.
func (st *state) expireTickets() {
	st.Tickets = slices.DeleteFunc(st.Tickets, func(t *ticket) bool { return time.Now().After(t.Until) })
}

// settledLayout is the first version of the oldest layout in which a partition can still be.
func (st *state) settledLayout() int64 {
	l, _ := st.layoutAt(max(st.Version, 1))
	return l.From
}

// awaitsLayout reports whether keys have moved, while their earlier partitions may still bring changes to them.
func (st *state) awaitsLayout() bool {
	_, next := st.layoutAt(max(st.Version, 1))
	return next < len(st.Layouts)
}

// keyFilter is a Bloom filter of a byte for each key. An empty one may hold any.
type keyFilter []byte

var keyHash = crc64.MakeTable(crc64.ECMA)

func newKeyFilter(records []*sink.Record) keyFilter {
	f := make(keyFilter, len(records)+16)
	for _, record := range records {
		for _, bit := range f.bits(record.Raw.Key) {
			f[bit/8] |= 1 << (bit % 8)
		}
	}
	return f
}

func (f keyFilter) mayHold(key []byte) bool {
	if len(f) == 0 {
		return true
	}
	for _, bit := range f.bits(key) {
		if f[bit/8]&(1<<(bit%8)) == 0 {
			return false
		}
	}
	return true
}

func (f keyFilter) bits(key []byte) (bits [4]uint64) {
	sum := crc64.Checksum(key, keyHash)
	for i := range bits {
		bits[i] = (sum>>32 + uint64(i)*(sum&(1<<32-1))) % uint64(8*len(f))
	}
	return bits
}
