package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

func rewriteConfig(t *testing.T, p *rig.Pipeline, pairs ...string) {
	t.Helper()
	text, err := os.ReadFile(p.ConfigFile())
	rig.Must(t, err)
	rig.Must(t, os.WriteFile(p.ConfigFile(), []byte(strings.NewReplacer(pairs...).Replace(string(text))), 0o600))
}

func TestDoctorNamesEveryProblemAtOnce(t *testing.T) {
	t.Parallel()
	source := rig.Own(t, rig.StartSource, "--binlog-format=MIXED", "--binlog-row-image=MINIMAL", "--loose-binlog-expire-logs-seconds=3600")
	port, err := server.FreePort()
	rig.Must(t, err)
	target, user := rig.Target(t), rig.Unique("u")
	sinks := "copy: {type: mysql, schema_evolution: none, url: \"" + target.URL("root") + "\"}\n" +
		"loop: {type: mysql, url: \"" + source.URL("root") + "\"}\n" +
		"meek: {type: mysql, url: \"" + target.URL(user+":pw") + "\"}\n" +
		"gone: {type: mysql, url: \"mysql://root@" + server.Loopback(port) + "\"}"
	p := rig.New(t, rig.Options{Source: source, Target: target, Embedded: true, Sinks: sinks, Tables: `["{db}.*", typo.t]`})
	rewriteConfig(t, p, "brokers: []", "brokers: ["+server.Loopback(port)+"]")
	p.From.Exec(`CREATE TABLE parent (id INT PRIMARY KEY, price DECIMAL(9,4), note TEXT); CREATE TABLE heap (v INT);
		CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
		REVOKE REPLICATION SLAVE, REPLICATION CLIENT ON *.* FROM capture`)
	p.To.Create("CREATE TABLE parent (id INT, price DECIMAL(9,2), own INT NOT NULL)", "CREATE TRIGGER audit BEFORE INSERT ON parent FOR EACH ROW SET NEW.own = 1",
		"CREATE USER "+user+" IDENTIFIED BY 'pw'; GRANT SELECT ON *.* TO "+user)

	result := p.Try("doctor")
	rig.Contains(t, strings.ReplaceAll(result.Stdout, p.Name, "db"),
		"binlog_format is MIXED", "binlog_format = ROW", "binlog_row_image is MINIMAL",
		"GRANT REPLICATION SLAVE ON *.* TO 'capture'@'%'", "GRANT REPLICATION CLIENT", "matches typo.t", "table db.heap has no key",
		"kafka "+server.Loopback(port)+": cannot connect", "sink gone "+server.Loopback(port)+": cannot connect",
		"the target has no table db.child", "CREATE TABLE", "column price is decimal(9,2)", "has no column note", "has no key on id",
		"NOT NULL column own", "DROP TRIGGER `db`.`audit`", "sink loop is the source itself", "may not write db.parent", "may not write its bookkeeping")
	if source.Version/10000 == 8 {
		rig.Contains(t, result.Stdout, "kept for only 1h", "cascading foreign key", "gtid_mode is OFF", "ON_PERMISSIVE")
	}
	if result.Code != 1 || strings.Contains(result.Stdout+result.Stderr, "capture-secret") {
		t.Errorf("want exit code 1 and no password, got %+v", result)
	}

	// The table in which RDS keeps its setting.
	p.From.Exec("CREATE TABLE mysql.rds_configuration (name VARCHAR(100), value VARCHAR(100)); INSERT INTO mysql.rds_configuration VALUES ('binlog retention hours', NULL)")
	p.Configure()
	rig.Contains(t, p.Try("doctor", "--json").Stdout, `"healthy": false`, "CALL mysql.rds_set_configuration('binlog retention hours', 168)")
}

func TestRunRefusesWhatCouldNeverWork(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Target: rig.Source(t), Embedded: true, KafkaYAML: "replication: 3"})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY)")
	result := p.Try("run")
	rig.Contains(t, result.Stderr, "sink copy is the source itself", "kafka.replication is 3")
	if result.Code != 1 {
		t.Errorf("exit code %d, want 1", result.Code)
	}

	p.KafkaYAML, p.SinkYAML = "", `targets: {"{db}.*": "{db}_copy.*"}`
	p.Configure()
	p.Run("doctor")
}

func TestInitWritesAConfigurationThatRuns(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (7)")
	args := []string{"init", p.Source.URL(rig.CaptureLogin) + "/{db}", p.Target.URL("root") + "/{db}_copy"}
	if result := p.Try(args...); result.Code != 2 || !strings.Contains(result.Stderr, "exists already") {
		t.Fatalf("init over a file: %+v", result)
	}
	rig.Must(t, os.Remove(p.ConfigFile()))
	if result := p.Try("init", "postgres://u:hush@h", args[2]); result.Code != 2 || strings.Contains(result.Stderr, "hush") {
		t.Fatalf("init with a wrong URL: %+v", result)
	}
	rig.Contains(t, p.Run(args...), "export SOURCE_PASSWORD")
	if text, _ := os.ReadFile(p.ConfigFile()); strings.Contains(string(text), "capture-secret") {
		t.Errorf("the password is in the file:\n%s", text)
	}
	p.Process.Env = append(p.Process.Env, "SOURCE_PASSWORD=capture-secret")
	p.Start()
	rig.Use(t, p.Target, p.Name+"_copy").Await("SELECT id FROM t", "7")
}

func TestInitKeepsTablesOfOneNameApart(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)")
	rig.Use(t, p.Source, p.Name+"_b").Create("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 2)")
	rig.Must(t, os.Remove(p.ConfigFile()))
	args := []string{"init", p.Source.URL(rig.CaptureLogin), p.Target.URL("root") + "/{db}"}
	if result := p.Try(args...); result.Code != 2 || !strings.Contains(result.Stderr, "overwrite each other") {
		t.Fatalf("init of all databases into one: %+v", result)
	}
	p.Run(append(args, "--table", "{db}.*", "--table", "{db}_b.t")...)
	p.Process.Env = append(p.Process.Env, "SOURCE_PASSWORD=capture-secret")
	p.Start().To.Await("SELECT a.v, b.v FROM "+p.Name+"__t a, "+p.Name+"_b__t b", "1 2")
}
