//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

// BenchmarkPostgres is BenchmarkContenders from PostgreSQL to PostgreSQL, without the snapshots.
func BenchmarkPostgres(b *testing.B) {
	r := newRace(b, newPostgres(b), theirs, ours, asLambda)
	for _, s := range shapes {
		r.backlog(s)
		r.latency(latency, s, 1, mode{})
	}
	r.print(b)
}

// BenchmarkPostgresTransaction is BenchmarkMemory from PostgreSQL to PostgreSQL.
func BenchmarkPostgresTransaction(b *testing.B) { newArena(b, newPostgres(b)).hugeTransaction() }

// publication is the one that every contender reads.
const publication = "binwake"

type postgres struct {
	b              *testing.B
	source, target *server.Postgres
}

func newPostgres(b *testing.B) postgres {
	sized := []string{"fsync=on", "shared_buffers=3GB", "max_wal_size=8GB", "timezone=UTC"}
	return postgres{
		b:      b,
		source: rig.Own(b, server.StartPostgres, append(sized, "wal_level=logical", "max_replication_slots=200")...),
		target: rig.Own(b, server.StartPostgres, sized...),
	}
}

func (e postgres) create(on *server.Postgres, name string) *rig.DB {
	_, err := on.DB.ExecContext(e.b.Context(), "CREATE DATABASE "+name)
	rig.Must(e.b, err)
	return rig.UsePostgres(e.b, on, name)
}

func (e postgres) newSource(name string) *rig.DB {
	db := e.create(e.source, name)
	db.Exec("CREATE PUBLICATION " + publication + " FOR ALL TABLES WITH (publish_via_partition_root)")
	return db
}

func (postgres) name() string                    { return "postgres" }
func (e postgres) targetAddress() string         { return e.target.Address }
func (e postgres) newTarget(name string) *rig.DB { return e.create(e.target, name) }
func (e postgres) targetHost() server.Host       { return e.target }

// drop takes the database's slots with it.
func (e postgres) drop(m *match) {
	m.from.Await("SELECT count(*) FROM pg_replication_slots WHERE active", "0")
	for _, on := range []*server.Postgres{e.source, e.target} {
		_, err := on.DB.ExecContext(e.b.Context(), "DROP DATABASE "+m.from.Name+" WITH (FORCE)")
		rig.Must(e.b, err)
	}
}

func (postgres) columns(s shape) string              { return s.postgres }
func (postgres) numbers(count int) string            { return fmt.Sprintf("generate_series(1, %d) n", count) }
func (postgres) transaction(statement string) string { return "BEGIN;" + statement + "COMMIT;" }
func (postgres) checksum(row string) string          { return "sum(hashtext(" + row + "))" }
func (postgres) schema(*match) string                { return "public" }

// durable also has the source do now what it would otherwise do for a history during someone's run.
func (postgres) durable(m *match, on bool) {
	m.from.Exec(fmt.Sprint("ALTER SYSTEM SET synchronous_commit = ", on))
	m.from.Exec("SELECT pg_reload_conf()")
	if on {
		m.from.Exec("VACUUM ANALYZE")
		m.from.Exec("CHECKPOINT")
	}
}

// readyMade has nothing, as PostgreSQL takes longer over rows in SQL than over the sink's arrays.
func (postgres) readyMade(shape, []transaction) []string { return nil }

func (e postgres) binwakeSource(m *match) string {
	return fmt.Sprintf("{url: '%s', tables: ['public.*']}", e.source.URL("postgres", m.from.Name))
}

func (e postgres) binwakeSink(m *match) string {
	return fmt.Sprintf("{type: postgres, url: '%s'}", e.target.URL("postgres", m.to.Name))
}

func (e postgres) debeziumSource(c *debezium) map[string]string {
	settings := e.source.DebeziumSettings(c.name, c.from.Name)
	settings["publication.name"] = publication
	if !c.snapshot { // it stores no offset for an empty table, so it would read the backlog as a snapshot
		settings["snapshot.mode"] = "no_data"
	}
	return settings
}

func (e postgres) debeziumSink(m *match) map[string]string {
	return map[string]string{
		"connection.url":      "jdbc:postgresql://" + e.target.Address + "/" + m.to.Name + "?reWriteBatchedInserts=true",
		"connection.username": "postgres", "connection.password": "",
	}
}

func (postgres) isStreaming(c *debezium) bool {
	return c.from.Text("SELECT count(*) FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid"+
		" WHERE slot_name = $1 AND state = 'streaming'", c.name) == "1"
}

// appliers has nothing to try, as one process applies a subscription's small transactions.
func (postgres) appliers() []int { return nil }

// replica is a subscription with its defaults, under which a commit does not wait for the disk.
func (e postgres) replica(m *match, _ int) func([]transaction) time.Duration {
	name := rig.Unique("replica")
	m.from.Exec("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", name)
	return func(history []transaction) time.Duration {
		m.to.Exec(fmt.Sprintf("CREATE SUBSCRIPTION %s CONNECTION '%s' PUBLICATION %s WITH (create_slot = false, copy_data = false)",
			name, e.source.URL("postgres", m.from.Name), publication))
		began := m.until("the subscriber's first row", func() bool { return m.to.Text("SELECT MAX(id) FROM t0") != "NULL" })
		took := m.arrival(history).Sub(began)
		m.to.Exec("DROP SUBSCRIPTION " + name)
		return took
	}
}
