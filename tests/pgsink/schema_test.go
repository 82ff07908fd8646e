//go:build sinks

package pgsink

import (
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

func TestMySQLsAltersAreFollowed(t *testing.T) {
	p := newPair(t, mysql, postgres)
	p.from.exec(`CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, a VARCHAR(3), b VARCHAR(3), bits BIT(2), n VARCHAR(9),
		gone INT, u INT, UNIQUE KEY (u))`, "INSERT INTO t VALUES (1, 'a', 'b', 1, 'x', 0, 1), (7, 'c', 'd', 2, '5', 0, 2)")
	p.start(follow)
	p.to.await("SELECT count(*) FROM t", "2")
	p.from.exec("ALTER TABLE t CHANGE a b VARCHAR(9), CHANGE b a VARCHAR(3), DROP gone, MODIFY bits BIT(4), DROP KEY u, "+
		"ADD state VARCHAR(5) NOT NULL DEFAULT 'it''s', ADD zero INT NOT NULL", "UPDATE t SET u = 1 WHERE id = 7")
	p.to.await("SELECT a, b, bits, state, zero, u FROM t ORDER BY id", "b a 0001 it's 0 1; d c 0010 it's 0 1")
	p.prove()

	// The old value of n is no number, and the new column has another value in each row.
	p.from.exec("SET sql_mode = ''; ALTER TABLE t MODIFY n INT, " +
		"ADD total INT AS (CHAR_LENGTH(state) + bits) STORED NOT NULL")
	p.to.await("SELECT n, total FROM t ORDER BY id", "0 5; 5 6")
	p.to.await(columns, "id integer required; b character varying(9); a character varying(3); bits bit(4); "+
		"n integer; u integer; state character varying(5) required; zero integer required; total integer required")
	p.prove()
	p.to.expect("INSERT INTO t (zero, total) VALUES (0, 0) RETURNING id, state", "8 it's")

	p.from.exec("DROP TABLE t")
	p.to.await(columns, "")
}

func TestTypesAndTheirChangesAreFollowed(t *testing.T) {
	p := newPair(t, postgres, postgres)
	p.from.exec(`CREATE TYPE mood AS ENUM ('low', 'high'); CREATE DOMAIN small AS int CONSTRAINT few CHECK (VALUE < 10);
		CREATE TYPE part AS (name text, m mood);
		CREATE FUNCTION own(int) RETURNS int IMMUTABLE LANGUAGE sql RETURN $1 + 1;
		CREATE TABLE t (id int PRIMARY KEY, m mood, s small, p part, d int DEFAULT own(1));
		CREATE TABLE g (id int PRIMARY KEY, next int GENERATED ALWAYS AS (own(id)) STORED);
		INSERT INTO t VALUES (1, 'low', 1, ('a', 'high')); INSERT INTO g VALUES (1)`)
	p.start(follow)
	const rows = "SELECT t::text FROM t ORDER BY id"
	p.awaitSame(rows, "SELECT * FROM g")
	p.from.exec("ALTER TYPE mood ADD VALUE 'mid' BEFORE 'high'", "ALTER DOMAIN small DROP CONSTRAINT few",
		"INSERT INTO t VALUES (2, 'mid', 99)")
	p.awaitSame(rows)
	p.from.exec("ALTER TYPE mood RENAME VALUE 'low' TO 'least'", "ALTER TYPE part ADD ATTRIBUTE n int",
		"INSERT INTO t VALUES (3, 'least', 1, ('b', 'mid', 4))")
	p.awaitSame(rows, "SELECT enum_range(NULL::mood)::text", columns)
	p.prove()
}

func TestATypeThatOnlySharesItsNameIsReplaced(t *testing.T) {
	p := newPair(t, postgres, postgres)
	p.from.exec(`CREATE DOMAIN price AS numeric(10,2); CREATE TYPE pair AS (a int, b int);
		CREATE TABLE t (id int PRIMARY KEY, p price); CREATE TABLE u (id int PRIMARY KEY, ps pair[]);
		INSERT INTO t VALUES (1, 1.25); INSERT INTO u VALUES (1, ARRAY[(1, 2)::pair])`)
	p.start(follow)
	const prices, fields = "SELECT * FROM t ORDER BY id", "SELECT (ps[1]).a, (ps[1]).b FROM u"
	p.awaitSame(prices, fields)

	p.from.exec("ALTER TYPE pair DROP ATTRIBUTE a, ADD ATTRIBUTE a int; UPDATE u SET ps[1].a = 7")
	p.cure(problem.NarrowColumn, "column ps", "as a integer, b integer")
	p.awaitSame(fields)
	p.prove()

	p.from.exec(`ALTER DOMAIN price RENAME TO old; CREATE DOMAIN price AS numeric(10,4);
		ALTER TABLE t ALTER p TYPE price; INSERT INTO t VALUES (2, 1.2345)`)
	p.AwaitKind(problem.DeadLetters)
	p.to.expect(prices, "1 1.25")
	p.cure(problem.NarrowColumn, "column p ", "as numeric(10,2)")
	p.awaitSame(prices)
}

func TestTheSourcesExpressionsDoNotActOnTheTarget(t *testing.T) {
	p := newPair(t, postgres, postgres)
	p.from.exec(`CREATE DOMAIN acting AS int CHECK (set_config('application_name', 'source', true) <> '');
		CREATE DOMAIN small AS int CHECK (VALUE < 10);
		CREATE TABLE t (id acting PRIMARY KEY, s small, file text DEFAULT pg_read_file('PG_VERSION'),
			u uuid DEFAULT gen_random_uuid(), word text DEFAULT 'pg_read_file');
		INSERT INTO t VALUES (1)`)
	p.start(follow)
	p.awaitSame("SELECT * FROM t")
	p.to.expect("SELECT conname FROM pg_constraint WHERE contypid IN ('acting'::regtype, 'small'::regtype)", "small_check")
	p.to.expect("INSERT INTO t VALUES (2) RETURNING (file IS NULL)::int, (u IS NULL)::int, word", "1 0 pg_read_file")
}

func TestWhatTheSinkMayNotChangeHasACureThatWorks(t *testing.T) {
	p := newPair(t, postgres, postgres)
	p.from.exec(`CREATE TYPE mood AS ENUM ('low');
		CREATE TABLE t (id int PRIMARY KEY, m mood, n int, u int UNIQUE, gone int);
		INSERT INTO t VALUES (1, 'low', 1, 1)`)
	p.start("schema_evolution: none")
	p.cure(problem.MissingTable, "has no table")
	const rows = "SELECT t::text FROM t ORDER BY id"
	p.awaitSame(rows)
	p.from.exec("ALTER TABLE t ADD state text DEFAULT 'old'")
	p.cure(problem.MissingColumn, "column state")
	p.from.exec("ALTER TYPE mood ADD VALUE 'high'")
	p.cure(problem.NarrowColumn, "column m")
	p.from.exec("ALTER TABLE t DROP gone, DROP CONSTRAINT t_u_key, ALTER n TYPE bigint")
	p.cure(problem.Leftover, "column gone")
	p.cure(problem.Leftover, "unique key")
	p.cure(problem.NarrowColumn, "column n")
	p.from.exec("INSERT INTO t VALUES (2, 'high', 5000000000, 1)")
	p.awaitSame(rows)
	p.prove()
}

func TestBasicAddsAndWidensAndKeepsTheRest(t *testing.T) {
	p := newPair(t, mysql, postgres)
	p.to.exec("CREATE TABLE t (id smallint PRIMARY KEY, v varchar(2) NOT NULL, own int NOT NULL)")
	p.from.exec("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(5), old INT NOT NULL)",
		"INSERT INTO t VALUES (70000, NULL, 1)")
	p.start("schema_evolution: basic, deletes: soft")
	p.to.await("SELECT id, old FROM t", "70000 1")
	p.from.exec("ALTER TABLE t DROP old, ADD n INT DEFAULT 3", "INSERT INTO t VALUES (1, 'fives', 4)",
		"DELETE FROM t WHERE id > 1")
	p.to.await("SELECT t::text FROM t ORDER BY id", "(1,fives,,,f,4); (70000,,,1,t,3)")
	p.cure(problem.Leftover, "column old")
	p.prove()
}

func TestANameThatWouldBeCutIsRefused(t *testing.T) {
	p := newPair(t, mysql, postgres)
	long := strings.Repeat("é", 32)
	p.from.exec("CREATE TABLE "+long+" (id INT PRIMARY KEY)", "CREATE TABLE t ("+long+" INT PRIMARY KEY)",
		"CREATE TABLE box (xmin INT PRIMARY KEY)")
	p.start(follow)
	rig.Contains(t, p.Try("doctor").Stdout, "its name has more than the 63 bytes", "the name of column "+long,
		"the name of column xmin")
	p.AwaitProblem("63 bytes")
	p.to.expect("SELECT count(*) FROM pg_tables WHERE schemaname = current_schema", "0")
}

func TestAnAlterOutlastsTheSinkThatBeganIt(t *testing.T) {
	p := newPair(t, mysql, postgres)
	p.from.exec("CREATE TABLE t (id INT PRIMARY KEY, n INT)", "INSERT INTO t VALUES (1, 1)")
	p.start(follow)
	p.awaitSame("SELECT * FROM t")
	p.to.exec(`CREATE TABLE gate (open bool);
		CREATE FUNCTION slow() RETURNS event_trigger LANGUAGE plpgsql SET search_path FROM CURRENT
			AS 'BEGIN WHILE NOT EXISTS (SELECT FROM gate) LOOP PERFORM pg_sleep(0.02); END LOOP; END';
		CREATE EVENT TRIGGER slow ON table_rewrite EXECUTE FUNCTION slow(); ALTER EVENT TRIGGER slow ENABLE ALWAYS`)
	p.from.exec("ALTER TABLE t MODIFY n BIGINT, ADD KEY (n)", "INSERT INTO t VALUES (2, 5000000000)")
	p.to.await("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'", "1")
	p.Stop()
	p.to.exec("INSERT INTO gate VALUES (true)")
	p.to.await(columns, "id integer required; n bigint")
	p.Start()
	p.awaitSame("SELECT * FROM t ORDER BY id")
	p.to.expect("SELECT count(*) FROM pg_indexes WHERE tablename = 't'", "2")
}

func TestADetachedPartitionBecomesATable(t *testing.T) {
	p := newPair(t, postgres, postgres)
	const schema = `CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); CREATE TABLE rest PARTITION OF t DEFAULT`
	p.to.exec(schema)
	p.from.exec(schema, "INSERT INTO t VALUES (1), (2), (11)")
	p.start(follow)
	p.awaitSame("SELECT * FROM t ORDER BY id")
	p.from.exec("ALTER TABLE t DETACH PARTITION low; DELETE FROM low WHERE id = 1; INSERT INTO t VALUES (3)")
	p.awaitSame("SELECT * FROM t ORDER BY id", "SELECT * FROM low")
	p.prove()
}
