// Package drills does what operators do to a running pipeline. Status must never stay healthy over
// a wrong copy, and no row may be lost that is not the sink's.
//
// Where that ends in one problem and its cure, the test is in tests/cures.
package drills

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	emptyTable = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20))"
	threeRows  = emptyTable + "; INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')"
	allRows    = "SELECT * FROM t ORDER BY id"
)

// prepared returns a pipeline whose source has three rows. It has no audit unless the options have top-level settings.
func prepared(t *testing.T, options rig.Options) *rig.Pipeline {
	t.Helper()
	options.Embedded = true
	if options.YAML == "" {
		options.YAML = rig.NoAudit
	}
	p := rig.New(t, options)
	p.From.Exec(threeRows)
	return p
}

// copying is prepared, started and equal.
func copying(t *testing.T, options rig.Options) *rig.Pipeline {
	t.Helper()
	p := prepared(t, options)
	p.Start().AwaitEqual()
	return p
}

// mysqlSink is a line for Options.Sinks.
func mysqlSink(t *testing.T, name, settings string) string {
	t.Helper()
	return fmt.Sprintf("%s: {type: mysql, url: %q, schema_evolution: follow, %s}\n", name, rig.Target(t).URL("root"), settings)
}

// guestSettings sends a sink's rows to the database of guestDatabase, which it does not own.
const guestSettings = `owns_rows: false, targets: {"{db}.*": "{db}_guest.*"}`

func guestDatabase(t *testing.T, p *rig.Pipeline) *rig.DB {
	t.Helper()
	return rig.Use(t, p.Target, p.Name+"_guest").Create(emptyTable, "INSERT INTO t VALUES (50, 'mine')")
}

// ownerAndGuest returns a running pipeline with the sinks "copy" and "guest", and the latter's database.
func ownerAndGuest(t *testing.T) (*rig.Pipeline, *rig.DB) {
	t.Helper()
	p := prepared(t, rig.Options{Target: rig.Target(t), Sinks: mysqlSink(t, "copy", "") + mysqlSink(t, "guest", guestSettings)})
	guest := guestDatabase(t, p)
	p.Start().AwaitEqual()
	guest.Await(allRows, "1 a; 2 b; 3 c; 50 mine")
	return p, guest
}

// swap replaces t with a copy of some of its rows, as a tool for online schema changes does.
func swap(p *rig.Pipeline, condition string) {
	p.From.Exec(fmt.Sprintf(`CREATE DATABASE %[1]s; CREATE TABLE %[1]s.shadow LIKE t; INSERT INTO %[1]s.shadow SELECT * FROM t WHERE %[2]s;
		RENAME TABLE t TO %[1]s.retired, %[1]s.shadow TO t`, p.Name+"_tool", condition))
}

// unlogged changes the source in a way that capture cannot see.
func unlogged(p *rig.Pipeline, statements string) {
	p.From.Session().Exec("SET sql_log_bin = 0;" + statements)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}
