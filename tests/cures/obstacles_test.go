package cures

import (
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

// obstacleCases has the problems that keep a sink from applying a table, and the warnings that follow from them.
var obstacleCases = map[problem.Kind]func(*testing.T){
	problem.TargetUnreachable: targetIsDown,
	problem.TargetReadOnly:    targetIsReadOnly,
	problem.TargetDenied:      ways(map[string]func(*testing.T){"grant": grantIsRevoked, "password": passwordIsChanged}),
	problem.SinkFailing:       targetNeedsAValue,
	problem.SinkStopped: either(sinkStopsAtARow,
		func(p *rig.Pipeline, cure string) {
			p.Follow(cure, onTarget(p, "remove the cause on the target", dropCheck))
			p.AwaitEqual()
		},
		func(p *rig.Pipeline, alternative string) {
			p.Follow(alternative, rig.ByHand("set on_error to dead_letter", func() { p.SinkYAML = "on_error: dead_letter" }), restarting(p))
			p.To.Await(allRows, "1 a; 2 b; 3 c; 5 e")
			retryLetters(p, p.AwaitKind(problem.DeadLetters).Cure)
		}),
	problem.Stalled:  tableIsLocked,
	problem.NoReader: sinkIsNotRunning,
	problem.TopicRetention: either(backlogNearsRetention,
		func(p *rig.Pipeline, cure string) {
			p.Follow(cure, onTarget(p, "get the sink going", "RENAME TABLE away TO t"))
			p.AwaitEqual()
		},
		func(p *rig.Pipeline, alternative string) {
			p.Follow(alternative, rig.ByHand("raise kafka.retention", func() {
				p.KafkaYAML = "retention: 1h"
				p.Configure()
			}))
			p.Eventually(func() string { return warnings(p) })
			p.To.Exec("RENAME TABLE away TO t")
			p.AwaitEqual()
		}),
	problem.BinlogRetention: captureNearsRetention,
}

func warnings(p *rig.Pipeline) (reasons string) {
	for _, warning := range p.Status().Warnings {
		reasons += warning.Reason + "\n"
	}
	return reasons
}

func targetIsDown(t *testing.T) {
	p := copying(t, rig.Options{Target: rig.Own(t, rig.StartTarget)})
	rig.Must(t, p.Target.Kill(t.Context()))
	p.From.Exec("DELETE FROM t WHERE id = 1")
	p.Follow(p.AwaitKind(problem.TargetUnreachable).Cure, rig.ByHand("server is running", func() {
		rig.Must(t, p.Target.Start(t.Context()))
		rig.Must(t, p.Target.Await(t.Context()))
	}))
	p.AwaitEqual()
}

func targetIsReadOnly(t *testing.T) {
	p := copying(t, rig.Options{Target: rig.Own(t, rig.StartTarget)})
	if p.Target.MariaDB {
		t.Skip("MariaDB lets root write to a read-only server")
	}
	p.To.Exec("SET GLOBAL super_read_only = ON")
	p.From.Exec("DELETE FROM t WHERE id = 1")
	p.Follow(p.AwaitKind(problem.TargetReadOnly).Cure, onTarget(p, "turn read_only off", "SET GLOBAL read_only = OFF"))
	p.AwaitEqual()
}

// copyingAsOwnUser gives the sink a user of its own, named as the database is.
func copyingAsOwnUser(t *testing.T) *rig.Pipeline {
	t.Helper()
	target := rig.Target(t)
	p := prepared(t, rig.Options{Target: target, Sinks: `copy: {type: mysql, schema_evolution: follow, url: "` + target.URL("{db}:first") + `"}`}, threeRows)
	p.To.Create(strings.ReplaceAll("CREATE USER {db} IDENTIFIED BY 'first'; GRANT ALL ON _binwake.* TO {db}; GRANT ALL ON {db}.* TO {db}", "{db}", p.Name))
	p.Start().AwaitEqual()
	return p
}

// disconnect ends the sink's sessions, which keep the privileges and the login that they began with.
func disconnect(p *rig.Pipeline) {
	for id := range strings.SplitSeq(p.To.Text("SELECT id FROM information_schema.processlist WHERE user = DATABASE()"), "; ") {
		_, _ = p.To.Pool().Exec("KILL " + id) // it may have ended by itself
	}
}

func grantIsRevoked(t *testing.T) {
	p := copyingAsOwnUser(t)
	p.To.Exec("REVOKE DELETE ON " + p.Name + ".* FROM " + p.Name)
	disconnect(p)
	p.From.Exec("DELETE FROM t WHERE id = 1")
	p.Follow(p.AwaitKind(problem.TargetDenied, "DELETE").Cure, onTarget(p, "grant the sink's user that privilege", "GRANT DELETE ON "+p.Name+".* TO "+p.Name))
	p.AwaitEqual()
}

// The file has the new password, so status can log in while the running sink cannot.
func passwordIsChanged(t *testing.T) {
	p := copyingAsOwnUser(t)
	p.To.Exec("ALTER USER " + p.Name + " IDENTIFIED BY 'second'")
	disconnect(p)
	p.Sinks = strings.Replace(p.Sinks, ":first", ":second", 1)
	p.Configure()
	p.From.Exec("DELETE FROM t WHERE id = 1")
	p.Follow(p.AwaitKind(problem.TargetDenied).Cure, rig.ByHand("check the user and password", func() {}), restarting(p))
	p.AwaitEqual()
}

func targetNeedsAValue(t *testing.T) {
	p := copying(t, rig.Options{})
	p.To.Exec("ALTER TABLE t ADD mine INT NOT NULL")
	p.From.Exec("INSERT INTO t VALUES (4, 'd')")
	p.Follow(p.AwaitKind(problem.SinkFailing, "mine").Cure, onTarget(p, "give a default", "ALTER TABLE t ALTER mine SET DEFAULT 7"))
	p.AwaitRows("SELECT * FROM t WHERE id > 2 ORDER BY id", "3 c 0; 4 d 7")
}

const dropCheck = "ALTER TABLE t DROP CONSTRAINT picky"

// refusingARow has the target refuse the first of two new rows.
func refusingARow(t *testing.T, options rig.Options) *rig.Pipeline {
	t.Helper()
	p := copying(t, options)
	if !p.Target.MariaDB && p.Target.Version < 80019 {
		t.Skip("this server has no CHECK constraints")
	}
	p.To.Exec("ALTER TABLE t ADD CONSTRAINT picky CHECK (v <> 'd')")
	p.From.Exec("INSERT INTO t VALUES (4, 'd'), (5, 'e')")
	return p
}

func sinkStopsAtARow(t *testing.T) (*rig.Pipeline, problem.Problem) {
	p := refusingARow(t, rig.Options{SinkYAML: "on_error: stop"})
	return p, p.AwaitKind(problem.SinkStopped)
}

func tableIsLocked(t *testing.T) {
	p := copying(t, rig.Options{YAML: "stall_limit: 2s"})
	holder := p.To.Session()
	holder.Exec("BEGIN; SELECT * FROM t FOR UPDATE")
	p.From.Exec("DELETE FROM t WHERE id = 1")
	p.Follow(p.AwaitKind(problem.Stalled).Cure, rig.ByHand("end whatever locks the table", func() { holder.Exec("COMMIT") }))
	p.AwaitEqual()
}

// The sink is given the table in the file, which the running binwake does not read again.
func sinkIsNotRunning(t *testing.T) {
	p := prepared(t, rig.Options{SinkYAML: "tables: [no.table]", YAML: "stall_limit: 2s"}, threeRows)
	p.Start().AwaitHealthy()
	p.SinkYAML = ""
	p.Configure()
	p.Follow(p.AwaitKind(problem.NoReader).Cure, rig.ByHand("start binwake run", func() { p.Restart() }))
	p.AwaitEqual()
}

// Only the commands read the short retention, so nothing trims the topic.
func backlogNearsRetention(t *testing.T) (*rig.Pipeline, problem.Problem) {
	p := copying(t, rig.Options{})
	p.To.Exec("RENAME TABLE t TO away")
	p.From.Exec("DELETE FROM t WHERE id = 1")
	p.KafkaYAML = "retention: 2s"
	p.Configure()
	return p, p.AwaitKind(problem.TopicRetention)
}

func captureNearsRetention(t *testing.T) {
	source := rig.Own(t, rig.StartSource, "--loose-binlog-expire-logs-seconds=8")
	if source.Version < 80000 {
		t.Skip("this server counts its retention in days")
	}
	p := copying(t, rig.Options{Source: source})
	p.Stop()
	p.From.Exec("DELETE FROM t WHERE id = 1")
	found := p.AwaitKind(problem.BinlogRetention)

	p.Follow(found.Alternative, rig.ByHand("keep its binlog for longer", func() { p.From.Exec("SET GLOBAL binlog_expire_logs_seconds = 86400") }))
	if left := warnings(p); left != "" {
		t.Errorf("the source keeps its binlog for a day, and status warns: %s", left)
	}

	p.From.Exec("SET GLOBAL binlog_expire_logs_seconds = 8")
	p.Follow(found.Cure, rig.ByHand("get capture going", func() { p.Start() }))
	p.AwaitEqual()
}
