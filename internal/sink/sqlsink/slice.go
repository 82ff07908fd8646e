package sqlsink

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/binwake/binwake/internal/sink"
)

// A large batch is cut into slices, each of which is a transaction on a connection of its own. The first holds the
// locks from its start, as any batch does. Each of the others goes through these steps:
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
	errUnfit      = fmt.Errorf("the records are to go as one batch: %w", ErrNeedsAllLocks)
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
	// before is nil in the first slice.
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
	var running sync.WaitGroup
	var started []*slice
	var last *slice
	taken := map[string]struct{}{}
	for records := range all {
		part := *batch
		part.Records = records
		next := &slice{Run: s.newRun(&part), before: last, done: make(chan struct{})}
		if err := next.open(ctx, taken); err != nil {
			next.end(ctx, err)
			break
		}
		running.Go(func() { next.end(ctx, next.transact(ctx)) })
		started = append(started, next)
		last = next
	}
	running.Wait()
	for _, each := range started {
		if each.err == nil {
			applied += len(each.batch.Records)
			result.Add(each.committed)
		}
	}
	return applied, result
}

// open gives the slice its bookkeeping and a connection, and adds its keys to those that are taken.
func (l *slice) open(ctx context.Context, taken map[string]struct{}) error {
	if l.before == nil {
		return l.openFirst(ctx, taken)
	}
	l.stored = l.before.stored
	l.stored.Cursors = maps.Clone(l.stored.Cursors)
	if err := l.take(l.stored); err != nil {
		return err
	}
	if err := l.sortOut(ctx, taken); err != nil {
		return err
	}
	// Slices connect in their order, so that none waits for a connection which a later one has.
	return l.session.Connect(ctx)
}

// openFirst takes the locks, and reads the bookkeeping for all slices.
func (l *slice) openFirst(ctx context.Context, taken map[string]struct{}) error {
	failed, hasFailed := l.sink.unsliced.Load(l.ID)
	if l.Config.History || hasFailed && time.Since(failed.(time.Time)) < sliceRest {
		return errUnfit
	}
	if err := l.lock(ctx); err != nil {
		return err
	}
	if err := l.prepare(ctx); err != nil {
		return err
	}
	if err := l.reserveIDsIfDue(ctx); err != nil {
		return err
	}
	if !l.State.HasDefinition() || l.State.Waiting || l.State.Halted() {
		return errUnfit
	}
	// What such a write does depends on more than its own key's earlier changes.
	if l.State.Claims || len(l.State.Held) > 0 {
		return errUnfit
	}
	l.stored = Stored{State: l.loadedState, Target: l.stateTarget, Cursors: l.State.Cursors, Peers: l.peers}
	return l.sortOut(ctx, taken)
}

// isUnusual reports whether a record is anything but a row of the present version.
func (r *Run) isUnusual(record *sink.Record) bool {
	stamp := record.Stamp
	return record.Marker != nil || record.Err != nil || stamp.Stream != r.State.Stream || stamp.Version != r.State.Version
}

// sortOut moves the cursors past the slice's records, sets early and late, and takes the early keys. It fails with
// errUnfit at anything that is left to Apply.
func (l *slice) sortOut(ctx context.Context, taken map[string]struct{}) error {
	records := l.State.Unapplied(l.batch.Records)
	if len(records) < len(l.batch.Records) || slices.ContainsFunc(records, l.isUnusual) || l.pass(ctx, records) != nil {
		return errUnfit
	}
	l.early = make([]*sink.Record, 0, len(records))
	for _, record := range records {
		if _, isTaken := taken[identity(record)]; isTaken {
			l.late = append(l.late, record)
		} else {
			l.early = append(l.early, record)
		}
	}
	// Keys that keep coming back are better merged in one batch than written in each slice.
	if len(l.late) > len(records)/4 {
		return errUnfit
	}
	for _, record := range l.early {
		if !lacksKey(record) {
			taken[identity(record)] = struct{}{}
		}
	}
	return nil
}

// end wakes the next slice first, so that its request for the locks is on its way while they are given up.
func (l *slice) end(ctx context.Context, err error) {
	l.err = err
	close(l.done)
	l.session.Unlock(ctx, err)
	l.noteSliced(err)
}

func (l *slice) transact(ctx context.Context) error {
	// A later slice's connection has had no request yet, and may have died unnoticed while it was idle.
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
	if l.before == nil {
		return nil
	}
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
