package sqlsink

import (
	"slices"

	"github.com/binwake/binwake/internal/sink"
)

// Loaded gathers the bookkeeping of some runs from one query, whose rows are of three kinds:
//
//	'state',  id, state,          target, 0,         0,       0,        0,       0
//	'cursor', id, '',             '',     partition, next,    sequence, version, timestamp
//	'peer',   id, consumer group, target, dropped,   tracked, owner,    sharded, 0
type Loaded struct {
	runs    []*Run
	own     map[uint64]*Stored
	writers map[string][]Peer // by their target

	// These hold the present row.
	kind, target string
	id           uint64
	text         []byte
	n            [5]int64
}

// NewLoaded starts with nothing stored.
func NewLoaded(runs []*Run) *Loaded {
	l := &Loaded{runs: runs, own: map[uint64]*Stored{}, writers: map[string][]Peer{}}
	for _, run := range runs {
		l.own[run.ID] = &Stored{Cursors: map[int32]sink.Cursor{}}
	}
	return l
}

// Columns is what each row is scanned into, before Add.
func (l *Loaded) Columns() []any {
	return []any{&l.kind, &l.id, &l.text, &l.target, &l.n[0], &l.n[1], &l.n[2], &l.n[3], &l.n[4]}
}

// Add takes in the row that was just scanned.
func (l *Loaded) Add() error {
	switch n := l.n; l.kind {
	case "state":
		l.own[l.id].State = l.text
		l.own[l.id].Target = l.target
	case "cursor":
		l.own[l.id].Cursors[int32(n[0])] = sink.Cursor{Next: n[1], Sequence: n[2], Version: n[3], Timestamp: n[4]}
	default:
		l.writers[l.target] = append(l.writers[l.target], Peer{
			Group: sink.ParseGroup(string(l.text)), ID: l.id, Dropped: n[0] == 1, Tracked: n[1] == 1, Owner: n[2] == 1,
			Sharded: n[3] == 1,
		})
	}
	return nil
}

// Stored returns what each run has, in their order.
func (l *Loaded) Stored() []Stored {
	stored := make([]Stored, len(l.runs))
	for i, run := range l.runs {
		isOwn := func(p Peer) bool { return p.ID == run.ID }
		stored[i] = *l.own[run.ID]
		stored[i].Peers = slices.DeleteFunc(slices.Clone(l.writers[run.Target.String()]), isOwn)
	}
	return stored
}
