//go:build chaos

package chaos

import (
	"database/sql"
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
	"github.com/binwake/binwake/tests/stores"
	"github.com/binwake/binwake/tests/workload"
)

// TestPostgres runs random writers and DDL into PostgreSQL, from each source, under the crashes of TestChaos.
func TestPostgres(t *testing.T) {
	faults := rig.Count(t, "BINWAKE_POSTGRES_FAULTS", 8)
	if faults == 0 {
		t.Skip("no fault was asked for")
	}
	sources := map[string]func(*postgresRun){
		"from mysql": (*postgresRun).fromMySQL, "from postgres": (*postgresRun).fromPostgres,
	}
	for name, open := range sources {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random := rig.Random(t)
			for left := (faults + 1) / 2; left > 0 && !t.Failed(); left -= faultsPerRound {
				t.Run("round", func(t *testing.T) {
					r := &postgresRun{chaos: chaos{t: t, random: random}, target: rig.Own(t, server.StartPostgres)}
					r.Pipeline = rig.New(t, rig.Options{Embedded: true, Sinks: "{}"})
					open(r)
					r.round(min(left, faultsPerRound))
				})
			}
		})
	}
}

// postgresRun is one pipeline into a PostgreSQL server of its own. Its tables are in a schema of the pipeline's name.
type postgresRun struct {
	chaos
	target *server.Postgres
	// source is nil if that is MySQL, which TestChaos strikes.
	source    *server.Postgres
	sourceDB  *sql.DB
	sourceURL string
	writers   interface {
		AwaitMore(t testing.TB, count int64)
		WhileResting(f func())
		Stop() int64
	}
}

func (r *postgresRun) fromMySQL() {
	r.sourceDB = r.From.Pool()
	r.sourceURL = r.Source.URL(rig.CaptureLogin)
	r.writers = workload.Start(r.t, r.From, workload.Options{
		Rows: 1000, DDL: true, Pause: 15 * time.Millisecond, Yield: 2,
	})
}

func (r *postgresRun) fromPostgres() {
	r.source = rig.Own(r.t, server.StartPostgres, "wal_level=logical")
	r.sourceDB = r.source.DB
	r.sourceURL = r.source.URL("postgres", server.PostgresDatabase)
	r.writers = workload.StartPostgres(r.t, r.source.DB, r.Name, r.random)
}

func (r *postgresRun) round(faults int) {
	const config = "name: %s\nhttp: {address: 'off'}\n%s\nkafka: {partitions: %d}\n" +
		"source: {url: '%s', tables: ['%[1]s.*']}\nsinks: {copy: {%[5]s, batch_size: %d}}\n"
	text := fmt.Sprintf(config, r.Name, quickAudit, rig.Pick(r.random, 1, 6), r.sourceURL,
		stores.Postgres.Settings(r.target.Address), rig.Pick(r.random, 100, 10_000, 10_000))
	rig.Must(r.t, os.WriteFile(r.ConfigFile(), []byte(text), 0o600))
	bursts := r.startBursts(r.sourceDB, "bursts")
	r.Launch()
	r.AwaitLog("capture is following")
	tally := map[string]int{}
	for struck := 1; struck <= faults; struck++ {
		r.writers.AwaitMore(r.t, 1+r.random.Int64N(30))
		bursts.next()
		time.Sleep(time.Duration(r.random.IntN(50)) * time.Millisecond) // how far it has come when the fault does
		tally[r.strike()]++
		// A later resync would cover up a loss.
		if struck%10 == 0 {
			r.writers.WhileResting(func() { r.Eventually(r.difference) })
		}
	}
	done := r.writers.Stop()
	r.Eventually(r.difference)
	r.AwaitHealthy()
	r.Eventually(r.difference)
	expectNoAlarm(r.t, r.Pipeline)
	r.t.Logf("equal after %d faults and %d transactions: %v", faults, done, tally)
}

// strike causes one fault, ends it, and names it.
func (r *postgresRun) strike() string {
	ctx := r.t.Context()
	victim, role := r.target, "target"
	if r.source != nil && r.random.IntN(2) == 0 {
		victim, role = r.source, "source"
	}
	switch dice := r.random.IntN(100); {
	case dice < 35:
		r.Kill()
		r.Launch()
		return "kill binwake"
	case dice < 40:
		rig.Must(r.t, r.Process.End(ctx, syscall.SIGTERM))
		r.Launch()
		return "stop binwake"
	case dice < 45:
		r.Run("resync", "{db}.users", "--prune")
		r.Kill()
		r.Launch()
		return "kill binwake in a resync"
	case dice < 78:
		_, err := victim.DB.Exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'binwake'")
		rig.Must(r.t, err)
		return "cut the " + role + "'s connections"
	case dice < 92:
		frozen := rig.Pick[server.Host](r.random, r.Process, victim)
		rig.Must(r.t, frozen.Freeze(ctx))
		time.Sleep(time.Duration(r.random.IntN(800)) * time.Millisecond) // the fault's length
		rig.Must(r.t, frozen.Thaw(ctx))
		return "freeze"
	}
	rig.Must(r.t, victim.Kill(ctx))
	rig.Must(r.t, victim.Start(ctx))
	victim.DB.SetMaxIdleConns(0) // those that it had are dead
	rig.Must(r.t, victim.Await(ctx))
	return "kill the " + role
}

// difference compares the names of the tables, and then their columns and rows.
func (r *postgresRun) difference() string {
	const queried = "SELECT table_name AS name FROM information_schema.tables WHERE table_schema = '%s'"
	tables := stores.Query(r.t, r.sourceDB, fmt.Sprintf(queried, r.Name))
	copies := stores.Query(r.t, r.target.DB, fmt.Sprintf(queried, r.Name))
	if difference := stores.Difference(copies, tables); difference != "" {
		return "the tables differ: " + difference
	}
	for _, table := range tables {
		query := "SELECT * FROM " + r.Name + "." + table["name"]
		got, err := stores.TryQuery(r.t.Context(), r.target.DB, query)
		if err != nil { // the sink may just have dropped it
			return err.Error()
		}
		if difference := stores.Difference(got, stores.Query(r.t, r.sourceDB, query)); difference != "" {
			return table["name"] + " differs: " + difference
		}
	}
	return ""
}
