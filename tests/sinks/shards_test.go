//go:build sinks

package sinks

import (
	"fmt"
	"slices"
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

func TestShardsShareAPatternOfKeysBesideDebeziumsRecords(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{
		Sinks: "cache: {" + redisKind.settings(redisKind.address(t)) + ", targets: {'{db}.a': '{db}.t', '{db}.b': '{db}.t'}}",
		YAML: rig.NoAudit + `
format: debezium
tables: {"{db}.*": {transforms: [{shard: {from: table}}, {mask: {columns: [id, team], scramble_key: 0123456789abcdef}}]}}`,
	})
	for _, table := range []string{"a", "b"} {
		p.From.Exec(fmt.Sprintf(`CREATE TABLE of_%s (n INT PRIMARY KEY); INSERT INTO of_%[1]s VALUES (1), (2);
			CREATE TABLE %[1]s (id INT PRIMARY KEY, team INT, FOREIGN KEY (team) REFERENCES of_%[1]s (n) ON DELETE CASCADE);
			INSERT INTO %[1]s VALUES (4711, 1), (0, 2)`, table))
	}
	client := redisClient(t)
	keys := func() string {
		awaitSettled(p, p.From)
		found := client.Keys(t.Context(), p.Name+":t:*").Val()
		for i := range found {
			found[i] = found[i][len(p.Name+":t:"):]
		}
		return fmt.Sprint(slices.Sorted(slices.Values(found)))
	}
	p.Start()
	expect(t, "the keys", keys(), "[a:0 a:4623 b:0 b:4623]")
	rig.Contains(t, p.Run("tail", "{db}.a", "--from-beginning", "--max", "2"), `"shard":"a","id":4623`)
	p.From.Exec("DELETE FROM of_a WHERE n = 1")
	expect(t, "the keys after a cascade", keys(), "[a:0 b:0 b:4623]")
	p.From.Exec("TRUNCATE b; INSERT INTO b VALUES (4711, 2)")
	expect(t, "the keys after a truncate", keys(), "[a:0 b:4623]")
	rig.Must(t, client.Del(t.Context(), p.Name+":t:b:4623").Err())
	p.Run("verify", "--repair")
	expect(t, "the keys after a repair", keys(), "[a:0 b:4623]")
}
