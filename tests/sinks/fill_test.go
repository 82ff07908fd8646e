//go:build sinks

package sinks

import (
	"slices"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/tests/rig"
)

func TestEveryKindOfSinkIsFilledAndPassesOverAnothersRows(t *testing.T) {
	t.Parallel()
	kinds := append(slices.Clone(allKinds), newHook(t))
	only := func(table string) string {
		return strings.ReplaceAll(sinksOf(t, kinds), "}\n", ", tables: ['{db}."+table+"']}\n")
	}
	p, source := rig.FromPostgres(t, rig.Options{Embedded: true, Partitions: 2, Sinks: only("old"), YAML: rig.NoAudit})
	exec := func(statements string) {
		t.Helper()
		_, err := source.DB.Exec("SET search_path = " + p.Name + ";" + statements)
		rig.Must(t, err)
	}
	inSource := func(table string) string { return render(query(t, source.DB, "SELECT * FROM "+p.Name+"."+table)) }
	inSink := func(k kind, table string) string {
		return render(k.read(t, change.Name{Database: p.Name, Table: table}))
	}
	exec(`CREATE TABLE old (id int PRIMARY KEY, v text); INSERT INTO old VALUES (1, 'a'), (2, 'b'), (3, 'c');
		CREATE TABLE fresh (id int PRIMARY KEY, v text); INSERT INTO fresh VALUES (1, 'x'), (2, 'y')`)
	p.Start().AwaitHealthy()

	// The sinks miss a delete in one table, and have never had the other.
	p.Sinks = only("none")
	p.Restart()
	exec("DELETE FROM old WHERE id = 1; UPDATE old SET v = 'new' WHERE id = 2")
	p.Run("resync", "{db}.old", "--wait")
	p.Expire()
	p.Start()
	p.Sinks = only("*")
	p.Configure()
	p.Run("reload")
	var names []string
	for _, k := range kinds {
		names = append(names, k.name)
	}
	p.AwaitFilled(names...)
	for _, k := range kinds {
		expect(t, "old in "+k.name, inSink(k, "old"), inSource("old"))
		expect(t, "fresh in "+k.name, inSink(k, "fresh"), inSource("fresh"))
	}

	logged := func() int {
		_, files := download(t, change.Name{Database: p.Name, Table: "old"})
		return len(files)
	}
	before := logged()
	p.Run("resync", "{db}.old", "--sink", redisKind.name, "--prune", "--wait")
	p.AwaitFilled(names...)
	for _, k := range kinds {
		expect(t, "old in "+k.name, inSink(k, "old"), inSource("old"))
	}
	expect(t, "the lake's files", logged(), before)
	p.Run("verify", "{db}.*")
}
