package ledger

import (
	"cmp"
	"maps"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
)

// A sweep takes a row that was not written since its mark for one that the source lacks. That is untrue of a row
// whose change was refused or skipped, so the state lists those until their sweep has run.

// These keep the state small. A store may also keep a row with a longer ID under another name.
const (
	maxSpared      = 1000
	maxSparedBytes = 100
)

// Spared is the rows that a resync has shown the source to have, and that were not written.
type Spared struct {
	IDs map[string]bool `json:"ids,omitempty"`
	// Unlisted says that they are too many, or that some have no ID. Any old row may then be one of them.
	Unlisted bool `json:"unlisted,omitempty"`
}

// SparedReason is the sink.RemovalResult.Undone of a target that cannot tell such rows from the obsolete ones.
const SparedReason = "none was deleted, as some rows of the source's were not written and would have gone too"

// Any reports whether there is such a row.
func (s Spared) Any() bool { return s.Unlisted || len(s.IDs) > 0 }

func (s Spared) with(id string) Spared {
	if s.Unlisted || id == "" || len(id) > maxSparedBytes || len(s.IDs) >= maxSpared && !s.IDs[id] {
		return Spared{Unlisted: true}
	}
	if s.IDs == nil {
		s.IDs = map[string]bool{}
	}
	s.IDs[id] = true
	return s
}

// Sparing is a Target whose Remove can pass over single rows. So it can sweep though its sink skips some changes.
type Sparing interface{ Spares() }

// unwritten is a change that has left its row as it was. Its id is empty if the key could not be read.
type unwritten struct {
	id      string
	version int64
}

// leaveOut notes a record that the target is not given.
func (r *run) leaveOut(st *state, record *sink.Record) {
	version := record.Stamp.Version
	if record.Op == change.Delete || st.markAt(version) == 0 {
		return
	}
	var id string
	if key, err := exactKey(record, cmp.Or(st.definitionAt(version), &change.Table{})); err == nil {
		id = ID(key)
	}
	r.unwritten = append(r.unwritten, unwritten{id, version})
}

// noteRefusals notes the rows that the target has not taken. A store writes only a batch's last change to each
// row, so the earlier ones count too.
func (r *run) noteRefusals(rows []Row) {
	refused := map[string]bool{}
	for i := range rows {
		if rows[i].Err != nil || rows[i].Outdated {
			refused[rows[i].ID] = true
		}
	}
	for i := 0; i < len(rows) && len(refused) > 0; i++ {
		if row := &rows[i]; refused[row.ID] && row.Op != change.Delete {
			r.unwritten = append(r.unwritten, unwritten{row.ID, row.Version})
		}
	}
}

// spare lists rows for the sweeps of the resyncs within which their changes came.
func (st *state) spare(changes []unwritten) {
	for _, c := range changes {
		mark := st.markAt(c.version)
		if mark == 0 {
			continue
		}
		if st.Spared == nil {
			st.Spared = map[int64]Spared{}
		}
		st.Spared[mark] = st.Spared[mark].with(c.id)
	}
}

// markAt returns the mark of the resync that a version falls within, or 0 if there is none that has yet to end.
func (st *state) markAt(version int64) int64 {
	for _, marker := range slices.Backward(st.Markers) {
		switch {
		case marker.Version > version, marker.Action == change.Alter:
		case marker.Action == change.Mark:
			return marker.Version
		default:
			return 0
		}
	}
	if version < st.Mark {
		return 0
	}
	return st.Mark
}

// dropSpared forgets the rows of the resyncs that have ended.
func (st *state) dropSpared() {
	maps.DeleteFunc(st.Spared, func(mark int64, _ Spared) bool { return mark <= st.Version && mark != st.Mark })
}
