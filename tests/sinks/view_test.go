//go:build sinks

package sinks

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/tests/rig"
)

func TestEveryKindOfSinkBeginsToHideSomething(t *testing.T) {
	t.Parallel()
	kinds := append(slices.Clone(allKinds), newHook(t))
	p, source := rig.FromPostgres(t, rig.Options{Embedded: true, Partitions: 2, Sinks: sinksOf(t, kinds), YAML: rig.NoAudit})
	exec := func(statements string) {
		t.Helper()
		for statement := range strings.SplitSeq(statements, ";") {
			_, err := source.DB.Exec("SET search_path = " + p.Name + ";" + statement)
			rig.Must(t, err)
		}
	}
	await := func(selection string) {
		t.Helper()
		want := render(query(t, source.DB, strings.ReplaceAll(selection, "{db}", p.Name)))
		for _, k := range kinds {
			p.Eventually(func() string {
				if got := render(k.read(t, change.Name{Database: p.Name, Table: "t"})); got != want {
					return fmt.Sprintf("%s has %.300s, want %.300s", k.name, got, want)
				}
				return ""
			})
		}
	}
	exec(`CREATE TABLE t (id text PRIMARY KEY, kind text, email text); ALTER TABLE t REPLICA IDENTITY FULL;
		INSERT INTO t VALUES ('a', 'user', 'a@x'), ('b', 'staff', 'b@x'), ('c', 'user', 'c@x')`)
	p.Start().AwaitHealthy()
	await("SELECT * FROM {db}.t")

	const hide = `, hide: {'{db}.t': {transforms: [filter: 'kind == "user"', mask: {columns: [email], value: nobody}]}}}` + "\n"
	p.Sinks = strings.ReplaceAll(sinksOf(t, kinds), "}\n", hide)
	p.Restart()
	const hidden = "SELECT id, kind, 'nobody' AS email FROM {db}.t WHERE kind = 'user'"
	p.AwaitProblem("older files may hold values that have been hidden since")
	p.Run("compact", s3Kind.name)
	p.AwaitHealthy()
	await(hidden)

	exec(`UPDATE t SET kind = 'staff' WHERE id = 'a'; UPDATE t SET kind = 'user' WHERE id = 'b';
		INSERT INTO t VALUES ('d', 'user', 'd@x'), ('e', 'staff', 'e@x')`)
	await(hidden)
	p.AwaitHealthy()
	p.Run("verify")

	exec(`ALTER TABLE t RENAME email TO mail; INSERT INTO t VALUES ('f', 'user', 'f@x')`)
	p.Eventually(func() string {
		rows := render(redisKind.read(t, change.Name{Database: p.Name, Table: "t"}))
		if strings.Contains(rows, "email") || strings.Count(rows, "nobody") != 4 {
			return "the mask has not followed the rename: " + rows
		}
		return ""
	})
}
