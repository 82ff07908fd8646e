package binlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/binwake/binwake/internal/dblogin"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/source"
)

const (
	heartbeatPeriod = 250 * time.Millisecond
	// silenceLimit is how long the source may send nothing, not even a heartbeat.
	silenceLimit = 10 * time.Second
)

// Event is one thing that came from the source: an event, or the error that ended the stream.
type Event struct {
	*replication.BinlogEvent
	err error
}

// Failed reports whether the stream has ended. Handle then returns why.
func (e Event) Failed() bool { return e.err != nil }

// dump is one replication connection. go-mysql's goroutine fills events until close.
type dump struct {
	ctx    context.Context
	server dbconn.Server
	login  dblogin.Login
	events *queue
	close  func()
}

// dump starts at a file and offset, or else after a set of GTIDs.
func (s *Server) dump(ctx context.Context, from Position) (*dump, error) {
	login, err := s.login.Login(ctx)
	if err != nil {
		return nil, err
	}
	if from.Offset > math.MaxUint32 {
		return nil, lost("capture stopped at %s, and the server cannot start past 4 GiB in a file", from)
	}
	ctx, cancel := context.WithCancel(ctx)
	d := &dump{ctx: ctx, server: s.login, login: login, events: newQueue()}
	syncer := replication.NewBinlogSyncer(replication.BinlogSyncerConfig{
		// Any id will do that no other reader of this source has at the same time.
		ServerID: 1<<31 | rand.Uint32(), Flavor: s.flavor(), Localhost: "binwake",
		Host: login.Host, Port: login.Port, User: login.User, Password: string(login.Password), TLSConfig: login.TLS,
		Dialer: d.dial, HeartbeatPeriod: heartbeatPeriod, DisableRetrySync: true, VerifyChecksum: true,
		RenderJSONAsMySQLText: true, RowsEventDecodeFunc: deferRows,
		DiscardGTIDSet: true, PayloadDecoderConcurrency: 1,
		SynchronousEventHandler: d, EventCacheCount: 1, Logger: slog.New(slog.DiscardHandler),
	})
	streamer, err := s.startSync(syncer, from)
	if err != nil {
		cancel()
		syncer.Close()
		if denied := s.explain(err); errors.Is(denied, source.ErrSetting) {
			return nil, denied
		}
		return nil, s.login.Explain(login, err)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, err := streamer.GetEvent(ctx) // with a synchronous handler, it only ever yields the error
		_ = d.events.put(ctx, Event{err: s.explain(err)})
	}()
	d.close = func() {
		cancel()
		syncer.Close()
		<-ended
	}
	return d, nil
}

func (s *Server) flavor() string {
	if s.Catalog.MariaDB {
		return mysql.MariaDBFlavor
	}
	return mysql.MySQLFlavor
}

func (s *Server) startSync(syncer *replication.BinlogSyncer, from Position) (*replication.BinlogStreamer, error) {
	if from.File != "" {
		return syncer.StartSync(mysql.Position{Name: from.File, Pos: uint32(from.Offset)})
	}
	gtids, err := mysql.ParseGTIDSet(s.flavor(), *from.GTIDs)
	if err != nil {
		return nil, err
	}
	return syncer.StartSyncGTID(gtids)
}

// explain says why a dump has ended. It drops the text of go-mysql's decoding errors, which holds row data.
func (s *Server) explain(err error) error {
	if failure, ok := errors.AsType[*replication.EventError](err); ok {
		return &source.StreamError{Cause: fmt.Sprintf("cannot decode the %s that ends at offset %d of the binlog",
			failure.Header.EventType, failure.Header.LogPos)}
	}
	if failure, ok := errors.AsType[*mysql.MyError](err); ok {
		switch failure.Code {
		case dbconn.ErrPrivilege, dbconn.ErrAccessDenied:
			return misconfigured(s.Grant("REPLICATION SLAVE", "*.*"), "the user may not read the binlog")
		case mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG:
			return &source.StreamError{
				Cause:   "the source refused to send its binlog: " + failure.Message,
				Refused: true, Recovery: recoveryFor(failure.Message),
			}
		}
	}
	if isDisconnection(err) {
		return fmt.Errorf("source: the binlog connection ended: %w", err)
	}
	return &source.StreamError{Cause: "an event is damaged: " + err.Error()}
}

// isDisconnection lists the ways in which a connection ends, since go-mysql's errors for a damaged event have no type.
func isDisconnection(err error) bool {
	ends := []error{
		mysql.ErrBadConn, io.EOF, io.ErrUnexpectedEOF, context.Canceled,
		replication.ErrSyncClosed, replication.ErrNeedSyncAgain,
	}
	return errors.As(err, new(*mysql.MyError)) || errors.As(err, new(net.Error)) ||
		slices.ContainsFunc(ends, func(end error) bool { return errors.Is(err, end) })
}

// recoveryFor knows the refusals that leave the binlog whole. They share one error number, so only their words tell.
func recoveryFor(message string) string {
	switch {
	case strings.Contains(message, "anonymous transaction when @@GLOBAL.GTID_MODE = ON"):
		return "on the source, SET GLOBAL gtid_mode = ON_PERMISSIVE until capture has caught up"
	case strings.Contains(message, "GTID-transaction when @@GLOBAL.GTID_MODE = OFF"):
		return "on the source, SET GLOBAL gtid_mode = OFF_PERMISSIVE until capture has caught up"
	}
	return ""
}

// HandleEvent implements replication.EventHandler.
func (d *dump) HandleEvent(event *replication.BinlogEvent) error {
	return d.events.put(d.ctx, Event{BinlogEvent: event})
}

// next waits for one event.
func (d *dump) next() Event {
	for one := make([]Event, 1); ; {
		select {
		case <-d.events.ready:
			if len(d.events.take(one)) > 0 {
				return one[0]
			}
		case <-d.ctx.Done():
			return Event{err: d.ctx.Err()}
		}
	}
}

// dial ties connections to the dump's life, so that closing it never waits for a silent server.
func (d *dump) dial(_ context.Context, _, _ string) (net.Conn, error) {
	conn, err := d.server.Dial(d.ctx, d.login)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(d.ctx, func() { _ = conn.Close() })
	return watchedConn{conn}, nil
}

// watchedConn times each read from its own start. go-mysql's timeout would also count the time
// that a slow broker holds the handler up.
type watchedConn struct{ net.Conn }

// SetReadDeadline is how go-mysql interrupts its reader. Were that to fail, as it does once the
// connection is closed, go-mysql would close it again in a race with the reader.
func (watchedConn) SetReadDeadline(time.Time) error { return nil }

func (c watchedConn) Read(p []byte) (int, error) {
	if err := c.Conn.SetReadDeadline(time.Now().Add(silenceLimit)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}
