package cures

import (
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

var tableIsHeld = ways(map[string]func(*testing.T){
	"a filter lacks its column":  filterLacksItsColumn,
	"a cast fails":               castFailsOnARow,
	"a hidden column is renamed": hiddenColumnIsRenamed,
})

// sparesTheOthers requires that another table goes on, also after a restart.
func sparesTheOthers(p *rig.Pipeline) {
	p.From.Exec("CREATE TABLE spared (id INT PRIMARY KEY, v VARCHAR(20)); INSERT INTO spared VALUES (1, '1')")
	p.To.Await("SELECT id FROM spared", "1")
	p.Restart().From.Exec("INSERT INTO spared VALUES (2, '2')")
	p.To.Await("SELECT id FROM spared ORDER BY id", "1; 2")
}

func filterLacksItsColumn(t *testing.T) {
	p := copying(t, rig.Options{YAML: `tables: {"{db}.*": {transforms: [{filter: 'v != "none"'}]}}`})
	p.From.Exec("CREATE TABLE u (id INT PRIMARY KEY); INSERT INTO u VALUES (1); ALTER TABLE t CHANGE v w VARCHAR(20); DELETE FROM t WHERE id = 1")
	p.AwaitKind(problem.TableHeld, p.Name+".u", "is not a condition on its columns")
	sparesTheOthers(p)
	p.Follow(p.AwaitKind(problem.TableHeld, p.Name+".t").Cure, rig.ByHand("change its transforms", func() {
		p.YAML = rig.NoAudit
		p.Restart()
	}))
	p.AwaitEqual()
}

func castFailsOnARow(t *testing.T) {
	p := prepared(t, rig.Options{YAML: `tables: {"{db}.t": {transforms: [{cast: {v: int8}}]}}`}, emptyTable+"; INSERT INTO t VALUES (1, '1')")
	p.Start().AwaitRows(allRows, "1 1")
	p.From.Exec("INSERT INTO t VALUES (2, '999'), (3, '3')")
	p.AwaitKind(problem.TableHeld, "cannot be cast to int8")
	p.To.Await(allRows, "1 1; 3 3")
	sparesTheOthers(p)
	p.AwaitKind(problem.TableHeld, "cannot be cast to int8")

	// It also ends when the row does.
	p.From.Exec("UPDATE t SET v = '2' WHERE id = 2")
	p.AwaitRows(allRows, "1 1; 2 2; 3 3")

	p.From.Exec("UPDATE t SET v = '300' WHERE id = 3")
	p.Follow(p.AwaitKind(problem.TableHeld).Cure, rig.ByHand("cast it to a wider type", func() {
		p.YAML = strings.Replace(p.YAML, "int8", "int32", 1)
		p.Restart()
	}))
	p.AwaitRows(allRows, "1 1; 2 2; 3 300")
}

func hiddenColumnIsRenamed(t *testing.T) {
	p := prepared(t, rig.Options{YAML: `tables: {"{db}.t": {exclude_columns: [v]}}`}, threeRows)
	p.Start().AwaitRows(allRows, "1; 2; 3")
	p.From.Exec("ALTER TABLE t CHANGE v w VARCHAR(20); ALTER TABLE t CHANGE w x VARCHAR(20); INSERT INTO t VALUES (4, 'secret');" +
		"CREATE TABLE like_t LIKE t; DROP TABLE t; RENAME TABLE like_t TO t; INSERT INTO t (id) VALUES (1), (2), (3); INSERT INTO t VALUES (4, 'secret')")
	sparesTheOthers(p)
	p.Follow(p.AwaitKind(problem.TableHeld, "v was renamed to x").Cure, rig.ByHand("add that name", func() {
		p.YAML = strings.Replace(p.YAML, "[v]", "[v, x]", 1)
	}), restarting(p))
	p.AwaitRows(allRows, "1; 2; 3; 4")
}

func outboxIsWrittenByAStatement(t *testing.T) (*rig.Pipeline, problem.Problem) {
	p := prepared(t, rig.Options{YAML: "format: debezium\ntables: {\"{db}.outbox\": {transforms: [{outbox: {}}]}}"},
		"CREATE TABLE outbox (id INT PRIMARY KEY, aggregatetype VARCHAR(9), aggregateid INT, payload TEXT)")
	p.Start().AwaitEqual()
	p.From.Session().Exec("SET binlog_format = STATEMENT; INSERT INTO outbox VALUES (1, 'order', 1, '{}')")
	return p, p.AwaitKind(problem.EventsMissed, "logged as text")
}

var eventsAreMissed = either(outboxIsWrittenByAStatement, func(p *rig.Pipeline, cure string) {
	p.Follow(cure, rig.ByHand("have the application send", func() { p.From.Exec("INSERT INTO outbox VALUES (2, 'order', 1, '{}')") }))
	p.AwaitEqual()
}, endsEqual)
