package server

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/testcontainers/testcontainers-go"
)

// MySQL is a running server, whose root user has no password.
type MySQL struct {
	Host
	Address string
	// DB is a pool of root's connections, in UTC, that takes several statements at once.
	DB      *sql.DB
	Version int // 80402 for 8.4.2
	MariaDB bool
}

// SourceFlags switch on row logging and nothing else.
var SourceFlags = []string{"--log-bin=binlog", "--binlog-format=ROW"}

// StartMySQL starts a new server: the program in $BINWAKE_MYSQLD, else a container of
// $BINWAKE_MYSQL_IMAGE, else the mysqld on the PATH, else one from conda-forge.
func StartMySQL(ctx context.Context, flags ...string) (*MySQL, error) {
	return StartMySQLFrom(ctx, os.Getenv("BINWAKE_MYSQLD"), flags...)
}

// StartMySQLFrom is StartMySQL with a given mysqld or mariadbd, unless that is empty.
func StartMySQLFrom(ctx context.Context, mysqld string, flags ...string) (*MySQL, error) {
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	flags = slices.Concat([]string{fmt.Sprint("--server-id=", port), "--loose-mysqlx=OFF", "--max-allowed-packet=256M", "--max-connections=500"}, flags)
	m := &MySQL{Address: Loopback(port)}
	if mysqld == "" && DockerAnswers() {
		m.Host, err = startContainer(ctx, image("BINWAKE_MYSQL_IMAGE", "mysql:8.4"), 3306, port, testcontainers.WithCmd(flags...), withPEMs(flags),
			testcontainers.WithEnv(map[string]string{"MYSQL_ALLOW_EMPTY_PASSWORD": "yes", "MYSQL_INITDB_SKIP_TZINFO": "yes"}))
	} else {
		m.Host, err = startMysqld(ctx, mysqld, port, flags)
	}
	if err != nil {
		return nil, err
	}
	m.DB, err = m.Open("")
	if err == nil {
		err = m.Await(ctx)
	}
	if err != nil {
		m.Host.Remove()
		return nil, err
	}
	return m, nil
}

// Open returns a new pool like DB, whose connections use a database.
func (m *MySQL) Open(database string) (*sql.DB, error) {
	settings := mysql.NewConfig()
	settings.User, settings.Net, settings.Addr, settings.DBName = "root", "tcp", m.Address, database
	settings.MultiStatements, settings.InterpolateParams, settings.MaxAllowedPacket = true, true, 256<<20
	settings.Params, settings.Logger = map[string]string{"time_zone": "'+00:00'"}, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(settings)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// Await waits until the server takes queries.
func (m *MySQL) Await(ctx context.Context) error {
	return Await(ctx, m.Host, func(ctx context.Context) error {
		var version string
		if err := m.DB.QueryRowContext(ctx, "SELECT VERSION()").Scan(&version); err != nil || m.Version > 0 {
			return err
		}
		var major, minor, patch int
		_, err := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch)
		m.Version, m.MariaDB = major*10000+minor*100+patch, strings.Contains(version, "MariaDB")
		return err
	})
}

// URL is the server's address in a configuration, for a login such as "root" or "user:password".
func (m *MySQL) URL(login string) string { return "mysql://" + login + "@" + m.Address }

// Remove ends the server and deletes its data.
func (m *MySQL) Remove() {
	m.Host.Remove()
	_ = m.DB.Close()
}

func startMysqld(ctx context.Context, mysqld string, port int, flags []string) (_ Host, err error) {
	if mysqld == "" {
		mysqld, err = findMysqld(ctx)
		if err != nil {
			return nil, err
		}
	}
	account, err := user.Current()
	if err != nil {
		return nil, err
	}
	version, err := versionOf(ctx, mysqld)
	if err != nil {
		return nil, err
	}
	template, err := emptyDataDir(ctx, mysqld, version, account.Username)
	if err != nil {
		return nil, err
	}
	// conda's 5.7 looks elsewhere for its error messages. Without them, it refuses the first session that asks for another language.
	messages := filepath.Join(filepath.Dir(mysqld), "..", "share", "mysql")
	if _, err := os.Stat(filepath.Join(messages, "english")); err == nil && strings.Contains(version, " 5.7.") {
		flags = append([]string{"--lc-messages-dir=" + messages}, flags...)
	}
	dir, err := os.MkdirTemp("", "binwake-mysql-")
	if err != nil {
		return nil, err
	}
	p := &Process{Dir: dir, Argv: append([]string{
		mysqld, "--no-defaults", "--user=" + account.Username, "--datadir=" + dir + "/data", "--socket=" + dir + "/socket",
		"--tmpdir=" + dir, "--bind-address=127.0.0.1", fmt.Sprint("--port=", port),
	}, flags...)}
	if err = os.CopyFS(dir+"/data", os.DirFS(template)); err == nil {
		err = p.Start(ctx)
	}
	if err != nil {
		p.Remove()
		return nil, err
	}
	return p, nil
}

func versionOf(ctx context.Context, mysqld string) (string, error) {
	version, err := exec.CommandContext(ctx, mysqld, "--no-defaults", "--version").Output()
	if err != nil {
		return "", fmt.Errorf("running %s: %w; name a working mysqld in BINWAKE_MYSQLD", mysqld, err)
	}
	return string(version), nil
}

// emptyDataDir initializes a data directory once for each program, as that takes seconds.
func emptyDataDir(ctx context.Context, mysqld, version, account string) (string, error) {
	return Cached(fmt.Sprintf("datadir-%.6x", sha256.Sum256([]byte(version))), func(dir string) error {
		options := []string{"--no-defaults", "--user=" + account, "--datadir=" + dir}
		if strings.Contains(version, "MariaDB") {
			return Run(ctx, slices.Concat([]string{"mariadb-install-db"}, options, []string{"--auth-root-authentication-method=normal", "--skip-test-db"})...)
		}
		if err := Run(ctx, slices.Concat([]string{mysqld}, options, []string{"--initialize-insecure"})...); err != nil {
			return err
		}
		return os.Remove(filepath.Join(dir, "auto.cnf")) // so that each copy makes its own UUID
	})
}

func findMysqld(ctx context.Context) (string, error) {
	onPath, err := exec.LookPath("mysqld")
	if err == nil {
		if version, err := versionOf(ctx, onPath); err == nil && !strings.Contains(version, "MariaDB") {
			return onPath, nil
		}
	}
	dir, err := Conda(ctx, "mysql-server=8.4.2")
	if errors.Is(err, errNoConda) {
		return "", errors.New("no MySQL server is available; start Docker, or install MySQL (and put mysqld on the PATH or in BINWAKE_MYSQLD), or install micromamba, mamba or conda")
	}
	return filepath.Join(dir, "bin", "mysqld"), err
}

var errNoConda = errors.New("it comes from conda-forge; install micromamba, mamba or conda")

// Conda installs a conda-forge package, such as "mysql=5.7.20", into a cache folder and returns that.
func Conda(ctx context.Context, spec string) (string, error) {
	return Cached(condaFolder(spec), condaInstaller(ctx, spec))
}

func condaFolder(spec string) string { return "conda-" + strings.ReplaceAll(spec, "=", "-") }

func condaInstaller(ctx context.Context, spec string) func(dir string) error {
	return func(dir string) error {
		for _, tool := range []string{"micromamba", "mamba", "conda"} {
			if path, err := exec.LookPath(tool); err == nil {
				fmt.Fprintf(os.Stderr, "Installing %s from conda-forge into %s\n", spec, dir)
				return Run(ctx, path, "create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge", spec)
			}
		}
		return fmt.Errorf("%s is needed: %w", spec, errNoConda)
	}
}
