package sqlsink

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/sink"
)

// lockStripes is how many partitions of a table can be applied side by side.
const lockStripes = 16

// Run is one try at one batch, or one look at a route. What it exports is for its Session.
type Run struct {
	Config *config.Sink
	Route  sink.Route
	// ID is the key of the route's bookkeeping.
	ID     uint64
	Target change.Name
	State  State
	// Glance says that the run only reads, for status, and is to wait for no lock longer than a second.
	Glance bool
	// Ending is what Rows.Remove gives a history's versions.
	Ending *Ending

	sink    *Sink
	session Session
	batch   *sink.Batch
	group   sink.Group

	exclusive     bool // it holds every partition's lock
	inTransaction bool
	deleted       bool // its transaction has deleted rows

	// stateTarget is the table that State is about. It is not Target if the targets setting has changed.
	stateTarget string
	loadedState []byte                // State as this run found it
	savedState  string                // State as this run last wrote it
	moved       map[int32]sink.Cursor // the cursors to write
	peers       []Peer
	// others are the peers that carry another source's rows, one for each source, but for those in other shards.
	others []Peer
	// children is empty in a run that has not looked for them, as for sample events.
	children []Child

	// earlier is State.Definition while that is hidden from the dialect: see defineAnew.
	earlier *change.Table

	rejected []sink.Record
	// result counts all that the run has done, and committed what it has made lasting.
	result, committed sink.Result
}

// NewRun returns a run that has no batch, no locks, and as yet an empty State.
func (s *Sink) NewRun(route sink.Route) *Run { return s.newRun(&sink.Batch{Route: route}) }

func (s *Sink) newGlance(route sink.Route) *Run {
	r := s.NewRun(route)
	r.Glance = true
	r.session = s.dialect.Session(r)
	return r
}

func (s *Sink) newRun(batch *sink.Batch) *Run {
	id := digest(batch.Group, batch.Key(), batch.Table.Database, batch.Table.Table)
	return s.runFor(batch, id, s.cfg.Target(batch.Table))
}

func (s *Sink) runFor(batch *sink.Batch, id uint64, target change.Name) *Run {
	r := &Run{
		Config: s.cfg, Route: batch.Route, ID: id, Target: target,
		sink: s, batch: batch, group: sink.ParseGroup(batch.Group), moved: map[int32]sink.Cursor{},
	}
	r.session = s.dialect.Session(r)
	return r
}

// digest stands for some names in a signed 64-bit column. Digests are stored, so it must not change.
func digest(names ...string) uint64 {
	sum := sha256.Sum256([]byte(strings.Join(names, "\x00")))
	return binary.BigEndian.Uint64(sum[:]) >> 1
}

// locked runs work under the locks of the batch's partitions, or under all if the run is exclusive.
// They are no row locks, since those would end with the commit that DDL may make.
func (r *Run) locked(ctx context.Context, work func(context.Context) error) error {
	err := r.lock(ctx)
	if err == nil {
		err = work(ctx)
	}
	r.session.Unlock(ctx, err)
	return err
}

// locks lists the route's, which guard its bookkeeping, and the target's, which keep its writers
// apart. They are always in this order, so that no two runs wait for each other.
func (r *Run) locks() (locks []Lock) {
	var needed [lockStripes]bool
	for i := range r.batch.Records {
		needed[r.batch.Records[i].Raw.Partition%lockStripes] = true
	}
	for _, id := range []uint64{r.ID, r.TargetID()} {
		for stripe := range lockStripes {
			if needed[stripe] || r.exclusive {
				locks = append(locks, Lock{id, stripe})
			}
		}
	}
	return locks
}

// RequireAllLocks fails with ErrNeedsAllLocks unless the run holds them. It has to be called for any
// change to State or to the table's definition.
func (r *Run) RequireAllLocks() error {
	if !r.exclusive {
		return ErrNeedsAllLocks
	}
	return nil
}

// Transaction runs work and commits it with the bookkeeping, once the dead letters are safe. After
// a failure the run has to end, as its State may hold changes that were never stored.
func (r *Run) Transaction(ctx context.Context, work func() error) error {
	if err := r.session.Begin(ctx); err != nil {
		return err
	}
	return r.commitAfter(ctx, work)
}

// commitAfter is the rest of a Transaction that has begun.
func (r *Run) commitAfter(ctx context.Context, work func() error) error {
	r.inTransaction = true
	if err := work(); err != nil {
		return err
	}
	if err := r.replaceDeletedCanary(ctx); err != nil {
		return err
	}
	if len(r.rejected) > 0 {
		if err := r.batch.Reject(ctx, r.rejected); err != nil {
			return err
		}
		r.result.Rejected += len(r.rejected)
		r.rejected = nil
	}
	// The fence moves last, because some tables' rows cannot be rolled back.
	if err := r.save(ctx); err != nil {
		return err
	}
	if err := r.session.Commit(ctx); err != nil {
		return err
	}
	r.inTransaction = false
	r.result.Diverged = r.State.Differs() || r.State.Mismatched
	r.committed = r.result
	return nil
}

// CommitState stores State as it is now, in a transaction of its own.
func (r *Run) CommitState(ctx context.Context) error {
	if err := r.RequireAllLocks(); err != nil {
		return err
	}
	return r.Transaction(ctx, func() error { return nil })
}

// reject makes a record a dead letter when the transaction commits.
func (r *Run) reject(record *sink.Record, cause error) {
	rejected := *record
	rejected.Err = cause
	r.rejected = append(r.rejected, rejected)
}
