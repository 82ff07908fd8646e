package cures

import (
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

var tableIsHeld = ways(map[string]func(*testing.T){
	"a filter lacks its column": filterLacksItsColumn,
	"a cast fails":              castFailsOnARow,
	"a hidden column is copied": either(hiddenColumnIsCopied, settles("exclude or mask v", "exclude_columns: [v]", "1; 2; 3"),
		settles("set reveal_columns: [v]", "reveal_columns: [v]", "1 a; 2 b; 3 c")),
	"an excluded table is renamed": either(excludedTableIsRenamed, excludesItToo, settles("set reveal_rows_from", "reveal_rows_from: ['{db}.vault']", "1 a; 2 b; 3 c")),
	"a name is misspelt":           either(columnIsMisspelt, respells("correct or remove", "v", "1; 2; 3"), respells("regular expression", "/vv/", "1 a; 2 b; 3 c")),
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

func hiddenColumnIsCopied(t *testing.T) (*rig.Pipeline, problem.Problem) {
	p := prepared(t, rig.Options{YAML: "tables:\n  '{db}.users': {exclude_columns: [v]}"}, threeRows+"; RENAME TABLE t TO users")
	p.Start().AwaitHealthy()
	p.From.Exec("CREATE TABLE t (PRIMARY KEY (id)) SELECT * FROM users; DROP TABLE users")
	p.AwaitKind(problem.TableHeld)
	return p, p.Restart().AwaitKind(problem.TableHeld, "column v may hold the values of "+p.Name+".users.v")
}

func excludedTableIsRenamed(t *testing.T) (*rig.Pipeline, problem.Problem) {
	p := prepared(t, rig.Options{SourceYAML: "exclude_tables:\n  - '{db}.vault'", YAML: "tables:\n  '{db}.spared': {}"}, threeRows+"; RENAME TABLE t TO vault")
	p.Start().From.Exec("RENAME TABLE vault TO t")
	return p, p.AwaitKind(problem.TableHeld, "it may hold rows of "+p.Name+".vault")
}

// settles follows a cure by adding an entry for the table.
func settles(says, entry, rows string) func(*rig.Pipeline, string) {
	return func(p *rig.Pipeline, cure string) {
		p.Follow(cure, rig.ByHand(says, func() { p.YAML += "\n  '{db}.t': {" + entry + "}" }), restarting(p))
		p.AwaitRows(allRows, rows)
	}
}

func excludesItToo(p *rig.Pipeline, cure string) {
	p.Follow(cure, rig.ByHand("source.exclude_tables", func() { p.SourceYAML += "\n  - '{db}.t'" }), restarting(p))
	p.To.Create()
	p.AwaitRows("SHOW TABLES", "")
}

func columnIsMisspelt(t *testing.T) (*rig.Pipeline, problem.Problem) {
	p := prepared(t, rig.Options{YAML: `tables: {"{db}.*": {exclude_columns: [vv]}}`}, threeRows)
	return p, p.Start().AwaitKind(problem.TableHeld, "hides the column vv")
}

func respells(says, name, rows string) func(*rig.Pipeline, string) {
	return func(p *rig.Pipeline, cure string) {
		p.Follow(cure, rig.ByHand(says, func() { p.YAML = strings.Replace(p.YAML, "vv", name, 1) }), restarting(p))
		p.AwaitRows(allRows, rows)
	}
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
