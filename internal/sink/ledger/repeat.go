package ledger

import (
	"fmt"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// Counting is a Target that keeps a table without a key as a count of each row's inserts and deletes.
type Counting interface {
	// CountsRows reports whether its settings let a resync set the count right.
	CountsRows() bool
}

// repeats is how often rows have come again that may count twice, and the last version in which they did.
type repeats struct {
	Times   int   `json:"times"`
	Version int64 `json:"version"`
}

func (r *repeats) note(version int64) {
	r.Times++
	r.Version = max(r.Version, version)
}

// end follows the removal of all rows below a version.
func (r *repeats) end(below int64) {
	if r.Version < below {
		*r = repeats{}
	}
}

// firstMark is that of a table's first snapshot, which follows the marker that creates it.
const firstMark = 2

// noteRead follows a sweep. If that has not ended the older rows of a table without a key, the read comes on top of them.
func (r *run) noteRead(st *state, sweep *change.Marker, mark int64, removes bool) {
	_, counts := r.target.(Counting)
	switch {
	case !counts || sweep.Scope != nil:
	case removes && !st.Spared[mark].Any():
		st.Repeats.end(mark)
	case !removes && len(sweep.Table.Key) == 0 && mark > firstMark && !r.cfg.Skips(change.Read):
		st.Repeats.note(mark)
	}
}

func (s *Sink) repeatFindings(route sink.Route, st *state) []sink.Finding {
	subject := fmt.Sprintf("%d repeats of rows without a key, up to version %d", st.Repeats.Times, st.Repeats.Version)
	if st.Repeats.Times == 0 || st.Accepts(subject) {
		return nil
	}
	p := problem.New(problem.Leftover,
		"rows came again after a crash of capture or in a resync, and without a key they may count twice",
		"give the table a new place with the sink's targets, then start again or deploy",
	).Or("to keep the rows as they are, run " + sink.AcceptCommand(route.Table, s.cfg.Name))
	return []sink.Finding{{Problem: *p, Subject: subject}}
}

// noteRepeats has a table without a key read again if its sequence goes back. Capture has then sent again
// what it had not committed, and nothing tells those rows from new ones with the same values.
func (r *run) noteRepeats(st *state, records []*sink.Record) {
	counting, ok := r.target.(Counting)
	if !ok {
		return
	}
	last := map[int32]int64{}
	for partition, cursor := range st.Cursors {
		last[partition] = cursor.Sequence
	}
	for _, record := range records {
		stamp, partition := record.Stamp, record.Raw.Partition
		if stamp.Sequence == 0 {
			continue
		}
		repeats := stamp.Sequence <= last[partition]
		last[partition] = stamp.Sequence
		if !repeats {
			continue
		}
		switch table := st.definitionAt(stamp.Version); {
		case table == nil || len(table.Key) > 0:
		case counting.CountsRows():
			st.Diverge(sink.Divergence{Kind: problem.StaleValues, Through: stamp.Version, Unfilled: true,
				Reason: "capture sent some changes again after a crash, and without a key they count twice"})
		default:
			st.Repeats.note(stamp.Version)
		}
	}
}
