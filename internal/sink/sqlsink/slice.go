package sqlsink

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/sink"
)

// A large batch is cut into slices, each of which is a transaction on a connection of its own:
//
//  1. It writes ahead, with no locks, the rows whose keys no earlier slice has. Runs on different partitions
//     write distinct keys side by side in the same way.
//  2. It waits until the slice before it has committed.
//  3. It takes the locks, and makes sure that the bookkeeping is what it went by.
//  4. It writes its other rows, moves the fence and commits.
//
// So each commit is that of a smaller batch, and there is still one fence. A slice that fails is rolled back,
// with all behind it. No slice waits long for a lock, as the one that holds it may be waiting for its turn.

// sliceRest is how long a route is not sliced after rows of its slices may have got in each other's way.
const sliceRest = time.Minute

var (
	errOvertaken  = fmt.Errorf("the bookkeeping has changed since the slice began: %w", ErrNeedsAllLocks)
	errDependents = errors.New("a write to the table reaches others")
	errNoRollback = errors.New("the table cannot roll back")
)

// slice is one of a batch's, on its way.
type slice struct {
	*Run
	// early is what it writes ahead, and late the rest.
	early, late []*sink.Record
	// stored is the bookkeeping as it will leave it.
	stored Stored
	before *slice
	// done is closed once err says whether it has committed.
	done chan struct{}
	err  error
}

// ApplySlices implements sink.Slicer.
func (s *Sink) ApplySlices(
	ctx context.Context, batch *sink.Batch, all iter.Seq[[]sink.Record],
) (applied int, result sink.Result) {
	ctx = sink.Hurry(ctx)
	var started []*slice
	var last *slice
	taken := map[string]struct{}{}
	for records := range all {
		part := *batch
		part.Records = records
		if last == nil {
			last = s.beforeSlices(ctx, &part)
		}
		if last == nil {
			break
		}
		next := last.next(ctx, &part, taken)
		if next == nil {
			break
		}
		go next.run(ctx)
		started = append(started, next)
		last = next
	}
	for _, each := range started {
		<-each.done
		if each.err == nil {
			applied += len(each.batch.Records)
			result.Add(each.committed)
		}
	}
	return applied, result
}

// beforeSlices reads the bookkeeping, as an empty slice for the first to follow. It is nil if there are to be none.
func (s *Sink) beforeSlices(ctx context.Context, first *sink.Batch) *slice {
	r := s.newRun(first)
	if failed, ok := s.unsliced.Load(r.ID); ok && time.Since(failed.(time.Time)) < sliceRest {
		return nil
	}
	start := &slice{Run: r, done: make(chan struct{})}
	close(start.done)
	err := r.locked(ctx, func(ctx context.Context) error {
		if err := r.prepare(ctx); err != nil {
			return err
		}
		return r.reserveIDsIfDue(ctx)
	})
	r.noteSliced(err)
	if err != nil || !r.State.HasDefinition() || r.State.Waiting || r.State.Halted() {
		return nil
	}
	// What such a write does depends on more than its own key's earlier changes.
	if r.Config.History || r.State.Claims || len(r.State.Held) > 0 {
		return nil
	}
	start.stored = Stored{State: r.loadedState, Target: r.stateTarget, Cursors: r.State.Cursors, Peers: r.peers}
	return start
}

// next prepares the slice that follows, and gives it a connection. It is nil if the records are not fit for one.
// It adds their keys to those that are taken.
func (l *slice) next(ctx context.Context, part *sink.Batch, taken map[string]struct{}) *slice {
	next := &slice{Run: l.sink.newRun(part), stored: l.stored, before: l, done: make(chan struct{})}
	next.stored.Cursors = maps.Clone(l.stored.Cursors)
	if next.take(next.stored) != nil {
		return nil
	}
	records := next.State.Unapplied(part.Records)
	if len(records) < len(part.Records) || slices.ContainsFunc(records, next.isUnusual) || next.pass(ctx, records) != nil {
		return nil
	}
	next.sortOut(records, taken)
	// Keys that keep coming back are better merged in one batch than written in each slice.
	if len(next.late) > len(records)/4 {
		return nil
	}
	// Slices connect in their order, so that none waits for a connection which a later one has.
	if err := next.session.Connect(ctx); err != nil {
		next.noteSliced(err)
		return nil
	}
	return next
}

// isUnusual reports whether a record is anything but a row of the present version.
func (r *Run) isUnusual(record *sink.Record) bool {
	stamp := record.Stamp
	return record.Marker != nil || record.Err != nil || stamp.Stream != r.State.Stream || stamp.Version != r.State.Version
}

// sortOut sets early and late.
func (l *slice) sortOut(records []*sink.Record, taken map[string]struct{}) {
	l.early = make([]*sink.Record, 0, len(records))
	for _, record := range records {
		if _, isTaken := taken[identity(record)]; isTaken {
			l.late = append(l.late, record)
		} else {
			l.early = append(l.early, record)
		}
	}
	for _, record := range l.early {
		if !lacksKey(record) {
			taken[identity(record)] = struct{}{}
		}
	}
}

func (l *slice) run(ctx context.Context) {
	defer close(l.done)
	l.err = l.transact(ctx)
	l.session.Unlock(ctx, l.err)
	l.noteSliced(l.err)
}

func (l *slice) transact(ctx context.Context) error {
	// This is the first request on a connection, which may have died unnoticed while it was idle.
	waiting, cancel := context.WithTimeout(ctx, AnswerWait)
	defer cancel()
	if err := l.session.Begin(waiting); err != nil {
		return err
	}
	return l.commitAfter(ctx, func() error {
		if err := l.writeAhead(ctx); err != nil {
			return err
		}
		if err := l.awaitTurn(ctx); err != nil {
			return err
		}
		return l.place(ctx, l.late)
	})
}

func (l *slice) writeAhead(ctx context.Context) error {
	found, err := l.findDependents(ctx)
	if err != nil {
		return err
	}
	if len(found.triggers)+len(found.children) > 0 {
		return errDependents
	}
	at := slices.IndexFunc(l.early, func(record *sink.Record) bool { return !lacksKey(record) })
	if at >= 0 {
		plan, err := l.session.Plan(ctx, l.early[at])
		if err != nil {
			return err
		}
		if !plan.RollsBack() {
			return errNoRollback
		}
	}
	return l.place(ctx, l.early)
}

// awaitTurn takes the locks after the slice before it, and fails unless nothing else has happened to the route.
func (l *slice) awaitTurn(ctx context.Context) error {
	<-l.before.done
	if l.before.err != nil {
		return errOvertaken
	}
	if err := l.session.Lock(ctx, l.locks()); err != nil {
		return err
	}
	stored, err := l.session.Load(ctx)
	if err != nil {
		return err
	}
	expected := l.before.stored
	for partition := range l.moved {
		if stored.Cursors[partition] != expected.Cursors[partition] {
			return errOvertaken
		}
	}
	if !bytes.Equal(stored.State, expected.State) || stored.Target != expected.Target || !samePeers(stored.Peers, expected.Peers) {
		return errOvertaken
	}
	return nil
}

func samePeers(a, b []Peer) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(p Peer) bool { return !slices.Contains(b, p) })
}

// noteSliced gives the route a rest after a failure that is likely to come again.
func (r *Run) noteSliced(err error) {
	if err != nil && !errors.Is(err, ErrNeedsAllLocks) {
		r.sink.unsliced.Store(r.ID, time.Now())
	}
}
