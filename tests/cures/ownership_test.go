package cures

import (
	"testing"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

// ownershipCases has the problems of rows that may be someone else's.
var ownershipCases = map[problem.Kind]func(*testing.T){
	problem.OwnerUnknown: either(tableHasOtherRows,
		func(p *rig.Pipeline, cure string) {
			p.Follow(cure, rig.ByHand("set sinks.copy.owns_rows to false", func() { p.SinkYAML = "owns_rows: false" }), restarting(p))
			passesAudit(p, "1 a; 2 b; 3 c; 50 mine")
		},
		func(p *rig.Pipeline, alternative string) {
			p.Follow(alternative, rig.ByHand("set sinks.copy.owns_rows to true", func() { p.SinkYAML = "owns_rows: true" }), restarting(p))
			endsEqual(p, p.AwaitKind(problem.ExtraRows).Cure)
		}),
	problem.FoundRows: either(rowIsFoundUnderAKey, endsWith("1 a; 2 b; 3 c; 50 mine"),
		func(p *rig.Pipeline, alternative string) {
			p.Follow(alternative, onTarget(p, "give them other keys on the target", "UPDATE t SET id = 51 WHERE id = 2"))
			passesAudit(p, "1 a; 2 b; 3 c; 50 mine; 51 found")
		}),
	problem.KeyCollision: ways(map[string]func(*testing.T){
		"other keys": shardsGetOtherKeys, "other targets": shardsGetOtherTargets, "first row deleted": shardDeletesTheContestedKey,
	}),
	problem.Referenced: ways(map[string]func(*testing.T){
		"delete":   func(t *testing.T) { parentIsKept(t, "DELETE FROM t WHERE id = 1") },
		"truncate": func(t *testing.T) { parentIsKept(t, "TRUNCATE t; INSERT INTO t VALUES (2, 'b'), (3, 'c')") },
	}),
	problem.Trigger: either(triggerIsOnBothSides, endsWith("1 a+"), endsWith("1 a++")),
	problem.ExtraRows: ways(map[string]func(*testing.T){
		"owner": either(copyHasAStrayRow, endsEqual, endsWith("1 a; 2 b; 3 c; 50 stray")),
		"guest": either(guestOutlivesATruncate, endsWith("4 d; 50 mine"), endsWith("1 a; 2 b; 3 c; 4 d; 50 mine")),
	}),
	problem.UnsortedRows: either(formerOwnerOutlivesATruncate, endsWith("1 a; 2 b; 3 c; 4 d"), endsEqual),
	problem.SharedTarget: either(shardIsTruncatedBesideAnOwner, endsWith("1 a; 2 b; 3 c"), shardIsRetired),
	problem.DroppedTable: ways(map[string]func(*testing.T){
		"missed": dropIsMissed,
		"owner":  either(ownerKeepsADroppedTable, endsEqual, endsWith("1 a; 2 b; 3 c")),
		"guest":  either(guestKeepsADroppedTable, endsWith("50 mine"), endsWith("1 a; 2 b; 3 c; 50 mine")),
	}),
}

// meeting starts a pipeline whose target already has a table with some rows.
func meeting(t *testing.T, options rig.Options, rows string) *rig.Pipeline {
	t.Helper()
	p := prepared(t, options, threeRows)
	p.To.Create(emptyTable, "INSERT INTO t VALUES "+rows)
	return p.Start()
}

func visiting(t *testing.T) *rig.Pipeline {
	t.Helper()
	p := meeting(t, rig.Options{SinkYAML: "owns_rows: false"}, "(50, 'mine')")
	p.AwaitRows(allRows, "1 a; 2 b; 3 c; 50 mine")
	return p
}

func tableHasOtherRows(t *testing.T) (*rig.Pipeline, problem.Problem) {
	p := meeting(t, rig.Options{}, "(50, 'mine')")
	found := p.AwaitKind(problem.OwnerUnknown)
	p.To.Expect(allRows, "50 mine")
	return p, found
}

func rowIsFoundUnderAKey(t *testing.T) (*rig.Pipeline, problem.Problem) {
	p := meeting(t, rig.Options{SinkYAML: "owns_rows: false"}, "(2, 'found'), (50, 'mine')")
	found := p.AwaitKind(problem.FoundRows, "(2)")
	p.To.Await(allRows, "1 a; 2 found; 3 c; 50 mine")
	return p, found
}

const mergeShards = `targets: {"{db}.t*": "{db}.t"}`

// colliding has two tables in one target, and gives the second a key that the first has.
func colliding(t *testing.T) (*rig.Pipeline, problem.Problem) {
	t.Helper()
	p := prepared(t, rig.Options{SinkYAML: mergeShards}, threeRows+"; CREATE TABLE t2 LIKE t; INSERT INTO t2 VALUES (20, 'x')")
	p.Start().AwaitRows(allRows, "1 a; 2 b; 3 c; 20 x")
	p.From.Exec("INSERT INTO t2 VALUES (1, 'y')")
	found := p.AwaitKind(problem.KeyCollision, "(1)")
	p.To.Expect(allRows, "1 a; 2 b; 3 c; 20 x")
	return p, found
}

func shardsGetOtherKeys(t *testing.T) {
	p, found := colliding(t)
	p.Follow(found.Cure, rig.ByHand("give the rows different keys on the source", func() { p.From.Exec("UPDATE t2 SET id = 21 WHERE id = 1") }))
	passesAudit(p, "1 a; 2 b; 3 c; 20 x; 21 y")
}

func shardsGetOtherTargets(t *testing.T) {
	p, found := colliding(t)
	p.Follow(found.Cure, rig.ByHand("give each table a target of its own", func() {
		p.SinkYAML = ""
		p.Restart()
	}))
	p.AwaitRows("SELECT * FROM t2 ORDER BY id", "1 y; 20 x")

	// The second table's row stays in its old target, where a comparison finds it.
	p.Try("verify")
	endsEqual(p, p.AwaitKind(problem.RowsDiffer, "1 extra").Cure)
}

// Once the first table's row has gone, the second's takes its place with no command.
func shardDeletesTheContestedKey(t *testing.T) {
	p, _ := colliding(t)
	p.From.Exec("DELETE FROM t WHERE id = 1")
	p.AwaitRows(allRows, "1 y; 2 b; 3 c; 20 x")
}

func parentIsKept(t *testing.T, removal string) {
	p := prepared(t, rig.Options{}, threeRows)
	p.To.Create(emptyTable, "CREATE TABLE notes (id INT PRIMARY KEY, about INT, FOREIGN KEY (about) REFERENCES t (id))")
	p.Start().AwaitRows(allRows, "1 a; 2 b; 3 c")
	p.To.Exec("INSERT INTO notes VALUES (7, 1)")
	p.From.Exec(removal)
	found := p.AwaitKind(problem.Referenced, "notes")
	p.To.Expect("SELECT v FROM notes JOIN t ON t.id = about", "a")
	p.Follow(found.Cure, onTarget(p, "change or delete the rows that refer to them", "UPDATE notes SET about = NULL"))
	p.AwaitRows(allRows, "2 b; 3 c")
	p.To.Expect("SELECT * FROM notes", "7 NULL")
}

func triggerIsOnBothSides(t *testing.T) (*rig.Pipeline, problem.Problem) {
	const schema = emptyTable + "; CREATE TRIGGER mark BEFORE INSERT ON t FOR EACH ROW SET NEW.v = CONCAT(NEW.v, '+')"
	p := prepared(t, rig.Options{}, schema)
	p.To.Create(schema)
	p.Start().From.Exec("INSERT INTO t VALUES (1, 'a')")
	found := p.AwaitKind(problem.Trigger, "mark")
	p.AwaitLog("its trigger mark would fire")
	p.To.Expect(allRows, "")
	return p, found
}

func copyHasAStrayRow(t *testing.T) (*rig.Pipeline, problem.Problem) {
	p := meeting(t, rig.Options{SinkYAML: "owns_rows: true"}, "(50, 'stray')")
	return p, p.AwaitKind(problem.ExtraRows)
}

const startOver = "TRUNCATE t; INSERT INTO t VALUES (4, 'd')"

func guestOutlivesATruncate(t *testing.T) (*rig.Pipeline, problem.Problem) {
	p := visiting(t)
	p.From.Exec(startOver)
	p.To.Await(allRows, "1 a; 2 b; 3 c; 4 d; 50 mine")
	return p, p.AwaitKind(problem.ExtraRows)
}

// An owner keeps no note of the rows that it writes, so it cannot tell them once it is a guest.
func formerOwnerOutlivesATruncate(t *testing.T) (*rig.Pipeline, problem.Problem) {
	p := copying(t, rig.Options{})
	p.SinkYAML = "owns_rows: false"
	p.Restart().From.Exec(startOver)
	p.To.Await(allRows, "1 a; 2 b; 3 c; 4 d")
	return p, p.AwaitKind(problem.UnsortedRows)
}

// Neither table can tell its rows, as when the bookkeeping comes from a release that kept no claims.
func shardIsTruncatedBesideAnOwner(t *testing.T) (*rig.Pipeline, problem.Problem) {
	p := prepared(t, rig.Options{SinkYAML: mergeShards}, threeRows)
	p.Start().AwaitEqual()
	p.From.Exec("CREATE TABLE t2 LIKE t; INSERT INTO t2 VALUES (20, 'x')")
	p.AwaitRows(allRows, "1 a; 2 b; 3 c; 20 x")
	p.To.Exec("UPDATE _binwake.routes SET state = JSON_REMOVE(CONVERT(state USING utf8mb4), '$.tracked', '$.claims') WHERE target = CONCAT(DATABASE(), '.t')")
	p.To.Exec("INSERT INTO t VALUES (21, 'unclaimed')")
	p.From.Exec("TRUNCATE t2")
	found := p.AwaitKind(problem.SharedTarget)
	p.To.Expect(allRows, "1 a; 2 b; 3 c; 21 unclaimed")
	return p, found
}

func shardIsRetired(p *rig.Pipeline, alternative string) {
	p.Tables = `["{db}.t2"]`
	p.Restart()
	p.Follow(alternative)
	p.AwaitRows(allRows, "")
}

func ownerKeepsADroppedTable(t *testing.T) (*rig.Pipeline, problem.Problem) {
	p := copying(t, rig.Options{Evolution: "basic"})
	p.From.Exec("DROP TABLE t")
	return p, p.AwaitKind(problem.DroppedTable)
}

func guestKeepsADroppedTable(t *testing.T) (*rig.Pipeline, problem.Problem) {
	p := visiting(t)
	p.From.Exec("DROP TABLE t")
	return p, p.AwaitKind(problem.DroppedTable)
}
