// Package binlog follows a source's binary log.
//
// A Reader hands over each committed change once and in order. Its Log is at all times a point
// from which a new Reader goes on with the next change, also in the middle of a transaction.
package binlog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/binwake/binwake/internal/catalog"
	"github.com/binwake/binwake/internal/charset"
	"github.com/binwake/binwake/internal/checkpoint"
	"github.com/binwake/binwake/internal/dbconn"
)

// Source is a connection to one source server.
type Source struct {
	DB       *sql.DB
	Catalog  *catalog.Server
	Charsets *charset.Library

	server    dbconn.Server
	id        string
	variables map[string]string
}

// SettingError is a server setting under which capture cannot work.
type SettingError struct{ Problem string }

func (e *SettingError) Error() string { return e.Problem }

// Connect checks that a server logs rows, and learns what it is.
func Connect(ctx context.Context, server dbconn.Server) (_ *Source, err error) {
	// A prefix key can be longer than what a sort compares by default.
	db := server.Open("SET innodb_lock_wait_timeout = 2, lock_wait_timeout = 20, max_sort_length = 8192, net_write_timeout = 600")
	defer func() {
		if err != nil {
			_ = db.Close()
		}
	}()
	db.SetMaxIdleConns(6)
	s := &Source{DB: db, Charsets: charset.NewLibrary(db), server: server, variables: map[string]string{}}
	if s.Catalog, err = catalog.Describe(ctx, db); err != nil {
		return nil, err
	}
	rows, err := dbconn.Texts(ctx, db, `SHOW GLOBAL VARIABLES WHERE Variable_name IN
		('log_bin', 'binlog_format', 'gtid_mode', 'explicit_defaults_for_timestamp', 'collation_server')`)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		s.variables[row[0]] = row[1]
	}
	if s.id, err = s.identify(ctx, db); err != nil {
		return nil, err
	}
	return s, s.checkSettings()
}

func (s *Source) checkSettings() error {
	var problems []string
	if s.variables["log_bin"] != "ON" {
		problems = append(problems, "source: the binlog is off; start the server with --log-bin (on RDS, turn automated backups on)")
	}
	if format, ok := s.variables["binlog_format"]; ok && format != "ROW" {
		problems = append(problems, "source: binlog_format is "+format+", and capture needs ROW; change it in my.cnf or the parameter group")
	}
	if len(problems) > 0 {
		return &SettingError{strings.Join(problems, "\n")}
	}
	return nil
}

// Close ends the connections.
func (s *Source) Close() { _ = s.DB.Close() }

func (s *Source) identify(ctx context.Context, db dbconn.Querier) (id string, err error) {
	query := "SELECT @@server_uuid"
	if s.Catalog.MariaDB {
		query = "SELECT CONCAT('mariadb-', @@server_id)"
	}
	return id, db.QueryRowContext(ctx, query).Scan(&id)
}

// ShowsCommits reports whether the server tells which transactions are visible, as MySQL's GTIDs do.
func (s *Source) ShowsCommits() bool { return s.variables["gtid_mode"] == "ON" }

func (s *Source) hasGTIDs() bool { return s.ShowsCommits() || s.Catalog.MariaDB }

// Head returns the present end of the binlog. It fails if db now leads to another server.
func (s *Source) Head(ctx context.Context, db dbconn.Querier) (checkpoint.Position, error) {
	rows, err := s.Catalog.BinlogStatus(ctx, db)
	if dbconn.IsDenied(err) {
		return checkpoint.Position{}, &SettingError{"source: the user may not read the binlog's position; GRANT REPLICATION CLIENT ON *.* to it"}
	} else if err != nil {
		return checkpoint.Position{}, err
	}
	head := checkpoint.Position{}
	if head.Server, err = s.identify(ctx, db); err != nil {
		return head, err
	}
	if len(rows) == 0 || head.Server != s.id {
		return head, errors.New("the source's address now leads to another server")
	}
	head.File = rows[0][0]
	if head.Offset, err = strconv.ParseUint(rows[0][1], 10, 64); err != nil {
		return head, err
	}
	if s.ShowsCommits() {
		head.GTIDs = new(strings.ReplaceAll(rows[0][4], "\n", ""))
	}
	return head, nil
}

// Landmark is Head with the GTIDs that let it outlast a failover, which cost MariaDB a file scan.
func (s *Source) Landmark(ctx context.Context) (checkpoint.Position, error) {
	head, err := s.Head(ctx, s.DB)
	if err == nil && s.Catalog.MariaDB {
		err = s.DB.QueryRowContext(ctx, "SELECT BINLOG_GTID_POS(?, ?)", head.File, head.Offset).Scan(&head.GTIDs)
	}
	return head, err
}

// holds reports whether the server still has the file of a position, up to its offset.
func (s *Source) holds(ctx context.Context, position checkpoint.Position) (bool, error) {
	files, err := dbconn.Texts(ctx, s.DB, "SHOW BINARY LOGS")
	for _, file := range files {
		if size, _ := strconv.ParseUint(file[1], 10, 64); file[0] == position.File && position.Server == s.id {
			return size >= position.Offset, nil
		}
	}
	return false, err
}

// LostError says that the source cannot supply the changes that follow the checkpoint.
type LostError struct {
	Cause string
	// Behind says that the server is a replica which may yet catch up.
	Behind bool
}

func (e *LostError) Error() string {
	return "source: " + e.Cause + "; to go on from the present and read every table again, set source.on_binlog_loss to resync"
}

// checkGTIDs reports why the server cannot go on from a set of transactions.
func (s *Source) checkGTIDs(ctx context.Context, from checkpoint.Position) error {
	switch {
	case (from.GTIDs == nil || !s.hasGTIDs()) && from.Server != s.id:
		return &LostError{Cause: fmt.Sprintf("this is a different server (%s) from the one that capture was reading (%s), and without GTIDs their positions do not compare", s.id, from.Server)}
	case from.GTIDs == nil || !s.hasGTIDs():
		return &LostError{Cause: fmt.Sprintf("the binlog at %s, where capture stopped, was purged or reset", from)}
	case s.Catalog.MariaDB:
		return nil // it checks when the dump starts
	}
	var kept, caughtUp, unrelated bool
	err := s.DB.QueryRowContext(ctx, `SELECT GTID_SUBSET(@@global.gtid_purged, seen), GTID_SUBSET(seen, @@global.gtid_executed),
		GTID_SUBSET(seen, GTID_SUBTRACT(seen, @@global.gtid_executed)) FROM (SELECT ? seen) s`, *from.GTIDs).Scan(&kept, &caughtUp, &unrelated)
	switch {
	case err != nil:
		return err
	case !kept:
		return &LostError{Cause: "the binlog with the transactions after capture's checkpoint was purged"}
	case !caughtUp && from.Server == s.id:
		return &LostError{Cause: "the binlog was reset, and lacks transactions that capture has published"}
	case !caughtUp:
		return &LostError{Cause: fmt.Sprintf("this is a different server (%s), and it lacks transactions that capture has published", s.id), Behind: !unrelated}
	}
	return nil
}

// AwaitGTIDs waits until a set of transactions is visible to SELECT.
func (s *Source) AwaitGTIDs(ctx context.Context, gtids string) error {
	var timedOut bool
	if err := s.DB.QueryRowContext(ctx, "SELECT WAIT_FOR_EXECUTED_GTID_SET(?, 5)", gtids).Scan(&timedOut); err != nil || !timedOut {
		return err
	}
	return errors.New("a transaction has been in the binlog for 5s, and the source has not yet committed it")
}
