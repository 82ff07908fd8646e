package rig

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/binwake/binwake/tests/server"
)

// WhileDown shuts a test's own server down, lets the test change its flags or files, and starts it again.
func WhileDown(t testing.TB, m *server.MySQL, change func(*server.Process)) {
	t.Helper()
	process, ok := m.Host.(*server.Process)
	if !ok {
		t.Skip("a container's flags and files are fixed; name a mysqld in BINWAKE_MYSQLD")
	}
	Must(t, process.End(t.Context(), syscall.SIGTERM))
	change(process)
	Must(t, process.Start(t.Context()))
	Must(t, m.Await(t.Context()))
}

// RestartWithout restarts a test's own server without the flags that start with a prefix, and with others.
func RestartWithout(t testing.TB, m *server.MySQL, prefix string, with ...string) {
	t.Helper()
	WhileDown(t, m, func(process *server.Process) {
		process.Argv = slices.DeleteFunc(process.Argv, func(flag string) bool { return strings.HasPrefix(flag, prefix) })
		process.Argv = append(process.Argv, with...)
	})
}

// Spelled picks a statement by the server's age.
func Spelled(m *server.MySQL, since int, newer, older string) string {
	if !m.MariaDB && m.Version >= since {
		return newer
	}
	return older
}

// BinlogEnd returns the last file of a server's binlog, and its size.
func BinlogEnd(t testing.TB, m *server.MySQL) (file, offset string) {
	t.Helper()
	status := strings.Fields(Use(t, m, "mysql").Text(Spelled(m, 80200, "SHOW BINARY LOG STATUS", "SHOW MASTER STATUS")))
	return status[0], status[1]
}

// Replicate has one server apply what another logs from now on.
func Replicate(t testing.TB, primary, replica *server.MySQL) {
	t.Helper()
	host, port, _ := strings.Cut(primary.PeerAddress(t.Context()), ":")
	file, offset := BinlogEnd(t, primary)
	Use(t, replica, "mysql").Exec(fmt.Sprintf(Spelled(replica, 80023,
		"CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %s, SOURCE_USER = 'root', SOURCE_LOG_FILE = '%s', SOURCE_LOG_POS = %s; START REPLICA",
		"CHANGE MASTER TO MASTER_HOST = '%s', MASTER_PORT = %s, MASTER_USER = 'root', MASTER_LOG_FILE = '%s', MASTER_LOG_POS = %s; START SLAVE"),
		host, port, file, offset))
}
