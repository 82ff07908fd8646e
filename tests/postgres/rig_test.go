// Package postgres tests the PostgreSQL source against real servers, by what it publishes and with no sink.
package postgres

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/tests/compare"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

func TestMain(m *testing.M) { rig.Main(m) }

// usualSettings would print values in other ways than binwake needs.
var usualSettings = []string{
	"wal_level=logical", "max_replication_slots=40", "max_wal_senders=40", "max_connections=300", "autovacuum=off",
	"timezone=Asia/Kathmandu", "datestyle=SQL,DMY", "intervalstyle=sql_standard", "extra_float_digits=0",
	"bytea_output=escape",
}

func startSource(ctx context.Context, settings ...string) (*server.Postgres, error) {
	started, err := server.StartPostgres(ctx, slices.Concat(usualSettings, settings)...)
	if err != nil {
		return nil, err
	}
	_, err = started.DB.ExecContext(ctx,
		"CREATE ROLE capture LOGIN REPLICATION BYPASSRLS PASSWORD 'capture-secret' IN ROLE pg_read_all_data")
	if err != nil {
		started.Remove()
	}
	return started, err
}

var sharedSource = rig.Shared(func(ctx context.Context) (*server.Postgres, error) { return startSource(ctx) })

const publishAll = "CREATE PUBLICATION binwake FOR ALL TABLES WITH (publish_via_partition_root);"

// pipeline is a database of its own, and the `binwake run` that captures its schema public.
type pipeline struct {
	t      *testing.T
	name   string
	server *server.Postgres
	db     *sql.DB
	login  string
	// sourceYAML and yaml add lines to the source and to the top level.
	sourceYAML, yaml string
	process          *server.Process
}

func newPipeline(t *testing.T, on *server.Postgres, setup string) *pipeline {
	t.Helper()
	p := &pipeline{t: t, name: rig.Unique("t"), login: rig.CaptureLogin, process: &server.Process{Dir: t.TempDir()}}
	_, err := on.DB.Exec("CREATE DATABASE " + p.name)
	rig.Must(t, err)
	p.use(on)
	p.exec(setup)
	t.Cleanup(func() {
		rig.Must(t, p.process.Kill(context.Background()))
		for _, bad := range []string{"DATA RACE", "panic", "capture-secret"} {
			if strings.Contains(p.log(), bad) {
				t.Errorf("the log has %q", bad)
			}
		}
		if t.Failed() {
			t.Logf("the end of the log:\n%s", p.process.Output())
		}
	})
	return p
}

// use points the pipeline at a server that has its database.
func (p *pipeline) use(on *server.Postgres) {
	db, err := on.Open(p.name)
	rig.Must(p.t, err)
	p.t.Cleanup(func() { _ = db.Close() })
	p.server = on
	p.db = db
}

func (p *pipeline) exec(statements string) {
	p.t.Helper()
	if _, err := p.db.Exec(statements); err != nil {
		p.t.Fatalf("%v\nin %.500s", err, statements)
	}
}

// each runs statements in a transaction each.
func (p *pipeline) each(statements string) {
	p.t.Helper()
	for statement := range strings.SplitSeq(statements, ";") {
		p.exec(statement)
	}
}

func (p *pipeline) column(query string) (values []string) {
	p.t.Helper()
	rows, err := compare.Query(p.t.Context(), p.db, query)
	rig.Must(p.t, err)
	for _, row := range rows {
		values = append(values, row[0])
	}
	return values
}

// await waits until a condition holds on the source.
func (p *pipeline) await(condition string) {
	p.t.Helper()
	rig.Eventually(p.t, func() string {
		if len(p.column("SELECT 1 WHERE "+condition)) == 0 {
			return "it does not hold that " + condition
		}
		return ""
	})
}

func (p *pipeline) slot() string { return "binwake_" + p.name }

func (p *pipeline) config() string {
	return fmt.Sprintf("name: %s\nhttp: {address: 'off'}\nsource:\n  url: %s\n  tables: [public.*]\n  %s\n%s\n",
		p.name, p.server.URL(p.login, p.name), p.sourceYAML, p.yaml)
}

func (p *pipeline) argv(args ...string) []string {
	file := filepath.Join(p.process.Dir, "binwake.yaml")
	rig.Must(p.t, os.WriteFile(file, []byte(p.config()), 0o600))
	return append([]string{rig.Build(p.t, "scripts/binwake"), "--config", file}, args...)
}

func (p *pipeline) log() string {
	output, _ := os.ReadFile(p.process.LogFile())
	return string(output)
}

func (p *pipeline) launch() {
	p.process.Argv = p.argv("run")
	rig.Must(p.t, p.process.Start(p.t.Context()))
}

func (p *pipeline) start() *pipeline {
	p.t.Helper()
	const following = "capture is following the WAL"
	before := strings.Count(p.log(), following)
	p.launch()
	p.eventually(func() string {
		if strings.Count(p.log(), following) == before {
			return "capture has not started"
		}
		return ""
	})
	return p
}

func (p *pipeline) stop() {
	p.t.Helper()
	rig.Must(p.t, p.process.End(p.t.Context(), syscall.SIGTERM))
	if code := p.process.ExitCode(); code != 0 {
		p.t.Fatalf("binwake run ended with %d on SIGTERM", code)
	}
}

// awaitFailure waits until `binwake run` has ended with an error that has each of the texts.
func (p *pipeline) awaitFailure(texts ...string) {
	p.t.Helper()
	rig.Eventually(p.t, func() string {
		if p.process.Running() {
			return "binwake run is still running"
		}
		return ""
	})
	lines := strings.Split(p.log(), "\nbinwake: ")
	rig.Contains(p.t, lines[len(lines)-1], texts...)
}

// eventually gives up if `binwake run` has ended.
func (p *pipeline) eventually(check func() string) {
	p.t.Helper()
	rig.Eventually(p.t, func() string {
		problem := check()
		if problem != "" && !p.process.Running() {
			p.t.Fatalf("binwake run has ended, and %s", problem)
		}
		return problem
	})
}

func (p *pipeline) try(args ...string) rig.Result {
	argv := p.argv(args...)
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(p.t.Context(), argv[0], argv[1:]...)
	command.Stdout = &stdout
	command.Stderr = &stderr
	command.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	_ = command.Run()
	return rig.Result{Code: command.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

func (p *pipeline) status() (status control.Status) {
	p.t.Helper()
	result := p.try("status", "--json")
	if json.Unmarshal([]byte(result.Stdout), &status) != nil {
		p.t.Fatalf("binwake status ended with %d:\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
	return status
}

// awaitProblem waits until `binwake status` fails, and prints each of the texts.
func (p *pipeline) awaitProblem(texts ...string) {
	p.t.Helper()
	p.eventually(func() string {
		result := p.try("status")
		if result.Code != 1 || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(result.Stdout, text) }) {
			return fmt.Sprintf("status lacks one of %q:\n%s%s", texts, result.Stdout, result.Stderr)
		}
		return ""
	})
}

// resyncs counts the times that a table was read again.
func (p *pipeline) resyncs(table string) int64 {
	p.t.Helper()
	tables := p.status().Tables
	at := slices.IndexFunc(tables, func(t control.TableStatus) bool { return t.Table == "public."+table })
	if at < 0 {
		p.t.Fatalf("status lacks table %s", table)
	}
	return tables[at].Resyncs
}
