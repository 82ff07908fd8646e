package faults

import (
	"fmt"
	"strings"
	"testing"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

// spelled picks a statement by the server's age.
func spelled(m *server.MySQL, since int, newer, older string) string {
	if !m.MariaDB && m.Version >= since {
		return newer
	}
	return older
}

// expectStopThenResync checks that binwake stops with the remedy, and that the remedy works.
func expectStopThenResync(t *testing.T, p *rig.Pipeline, cause string) {
	t.Helper()
	p.Launch()
	if code := p.AwaitExit(); code != 1 {
		t.Fatalf("exit code %d, want 1", code)
	}
	rig.Contains(t, p.Log(), cause, "set source.on_binlog_loss to resync")
	p.AwaitProblem(cause, "on_binlog_loss")
	p.SourceYAML = "on_binlog_loss: resync"
	p.Configure()
	p.Start().AwaitEqual()
}

func TestTheBinlogIsPurgedOrReset(t *testing.T) {
	for name, flags := range map[string][]string{"positions": nil, "gtids": rig.GTIDFlags} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := rig.Own(t, rig.StartSource, flags...)
			for _, loss := range []string{"purged", "reset"} {
				p := rig.New(t, rig.Options{Source: source, Embedded: true})
				p.From.Exec(simple + "; CREATE TABLE gone (id INT PRIMARY KEY)")
				p.Start().AwaitEqual()
				p.Stop()
				p.From.Exec("DELETE FROM t WHERE id = 1; ALTER TABLE t ADD w INT DEFAULT 4; DROP TABLE gone; CREATE TABLE fresh LIKE t; INSERT INTO fresh SELECT * FROM t")
				if loss == "reset" {
					p.From.Exec(spelled(source, 80200, "RESET BINARY LOGS AND GTIDS", "RESET MASTER"))
				}
				rig.Eventually(t, func() string { // a file is kept while a dump thread has it open
					logs := strings.Split(p.From.Text("SHOW BINARY LOGS"), "; ")
					if loss == "reset" || len(logs) == 1 && !strings.Contains(logs[0], ".000001") {
						return ""
					}
					if len(logs) == 1 {
						p.From.Exec("FLUSH BINARY LOGS")
					}
					p.From.Exec("PURGE BINARY LOGS TO ?", strings.Fields(logs[len(logs)-1])[0])
					return "old binlogs are left"
				})
				expectStopThenResync(t, p, loss)
				p.Stop()
			}
		})
	}
}

func TestFailoverToAReplica(t *testing.T) {
	for name, flags := range map[string][]string{"positions": {"--log-slave-updates"}, "gtids": rig.GTIDFlags} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			primary, replica := rig.Own(t, rig.StartSource, flags...), rig.Own(t, rig.StartSource, flags...)
			replicate(t, primary, replica)
			p := rig.New(t, rig.Options{Source: primary, Embedded: true})
			p.From.Exec(simple)
			p.Start().AwaitEqual()
			p.Stop()

			p.From.Exec("UPDATE t SET v = 9 WHERE id = 2; ALTER TABLE t ADD w INT")
			promoted := rig.Use(t, replica, p.Name)
			promoted.Await("SELECT COUNT(w) FROM t", "0")
			rig.Must(t, primary.Kill(t.Context()))
			promoted.Exec("FLUSH BINARY LOGS; DELETE FROM t WHERE id = 1")
			p.Source = replica
			p.Configure()
			if name == "positions" && !replica.MariaDB {
				expectStopThenResync(t, p, "a different server")
			} else if status := p.Start().AwaitEqual(); status.Tables[0].Resyncs > 0 {
				t.Errorf("it needed a resync: %+v", status.Tables[0])
			}
		})
	}
}

func replicate(t *testing.T, primary, replica *server.MySQL) {
	t.Helper()
	host, port, _ := strings.Cut(primary.PeerAddress(t.Context()), ":")
	status := strings.Fields(rig.Use(t, primary, "mysql").Text(spelled(primary, 80200, "SHOW BINARY LOG STATUS", "SHOW MASTER STATUS")))
	rig.Use(t, replica, "mysql").Exec(fmt.Sprintf(spelled(replica, 80023,
		"CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %s, SOURCE_USER = 'root', SOURCE_LOG_FILE = '%s', SOURCE_LOG_POS = %s; START REPLICA",
		"CHANGE MASTER TO MASTER_HOST = '%s', MASTER_PORT = %s, MASTER_USER = 'root', MASTER_LOG_FILE = '%s', MASTER_LOG_POS = %s; START SLAVE"),
		host, port, status[0], status[1]))
}
