package workload

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/binwake/binwake/tests/rig"
)

const postgresSchema = `CREATE SCHEMA {s}; CREATE TYPE {s}.state AS ENUM ('l0');
CREATE TABLE {s}.users (id int PRIMARY KEY, seat int UNIQUE, n int NOT NULL DEFAULT 0, state {s}.state, bio text);
ALTER TABLE {s}.users ALTER bio SET STORAGE EXTERNAL;
CREATE TABLE {s}.grants (user_id int REFERENCES {s}.users ON DELETE CASCADE ON UPDATE CASCADE, role int,
	PRIMARY KEY (user_id, role));
CREATE TABLE {s}.tags (name text PRIMARY KEY, a int, b int);
CREATE TABLE {s}.events (id serial PRIMARY KEY, n int) PARTITION BY HASH (id);
CREATE TABLE {s}_0 PARTITION OF {s}.events FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE {s}_1 PARTITION OF {s}.events FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO {s}.users SELECT i, i, 0, 'l0', repeat(md5(i::text), 100 * (i % 5 = 0)::int) FROM generate_series(0, 299) i;
CREATE PUBLICATION binwake FOR ALL TABLES WITH (publish_via_partition_root)`

// postgresChanges are transactions, in which {a} and {b} stand for users, and {n} for a small number.
var postgresChanges = []string{
	"UPDATE {s}.users SET n = n + 1 WHERE id IN ({a}, {b})", // which leaves a large value out of the log
	"UPDATE {s}.users SET n = n + 1 WHERE id % 20 = {n}",
	"UPDATE {s}.users SET bio = repeat('{a}', 1500), state = enum_last(state) WHERE id = {b}",
	"INSERT INTO {s}.users (id, seat) VALUES ({a}, {b})",
	"DELETE FROM {s}.users WHERE id = {a}",
	"UPDATE {s}.users SET id = {b} WHERE id = {a}",
	"UPDATE {s}.users SET seat = -1 - seat WHERE seat IN ({a}, {b}); " +
		"UPDATE {s}.users SET seat = {a} + {b} + 1 + seat WHERE seat < 0",
	"INSERT INTO {s}.grants VALUES ({a}, {n}), ({b}, {n})",
	"INSERT INTO {s}.tags (name, a, b) VALUES ('t{n}', {a}, {b}) ON CONFLICT (name) DO UPDATE SET a = {a}",
	"INSERT INTO {s}.tags (name, a) VALUES ('u{a}', {n})",
	"INSERT INTO {s}.events (n) SELECT generate_series(0, {n})",
	"DELETE FROM {s}.grants; SELECT 1 / 0", // which is rolled back
}

var postgresAlters = []string{
	"ALTER TABLE {s}.tags ADD extra int NOT NULL DEFAULT {a}; ALTER TABLE {s}.tags ALTER extra SET DEFAULT {b}",
	"ALTER TABLE {s}.tags ADD extra float8 NOT NULL DEFAULT random()",
	"ALTER TABLE {s}.tags DROP extra",
	"ALTER TABLE {s}.tags RENAME a TO c; ALTER TABLE {s}.tags RENAME b TO a; ALTER TABLE {s}.tags RENAME c TO b",
	"ALTER TABLE {s}.tags ALTER b TYPE bigint USING b + 1",
	"ALTER TABLE {s}.tags ALTER b TYPE int",
	"ALTER TYPE {s}.state ADD VALUE 'l{a}'",
	"TRUNCATE {s}.events",
	"TRUNCATE {s}_0",
	"CREATE TABLE {s}.copy (LIKE {s}.tags INCLUDING ALL); INSERT INTO {s}.copy SELECT * FROM {s}.tags",
	"DROP TABLE {s}.copy",
}

// PostgresWriters is Writers for PostgreSQL.
type PostgresWriters struct {
	done    atomic.Int64
	resting sync.RWMutex
	stop    func()
}

// StartPostgres creates a schema with its tables and a publication, and starts writing to them.
func StartPostgres(t testing.TB, db *sql.DB, schema string, random *rand.Rand) *PostgresWriters {
	t.Helper()
	_, err := db.Exec(strings.ReplaceAll(postgresSchema, "{s}", schema))
	rig.Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	w := &PostgresWriters{stop: func() {
		cancel()
		running.Wait()
	}}
	for range 3 {
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		running.Go(func() {
			for ctx.Err() == nil {
				w.write(t, db, schema, own)
				time.Sleep(40 * time.Millisecond) // the load's pace
			}
		})
	}
	t.Cleanup(w.stop)
	return w
}

func (w *PostgresWriters) write(t testing.TB, db *sql.DB, schema string, random *rand.Rand) {
	w.resting.RLock()
	defer w.resting.RUnlock()
	statement := rig.Pick(random, postgresChanges...)
	if random.IntN(40) == 0 {
		statement = rig.Pick(random, postgresAlters...)
	}
	number := func(below int) string { return strconv.Itoa(random.IntN(below)) }
	values := strings.NewReplacer("{s}", schema, "{a}", number(330), "{b}", number(330), "{n}", number(20))
	_, err := db.Exec(values.Replace(statement))
	if err == nil {
		w.done.Add(1)
	}
	// Others are to be expected, of random values and of a server that is killed.
	const errSyntax = "42601"
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == errSyntax {
		t.Errorf("%s: %v", statement, err)
	}
}

// AwaitMore waits until so many more transactions have committed.
func (w *PostgresWriters) AwaitMore(t testing.TB, count int64) {
	t.Helper()
	goal := w.done.Load() + count
	rig.Eventually(t, func() string {
		if w.done.Load() < goal {
			return "the writers are stuck"
		}
		return ""
	})
}

// WhileResting calls f while no writer is at work.
func (w *PostgresWriters) WhileResting(f func()) {
	w.resting.Lock()
	defer w.resting.Unlock()
	f()
}

// Stop ends the writers, and counts their transactions.
func (w *PostgresWriters) Stop() int64 {
	w.stop()
	return w.done.Load()
}
