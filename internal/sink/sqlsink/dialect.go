package sqlsink

import (
	"context"
	"iter"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/sink"
)

// Dialect is one engine's side of the protocol, for one configured target. The shortest example is
// the one over maps in memory_test.go.
type Dialect interface {
	// Session prepares a run's work on the target. It does not connect yet.
	Session(run *Run) Session
	// Routes lists every route in the target's bookkeeping, of any pipeline.
	Routes(ctx context.Context) ([]StoredRoute, error)
	// LoadAll is Bookkeeping.Load for many runs, in a few round trips.
	LoadAll(ctx context.Context, runs []*Run) ([]Stored, error)
	// Screen tells, in a few round trips and without waiting for locks, which of many runs' tables need no
	// Sink.Inspect. A dialect that returns no verdicts has each of them inspected.
	Screen(ctx context.Context, runs []*Run) ([]sink.Screening, error)
	// Classify tells what kind of fault an error of a session is.
	Classify(err error) Fault
	// AbortsOnError reports whether a failed statement spoils its transaction, as in PostgreSQL. The
	// protocol then starts the batch again, with a savepoint before each statement whose failure it means to survive.
	AbortsOnError() bool
	Close()
}

// Session is one run's work on the target. Between Connect and Unlock it has one connection. Without
// one it serves reads and single statements, each on any connection.
//
// Every method is about the run's route and target table. A session reads the run's State, and
// changes only its SchemaState.
type Session interface {
	Transactor
	Bookkeeping
	Data
	Schema
	// Explain gives an error the table's name and a cure, and keeps rows' values out of its text.
	Explain(ctx context.Context, err error) error
}

// Transactor is a session's locks and transactions.
type Transactor interface {
	// Connect takes a connection. It fails with Unreachable, unless the target has refused the login.
	Connect(ctx context.Context) error
	// Lock takes the locks in their order, which outlast the connection's transactions. It returns ErrBusy
	// if it does not get them soon, and else fails with Unanswered. Under sink.Hurry, no lock of any kind
	// is waited for longer than a second.
	Lock(ctx context.Context, locks []Lock) error
	// Unlock gives up the locks and the connection, if there is one. It rolls back what a failure left uncommitted.
	Unlock(ctx context.Context, failure error)
	Begin(ctx context.Context) error
	Commit(ctx context.Context) error
	// Savepoint sets one, which either Release or RollbackTo then ends. Where AbortsOnError is true, two
	// of one name may nest, so RollbackTo has to release its savepoint as well.
	Savepoint(ctx context.Context, name string) error
	Release(ctx context.Context, name string) error
	RollbackTo(ctx context.Context, name string) error
}

// Lock is one stripe of a route's or a target table's locks.
type Lock struct {
	ID     uint64
	Stripe int
}

// Bookkeeping stores what the protocol knows of a route, in the target itself.
type Bookkeeping interface {
	// CreateBookkeeping creates its tables, or brings them up to date.
	CreateBookkeeping(ctx context.Context) error
	// Load runs for every batch, so it should take one round trip.
	Load(ctx context.Context) (Stored, error)
	// PeerState returns the State of another route, as it was stored.
	PeerState(ctx context.Context, id uint64) ([]byte, error)
	SaveState(ctx context.Context, target string, state []byte) error
	// SaveCursors replaces those of some partitions.
	SaveCursors(ctx context.Context, cursors map[int32]sink.Cursor) error

	// PutMarker stores a version's marker. PutPlaceholder does so only if the version has none.
	PutMarker(ctx context.Context, version int64, marker []byte) error
	PutPlaceholder(ctx context.Context, version int64, marker []byte) error
	// NextMarker returns the marker of the lowest version, or nil.
	NextMarker(ctx context.Context) ([]byte, error)
	DeleteMarker(ctx context.Context, version int64) error

	// Park stores rows, each in place of any with the same version and hash.
	Park(ctx context.Context, version int64, rows []ParkedRow) error
	Unpark(ctx context.Context, version int64, hashes [][]byte) error
	// ReadParked visits a version's first rows after a hash, in the order of their hashes.
	ReadParked(ctx context.Context, version int64, after []byte, limit int, visit func(ParkedRow)) error
	// HasParked reports whether a version has parked rows. It also takes AnyVersion.
	HasParked(ctx context.Context, version int64) (bool, error)
	// CarryParked moves one version's rows to another, and counts them. It leaves behind any whose hash
	// the other version has already.
	CarryParked(ctx context.Context, from, to int64) (int64, error)
	DeleteParked(ctx context.Context, version int64) error
	CountParked(ctx context.Context, version int64) (ParkedCount, error)

	// ClearSeen deletes some of the keys that Rows.NoteSeen has noted, and ClearClaims some of the
	// writer's claims. Each starts at a hash, and returns the one to go on from, or nil at the end.
	ClearSeen(ctx context.Context, from []byte) (next []byte, err error)
	ClearClaims(ctx context.Context, from []byte) (next []byte, err error)
	// ClearStream deletes the route's cursors, markers, parked rows and noted keys.
	ClearStream(ctx context.Context) error
	DeleteState(ctx context.Context) error
	// DemoteOwners replaces sink.StoredOwner by sink.StoredAuthor in the state of every route into the target.
	DemoteOwners(ctx context.Context) error
	// RetireStatement is the SQL with which a person deletes the states of another writer of the target.
	RetireStatement(writer sink.Group) string
}

// Stored is what a target holds of one route. That of a new route has no State.
type Stored struct {
	State []byte
	// Target names the table that State is about.
	Target  string
	Cursors map[int32]sink.Cursor
	// Peers are the other routes into the run's target that have a role.
	Peers []Peer
}

// Peer is another route into the same target, with some facts from its State.
type Peer struct {
	sink.Group
	ID                      uint64
	Dropped, Tracked, Owner bool
	// Sharded says that it keeps to a shard that no other writer has.
	Sharded bool
}

// StoredRoute names a route in the bookkeeping.
type StoredRoute struct {
	ID            uint64
	Group, Target string
}

// AnyVersion asks about the parked rows of all versions.
const AnyVersion = -1

// ParkedRow is an entry of a Kafka record that is kept for later.
type ParkedRow struct {
	// Hash stands for its key, in 20 bytes.
	Hash  []byte
	Raw   *event.Record
	Index int
}

// ParkedCount is a route's parked rows at one instant.
type ParkedCount struct {
	// Ahead counts those of later versions than the one asked for, and Current the rest.
	Ahead, Current int64
	// Draining is what the stored State said at that instant.
	Draining bool
	// Keys holds the records' keys of the first few current rows, unless Draining is set.
	Keys []string
}

// Data reads and writes the rows of the target's table.
type Data interface {
	// Plan returns the way to write a record, and others with the same columns. For a delete, it only
	// has to match keys. An error that wraps ErrBadRecord rejects the records.
	Plan(ctx context.Context, record *sink.Record) (Plan, error)
	// DropPlan discards any plan that was kept for the route, as its table may have changed.
	DropPlan()
	// ReadTable looks at the table, for work on the rows that a source's definition describes. That may be nil.
	ReadTable(ctx context.Context, definition *change.Table) (Table, error)
	// HasRows reports whether the table has any row, and HasRow whether it has one with a key of State.Definition.
	HasRows(ctx context.Context) (bool, error)
	HasRow(ctx context.Context, key change.Row) (bool, error)
	// Compare is that of sink.Comparer.
	Compare(ctx context.Context, table *change.Table, rows []change.Row) ([]sink.Difference, error)
	// EndVersions ends some of a history's, which are current.
	EndVersions(ctx context.Context, endings []Ending) error
}

// Plan writes records that have the same columns, and distinct keys.
type Plan interface {
	// Upserts yields the statements that write some records, in order. Each is executed before the next is asked for.
	Upserts(records []*sink.Record) iter.Seq[Upsert]
	// RollsBack reports whether the table's rows are part of a transaction.
	RollsBack() bool
	// Diagnose is given the error for which one row was refused. If the table is at fault and not the
	// row, it returns a Repairable error, and otherwise nil.
	Diagnose(refusal error) error
	// Rows selects the rows with some records' keys.
	Rows(records []*sink.Record) (Rows, error)
	// Column returns the column by which a field's values are read, or nil if the target lacks it.
	Column(name string) *change.Column
	// Claimants visits each record whose row is there, not soft-deleted, and not claimed by the run's
	// writer. The claimant is 0 if nobody has claimed it.
	Claimants(ctx context.Context, records []*sink.Record, visit func(record *sink.Record, claimant uint64)) error
	// Latest visits each record whose key has a version in a history, with the one of the highest number.
	Latest(ctx context.Context, records []*sink.Record, visit func(record *sink.Record, latest Version)) error
	// ChangesReferenced reports whether writing some records would change a value to which a child's row refers.
	ChangesReferenced(ctx context.Context, child Child, records []*sink.Record) (bool, error)
}

// Upsert is one statement that inserts or updates rows. It never changes a row with another key:
// where one holds a unique value, it fails with a Conflict. After a failure, halves of its records are
// written again. For a record whose Op is SoftDelete, it marks the row as deleted. In a history it
// only inserts, and numbers its records in their order.
type Upsert struct {
	Records []*sink.Record
	Exec    func(ctx context.Context) error
}

// Rows is some of the table's rows, selected by key.
type Rows interface {
	// Exist reports whether the table has any of them, even a soft-deleted one.
	Exist(ctx context.Context) (bool, error)
	// Remove deletes them, or under `deletes: soft` marks them, and counts them. Delete always deletes.
	// In a history, they are the current versions, and Remove gives them the run's Ending.
	Remove(ctx context.Context) (int64, error)
	Delete(ctx context.Context) error
	// Claim notes that they are the run's writer's, and Unclaim drops anyone's claims to them.
	Claim(ctx context.Context) error
	Unclaim(ctx context.Context) error
	// CountOwn counts those that the run's writer has claimed. It waits for no uncommitted row.
	CountOwn(ctx context.Context) (int, error)
	// NoteSeen notes their keys for Filter.Unseen.
	NoteSeen(ctx context.Context) error
	// Referenced reports whether a child has rows that refer to them.
	Referenced(ctx context.Context, child Child) (bool, error)
	// Cascade carries out the child's ON DELETE action, and reports whether the target allowed it.
	Cascade(ctx context.Context, child Child) (allowed bool, err error)
}

// Table is the target's table as its catalog has it.
type Table struct {
	Exists bool
	// Keyed says that the definition has a key, and the table its columns.
	Keyed bool
	// SoftDeletes says that a removed row stays in it, and is marked.
	SoftDeletes bool
	// Unusable, if set, is why its rows cannot be taken for its own.
	Unusable error
	Searcher
	History
}

// Searcher looks at a Table. If the table does not exist, only Mismatches is called. If it is not
// Keyed, no filter sets more than Live, and no keys are asked for.
type Searcher interface {
	// CanFilter reports whether a scope fits the table's columns.
	CanFilter(scope *change.Scope) bool
	Any(ctx context.Context, filter Filter) (bool, error)
	// Keys and NextSpan return keys in a form of the dialect's choice, for Rows and Filter.Span.
	Keys(ctx context.Context, filter Filter, limit int) ([]change.Row, error)
	// NextSpan returns the span that follows a key, with at most so many rows. The last span is open.
	NextSpan(ctx context.Context, after change.Row, rows int) (change.Span, error)
	Rows(keys []change.Row) (Rows, error)
	// AnyKey returns a row's key in the form of the definition's types, or nil if there is no row.
	AnyKey(ctx context.Context) (change.Row, error)
	// Mismatches lists how the table falls short of the definition.
	Mismatches(ctx context.Context) ([]sink.Finding, error)
	// DropStatement and DeleteStatement are SQL for a person to run.
	DropStatement() string
	DeleteStatement(claimants Claimants) string
}

// Filter selects the rows that meet all of its conditions. The zero Filter selects every row.
type Filter struct {
	Span change.Span
	// Live leaves out the rows that are soft-deleted, and the versions that have ended.
	Live bool
	// Before, if set, leaves out the versions that do not precede a marker.
	Before *Ending
	Scope  *change.Scope
	// Except leaves out the rows within some scopes.
	Except []change.Scope
	// Unseen leaves out the rows whose keys were noted by Rows.NoteSeen.
	Unseen    bool
	Claimants Claimants
}

// Claimants selects rows by who has claimed them: none of Writers, or if Only is set, one of them.
type Claimants struct {
	Only    bool
	Writers []uint64
	// Shard, if set, leaves out the rows of other shards.
	Shard *change.Scope
}

// Schema reads and changes the definition of the target's table. It is called outside a transaction.
// A change that cannot be told from the table afterwards has to be noted in the SchemaState: where
// DDL is transactional, both go in one Run.Transaction.
type Schema interface {
	// Define brings the table to a marker's definition, as far as schema_evolution allows, and notes what
	// it leaves undone. It can be repeated, and never runs a statement from the topic.
	Define(ctx context.Context, marker *change.Marker) error
	// Extend creates the table, or adds the columns, that the Definition of another tool's record calls for.
	Extend(ctx context.Context, record *sink.Record) error
	Truncate(ctx context.Context) error
	Drop(ctx context.Context) error
	// Repair changes what made a batch fail with a Repairable error.
	Repair(ctx context.Context, failure error) error
	// KeepsKey reports whether a key's column is stored as the same bytes after an ALTER as before it.
	KeepsKey(before, after *change.Column) bool
	// Counters lists those of the table, if there is one.
	Counters(ctx context.Context) ([]Counter, error)
	// Triggers lists those that would fire on the sink's writes.
	Triggers(ctx context.Context) ([]Trigger, error)
	// Children lists the foreign keys to the table, but for those of tables that a route still copies.
	Children(ctx context.Context) ([]Child, error)
}

// Trigger is one of the target table's.
type Trigger struct {
	Name, Body string
	// Sets names the columns that it assigns.
	Sets []string
	// DropStatement is the SQL with which a person drops it.
	DropStatement string
}

// Child is a foreign key to the target's table, and the table that has it.
type Child struct {
	change.ForeignKey
	Table change.Name
}
