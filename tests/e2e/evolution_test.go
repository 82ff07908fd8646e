package e2e

import (
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

const columnsOfT = "SELECT column_name, data_type, is_nullable FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 't' ORDER BY ordinal_position"

func TestBasicAddsAndWidensAndReportsTheRest(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Evolution: "basic"})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, a SMALLINT NOT NULL, b INT NOT NULL); CREATE TABLE u (id INT PRIMARY KEY); INSERT INTO t VALUES (1, 2, 3)")
	p.Start().AwaitEqual()
	p.From.Exec("ALTER TABLE t MODIFY a BIGINT, ADD c CHAR(1) DEFAULT 'c' AFTER a; INSERT INTO t VALUES (2, 5000000000, 'd', 4)")
	p.AwaitEqual()

	p.From.Exec("ALTER TABLE t DROP b; ALTER TABLE t CHANGE c e CHAR(1); INSERT INTO t VALUES (3, NULL, 'f'); DROP TABLE u")
	p.To.Await("SELECT id, b, c, e FROM t ORDER BY id", "1 3 c NULL; 2 4 d NULL; 3 NULL c f")
	p.AwaitProblem("DROP COLUMN `b`", "DROP COLUMN `c`", "column c was renamed to e", "binwake resync {db}.t", "DROP TABLE `{db}`.`u`")

	p.To.Exec("ALTER TABLE t DROP b, DROP c; DROP TABLE u")
	p.Run("resync", "{db}.t", "--wait")
	p.AwaitEqual()
}

func TestNoneChangesNoTable(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Evolution: "none"})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	p.Start().AwaitProblem("the target has no table {db}.t", "CREATE TABLE")
	p.To.Create("CREATE TABLE t (id INT PRIMARY KEY)")
	p.AwaitEqual()

	p.From.Exec("ALTER TABLE t ADD v INT DEFAULT 5; INSERT INTO t VALUES (2, 6)")
	p.AwaitProblem("the target has no column v", "ADD COLUMN `v` int NULL DEFAULT 5")
	p.To.Expect(columnsOfT, "id int NO")
	p.To.Exec("ALTER TABLE t ADD v INT DEFAULT 5")
	p.AwaitEqual()
}

func TestFollowKeepsWhatIsTheTargetsOwn(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); INSERT INTO t VALUES (1, 2, 3)")
	p.To.Create("CREATE TABLE t (mine INT DEFAULT 9, a BIGINT, id INT PRIMARY KEY, KEY my_index (mine))")
	p.Start().To.Await("SELECT mine, id, a, b FROM t", "9 1 2 3")
	p.To.Expect(columnsOfT, "mine int YES; a bigint YES; b int YES; id int NO")

	p.From.Exec("ALTER TABLE t DROP b")
	p.To.Await(columnsOfT, "id int NO; mine int YES; a int YES")
	p.To.Expect("SELECT mine FROM t FORCE INDEX (my_index)", "9")
	p.AwaitHealthy()
}

func TestATargetsOwnRowsStayUnlessAUserPrunes(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Evolution: "basic", SinkYAML: "owns_rows: false"})
	const schema = "CREATE TABLE t (id INT PRIMARY KEY, email VARCHAR(9) UNIQUE)"
	p.From.Exec(schema + "; INSERT INTO t VALUES (1, 'a')")
	p.To.Create(schema, "INSERT INTO t VALUES (100, 'mine')")
	p.Start().AwaitHealthy()
	const rows = "SELECT * FROM t ORDER BY id"

	p.From.Exec("INSERT INTO t VALUES (2, 'mine'), (3, 'c')")
	p.AwaitProblem(`1 rows are parked`, `{"id":2}`)
	p.To.Expect(rows, "1 a; 3 c; 100 mine")
	p.From.Exec("ALTER TABLE t ADD v INT DEFAULT 1; UPDATE t SET email = 'b' WHERE id = 2")
	p.To.Await(rows, "1 a 1; 2 b 1; 3 c 1; 100 mine 1")
	p.AwaitHealthy()

	p.From.Exec("TRUNCATE t; INSERT INTO t VALUES (4, 'd', 0)")
	p.AwaitProblem("rows that the sink does not own", "binwake resync {db}.t --prune --sink copy --keep-own")
	p.To.Await("SELECT COUNT(*) FROM t", "5")
	rig.Contains(t, p.Run("resync", "{db}.t", "--prune", "--wait"), "copy: deletes no rows, as it does not own its rows")
	p.To.Expect("SELECT COUNT(*) FROM t", "5")
	rig.Contains(t, p.Run("resync", "{db}.t", "--prune", "--sink", "copy", "--keep-own", "--wait"), "copy: deleted 3 rows")
	p.To.Expect(rows, "4 d 0; 100 mine 1")
	p.AwaitHealthy()
	rig.Contains(t, p.Run("resync", "{db}.t", "--prune", "--sink", "copy", "--wait"), "copy: deleted 1 rows")
	p.AwaitEqual()
}

func TestDDLOutsideTheBinlogFallsBackOnTheCatalog(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, a INT); INSERT INTO t VALUES (1, 1)")
	p.Start().AwaitEqual()
	p.From.Session().Exec(`SET sql_log_bin = 0; ALTER TABLE t ADD b CHAR(3) DEFAULT 'new' AFTER id; CREATE TABLE unseen (id INT PRIMARY KEY);
		SET sql_log_bin = 1; INSERT INTO t VALUES (2, 'two', 2); INSERT INTO unseen VALUES (1)`)
	if status := p.AwaitEqual(); status.Tables[0].Resyncs != 1 {
		t.Errorf("%+v, want one resync", status.Tables[0])
	}
	p.AwaitLog("the binlog has 3 columns where 2 were expected")
}

func TestTablesAddedToTheConfigurationAreRead(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Tables: "[{db}.a]"})
	other := rig.Use(t, p.Source, p.Name+"_b").Create("CREATE TABLE c (id INT PRIMARY KEY); INSERT INTO c VALUES (3)")
	p.From.Exec("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a; INSERT INTO b VALUES (2)")
	p.Start().AwaitHealthy()
	p.To.Expect("SHOW TABLES", "a")
	p.Stop()
	p.Tables = `["{db}*.*"]`
	p.Configure()
	p.Start().AwaitEqual()
	p.Eventually(func() string { return p.Difference(other.Name) })
}

func TestAColumnThatComesBackHasTheSourcesValues(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Evolution: "basic", YAML: rig.NoAudit})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)")
	p.Start().AwaitEqual()
	p.From.Exec("ALTER TABLE t DROP v; ALTER TABLE t ADD v INT DEFAULT 5")
	p.AwaitRows("SELECT * FROM t", "1 5")
}

func TestATargetKeepsItsOwnChecks(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Evolution: "basic"})
	if p.Target.Version < 80019 {
		t.Skip("this server has no checks")
	}
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, CONSTRAINT theirs CHECK (id > 0))")
	p.To.Create("CREATE TABLE t (id INT PRIMARY KEY, CONSTRAINT theirs CHECK (id > 0), CONSTRAINT mine CHECK (id < 9))")
	p.Start().From.Exec("ALTER TABLE t DROP CONSTRAINT theirs; INSERT INTO t VALUES (-1)")
	p.AwaitRows("SELECT * FROM t", "-1")
	p.To.Expect("SELECT constraint_name FROM information_schema.check_constraints WHERE constraint_schema = DATABASE()", "mine")
}

func TestAStartFindsAChangeThatRowsDoNotShow(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{YAML: rig.NoAudit})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, n INT)")
	p.Start().AwaitEqual()
	p.Stop()
	p.From.Session().Exec("SET sql_log_bin = 0; ALTER TABLE t MODIFY n INT UNSIGNED; SET sql_log_bin = 1; INSERT INTO t VALUES (1, 4000000000)")
	p.Start().AwaitEqual()
}

func TestAStatementWritesThroughATriggerInAnotherDatabase(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{YAML: rig.NoAudit})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY)")
	other := rig.Use(t, p.Source, p.Name+"_other").Create("CREATE TABLE entry (id INT); CREATE TRIGGER copy AFTER INSERT ON entry FOR EACH ROW INSERT INTO " + p.Name + ".t VALUES (NEW.id)")
	p.Start().AwaitEqual()
	other.Session().Exec("SET binlog_format = STATEMENT; INSERT INTO entry VALUES (1)")
	p.AwaitRows("SELECT * FROM t", "1")
}
