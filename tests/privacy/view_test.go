package privacy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/tests/rig"
)

// hidingSink is sink with some entries under hide.
func hidingSink(t *testing.T, name, evolution, entries string) string {
	return sink(t, name, evolution+", hide: {"+entries+"}")
}

// keptFrom fails the test if the secret is in a topic of any view, in a dead letter, or in some sinks' tables or bookkeeping.
func keptFrom(t *testing.T, p *rig.Pipeline, sinks ...string) {
	t.Helper()
	var own strings.Builder
	for line := range strings.Lines(records(t, p)) {
		topic, _, _ := strings.Cut(line, " ")
		if strings.Contains(topic, ".sink.") || strings.HasSuffix(topic, ".dead-letters") {
			own.WriteString(line)
		}
	}
	rig.Contains(t, own.String(), public)
	lacks(t, "a view's topic", own.String(), secret)
	for _, name := range sinks {
		rows := contents(t, p, name)
		rig.Contains(t, rows, public)
		lacks(t, "sink "+name, rows, secret)
	}
}

// inLake is a table's status in the sink that hides nothing.
func inLake(t *testing.T, p *rig.Pipeline, table string) control.SinkStatus {
	t.Helper()
	const name = "lake"
	for _, listed := range p.AwaitIdle("").Tables {
		at := slices.IndexFunc(listed.Sinks, func(s control.SinkStatus) bool { return s.Sink == name })
		if listed.Table == p.Name+"."+table && at >= 0 {
			return listed.Sinks[at]
		}
	}
	t.Fatalf("status lacks %s in sink %s", table, name)
	return control.SinkStatus{}
}

func TestOneSinkGetsNothingOfWhatItHides(t *testing.T) {
	t.Parallel()
	const rules = `'{db}.*': {transforms: [mask: {columns: [email], hash_key: sixteen-characters}]},
  '{db}.users': {exclude_columns: [pw], transforms: [filter: 'kind != "staff"']}`
	p := rig.New(t, rig.Options{
		Embedded: true, Partitions: 2, YAML: rig.NoAudit,
		Sinks: sink(t, "lake", "follow") + hidingSink(t, "dev", "follow", rules),
	})
	lake, dev := rig.Use(t, rig.Target(t), p.Name+"_lake"), rig.Use(t, rig.Target(t), p.Name+"_dev")
	p.From.Exec(`CREATE TABLE users (id INT PRIMARY KEY, kind VARCHAR(9), name VARCHAR(20), email VARCHAR(20) UNIQUE, pw VARCHAR(20));
		INSERT INTO users VALUES (1, 'user', 'publ1c', 's3cret1', 's3cret'), (2, 'user', 'publ1c', 's3cret2', 's3cret'),
			(3, 'staff', 's3cret', 's3cret3', 's3cret'), (4, 'user', 'publ1c', 's3cret4', 's3cret');
		CREATE TABLE orders (id INT PRIMARY KEY, user INT, email VARCHAR(20), FOREIGN KEY (user) REFERENCES users (id) ON DELETE CASCADE);
		INSERT INTO orders VALUES (1, 1, 's3cret1'), (2, 2, 's3cret2'), (4, 4, 's3cret4')`)
	p.Run("doctor")
	p.Start().AwaitHealthy()
	dev.Expect("SELECT u.id, LENGTH(email) FROM users u JOIN orders USING (email) ORDER BY 1", "1 64; 2 64; 4 64")

	// Rows cross the filter, a cascade runs, and the hidden columns move, around a crash.
	p.From.Exec(`UPDATE users SET kind = 'staff', name = 's3cret' WHERE id = 2; DELETE FROM users WHERE id = 4;
		UPDATE users SET kind = 'user', name = 'publ1c' WHERE id = 3; ALTER TABLE users CHANGE pw word VARCHAR(20)`)
	p.Kill()
	p.From.Exec(`ALTER TABLE users ADD shout VARCHAR(20) AS (LOWER(word)) STORED; RENAME TABLE users TO people;
		INSERT INTO people (id, kind, name, email, word) VALUES (5, 'user', 'publ1c', 's3cret5', 's3cret'), (6, 'staff', 's3cret', 's3cret6', 's3cret')`)
	p.Start()
	dev.Await("SELECT id, name FROM people ORDER BY id", "1 publ1c; 3 publ1c; 5 publ1c")
	dev.Await("SELECT id FROM orders ORDER BY id", "1; 2")
	lake.Await("SELECT COUNT(*) FROM people WHERE shout = 's3cret' AND email LIKE 's3cret%'", "5")
	p.AwaitHealthy()

	// A doubt holds the table for that sink alone.
	p.From.Exec("CREATE TABLE export (id INT PRIMARY KEY, pw VARCHAR(20)); INSERT INTO export SELECT id, word FROM people")
	p.AwaitProblem("column pw may hold the values of {db}.users.pw", "under sinks.dev.hide.{db}.export")
	lake.Await("SELECT COUNT(*) FROM export", "5")
	rig.Contains(t, p.Try("doctor").Stdout, "export waits", "sinks.dev.hide.")
	if state := inLake(t, p, "export").State; state != control.InStep {
		t.Errorf("the other sink is %s", state)
	}
	if result := p.Try("verify", "{db}.export", "--sink", "dev"); result.Code == 0 {
		t.Errorf("verify passes a table that waits:\n%s", result.Stdout)
	}
	p.Sinks = sink(t, "lake", "follow") + hidingSink(t, "dev", "follow", rules+", '{db}.export': {exclude_columns: [pw]}")
	p.Restart()
	dev.Await("SELECT * FROM export ORDER BY id", "1; 2; 3; 5; 6")
	p.AwaitHealthy()

	// Each cure reads the table for that sink alone.
	applied := inLake(t, p, "people").Applied
	dev.Exec("UPDATE people SET email = 'wrong' WHERE id = 1; INSERT INTO people (id) VALUES (6)")
	rig.Contains(t, p.Try("verify", "{db}.people", "--sink", "dev").Stdout, "1 changed", "1 extra")
	p.Try("verify", "{db}.people", "--sink", "dev", "--repair")
	dev.Exec("INSERT INTO people (id) VALUES (77)")
	p.Run("resync", "{db}.people", "--sink", "dev", "--prune", "--wait")
	dev.Expect("SELECT id, LENGTH(email) FROM people ORDER BY id", "1 64; 3 64; 5 64")
	if now := inLake(t, p, "people").Applied; now != applied {
		t.Errorf("the other sink was given %d records", now-applied)
	}
	dev.Exec("DELETE FROM people WHERE id = 3")
	lake.Exec("DELETE FROM people WHERE id = 3")
	p.Run("resync", "{db}.people", "--wait")
	dev.Expect("SELECT COUNT(*) FROM people", "3")
	lake.Expect("SELECT COUNT(*) FROM people", "5")

	dev.Exec("ALTER TABLE people ADD CONSTRAINT small CHECK (id < 100)")
	p.From.Exec("INSERT INTO people (id, kind, name, email, word) VALUES (100, 'user', 'publ1c', 's3cret100', 's3cret')")
	p.AwaitProblem("dead-letter topic")
	dev.Exec("ALTER TABLE people DROP CONSTRAINT small")
	p.Run("dlq", "retry")
	dev.Await("SELECT name FROM people WHERE id = 100", public)
	p.AwaitHealthy()
	p.Run("verify")

	rig.Contains(t, p.Run("topics"), fmt.Sprintf("_binwake.%s.sink.dev.%[1]s.%[1]s.people", p.Name))
	tailed := p.Run("tail", "{db}.people", "--sink", "dev", "--from-beginning", "--max", "8")
	rig.Contains(t, tailed, public)
	lacks(t, "tail", tailed, secret)
	keptFrom(t, p, "dev")
}

func TestASinkHidesSomethingLaterAndShowsItAgain(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{
		Embedded: true, Partitions: 3, YAML: rig.NoAudit, Sinks: sink(t, "lake", "follow") + sink(t, "dev", "follow"),
	})
	dev := rig.Use(t, rig.Target(t), p.Name+"_dev")
	p.From.Exec(users + "; ALTER TABLE users ADD code INT UNIQUE; CREATE TABLE zone (id INT PRIMARY KEY); INSERT INTO zone VALUES (1)")
	p.Start().AwaitHealthy()
	// This leaves a record with the secret in the sink's bookkeeping.
	dev.Exec("INSERT INTO users VALUES (99, 'own', 'own', 7)")
	p.From.Exec("INSERT INTO users VALUES (4, 'publ1c', 's3cret', 7)")
	p.AwaitProblem("parked")
	applied := inLake(t, p, "users").Applied
	configure := func(sinks string) {
		p.Sinks = sink(t, "lake", "follow") + sinks
		p.Configure()
		plan := p.Run("reload", "--dry-run")
		rig.Contains(t, plan, p.Name+".users in dev is read from the source")
		if strings.Contains(plan, ".users is read") {
			t.Errorf("the table would be read for every sink:\n%s", plan)
		}
		p.Run("reload")
	}

	// Neither a file that capture has not run under, nor a misspelt name, passes for hiding.
	p.Sinks = sink(t, "lake", "follow") + hidingSink(t, "dev", "follow", "'{db}.users': {exclude_columns: [pwd]}")
	p.Configure()
	p.AwaitProblem("has yet to catch up under what this configuration hides from sink dev")
	p.Stop()
	p.From.Exec("DROP TABLE zone")
	p.Start().AwaitProblem("sinks.dev.hide.{db}.users hides the column pwd, which no table under it has")

	// That drop is only in the shared topic, which the sink has left.
	p.AwaitProblem("the sink lost the record of that")
	dev.Exec("DROP TABLE zone")
	p.Run("accept", "{db}.zone", "--sink", "dev")

	const rules = `'{db}.users': {exclude_columns: [pw], transforms: [filter: 'name != "other"']}`
	configure(hidingSink(t, "dev", "follow", rules))
	dev.Await("SELECT * FROM users ORDER BY id", "1 publ1c NULL; 2 publ1c NULL; 4 publ1c 7")
	p.AwaitHealthy()
	keptFrom(t, p, "dev")

	configure(sink(t, "dev", "follow"))
	dev.Await("SELECT id, pw FROM users ORDER BY id", "1 s3cret; 2 s3cret; 3 plain; 4 s3cret")
	p.AwaitHealthy()

	// The sink's own topic has the secret now, and a replay must not bring it back.
	configure(hidingSink(t, "dev", "follow", "'{db}.users': {transforms: [mask: {columns: [pw], value: x}]}"))
	dev.Await("SELECT id, pw FROM users ORDER BY id", "1 x; 2 x; 3 x; 4 x")
	p.AwaitHealthy()
	dev.Exec(`CREATE TABLE seen (pw TEXT);
		CREATE TRIGGER watch BEFORE INSERT ON users FOR EACH ROW INSERT INTO seen VALUES (NEW.pw)`)
	p.Run("accept", "{db}.users", "--sink", "dev")
	p.Run("replay", "dev")
	dev.Await("SELECT COUNT(*) >= 4 FROM seen WHERE pw = 'x'", "1")
	p.AwaitHealthy()
	lacks(t, "sink dev", contents(t, p, "dev"), secret)
	p.Run("verify")
	if now := inLake(t, p, "users").Applied; now-applied > 4*3 { // each start of capture repeats a marker on each partition
		t.Errorf("the other sink was given %d records", now-applied)
	}
	if resyncs := p.Status().Tables[0].Resyncs; resyncs != 0 {
		t.Errorf("the table was read %d times for every sink", resyncs)
	}
}

func TestOneSinkGetsScrambledKeys(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{
		Embedded: true, Partitions: 2, YAML: rig.NoAudit, Sinks: sink(t, "lake", "follow") + sink(t, "dev", "follow"),
	})
	lake, dev := rig.Use(t, rig.Target(t), p.Name+"_lake"), rig.Use(t, rig.Target(t), p.Name+"_dev")
	p.From.Exec(`CREATE TABLE users (login VARCHAR(20) PRIMARY KEY, name VARCHAR(20));
		CREATE TABLE orders (id INT PRIMARY KEY, login VARCHAR(20), FOREIGN KEY (login) REFERENCES users (login) ON DELETE CASCADE);
		INSERT INTO users VALUES ('s3cret1', 'publ1c1'), ('s3cret2', 'publ1c2'), ('s3cret3', 'publ1c3');
		INSERT INTO orders VALUES (1, 's3cret1'), (2, 's3cret2'), (3, 's3cret3')`)
	p.Start().AwaitHealthy()

	const rules = "'{db}.*': {transforms: [mask: {columns: [login], scramble_key: sixteen-characters}]}"
	p.Sinks = sink(t, "lake", "follow") + hidingSink(t, "dev", "follow", rules)
	p.Configure()
	p.Run("reload")
	p.AwaitHealthy()
	p.From.Exec("DELETE FROM users WHERE login = 's3cret2'")
	const joined = "SELECT id, name FROM orders LEFT JOIN users USING (login) ORDER BY id"
	dev.Await(joined, "1 publ1c1; 3 publ1c3")
	lake.Await("SELECT login FROM orders ORDER BY id", "s3cret1; s3cret3")

	dev.Exec("UPDATE users SET name = 'wrong'")
	p.Run("resync", "{db}.users", "--key", "s3cret1", "--wait")
	dev.Expect(joined, "1 publ1c1; 3 wrong")
	p.Try("verify", "--sink", "dev", "--repair")
	dev.Expect(joined, "1 publ1c1; 3 publ1c3")
	p.Run("verify")
	keptFrom(t, p, "dev")
}
