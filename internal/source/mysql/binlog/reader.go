package binlog

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/binwake/binwake/internal/change"
)

// Handler receives what a Reader reads. During a call, the Reader's Checkpoint counts that call as done.
type Handler interface {
	Rows(ctx context.Context, rows *Rows) error
	Statement(ctx context.Context, statement *Statement) error
	// Unreliable says that the rows handed over for some tables are not what was committed.
	Unreliable(reason string, affects func(change.Name) bool)
	// Boundary is called between transactions.
	Boundary(ctx context.Context) error
}

func anyTable(change.Name) bool { return true }

// Reader is one pass over the binlog. One goroutine takes its Events and passes each to Handle.
type Reader struct {
	server *Server
	dump   *dump
	taken  [64]Event

	position Position      // the end of the last whole transaction, without its GTIDs
	cursor   Position      // the end of the last event
	gtids    mysql.GTIDSet // up to position; nil without GTIDs
	time     time.Time
	xid      uint64

	open *transaction
	// done counts the steps of the open or next transaction that were handed over, by this Reader or an earlier one.
	done int64

	// The XA transactions that wait for their verdict: where each starts, and its events if this Reader has seen them.
	prepared map[string]Position
	waiting  map[string]*xaBranch
}

// transaction is the group of events that is being read.
type transaction struct {
	id       gtid
	name     string // the id as text
	time     time.Time
	thread   uint32
	padsChar bool
	explicit bool // it ends with a commit, and not with its only statement
	repeated bool // it is among the GTIDs that were read already
	steps    int64
	touched  []change.Name
	xa       *xaBranch // gathers its events until the verdict
}

// Ready yields when Events may have some.
func (r *Reader) Ready() <-chan struct{} { return r.dump.events.ready }

// Events returns the next few of what Handle takes. They last until the next call.
func (r *Reader) Events() []Event {
	clear(r.taken[:]) // an event may be megabytes large
	return r.dump.events.take(r.taken[:])
}

// HasBacklog reports whether events have lately come faster than they were taken.
func (r *Reader) HasBacklog() bool { return r.dump.events.sinceFull() < 100*time.Millisecond }

// Close ends the connection.
func (r *Reader) Close() { r.dump.close() }

// InTransaction reports whether the last event was in the middle of a transaction.
func (r *Reader) InTransaction() bool { return r.open != nil || r.done > 0 }

// Time is when the source made the last transaction, or when it last said that it had no more.
func (r *Reader) Time() time.Time { return r.time }

// XID is the server's id of the last transaction, or 0 if its commit had none.
func (r *Reader) XID() uint64 { return r.xid }

// Checkpoint returns the point from which a new Reader would go on.
func (r *Reader) Checkpoint() Checkpoint {
	position := r.position
	position.GTIDs = nil
	if r.gtids != nil {
		position.GTIDs = new(r.gtids.String())
	}
	return Checkpoint{Position: position, Steps: r.done, Prepared: maps.Clone(r.prepared)}
}

// Cursor is the end of the last event, which may lie inside a transaction.
func (r *Reader) Cursor() Position {
	return Position{Server: r.cursor.Server, File: r.cursor.File, Offset: r.cursor.Offset}
}

// Reached reports whether every transaction before a position was handed over.
func (r *Reader) Reached(target Position) bool {
	if target.Server == r.position.Server {
		return !r.position.Before(target)
	}
	if target.GTIDs == nil || r.gtids == nil {
		return false
	}
	gtids, err := mysql.ParseGTIDSet(r.server.flavor(), *target.GTIDs)
	return err == nil && r.gtids.Contain(gtids)
}

// Handle passes one event's meaning to h.
func (r *Reader) Handle(ctx context.Context, e Event, h Handler) error {
	if e.Failed() {
		return e.err
	}
	r.advanceCursor(e.BinlogEvent)
	if err := r.interpret(ctx, e.BinlogEvent, h); err != nil || r.open != nil {
		return err
	}
	r.advancePosition()
	if r.InTransaction() {
		return nil
	}
	return h.Boundary(ctx)
}

// advanceCursor follows the file and offset.
func (r *Reader) advanceCursor(event *replication.BinlogEvent) {
	header := event.Header
	switch e := event.Event.(type) {
	case *replication.RotateEvent:
		if file := string(e.NextLogName); file != r.cursor.File {
			r.cursor = Position{Server: r.cursor.Server, File: file, Offset: e.Position}
		}
		return
	case *replication.FormatDescriptionEvent:
		r.cursor.Created = header.Timestamp
	case *replication.HeartbeatEvent:
		if r.open != nil {
			return
		}
		r.time = time.Now()
		defer func() { r.position = r.cursor }()
	}
	// The header holds the low 32 bits of the event's end, and one transaction can take a file past 4 GiB.
	// An end that lies behind the cursor has wrapped around only if it is exactly one event further on.
	step := header.LogPos - uint32(r.cursor.Offset)
	if header.LogPos != 0 && (header.LogPos > uint32(r.cursor.Offset) || step == header.EventSize) {
		r.cursor.Offset += uint64(step)
	}
}

// advancePosition moves the position up to the cursor, between transactions. A dump that began by GTID
// first passes over what was read already, so its place in the file counts only after a
// transaction or a heartbeat.
func (r *Reader) advancePosition() {
	if r.position.File != "" {
		r.position = r.cursor
	}
}

func (r *Reader) interpret(ctx context.Context, event *replication.BinlogEvent, h Handler) error {
	switch e := event.Event.(type) {
	case *replication.GTIDEvent:
		r.begin(event, mysqlGTID(e), e.ImmediateCommitTimestamp)
	case *replication.GtidTaggedLogEvent:
		r.begin(event, mysqlGTID(&e.GTIDEvent), e.ImmediateCommitTimestamp)
	case *replication.MariadbGTIDEvent:
		const preparedXA = 64
		r.begin(event, gtid{mariadb: &e.GTID}, 0)
		r.open.explicit = !e.IsStandalone()
		if e.Flags&preparedXA != 0 {
			r.open.xa = &xaBranch{}
		}
	case *replication.PreviousGTIDsEvent:
		if r.gtids == nil && r.server.ShowsCommits() { // GTIDs were switched on since the first run
			r.gtids, _ = mysql.ParseMysqlGTIDSet(e.GTIDSets)
		}
	case *replication.TransactionPayloadEvent:
		for _, inner := range e.Events {
			if err := r.interpret(ctx, inner, h); err != nil {
				return err
			}
		}
	case *replication.XIDEvent:
		r.xid = e.XID
		r.end()
	case *replication.QueryEvent:
		return r.query(ctx, event, e, h)
	case *replication.RowsEvent, *replication.ExecuteLoadQueryEvent:
		return r.step(ctx, event, h)
	case *replication.GenericEvent:
		switch event.Header.EventType {
		case replication.XA_PREPARE_LOG_EVENT:
			return r.prepare(ctx, e.Data, h)
		case replication.INCIDENT_EVENT:
			r.end()
			h.Unreliable("the source noted that its binlog lost events", anyTable)
		}
	}
	return nil
}

// begin opens a transaction. The commit time is 0 where the server does not log one.
func (r *Reader) begin(event *replication.BinlogEvent, id gtid, commitMicros uint64) {
	r.open = &transaction{id: id, name: id.String(), repeated: id.in(r.gtids)}
	r.open.time = time.Unix(int64(event.Header.Timestamp), 0)
	if commitMicros != 0 {
		r.open.time = time.UnixMicro(int64(commitMicros))
	}
	r.time = r.open.time
	r.xid = 0
	if r.position.File == "" && !r.open.repeated {
		r.position = r.cursor
		r.position.Offset -= uint64(event.Header.EventSize)
	}
}

// end closes the open transaction, and counts it as handed over.
func (r *Reader) end() {
	if r.open == nil {
		return
	}
	if !r.open.repeated {
		r.open.id.addTo(r.gtids)
		r.done = 0
	}
	r.open = nil
	r.advancePosition()
}

// query takes an event with SQL text: the edge of a transaction, a step within one, or DDL that is one by itself.
func (r *Reader) query(ctx context.Context, event *replication.BinlogEvent, e *replication.QueryEvent, h Handler) error {
	if r.open == nil {
		r.begin(event, gtid{}, 0)
	}
	t := r.open
	t.thread = e.SlaveProxyID
	// The server writes these statements itself, so they have one spelling.
	starts := func(words string) bool { return bytes.HasPrefix(e.Query, []byte(words)) }
	switch {
	case starts("BEGIN"):
		t.explicit = true
		t.padsChar = padsChar(e.StatusVars)
	case starts("XA START"):
		t.explicit = true
		t.xa = &xaBranch{}
	case starts("SAVEPOINT"), starts("XA END"):
	case starts("COMMIT"):
		r.end()
	case starts("XA COMMIT "):
		return r.commitXA(ctx, string(e.Query[len("XA COMMIT "):]), h)
	case starts("XA ROLLBACK "):
		r.forgetXA(string(e.Query[len("XA ROLLBACK "):]))
		r.end()
	case t.explicit:
		err := r.step(ctx, event, h)
		if string(e.Query) == "ROLLBACK" {
			r.end()
		}
		return err
	default:
		r.end()
		if !t.repeated {
			return h.Statement(ctx, r.statement(t, event, e))
		}
	}
	return nil
}

// step hands over an event from within a transaction, unless it has to wait or was handed over before.
func (r *Reader) step(ctx context.Context, event *replication.BinlogEvent, h Handler) error {
	t := r.open
	if t == nil || t.repeated {
		return nil
	}
	if t.xa != nil {
		t.xa.gather(event)
		return nil
	}
	var rows *Rows
	if e, ok := event.Event.(*replication.RowsEvent); ok {
		rows = &Rows{Name: r.server.tableOf(e), event: e, kind: event.Header.EventType, padsChar: t.padsChar}
		rows.Origin = r.origin(t, event, rows.fields[:0])
		if !slices.Contains(t.touched, rows.Name) {
			t.touched = append(t.touched, rows.Name)
		}
	}
	t.steps++
	if t.steps <= r.done {
		return nil
	}
	r.done = t.steps
	switch e, isQuery := event.Event.(*replication.QueryEvent); {
	case rows != nil:
		return h.Rows(ctx, rows)
	case !isQuery:
		h.Unreliable("LOAD DATA was logged as a statement", anyTable)
	case !bytes.HasPrefix(e.Query, []byte("ROLLBACK")):
		return h.Statement(ctx, r.statement(t, event, e))
	case len(t.touched) > 0:
		// The server logs what it then undoes when a transaction has also changed something that cannot be undone.
		touched := func(name change.Name) bool { return slices.Contains(t.touched, name) }
		h.Unreliable("rows in the binlog were rolled back", touched)
	}
	return nil
}

// startOf is where the event in hand begins.
func (r *Reader) startOf(event *replication.BinlogEvent) Position {
	start := r.Cursor()
	start.Offset -= min(start.Offset, uint64(event.Header.EventSize))
	return start
}

// originFields is the most fields that an origin has.
const originFields = 5

// origin describes the event in hand. It appends the fields to a buffer, which may be nil.
func (r *Reader) origin(t *transaction, event *replication.BinlogEvent, fields []change.Field) change.Origin {
	start := r.startOf(event)
	fields = append(fields,
		change.Field{Name: "file", Text: start.File},
		change.Field{Name: "pos", Number: start.Offset},
		change.Field{Name: "server_id", Number: uint64(event.Header.ServerID), Extra: true},
		change.Field{Name: "thread", Number: uint64(t.thread), Extra: true},
	)
	if t.name != "" {
		fields = append(fields, change.Field{Name: "gtid", Text: t.name})
	}
	return change.Origin{Time: t.time, Streamed: true, Transaction: t.name, Fields: fields}
}

func (s *Server) tableOf(e *replication.RowsEvent) change.Name {
	return s.Catalog.Fold(change.Name{Database: string(e.Table.Schema), Table: string(e.Table.Table)})
}
