package server

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// Postgres is a running server. Its superuser postgres has no password, and other roles need theirs.
type Postgres struct {
	Host
	Address string
	// DB is a pool of the superuser's connections to PostgresDatabase, in UTC, that takes several statements at once.
	DB      *sql.DB
	Version int // 170010 for 17.10
}

// PostgresDatabase is the database that a new server has for tests.
const PostgresDatabase = "app"

// StartPostgres starts a new server with settings such as "wal_level=logical": the one in the folder
// $POSTGRES_BIN, else one from conda-forge, of the version in $BINWAKE_POSTGRES_VERSION.
func StartPostgres(ctx context.Context, settings ...string) (*Postgres, error) {
	p, err := startPostgres(ctx, settings,
		"initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
	if err != nil {
		return nil, err
	}
	first, err := p.Open("postgres")
	if err == nil {
		defer first.Close()
		err = Await(ctx, p.Host.(postmaster).Process, first.PingContext)
	}
	if err == nil {
		_, err = first.ExecContext(ctx, "CREATE DATABASE "+PostgresDatabase)
	}
	return p.ready(ctx, err)
}

// StartStandby starts a physical standby of a server, which streams from it through a new slot.
func (p *Postgres) StartStandby(ctx context.Context, slot string, settings ...string) (*Postgres, error) {
	standby, err := startPostgres(ctx, settings, "pg_basebackup", "--dbname="+p.URL("postgres", "postgres"),
		"--write-recovery-conf", "--create-slot", "--slot="+slot, "--checkpoint=fast", "--no-sync")
	if err != nil {
		return nil, err
	}
	return standby.ready(ctx, nil)
}

func (p *Postgres) ready(ctx context.Context, err error) (*Postgres, error) {
	if err == nil {
		p.DB, err = p.Open(PostgresDatabase)
	}
	if err == nil {
		err = p.Await(ctx)
	}
	if err != nil {
		p.Host.Remove()
		return nil, err
	}
	return p, nil
}

// startPostgres starts a server on the data that one of its programs makes.
func startPostgres(ctx context.Context, settings []string, program string, args ...string) (*Postgres, error) {
	bin, err := findPostgres(ctx)
	if err != nil {
		return nil, err
	}
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "binwake-postgres-")
	if err != nil {
		return nil, err
	}
	// PostgreSQL does not run as root.
	var asOwner []string
	if os.Geteuid() == 0 {
		asOwner = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--pdeathsig=QUIT"}
		err = os.Chown(dir, 65534, 65534)
	}
	data := filepath.Join(dir, "data")
	process := &Process{Dir: dir, Argv: slices.Concat(asOwner, []string{filepath.Join(bin, "postgres"), "-D", data})}
	always := []string{fmt.Sprint("port=", port), "listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off"}
	for _, setting := range slices.Concat(always, settings) {
		process.Argv = append(process.Argv, "-c", setting)
	}
	if err == nil {
		err = Run(ctx, slices.Concat(asOwner, []string{filepath.Join(bin, program), "--pgdata=" + data}, args)...)
	}
	if err == nil {
		const rules = "host all,replication postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
		err = os.WriteFile(filepath.Join(data, "pg_hba.conf"), []byte(rules), 0o600)
	}
	if err == nil {
		err = process.Start(ctx)
	}
	if err != nil {
		process.Remove()
		return nil, err
	}
	return &Postgres{Host: postmaster{process}, Address: Loopback(port)}, nil
}

func findPostgres(ctx context.Context) (string, error) {
	if bin := os.Getenv("POSTGRES_BIN"); bin != "" {
		return bin, nil
	}
	spec := "postgresql=" + image("BINWAKE_POSTGRES_VERSION", "17.10")
	var dir string
	var err error
	if os.Geteuid() == 0 {
		// The server's user cannot enter root's own cache.
		dir, err = cachedIn("/var/cache", condaFolder(spec), condaInstaller(ctx, spec))
	} else {
		dir, err = Conda(ctx, spec)
	}
	if errors.Is(err, errNoConda) {
		return "", fmt.Errorf("%w; or install PostgreSQL, and name its programs' folder in POSTGRES_BIN", err)
	}
	return filepath.Join(dir, "bin"), err
}

// URL is the address of a database in a configuration, for a login such as "postgres" or "user:password".
func (p *Postgres) URL(login, database string) string {
	return "postgres://" + login + "@" + p.Address + "/" + database
}

// Open returns a new pool like DB, whose connections use a database.
func (p *Postgres) Open(database string) (*sql.DB, error) {
	settings, err := pgx.ParseConfig(p.URL("postgres", database) + "?sslmode=disable")
	if err != nil {
		return nil, err
	}
	settings.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol
	settings.RuntimeParams = map[string]string{
		"timezone": "UTC", "datestyle": "ISO,YMD", "intervalstyle": "postgres", "extra_float_digits": "1",
		"bytea_output": "hex", "client_encoding": "UTF8", "standard_conforming_strings": "on",
	}
	return stdlib.OpenDB(*settings), nil
}

// Await waits until the server takes queries.
func (p *Postgres) Await(ctx context.Context) error {
	return Await(ctx, p.Host.(postmaster).Process, func(ctx context.Context) error {
		var version int
		if err := p.DB.QueryRowContext(ctx, "SHOW server_version_num").Scan(&version); err != nil || p.Version > 0 {
			return err
		}
		p.Version = version
		return nil
	})
}

// Shutdown is a fast shutdown, which waits for the clients of replication. Start brings the server back.
func (p *Postgres) Shutdown(ctx context.Context) error {
	return p.Host.(postmaster).End(ctx, syscall.SIGINT)
}

// Remove ends the server and deletes its data.
func (p *Postgres) Remove() {
	p.Host.Remove()
	_ = p.DB.Close()
}

// postmaster is a Host whose sessions are processes of their own.
type postmaster struct{ *Process }

// Kill is an immediate shutdown, after which the server recovers as from a crash. SIGKILL would leave the sessions.
func (p postmaster) Kill(ctx context.Context) error {
	if p.Running() {
		_ = p.Thaw(ctx)
	}
	return p.End(ctx, syscall.SIGQUIT)
}

func (p postmaster) Freeze(ctx context.Context) error { return p.signalAll(ctx, syscall.SIGSTOP) }
func (p postmaster) Thaw(ctx context.Context) error   { return p.signalAll(ctx, syscall.SIGCONT) }

func (p postmaster) signalAll(ctx context.Context, signal syscall.Signal) error {
	if err := syscall.Kill(p.PID(), signal); err != nil {
		return err
	}
	children, err := exec.CommandContext(ctx, "pgrep", "-P", strconv.Itoa(p.PID())).Output()
	for child := range strings.FieldsSeq(string(children)) {
		if pid, err := strconv.Atoi(child); err == nil {
			_ = syscall.Kill(pid, signal) // it may just have ended
		}
	}
	return err
}

func (p postmaster) Remove() {
	_ = p.Kill(context.Background())
	p.Process.Remove()
}
