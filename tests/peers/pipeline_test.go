package peers

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/tests/rig"
)

func write(t *testing.T, path, text string) string {
	rig.Must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func TestASinkAppliesEachFormat(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"maxwell", "canal"} {
		t.Run(format, func(t *testing.T) {
			p := rig.New(t, rig.Options{Embedded: true, Target: rig.Target(t), Sinks: "{}",
				Tables: `["{db}.types", "{db}.defaults", "{db}.last"]`, YAML: "format: " + format + "\npartition: {by: primary_key}"})
			p.From.Exec(file(t, "before.sql") + "UPDATE types SET shape = ST_GeomFromText('POLYGON((0 0, 1 0, 1 1, 0 0))')")
			p.To.Create(file(t, "before.sql"), "DELETE FROM types; DROP TABLE edges, outbox")
			p.Start().AwaitHealthy()
			p.From.Session().Exec(file(t, "changes.sql") + "DROP TABLE edges, outbox; CREATE TABLE last (id INT PRIMARY KEY); INSERT INTO last VALUES (1); DROP TABLE last")
			await(t, `"table":"last"`, func() []record { return published(t, p) })
			p.Stop()
			for _, table := range []string{"types", "defaults"} {
				records := slices.DeleteFunc(published(t, p), func(r record) bool { return !strings.HasSuffix(r.Topic, "."+table) })
				invoke(t, "format: "+format, change.Name{Database: p.Name, Table: table}, records, p.To, table)
			}
			if difference := p.Difference(p.Name); difference != "" {
				t.Error(difference)
			}
		})
	}
}

func TestTransforms(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Partitions: 2, Embedded: true, YAML: `tables:
  {db}.t:
    transforms:
      - filter: 'age >= 18 || type == "staff"'
      - mask: {columns: [email], hash_key: sixteen-or-more-characters}
      - mask: {columns: [ssn], value: xxx}
      - mask: {columns: [pin]}
      - rename: {id: user_id, type: kind}
      - drop: [secret]
      - cast: {age: string}
      - add: {origin: eu}
      - header: {team: crm}
      - route: {match: '.*\.(t)', topic: 'routed_$1_x'}`})
	p.From.Exec(`CREATE TABLE t (id INT PRIMARY KEY, email VARCHAR(20) UNIQUE, ssn VARCHAR(20) UNIQUE, pin CHAR(6) NOT NULL, secret TEXT, age INT, type VARCHAR(9));
		INSERT INTO t VALUES (1, 'hush-a', 'hush-1', 'hush-p', 'hush-s', 30, 'user'), (2, 'hush-b', 'hush-2', 'hush-p', 'hush-s', 9, 'user'),
		(3, 'hush-c', 'hush-3', 'hush-p', 'hush-s', NULL, 'staff'), (4, 'hush-d', NULL, 'hush-p', NULL, NULL, NULL)`)
	const rows = "SELECT user_id, LENGTH(email), ssn, pin IS NULL, kind, origin FROM t ORDER BY 1"
	p.Start().To.Await(rows, "1 64 xxx 1 user eu; 3 64 xxx 1 staff eu")
	p.From.Exec("UPDATE t SET age = 17 WHERE id = 1; UPDATE t SET age = 18 WHERE id = 2; ALTER TABLE t ADD more INT DEFAULT 5; UPDATE t SET id = 30 WHERE id = 3")
	p.To.Await("SELECT user_id, more FROM t ORDER BY 1", "2 5; 30 5")
	p.To.Exec("INSERT INTO t (user_id) VALUES (99)")
	p.Run("resync", "{db}.t", "--prune", "--wait")
	p.To.Expect(rows, "2 64 xxx 1 user eu; 30 64 xxx 1 staff eu")
	p.Run("verify")
	if records := published(t, p); holds(records, "hush") || !holds(records, "routed_t_x") || !holds(records, "team=crm") || strings.Contains(p.Log(), "hush") {
		t.Errorf("a hidden value got out, or the route or header is missing:\n%s\n%s", records, p.Log())
	}

	p.Stop()
	p.YAML = strings.Replace(p.YAML, ">= 18", "< 18", 1)
	p.Configure()
	p.Start().To.Await("SELECT user_id FROM t ORDER BY 1", "1; 30")

	p.From.Exec("ALTER TABLE t CHANGE ssn tax_id VARCHAR(20)")
	p.To.Await("SELECT DISTINCT tax_id FROM t WHERE tax_id IS NOT NULL", "xxx")
	if holds(published(t, p), "hush") {
		t.Error("the renamed column was published")
	}
}

func TestVerifyNamesARowThatATransformFailsOn(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true, YAML: "tables: {'{db}.t': {transforms: [{cast: {n: int8}}]}}"})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1), (2, 2)")
	p.Start().To.Await("SELECT n FROM t ORDER BY id", "1; 2")
	p.From.Session().Exec("SET sql_log_bin = 0; UPDATE t SET n = 300 WHERE id = 2; INSERT INTO t VALUES (3, 300)")
	result := p.Try("verify")
	if result.Code != 1 {
		t.Errorf("verify ended with %d: %s", result.Code, result.Stderr)
	}
	rig.Contains(t, result.Stdout, "0 missing and 0 extra of 3 rows", "refused  id=2: ", "refused  id=3: ", "column n cannot be cast to int8")
}

// imported replaces a pipeline's configuration with what import makes of some files.
func imported(t *testing.T, p *rig.Pipeline, files ...string) {
	host, port, _ := strings.Cut(p.Source.Address, ":")
	args := []string{"import"}
	for i, text := range files {
		name := fmt.Sprint(i, ".properties")
		if strings.HasPrefix(text, "{") {
			name = fmt.Sprint(i, ".json")
		}
		args = append(args, write(t, filepath.Join(p.Dir, name), strings.NewReplacer("{db}", p.Name, "{host}", host, "{port}", port).Replace(text)))
	}
	write(t, p.ConfigFile(), p.Run(args...))
	p.Process.Env = append(p.Process.Env, "SOURCE_PASSWORD=capture-secret")
}

func TestImportedDebeziumRuns(t *testing.T) {
	t.Parallel()
	for mode, want := range map[string]string{"none": "2 B 7", "drop": "1 a NULL; 2 B 7", "rewrite": "1 a NULL 1; 2 B 7 0"} {
		t.Run(mode, func(t *testing.T) {
			p := rig.New(t, rig.Options{Embedded: true})
			p.From.Exec(`CREATE TABLE users (id INT PRIMARY KEY, name TEXT, password TEXT); CREATE TABLE other (id INT PRIMARY KEY);
				CREATE TABLE signals (id VARCHAR(42) PRIMARY KEY, type VARCHAR(32), data TEXT); INSERT INTO users VALUES (1, 'a', 'hush'), (2, 'b', 'hush')`)
			imported(t, p, `{"name": "in", "config": {"connector.class": "io.debezium.connector.mysql.MySqlConnector", "database.hostname": "{host}", "database.port": {port},
				"database.user": "capture", "database.password": "x", "topic.prefix": "bi", "database.include.list": "{db}", "table.include.list": "{db}.users",
				"column.exclude.list": "{db}.users.password", "snapshot.mode": "initial", "include.schema.changes": "true", "signal.data.collection": "{db}.signals"}}`,
				"name=out\nconnector.class=io.debezium.connector.jdbc.JdbcSinkConnector\nconnection.url=jdbc:mysql://"+p.Target.Address+"/{db}\nconnection.username=root\n"+
					"topics=bi.{db}.users\ninsert.mode=upsert\nprimary.key.mode=record_key\ndelete.enabled=true\nschema.evolution=basic\n"+
					"transforms=u\ntransforms.u.type=io.debezium.transforms.ExtractNewRecordState\ntransforms.u.delete.handling.mode="+mode)
			rows := "SELECT * FROM bi_" + p.Name + "_users ORDER BY id"
			p.Start().To.Await("SELECT COUNT(*) FROM bi_"+p.Name+"_users", "2")
			p.From.Exec("DELETE FROM users WHERE id = 1; ALTER TABLE users ADD age INT; UPDATE users SET name = 'B', age = 7")
			p.To.Await(rows, want)
			p.To.Exec("UPDATE bi_" + p.Name + "_users SET name = 'wrong' WHERE id = 2")
			p.From.Exec(`INSERT INTO signals VALUES ('s1', 'execute-snapshot', '{"data-collections": ["` + p.Name + `.users"]}')`)
			p.To.Await(rows, want)
		})
	}
}

func TestImportedDebeziumHidesWhatTheConnectorNamed(t *testing.T) {
	t.Setenv("SOURCE_PASSWORD", "capture-secret") // this process loads the configuration too, to read the topics
	p := rig.New(t, rig.Options{Embedded: true, Sinks: "{}"})
	p.From.Exec(`CREATE TABLE Users (id INT PRIMARY KEY, name TEXT, email TEXT, PIN TEXT); CREATE TABLE notes_Private (id INT PRIMARY KEY, note TEXT);
		INSERT INTO Users VALUES (1, 'shown', 'hush', 'hush'); INSERT INTO notes_Private VALUES (1, 'hush')`)
	imported(t, p, `{"connector.class": "io.debezium.connector.mysql.MySqlConnector", "database.hostname": "{host}", "database.port": {port},
		"database.user": "capture", "database.password": "x", "topic.prefix": "{db}", "database.include.list": "{db}",
		"table.exclude.list": "{db}.*_private", "column.blacklist": "{db}.users.pin", "transforms": "hide,route",
		"transforms.hide.type": "org.apache.kafka.connect.transforms.MaskField$Value", "transforms.hide.fields": "email,national_id",
		"transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter", "transforms.route.regex": "{db}.{db}.(.*)", "transforms.route.replacement": "{db}.cdc.$1"}`)
	p.Start().AwaitHealthy()
	await(t, "shown", func() []record { return published(t, p) })
	if records := published(t, p); holds(records, "hush") || !holds(records, ".cdc.Users") {
		t.Errorf("a hidden value got out, or the route is missing:\n%s", records)
	}
}

func TestImportedMaxwellStartsAtItsPositionAndBootstraps(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true, Sinks: "{}"})
	p.From.Exec(`CREATE TABLE users (id INT PRIMARY KEY); CREATE TABLE other LIKE users; INSERT INTO users VALUES (1)`)
	own := rig.Use(t, p.Source, p.Name+"_maxwell").Create("CREATE TABLE bootstrap (id INT AUTO_INCREMENT PRIMARY KEY, database_name TEXT, table_name TEXT)")
	head := strings.Fields(p.From.Text(map[bool]string{true: "SHOW BINARY LOG STATUS", false: "SHOW MASTER STATUS"}[p.Source.Version >= 80200 && !p.Source.MariaDB]))
	p.From.Exec("INSERT INTO users VALUES (2); INSERT INTO other VALUES (3)")
	imported(t, p, "\uFEFFhost = {host} \r\n# the primary\r\nport={port}\r\nuser=capture\r\npassword=x\r\nproducer=stdout\r\nschema_database={db}_maxwell\r\n"+
		"filter=exclude: *.*, include:{db}.users\r\ninit_position="+head[0]+":"+head[1]+":0\r\n")
	p.Start().AwaitLog(`"commit":true,"data":{"id":2}`)
	own.Exec("INSERT INTO bootstrap (database_name, table_name) VALUES (?, 'users')", p.Name)
	p.AwaitLog("bootstrap-complete")
	if records := lines(p.Log()); len(records) != 3 || !holds(records[1:], `"bootstrap-insert"`) || !holds(records[1:], `{"id":1}`) {
		t.Errorf("want one insert and two rows of a bootstrap, got %s", records)
	}
}

func TestImportedMaxwellGoesOnWhereItStopped(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Embedded: true, Sinks: "{}"})
	p.From.Exec("CREATE TABLE users (id INT PRIMARY KEY); INSERT INTO users VALUES (1)")
	own := rig.Use(t, p.Source, p.Name+"_maxwell").Create(`CREATE TABLE positions (server_id INT UNSIGNED, binlog_file TEXT, binlog_position INT UNSIGNED,
		gtid_set TEXT, client_id VARCHAR(255), last_heartbeat_read BIGINT)`)
	file, offset := rig.BinlogEnd(t, p.Source)
	p.From.Exec("INSERT INTO users VALUES (2)")
	own.Exec(`INSERT INTO positions VALUES (@@server_id + 1, ?, ?, NULL, 'feed', 7), (@@server_id, 'binlog.999999', 4, NULL, 'another', 9)`, file, offset)
	imported(t, p, "host={host}\nport={port}\nuser=capture\npassword=x\nclient_id=feed\nschema_database={db}_maxwell\nfilter=exclude: *.*, include: {db}.users")
	p.Launch()
	p.AwaitExit()
	rig.Contains(t, p.Log(), "in the binlog of another server")

	own.Exec("UPDATE positions SET server_id = @@server_id")
	p.Start().AwaitLog(`"data":{"id":2}`)
	if records := lines(p.Log()); len(records) != 1 {
		t.Errorf("want only the insert that Maxwell missed, got %s", records)
	}
}

func TestOnlyWhatStartLeftOutIsMarkedUnread(t *testing.T) {
	t.Parallel()
	for snapshot, want := range map[string]bool{"": true, "snapshot: schema_only": false} {
		p := rig.New(t, rig.Options{Embedded: true, Sinks: "{}"})
		p.From.Exec("CREATE TABLE old (id INT PRIMARY KEY)")
		file, offset := rig.BinlogEnd(t, p.Source)
		p.SourceYAML = "start: {position: '" + file + ":" + offset + "'}\n" + snapshot
		p.Configure()
		p.Start().From.Exec("CREATE TABLE new LIKE old")
		await(t, `"table":"new"`, func() []record { return published(t, p) })
		for _, r := range published(t, p) {
			if unread := holds([]record{r}, `"unread":true`); unread != (want && strings.HasSuffix(r.Topic, ".old")) {
				t.Errorf("with %q, there is %s", snapshot, r)
			}
		}
	}
}

func TestStartFromGTIDsAcrossDDL(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Source: rig.Own(t, rig.StartSource, rig.GTIDFlags...)})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE e (id INT PRIMARY KEY, v ENUM('a', 'b')); INSERT INTO t VALUES (1)")
	p.SourceYAML = "snapshot: schema_only\nstart: {gtids: '" + p.From.Text(map[bool]string{true: "SELECT @@gtid_binlog_pos", false: "SELECT @@gtid_executed"}[p.Source.MariaDB]) + "'}"
	p.From.Exec("INSERT INTO t VALUES (2); INSERT INTO e VALUES (1, 'a'); ALTER TABLE e MODIFY v ENUM('b', 'a')")
	p.Configure()
	p.Start().To.Await("SELECT id FROM t", "2")
	p.AwaitLog("it lies between source.start and the first run")
	p.To.Await("SELECT v FROM e", "a")
}
