package mysql

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/dbconn"
	"github.com/binwake/binwake/internal/sink"
)

// bookFormat is the version of the bookkeeping: of its tables, and of the book.
const bookFormat = 1

// The bookkeeping's tables. Each row belongs to the route of its id.
const (
	routesTable     = config.BookkeepingDatabase + ".routes"
	partitionsTable = config.BookkeepingDatabase + ".partitions"
	markersTable    = config.BookkeepingDatabase + ".markers"
	parkedTable     = config.BookkeepingDatabase + ".parked"
	seenTable       = config.BookkeepingDatabase + ".seen"
)

var bookkeeping = []string{
	"CREATE DATABASE IF NOT EXISTS " + config.BookkeepingDatabase + " CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
	"CREATE TABLE IF NOT EXISTS " + partitionsTable + ` (id BIGINT, part INT, next_offset BIGINT NOT NULL, sequence BIGINT NOT NULL,
		version BIGINT NOT NULL, newest BIGINT NOT NULL, PRIMARY KEY (id, part)) ENGINE=InnoDB`,
	"CREATE TABLE IF NOT EXISTS " + markersTable + ` (id BIGINT, version BIGINT, marker LONGBLOB NOT NULL,
		PRIMARY KEY (id, version)) ENGINE=InnoDB`,
	"CREATE TABLE IF NOT EXISTS " + parkedTable + ` (id BIGINT, version BIGINT, key_hash BINARY(20), part INT NOT NULL,
		record_offset BIGINT NOT NULL, entry INT NOT NULL, record_time BIGINT NOT NULL, record_key LONGBLOB, record_value LONGBLOB,
		PRIMARY KEY (id, version, key_hash)) ENGINE=InnoDB`,
	"CREATE TABLE IF NOT EXISTS " + seenTable + " (id BIGINT, key_hash BINARY(28), PRIMARY KEY (id, key_hash)) ENGINE=InnoDB",
	// Last, so that the others exist whenever it does.
	"CREATE TABLE IF NOT EXISTS " + routesTable + ` (id BIGINT PRIMARY KEY, consumer_group VARCHAR(255) NOT NULL,
		topic VARCHAR(255) NOT NULL, target VARCHAR(255) NOT NULL, state LONGBLOB NOT NULL, error TEXT) ENGINE=InnoDB`,
}

// book is a route's state, stored as JSON. Only a run with all of the table's locks changes it.
type book struct {
	Format  int   `json:"format,omitempty"`
	Stream  int64 `json:"stream,omitempty"`
	Version int64 `json:"version,omitempty"`
	// Definition is that of the last marker that ran.
	Definition *change.Table `json:"definition,omitempty"`
	// Blind says that the marker of Version was lost, so Definition may be out of date.
	Blind   bool `json:"blind,omitempty"`
	Dropped bool `json:"dropped,omitempty"`
	Created bool `json:"created,omitempty"` // by binwake
	// Shared says that the target held rows of its own while nothing was amiss.
	Shared bool `json:"shared,omitempty"`
	// Waiting says that there may be parked rows, or markers that have not run.
	Waiting bool `json:"waiting,omitempty"`
	// Settled is the last version whose marker changed the table. Older records no longer apply.
	Settled int64 `json:"settled,omitempty"`
	// Renames holds the column renames that parked rows have yet to go through. A drop renames to "".
	Renames []renaming `json:"renames,omitempty"`

	Mark *mark `json:"mark,omitempty"`
	// Begun is the version of a marker that began while rows were blocked, and has not ended.
	Begun int64 `json:"begun,omitempty"`
	// Staged is the version whose renamed columns were given temporary names.
	Staged int64 `json:"staged,omitempty"`
	// Unapplied is the definition from before an ALTER that failed, and Failure says why it did.
	Unapplied *change.Table `json:"unapplied,omitempty"`
	Failure   string        `json:"failure,omitempty"`
	// Leftovers names the columns and unique indexes that the source dropped and the target kept.
	Leftovers []leftover `json:"leftovers,omitempty"`
	// Mismatched says that the table did not fit Definition when it was last looked at.
	Mismatched bool        `json:"mismatched,omitempty"`
	Diverged   *sink.Drift `json:"diverged,omitempty"`
}

type renaming struct {
	Version int64           `json:"version"`
	Renamed []change.Rename `json:"renamed"`
}

type leftover struct {
	Name  string `json:"name"`
	Index bool   `json:"index,omitempty"`
}

// mark is an open resync.
type mark struct {
	Version int64 `json:"version"`
	// Empty says that there was no row to go stale, so keys need not be noted.
	Empty bool `json:"empty,omitempty"`
	// Swept is the key up to which the sweep has got.
	Swept change.Row `json:"swept,omitempty"`
}

func (b *book) diverge(d sink.Drift) { b.Diverged = d.After(b.Diverged) }

// readBook reads a route's book, cursors and last error. A route that is new has an empty book.
func readBook(ctx context.Context, db dbconn.Querier, id uint64) (b book, cursors map[int32]sink.Cursor, lastError string, err error) {
	var state []byte
	var failure sql.NullString
	var partition sql.Null[int32]
	var c sink.Cursor
	cursors = map[int32]sink.Cursor{}
	// The state comes with one row only, as it holds the whole definition.
	err = dbconn.Each(ctx, db, fmt.Sprintf(`SELECT state, error, NULL, 0, 0, 0, 0 FROM %s WHERE id = %d UNION ALL
		SELECT NULL, NULL, part, next_offset, sequence, version, newest FROM %s WHERE id = %[2]d`, routesTable, id, partitionsTable),
		[]any{&state, &failure, &partition, &c.Next, &c.Sequence, &c.Version, &c.Timestamp}, func() error {
			if partition.Valid {
				cursors[partition.V] = c
				return nil
			}
			lastError = failure.String
			return json.Unmarshal(state, &b)
		})
	if b.Format > bookFormat {
		err = fmt.Errorf("its bookkeeping has format %d, and this binwake reads up to %d; upgrade binwake", b.Format, bookFormat)
	}
	return b, cursors, lastError, err
}

func (r *run) loadBook(ctx context.Context) (err error) {
	var lastError string
	r.book, r.cursors, lastError, err = readBook(ctx, r.conn, r.id)
	if dbconn.IsMissing(err) {
		err = nil
		for i := 0; i < len(bookkeeping) && err == nil; i++ {
			err = r.exec(ctx, bookkeeping[i])
		}
	}
	r.hadError, r.moved = lastError != "", map[int32]bool{}
	if err == nil && r.book.Format == 0 {
		r.book.Format, err = bookFormat, r.escalate()
	}
	return err
}

func (r *run) saveBook(ctx context.Context) error {
	if r.batch.Unfenced {
		return nil
	}
	if len(r.moved) > 0 {
		statement, separator := []byte("INSERT INTO "+partitionsTable+" VALUES"), " "
		for partition := range r.moved {
			c := r.cursors[partition]
			statement = fmt.Appendf(statement, "%s(%d,%d,%d,%d,%d,%d)", separator, r.id, partition, c.Next, c.Sequence, c.Version, c.Timestamp)
			separator = ","
		}
		clear(r.moved)
		if err := r.execBytes(ctx, append(statement, " ON DUPLICATE KEY UPDATE next_offset = VALUES(next_offset),"+
			" sequence = VALUES(sequence), version = VALUES(version), newest = VALUES(newest)"...)); err != nil {
			return err
		}
	}
	if !r.exclusive && !r.hadError {
		return nil
	}
	state, err := json.Marshal(r.book)
	if err != nil || string(state) == r.stored {
		return err
	}
	r.stored, r.hadError = string(state), false
	_, err = r.conn.ExecContext(ctx, "INSERT INTO "+routesTable+" (id, consumer_group, topic, target, state) VALUES (?, ?, ?, ?, ?)"+
		" ON DUPLICATE KEY UPDATE target = VALUES(target), state = VALUES(state), error = NULL",
		r.id, r.batch.Group, r.batch.Topic, r.target.String(), state)
	return err
}

// erase deletes a route's rows from bookkeeping tables.
func (r *run) erase(ctx context.Context, tables ...string) error {
	for _, table := range tables {
		if err := r.exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE id = %d", table, r.id)); err != nil {
			return err
		}
	}
	return nil
}

// startAfresh forgets everything that belongs to a stream, and keeps what is known of the target.
func (r *run) startAfresh(ctx context.Context) error {
	old := r.book
	r.book = book{Format: bookFormat, Definition: old.Definition, Created: old.Created, Shared: old.Shared, Leftovers: old.Leftovers}
	clear(r.cursors)
	r.plans.Delete(r.id)
	return r.erase(ctx, partitionsTable, markersTable, parkedTable, seenTable)
}

// owns reports whether the sink may delete rows that it was not told of one by one. It may not
// when the sink writes another source table to the same target.
func (r *run) owns(ctx context.Context) (bool, error) {
	if !r.cfg.Owns(r.book.Created) {
		return false, nil
	}
	var others int
	err := r.conn.QueryRowContext(ctx, "SELECT COUNT(*) FROM "+routesTable+" WHERE target = ? AND consumer_group <> ?"+
		" AND SUBSTRING_INDEX(consumer_group, ':', 3) = SUBSTRING_INDEX(?, ':', 3) AND state NOT LIKE '%\"dropped\":true%'",
		r.target.String(), r.batch.Group, r.batch.Group).Scan(&others)
	return others == 0, err
}
