package sqlsink_test

// This file and memory_rows_test.go are a Dialect over maps, for one route. Its table has the integer
// key id and the unique column email, and no value may be longer than maxLength. It has no peers,
// triggers, foreign keys, scopes or soft deletes. The methods for those are left to embedded
// interfaces that are nil, so a call to one panics.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// contents is all that a transaction can roll back.
type contents struct {
	columns []string // nil while there is no table
	rows    map[int]row

	state   []byte
	target  string
	cursors map[int32]sink.Cursor
	markers map[int64][]byte
	parked  map[parkedKey]sqlsink.ParkedRow
	seen    map[int]bool
	claims  map[int]uint64
}

// row holds values by column. One that is stored is replaced, and never changed.
type row map[string]string

type parkedKey struct {
	version int64
	hash    string
}

func (c contents) clone() contents {
	c.rows = maps.Clone(c.rows)
	c.cursors = maps.Clone(c.cursors)
	c.markers = maps.Clone(c.markers)
	c.parked = maps.Clone(c.parked)
	c.seen = maps.Clone(c.seen)
	c.claims = maps.Clone(c.claims)
	return c
}

// database is the sqlsink.Dialect.
type database struct {
	sqlsink.Dialect
	contents
	abortsOnError bool
	// beforeCommit, if set, can fail a commit.
	beforeCommit func() error
	// upserts counts statements, looks the looks for one row, and savepoints those within a transaction.
	upserts, looks, savepoints int
	// locks holds those of the last session.
	locks []sqlsink.Lock
}

func newDatabase(abortsOnError bool) *database {
	return &database{abortsOnError: abortsOnError, contents: contents{
		rows: map[int]row{}, cursors: map[int32]sink.Cursor{}, markers: map[int64][]byte{},
		parked: map[parkedKey]sqlsink.ParkedRow{}, seen: map[int]bool{}, claims: map[int]uint64{},
	}}
}

var (
	errTooLong   = errors.New("a value is too long")
	errDuplicate = errors.New("another row has the email")
	errNoColumn  = errors.New("the table lacks a column")
	errNoTable   = errors.New("there is no table")
	errAborted   = errors.New("the transaction is aborted")
)

func (*database) Classify(err error) sqlsink.Fault {
	switch {
	case errors.Is(err, errTooLong):
		return sqlsink.BadRow
	case errors.Is(err, errDuplicate):
		return sqlsink.Conflict
	case errors.Is(err, errNoColumn):
		return sqlsink.Misfit
	case errors.Is(err, errNoTable):
		return sqlsink.Missing
	}
	return sqlsink.Other
}

func (d *database) AbortsOnError() bool { return d.abortsOnError }

func (d *database) Session(run *sqlsink.Run) sqlsink.Session { return &session{db: d, run: run} }

// session is the sqlsink.Session.
type session struct {
	sqlsink.Session
	db  *database
	run *sqlsink.Run
	// savepoints starts with the transaction's beginning, and is empty outside one.
	savepoints []savepoint
	// aborted is errAborted from a failed statement until a rollback. Every statement returns it, and
	// what those changed meanwhile is then rolled back.
	aborted error
}

type savepoint struct {
	name string
	contents
}

// fail ends a statement with an error.
func (s *session) fail(err error) error {
	err = cmp.Or(s.aborted, err)
	if s.db.abortsOnError && len(s.savepoints) > 0 {
		s.aborted = errAborted
	}
	return err
}

func (*session) Explain(_ context.Context, err error) error { return err }

// Transactor. The tests run one session at a time, so a lock is always free.

func (*session) Connect(context.Context) error { return nil }

func (s *session) Lock(_ context.Context, locks []sqlsink.Lock) error {
	s.db.locks = locks
	return nil
}

func (s *session) Unlock(context.Context, error) {
	if len(s.savepoints) > 0 {
		s.db.contents = s.savepoints[0].contents
	}
	s.savepoints = nil
	s.aborted = nil
}

func (s *session) Begin(ctx context.Context) error {
	if len(s.savepoints) > 0 {
		return errors.New("a transaction is open already")
	}
	return s.Savepoint(ctx, "begin")
}

func (s *session) Commit(ctx context.Context) error {
	if s.db.beforeCommit != nil {
		if err := s.db.beforeCommit(); err != nil {
			return err
		}
	}
	return s.Release(ctx, "begin")
}

func (s *session) Savepoint(_ context.Context, name string) error {
	if len(s.savepoints) > 0 {
		s.db.savepoints++
	}
	if s.aborted == nil {
		s.savepoints = append(s.savepoints, savepoint{name, s.db.clone()})
	}
	return s.aborted
}

func (s *session) Release(_ context.Context, name string) error {
	if s.aborted != nil {
		return s.aborted
	}
	last := len(s.savepoints) - 1
	if s.savepoints[last].name != name {
		return fmt.Errorf("savepoint %s was left open", s.savepoints[last].name)
	}
	s.savepoints = s.savepoints[:last]
	return nil
}

// RollbackTo also ends the savepoint, which ROLLBACK TO SAVEPOINT alone would not.
func (s *session) RollbackTo(ctx context.Context, name string) error {
	s.db.contents = s.savepoints[len(s.savepoints)-1].contents
	s.aborted = nil
	return s.Release(ctx, name)
}

// Bookkeeping.

func (*session) CreateBookkeeping(context.Context) error { return nil }

func (s *session) Load(context.Context) (sqlsink.Stored, error) {
	return sqlsink.Stored{State: s.db.state, Target: s.db.target, Cursors: maps.Clone(s.db.cursors)}, s.aborted
}

func (s *session) SaveState(_ context.Context, target string, state []byte) error {
	s.db.target = target
	s.db.state = state
	return s.aborted
}

func (s *session) SaveCursors(_ context.Context, cursors map[int32]sink.Cursor) error {
	maps.Copy(s.db.cursors, cursors)
	return s.aborted
}

func (s *session) PutMarker(_ context.Context, version int64, marker []byte) error {
	s.db.markers[version] = marker
	return s.aborted
}

func (s *session) PutPlaceholder(_ context.Context, version int64, marker []byte) error {
	if s.db.markers[version] == nil {
		s.db.markers[version] = marker
	}
	return s.aborted
}

func (s *session) NextMarker(context.Context) ([]byte, error) {
	if len(s.db.markers) == 0 {
		return nil, s.aborted
	}
	return s.db.markers[slices.Sorted(maps.Keys(s.db.markers))[0]], s.aborted
}

func (s *session) DeleteMarker(_ context.Context, version int64) error {
	delete(s.db.markers, version)
	return s.aborted
}

func (s *session) Park(_ context.Context, version int64, rows []sqlsink.ParkedRow) error {
	for _, parked := range rows {
		s.db.parked[parkedKey{version, string(parked.Hash)}] = parked
	}
	return s.aborted
}

func (s *session) Unpark(_ context.Context, version int64, hashes [][]byte) error {
	for _, hash := range hashes {
		delete(s.db.parked, parkedKey{version, string(hash)})
	}
	return s.aborted
}

// parkedIn lists the keys of a version's parked rows, in the order of their hashes.
func (s *session) parkedIn(version int64) []parkedKey {
	keys := slices.SortedFunc(maps.Keys(s.db.parked), func(a, b parkedKey) int { return cmp.Compare(a.hash, b.hash) })
	return slices.DeleteFunc(keys, func(key parkedKey) bool {
		return version != sqlsink.AnyVersion && key.version != version
	})
}

func (s *session) ReadParked(
	_ context.Context, version int64, after []byte, limit int, visit func(sqlsink.ParkedRow),
) error {
	for _, key := range s.parkedIn(version) {
		if key.hash > string(after) && limit > 0 {
			visit(s.db.parked[key])
			limit--
		}
	}
	return s.aborted
}

func (s *session) HasParked(_ context.Context, version int64) (bool, error) {
	return len(s.parkedIn(version)) > 0, s.aborted
}

func (s *session) CarryParked(_ context.Context, from, to int64) (carried int64, _ error) {
	for _, key := range s.parkedIn(from) {
		if _, taken := s.db.parked[parkedKey{to, key.hash}]; !taken {
			s.db.parked[parkedKey{to, key.hash}] = s.db.parked[key]
			delete(s.db.parked, key)
			carried++
		}
	}
	return carried, s.aborted
}

func (s *session) DeleteParked(_ context.Context, version int64) error {
	maps.DeleteFunc(s.db.parked, func(key parkedKey, _ sqlsink.ParkedRow) bool { return key.version == version })
	return s.aborted
}

// CountParked can take Draining from the run, as no other session has stored a State since that read it.
func (s *session) CountParked(_ context.Context, version int64) (sqlsink.ParkedCount, error) {
	current := len(s.parkedIn(version))
	ahead := len(s.db.parked) - current
	return sqlsink.ParkedCount{Ahead: int64(ahead), Current: int64(current), Draining: s.run.State.Draining}, s.aborted
}

func (s *session) ClearSeen(context.Context, []byte) ([]byte, error) {
	clear(s.db.seen)
	return nil, s.aborted
}

func (s *session) ClearClaims(context.Context, []byte) ([]byte, error) {
	clear(s.db.claims)
	return nil, s.aborted
}

func (s *session) ClearStream(context.Context) error {
	clear(s.db.cursors)
	clear(s.db.markers)
	clear(s.db.parked)
	clear(s.db.seen)
	return s.aborted
}
