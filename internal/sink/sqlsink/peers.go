package sqlsink

import (
	"slices"

	"github.com/binwake/binwake/internal/sink"
)

// otherWriters returns a target's writers but for a group's own. A writer is a source table of a
// pipeline, and has several routes if its sink was renamed or its topic changed.
func otherWriters(own sink.Group, peers []Peer) (writers []Peer) {
	places := map[sink.Group]int{} // in writers
	for _, p := range peers {
		source := sink.Group{Pipeline: p.Pipeline, Table: p.Table}
		at, known := places[source]
		switch {
		case p.SameSource(own):
		case !known:
			places[source] = len(writers)
			writers = append(writers, p)
		default:
			w := &writers[at]
			w.Dropped = w.Dropped || p.Dropped
			w.Tracked = w.Tracked || p.Tracked
			w.Owner = w.Owner || p.Owner
			w.Sharded = w.Sharded || p.Sharded
		}
	}
	return writers
}

// ownership gathers the facts from which sink.Ownership decides.
func (r *Run) ownership() sink.Ownership {
	o := r.State.Ownership(r.Config)
	o.Tracked = r.State.Tracked
	for _, w := range r.others {
		o.UntrackedWriters = o.UntrackedWriters || !w.Tracked
		switch {
		case w.Tracked || w.Dropped:
		case w.Owner:
			o.OtherRole = sink.Owner
		case o.OtherRole == sink.NoRole:
			o.OtherRole = sink.Guest
		}
	}
	return o
}

// untrackedWriters describes the other writers that cannot tell which rows they wrote.
func (r *Run) untrackedWriters() (writers []sink.Writer) {
	for _, w := range r.others {
		if w.Tracked {
			continue
		}
		name := r.group.NameOf(w.Group)
		retire := "on the target: " + r.session.RetireStatement(w.Group)
		if w.Dropped { // there is no table left to read again
			writers = append(writers, sink.Writer{Name: name, Resync: retire})
			continue
		}
		resync := "binwake resync " + w.Table + " --wait"
		if w.Pipeline != r.group.Pipeline {
			resync += " (with the configuration of pipeline " + w.Pipeline + ")"
		}
		retire = "if " + name + " is retired and its rows may go, " + retire
		writers = append(writers, sink.Writer{Name: name, Resync: resync, Retire: retire})
	}
	return writers
}

// relative returns a route whose rows do not count as someone else's: one of the same source table,
// or else of the same sink.
func (r *Run) relative() *Peer {
	for _, related := range []func(sink.Group) bool{r.group.SameSource, r.group.SameSink} {
		if at := slices.IndexFunc(r.peers, func(p Peer) bool { return related(p.Group) }); at >= 0 {
			return &r.peers[at]
		}
	}
	return nil
}
