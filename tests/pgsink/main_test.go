//go:build sinks

// Package pgsink tests the PostgreSQL sink, and copies between PostgreSQL and MySQL, through `binwake run`.
package pgsink

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/compare"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
	"github.com/binwake/binwake/tests/stores"
)

func TestMain(m *testing.M) { rig.Main(m) }

var postgresSource = rig.Shared(func(ctx context.Context) (*server.Postgres, error) {
	return server.StartPostgres(ctx, "wal_level=logical", "max_replication_slots=40", "max_wal_senders=40")
})

// database is one of a test's own, on a server of either engine.
type database struct {
	t    *testing.T
	pool *sql.DB
	url  string
}

func newPostgres(t *testing.T, on *server.Postgres, name string) *database {
	_, err := on.DB.Exec("CREATE DATABASE " + name)
	rig.Must(t, err)
	pool, err := on.Open(name)
	rig.Must(t, err)
	t.Cleanup(func() { _ = pool.Close() })
	db := &database{t, pool, on.URL("postgres", name)}
	db.exec("CREATE SCHEMA " + name + "; ALTER DATABASE " + name + " SET search_path = " + name + ", public")
	pool.SetMaxIdleConns(0) // so that each later session has that path
	return db
}

// exec runs each of some texts in a transaction.
func (db *database) exec(statements ...string) {
	db.t.Helper()
	for _, statement := range statements {
		if _, err := db.pool.Exec(statement); err != nil {
			db.t.Fatalf("%v\nin %.500s", err, statement)
		}
	}
}

func (db *database) text(query string) string { return compare.Text(db.t.Context(), db.pool, query) }

func (db *database) await(query, want string) {
	db.t.Helper()
	rig.Eventually(db.t, func() string {
		if got := db.text(query); got != want {
			return fmt.Sprintf("%s gives %q, want %q", query, got, want)
		}
		return ""
	})
}

func (db *database) expect(query, want string) {
	db.t.Helper()
	if got := db.text(query); got != want {
		db.t.Fatalf("%s gives %q, want %q", query, got, want)
	}
}

// columns lists the names, types and NOT NULL of the columns of a PostgreSQL table t.
const columns = `SELECT
	concat_ws(' ', attname, format_type(atttypid, atttypmod), CASE WHEN attnotnull THEN 'required' END)
	FROM pg_attribute WHERE attrelid = to_regclass('t') AND attnum > 0 AND NOT attisdropped ORDER BY attnum`

type engine string

const (
	mysql    engine = "mysql"
	postgres engine = "postgres"
)

// pair is a pipeline between two new databases. Its tables are in a schema, or a MySQL database, of its name.
type pair struct {
	*rig.Pipeline
	t        *testing.T
	from, to *database
	toEngine engine
}

func newPair(t *testing.T, from, to engine) *pair {
	t.Parallel()
	p := &pair{Pipeline: rig.New(t, rig.Options{Embedded: true, Sinks: "{}"}), t: t, toEngine: to}
	p.from = &database{t, p.From.Pool(), p.Source.URL(rig.CaptureLogin)}
	if from == postgres {
		p.from = newPostgres(t, postgresSource(t), p.Name)
		p.from.exec("CREATE PUBLICATION binwake FOR ALL TABLES WITH (publish_via_partition_root)")
	}
	if to == postgres {
		p.to = newPostgres(t, stores.PostgresServer(t), p.Name)
	} else {
		p.to = &database{t, rig.Use(t, rig.Target(t), p.Name).Create().Pool(), rig.Target(t).URL("root")}
	}
	return p
}

const follow = "schema_evolution: follow"

// configure is given more members of the sink's flow mapping.
func (p *pair) configure(settings string) {
	const config = "name: %s\nhttp: {address: 'off'}\naudit: off\nkafka: {partitions: 3}\n" +
		"source: {url: '%s', tables: ['%[1]s.*']}\nsinks: {copy: {type: %[3]s, url: '%s', %s}}\n"
	text := fmt.Sprintf(config, p.Name, p.from.url, p.toEngine, p.to.url, settings)
	rig.Must(p.t, os.WriteFile(p.ConfigFile(), []byte(text), 0o600))
}

func (p *pair) start(settings string) {
	p.configure(settings)
	p.Launch()
	p.AwaitLog("capture is following")
}

// awaitSame waits until some queries give the same on both sides.
func (p *pair) awaitSame(queries ...string) {
	p.t.Helper()
	for _, query := range queries {
		_, err := compare.Query(p.t.Context(), p.from.pool, query)
		rig.Must(p.t, err)
		p.to.await(query, p.from.text(query))
	}
}

// prove wants status and verify to find nothing.
func (p *pair) prove() {
	p.t.Helper()
	p.AwaitHealthy()
	p.Run("verify")
}

// cure waits for a problem, and carries out its cure as it is printed.
func (p *pair) cure(kind problem.Kind, texts ...string) {
	p.t.Helper()
	p.carryOut(p.AwaitKind(kind, texts...).Cure)
}

func (p *pair) carryOut(steps string) {
	p.t.Helper()
	for step := range strings.SplitSeq(steps, ", then ") {
		if statements, isSQL := strings.CutPrefix(step, "on the target: "); isSQL {
			p.to.exec(statements)
		} else {
			p.Follow(step)
		}
	}
}

// awaitLetters waits until there are so many dead letters.
func (p *pair) awaitLetters(count int) {
	p.t.Helper()
	p.Eventually(func() string {
		list := p.Try("dlq", "list").Stdout
		if strings.Count(list, p.Name+".t ") != count {
			return fmt.Sprintf("want %d dead letters:\n%s", count, list)
		}
		return ""
	})
}
