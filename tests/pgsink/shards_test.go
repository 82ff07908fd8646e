//go:build sinks

package pgsink

import (
	"fmt"
	"os"
	"testing"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

func TestShardsWithScrambledKeysShareATable(t *testing.T) {
	for _, to := range []engine{postgres, mysql} {
		t.Run(string(to), func(t *testing.T) {
			p := newPair(t, postgres, to)
			const id = "'f81d4fae-7dec-41d0-a765-00a0c91e6bf%d'"
			row := func(n int) string {
				return fmt.Sprintf("("+id+", %[1]d, 'ann%[1]d@example.com', '2020-05-06 07:08:09.5+02', 1.5)", n)
			}
			const columns = "(id uuid PRIMARY KEY, n int, email varchar(16) UNIQUE, seen timestamptz, pay numeric(3,2))"
			p.from.exec("CREATE TABLE a "+columns, "INSERT INTO a VALUES "+row(1)+", "+row(2))
			settings := follow + fmt.Sprintf(", targets: {'%s.*': '%[1]s.t'}", p.Name)
			p.start(settings)
			p.to.await("SELECT n FROM t ORDER BY n", "1; 2")

			p.Stop()
			file, err := os.ReadFile(p.ConfigFile())
			rig.Must(t, err)
			file = fmt.Appendf(file, "tables: {'%s.*': {transforms: [{shard: {from: table}}, "+
				"{mask: {columns: [id, email, seen, pay], scramble_key: a-key-of-16-or-more}}]}}\n", p.Name)
			rig.Must(t, os.WriteFile(p.ConfigFile(), file, 0o600))
			p.Start()
			const rows = "SELECT shard, n FROM t ORDER BY shard, n"
			p.to.await(rows, "a 1; a 2")
			p.from.exec("CREATE TABLE b "+columns, "INSERT INTO b SELECT * FROM a")
			p.to.await(rows, "a 1; a 2; b 1; b 2")
			p.to.expect("SELECT count(DISTINCT id), count(DISTINCT email) FROM t WHERE email NOT LIKE 'ann%' AND pay <> 1.5", "2 2")

			p.from.exec("TRUNCATE a", "INSERT INTO a VALUES "+row(3), "DELETE FROM b WHERE n = 1")
			p.to.await(rows, "a 3; b 2")
			p.prove()
			p.to.exec("INSERT INTO t (shard, id) VALUES ('a', "+fmt.Sprintf(id, 9)+"), ('own', "+fmt.Sprintf(id, 9)+")",
				"DELETE FROM t WHERE shard = 'b'")
			p.Run("verify", "--repair")
			p.to.expect(rows, "a 3; b 2; own NULL")
		})
	}
}

func TestWhatOneShardHidesIsErasedFromItsRowsAlone(t *testing.T) {
	for to, settings := range map[engine]string{postgres: history, mysql: follow} {
		t.Run(string(to), func(t *testing.T) {
			p := newPair(t, mysql, to)
			const shard = "transforms: [{shard: {from: table}}, {mask: {columns: [pin]}}]"
			settings += fmt.Sprintf(", targets: {'%s.*': '%[1]s.t'}", p.Name)
			p.from.exec(`CREATE TABLE a (id int PRIMARY KEY, n int, pin int, private int NOT NULL,
				seen timestamp NOT NULL DEFAULT '2020-01-01' ON UPDATE NOW())`, "INSERT INTO a (id, n, private) VALUES (1, 1, 7)")
			p.configure(settings)
			p.addTables("*", shard)
			p.Start()
			p.to.await("SELECT n FROM t", "1")
			p.from.exec("UPDATE a SET n = 2")
			p.to.await("SELECT max(n) FROM t", "2")
			// A history has versions by now, and none of them is the new shard's to answer for.
			p.from.exec("CREATE TABLE b LIKE a", "INSERT INTO b SELECT * FROM a")
			p.to.await("SELECT n FROM t WHERE shard = 'b'", "2")
			p.prove()

			const others = "SELECT n, private FROM t WHERE shard = 'a' ORDER BY n"
			before := p.to.text(others)
			p.Stop()
			if to == mysql { // the sink gets a stream of its own, which cannot say what the last one had
				p.configure(settings + ", hide: {" + p.Name + ".b: {exclude_columns: [private]}}")
				p.addTables("*", shard)
			} else {
				p.configure(settings)
				p.addTables("*", shard+"}, '"+p.Name+".b': {exclude_columns: [private], "+shard)
			}
			p.Start()
			p.AwaitKind(problem.Leftover, "column private is hidden now")
			p.AwaitIdle("") // accept refuses to run beside the read, whose end adds a history's versions to the cure
			if to == mysql {
				p.cure(problem.Leftover, "column private is hidden now")
			} else {
				p.giveUpVersions()
			}
			p.prove()
			p.to.expect("SELECT count(*), count(private) FROM t WHERE shard = 'b'", "1 0")
			p.to.expect(others, before)
		})
	}
}
