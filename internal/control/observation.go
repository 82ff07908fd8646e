package control

import (
	"cmp"
	"fmt"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/kafka/board"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

const (
	// unreadLimit is how long a new table may wait for its first invocation.
	unreadLimit = time.Minute
	// lockLimit is how long a sink may find its table locked before status says so. A command that waits for
	// the sink goes on until stall_limit.
	lockLimit = 3 * time.Second
)

// recordsWait ends the reason of a stall that no failure explains.
const recordsWait = "though records wait"

// Goal is a point in a table's topic that a sink is to reach: a stream, a marker's version within it,
// and the sequence number of each partition's last record.
type Goal struct {
	Stream    int64   `json:"stream"`
	Version   int64   `json:"version"`
	Sequences []int64 `json:"sequences"`
	// Offsets stand in where a sink knows no sequence. They are the topic's ends when the goal was first checked.
	Offsets []int64 `json:"offsets,omitempty"`
}

// goalOf is the point up to which capture has published a table.
func goalOf(t *checkpoint.Table) *Goal {
	if t.Topic.Format != "" {
		return &Goal{}
	}
	return &Goal{Stream: t.Topic.Stream, Version: t.Marker.Version, Sequences: t.Progress.Sequences}
}

// observation is the evidence on one table in one sink. Its methods only reason, and ask no server.
type observation struct {
	board.Place
	table *checkpoint.Table
	route sink.Route
	// fills says that the sink is meant to have the rows from before the topic's records.
	fills      bool
	skipsReads bool
	// unwatched says that capture runs without the sink in its configuration, so that nothing would fill it.
	unwatched bool
	// sourceless says that another program writes the topic.
	sourceless bool

	notes board.Entry
	// pausedSince is zero unless an operator has paused the table in the sink.
	pausedSince time.Time
	// queueMoved is when new tables of the sink were last seen to wait only for their turn.
	queueMoved time.Time
	// partitions is nil if Kafka could not list them.
	partitions []partition
	// bookkeeping is what the sink keeps on its target, and findings what a look at the table there shows.
	bookkeeping sink.Status
	findings    []sink.Finding
	// verdict is what a survey has made of the table.
	verdict sink.Screening
	// inspected is when the inspector's last round began, if the table was not looked at again.
	inspected time.Time
	// err is why the target could not be asked.
	err error
	// ahead says that the target has applied records which capture does not know.
	ahead bool
}

// goal is the point up to which capture had published the table when its state was read.
func (o *observation) goal() *Goal { return goalOf(o.table) }

// partition is where a partition's records begin and end, and how far the sink's consumer group is.
type partition struct{ start, end, committed int64 }

// next is the first offset that the group has yet to be given.
func (p partition) next() int64 { return max(p.start, p.committed) }

// isAheadOf reports whether the bookkeeping is past what capture knows of a table.
func (o *observation) isAheadOf(t *checkpoint.Table) bool {
	if o.err != nil || t == nil || t.Marker == nil || t.Topic.Format != "" || lacksTopic(t) {
		return false
	}
	applied := &o.bookkeeping
	return applied.Stream > t.Topic.Stream || applied.Stream == t.Topic.Stream && applied.Version > t.Marker.Version
}

// outOfOrder reports whether the sink applies nothing until capture opens a new stream.
func (o *observation) outOfOrder() bool {
	return o.ahead || o.bookkeeping.Halted() && o.bookkeeping.Stream == o.table.Topic.Stream
}

// cursor is how far the sink has read a partition of the table's present stream.
func (o *observation) cursor(index int) sink.Cursor {
	if o.bookkeeping.Stream < o.goal().Stream {
		return sink.Cursor{}
	}
	return o.bookkeeping.Cursors[int32(index)]
}

// hasSequence reports whether a cursor's sequence says how many records were applied. Records have none
// in another tool's format, and had none on a compacted topic in format 1.
func (o *observation) hasSequence(c sink.Cursor) bool {
	topic := o.table.Topic
	return topic.Format == "" && c.Sequence != sink.UnknownSequence && (!topic.Compacted || c.Sequence > 0 || c.Next == 0)
}

// backlog is the records up to a goal that a sink has yet to apply.
type backlog struct {
	// coming counts those that will be delivered, and lost those that will not.
	coming, lost int64
	unknown      bool
}

// backlog counts by sequence numbers where the records have them, since offsets also count markers of
// transactions and what compaction has removed. It fixes the goal's offsets if they are not set yet.
func (o *observation) backlog(goal *Goal) (b backlog) {
	if o.err != nil || o.outOfOrder() {
		return backlog{unknown: true}
	}
	if lacksTopic(o.table) {
		return backlog{unknown: o.table.Definition != nil}
	}
	if goal.Stream != 0 && goal.Stream < o.bookkeeping.Stream {
		return b // a newer stream brings every row again
	}
	b.coming = o.bookkeeping.Draining
	for i := len(goal.Offsets); i < len(o.partitions); i++ {
		goal.Offsets = append(goal.Offsets, o.partitions[i].end)
	}
	for i := range max(len(goal.Sequences), len(o.partitions), 1) {
		cursor := o.cursor(i)
		listed := i < len(o.partitions)
		switch {
		case !o.hasSequence(cursor) && !listed:
			b.unknown = true
		case !o.hasSequence(cursor):
			b.coming += max(0, goal.Offsets[i]-max(o.partitions[i].next(), cursor.Next))
		case i >= len(goal.Sequences): // the partition had no record when the goal was set
		case listed && o.partitions[i].next() >= o.partitions[i].end:
			// The group has nothing left to deliver, so what the sink lacks has expired or was skipped.
			b.lost += max(0, goal.Sequences[i]-cursor.Sequence)
		default:
			b.coming += max(0, goal.Sequences[i]-cursor.Sequence)
		}
	}
	return b
}

// hasVersion reports whether the sink has carried out the goal's marker.
func (o *observation) hasVersion(goal *Goal) bool {
	applied := &o.bookkeeping
	return applied.Stream > goal.Stream || applied.Stream == goal.Stream && applied.Version >= goal.Version
}

// reached reports whether the sink has applied everything up to a goal.
func (o *observation) reached(goal *Goal) bool {
	return o.backlog(goal) == backlog{} && o.hasVersion(goal)
}

// drained reports whether the sink has applied all that it will ever be given up to a goal.
func (o *observation) drained(goal *Goal) bool {
	b := o.backlog(goal)
	return !b.unknown && b.coming == 0 && (b.lost > 0 || o.hasVersion(goal))
}

// lagging reports whether the sink has been given work that it has not done.
func (o *observation) lagging() bool {
	goal := o.goal()
	b := o.backlog(goal)
	if b.unknown || b.coming > 0 {
		return !b.unknown
	}
	for _, p := range o.partitions {
		if p.next() < p.end && !o.hasVersion(goal) {
			return true
		}
	}
	return false
}

// progressToken changes whenever the sink gets any further.
func (o *observation) progressToken() string {
	var offsets int64
	for _, cursor := range o.bookkeeping.Cursors {
		offsets += cursor.Next
	}
	for _, p := range o.partitions {
		offsets += p.committed
	}
	applied := &o.bookkeeping
	return fmt.Sprint(applied.Stream, applied.Version, offsets, applied.Draining, applied.LastProgress.UnixMilli())
}

// gap names the records at the topic's end that the sink has lost. It is empty if there are none.
func (o *observation) gap() string {
	goal := o.goal()
	if lost := o.backlog(goal).lost; lost > 0 {
		return fmt.Sprint(goal.Stream, goal.Sequences, lost)
	}
	return ""
}

// gapIsHarmless reports whether a comparison has found the rows equal without the lost records.
func (o *observation) gapIsHarmless() bool {
	return o.notes.Verified != nil && o.notes.Verified.Gap == o.gap()
}

// stillFails reports whether a failure is still what keeps the sink from going on.
func (o *observation) stillFails(f *board.Failure) bool {
	passed := int(f.Partition) < len(o.partitions) && o.partitions[f.Partition].committed > f.Offset
	return !passed && !o.bookkeeping.LastProgress.After(f.Time) && !o.reached(o.goal())
}

// failure is the newest that still holds, or nil. A lock is one only once it has lasted for some time.
func (o *observation) failure(patience time.Duration) *problem.Problem {
	var newest *board.Failure
	for _, f := range o.notes.Failures {
		brief := f.Problem.Kind == problem.Stalled && time.Since(f.Since) < patience
		if !brief && o.stillFails(&f) && (newest == nil || f.Time.After(newest.Time)) {
			newest = &f
		}
	}
	if newest == nil {
		return nil
	}
	return newest.Problem.Dated(cmp.Or(newest.Since, newest.Time))
}

// blocker is what keeps the sink from applying the table, or nil.
func (o *observation) blocker(stallLimit, lockPatience time.Duration) *problem.Problem {
	if o.paused() {
		return nil // its target may well be down for maintenance
	}
	if o.table.Sink != "" && o.table.Held != nil {
		return o.viewProblem()
	}
	if held := o.table.Held; held != nil && o.table.HidingUnclear && o.lagging() {
		return problem.New(held.Kind, "the sink waits too, as the table's older records may hold the same", held.Cure).
			Or(held.Alternative)
	}
	failure := o.failure(lockPatience)
	stall := o.notes.Stall
	switch {
	case failure != nil:
		return failure
	case o.err != nil:
		return sink.Unreachable(o.err)
	case !o.lagging():
		return nil
	case o.neverRead() && !o.sourceless && time.Since(o.firstTurnDue()) > min(unreadLimit, stallLimit):
		return problem.New(problem.NoReader, "nothing reads this table for the sink: it needs an event source mapping",
			"on one machine, start binwake run").Or("on AWS, write the template anew and deploy again")
	case stall != nil && stall.Point == o.progressToken() && time.Since(stall.Since) > stallLimit:
		stalledFor := time.Since(stall.Since).Round(time.Second)
		return problem.New(problem.Stalled,
			fmt.Sprintf("the sink has applied nothing for %s, %s", stalledFor, recordsWait),
			"end whatever locks the table on the target, "+
				"and check that the sink's function or binwake run is running with this configuration").Dated(stall.Since)
	}
	return nil
}

// firstTurnDue is since when a new table should have been read. A stream's number is the time at which it began.
func (o *observation) firstTurnDue() time.Time {
	return later(time.UnixMilli(o.table.Topic.Stream), o.queueMoved)
}

// neverRead reports whether neither the consumer group nor the bookkeeping shows that any record was delivered.
func (o *observation) neverRead() bool {
	for _, p := range o.partitions {
		if p.committed > 0 {
			return false
		}
	}
	return o.partitions != nil && o.bookkeeping.Stream == 0 && len(o.bookkeeping.Cursors) == 0
}
