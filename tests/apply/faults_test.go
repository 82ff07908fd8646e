package apply

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/tests/golden"
	"github.com/binwake/binwake/tests/rig"
)

func users(name change.Name) *change.Table {
	return &change.Table{
		Name: name, Key: []string{"id"}, Collation: "utf8mb4_bin",
		Columns: []change.Column{change.MySQLColumn("int", change.Column{Name: "id"}), change.MySQLColumn("int", change.Column{Name: "seat", Nullable: true})},
		Indexes: []change.Index{
			{Name: "PRIMARY", Kind: change.Primary, Parts: []change.IndexPart{{Column: "id"}}},
			{Name: "seat", Kind: change.Unique, Parts: []change.IndexPart{{Column: "seat"}}},
		},
	}
}

func seat(id, seat int) change.Change {
	return change.Change{Op: change.Update, After: change.Row{change.NumberValue(fmt.Sprint(id)), change.NumberValue(fmt.Sprint(seat))}}
}

func start(t *testing.T, partitions int32) (*target, *topic) {
	t.Parallel()
	h, p := newTarget(t, rig.Use(t, rig.Target(t), rig.Unique("apply")).Create(), "schema_evolution: follow"), &topic{}
	h.apply(p.mark(change.Marker{Action: change.Create, Table: users(h.Table), Partitions: partitions})...)
	return h, p
}

func (h *target) expect(rows string) {
	h.t.Helper()
	h.db.Expect("SELECT * FROM "+h.Table.Table+" ORDER BY id", rows)
}

func TestAnUpsertNeverOverwritesAnotherKeysRow(t *testing.T) {
	h, p := start(t, 2)
	h.apply(p.send(0, seat(1, 10)))
	release, claim := p.send(0, seat(1, 11)), p.send(1, seat(2, 10))
	h.apply(claim)
	h.expect("1 10")
	if h.status().Blocked != 1 {
		t.Errorf("status %+v, want one blocked row", h.status())
	}
	h.apply(release)
	h.expect("1 11; 2 10")
}

// Its name has it run on every server, as they differ in what a guard may refer to.
func TestScenariosBesideTheTargetsOwnRow(t *testing.T) {
	t.Parallel()
	h, p := newTarget(t, rig.Use(t, rig.Target(t), rig.Unique("apply")).Create(), "owns_rows: false"), &topic{}
	h.apply(p.mark(change.Marker{Action: change.Create, Table: users(h.Table), Partitions: 1})...)
	h.apply(p.send(0, seat(1, 10)), p.send(0, seat(2, 20)), p.send(0, seat(3, 30)))
	h.db.Exec("INSERT INTO " + h.Table.Table + " VALUES (4, 44)")
	gone := change.Change{Op: change.Delete, Before: seat(3, 30).After}
	h.apply(p.send(0, seat(1, 20)), p.send(0, seat(2, 10)), p.send(0, gone), p.send(0, seat(4, 40)))
	h.expect("1 20; 2 10; 4 44")
	rig.Contains(t, fmt.Sprint(h.problems()), "found_rows", "(4)")
}

func TestABlockedRowWaitsOutAnAlterThatWasCutOff(t *testing.T) {
	for name, renamed := range map[string][]change.Rename{
		"rename": {{From: "seat", To: "desk"}},
		"swap":   {{From: "seat", To: "floor"}, {From: "floor", To: "seat"}},
	} {
		t.Run(name, func(t *testing.T) {
			h, p := start(t, 1)
			table := users(h.Table)
			table.Columns = append(table.Columns, change.MySQLColumn("int", change.Column{Name: "floor", Nullable: true}))
			h.apply(p.mark(change.Marker{Action: change.Alter, Table: table})...)
			send := func(id, n int) event.Record {
				c := seat(id, n)
				c.After = append(c.After, change.NumberValue("7"))
				return p.send(0, c)
			}
			h.apply(send(1, 10))
			h.apply(send(2, 10))

			table = table.Clone()
			for i := range table.Columns {
				table.Columns[i].Name = change.NewName(renamed, table.Columns[i].Name)
			}
			table.Indexes[1].Parts[0].Column = table.Columns[1].Name
			alter := p.mark(change.Marker{Action: change.Alter, Table: table, Renamed: renamed})

			// This lock stops the invocation between its ALTER and the commit that says so.
			holder := h.db.Session()
			id := holder.Text("SELECT id FROM _binwake.routes WHERE target = ?", h.Table.String())
			holder.Exec("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN; SELECT 1 FROM _binwake.parked WHERE id = " + id + " FOR UPDATE")
			ctx, cutOff := context.WithCancel(t.Context())
			ended := make(chan error)
			go func() { ended <- h.invoke(ctx, alter...) }()
			h.db.Await("SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'UPDATE IGNORE %parked %id = "+id+" %'", "1")
			cutOff()
			if <-ended == nil {
				t.Fatal("the invocation was not cut off")
			}
			holder.Exec("ROLLBACK")

			h.apply(alter...)
			h.expect("1 10 7")
			h.apply(send(1, 11))
			h.expect("1 11 7; 2 10 7")
		})
	}
}

func TestAnInvocationThatRunsOutOfTimeSaysSo(t *testing.T) {
	h, p := start(t, 1)
	holder, record := h.db.Session(), p.send(0, seat(1, 10))
	holder.Exec("BEGIN; INSERT INTO " + h.Table.Table + " VALUES (1, 0)")
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if err := h.invoke(ctx, record); !strings.Contains(fmt.Sprint(err), "ran out of time") {
		t.Errorf("got %v, want the time limit named", err)
	}
	holder.Exec("ROLLBACK")
	h.apply(record)
	h.expect("1 10")
}

func TestAMarkerDoesNotWaitForAnotherTablesBookkeeping(t *testing.T) {
	h, p := start(t, 1)
	h.apply(p.send(0, seat(1, 10)), p.send(0, seat(2, 20)))
	holder := h.db.Session()
	next := holder.Text("SELECT id + 1 FROM _binwake.routes WHERE target = ?", h.Table.String())
	holder.Exec(fmt.Sprintf(`BEGIN; INSERT INTO _binwake.markers VALUES (%s, 1, '{}'); INSERT INTO _binwake.seen VALUES (%[1]s, '');
		INSERT INTO _binwake.parked VALUES (%[1]s, 1, '', 0, 0, 0, 0, NULL, NULL)`, next))
	defer holder.Exec("ROLLBACK")
	h.apply(p.mark(change.Marker{Action: change.Mark})...)
	h.apply(p.send(0, seat(1, 11)))
	h.apply(p.mark(change.Marker{Action: change.Sweep, Prune: change.PruneOwned})...)
	h.expect("1 11")
}

func TestRowsGoInKeyOrderUntilAUniqueValueChangesHands(t *testing.T) {
	h, p := start(t, 1)
	h.apply(p.send(0, seat(1, 1))) // a table's first rows take every lock, and are not sorted
	h.db.Exec("CREATE TABLE written (n SERIAL, id INT)")
	h.db.Exec("CREATE TRIGGER note BEFORE INSERT ON " + h.Table.Table + " FOR EACH ROW INSERT INTO written (id) VALUES (NEW.id)")
	h.acceptTrigger()
	expectOrder := func(want string, records ...event.Record) {
		t.Helper()
		h.db.Exec("DELETE FROM written")
		h.apply(records...)
		h.db.Expect("SELECT id FROM written ORDER BY n", want)
	}
	expectOrder("2; 9; 10", p.send(0, seat(10, 10)), p.send(0, seat(2, 2)), p.send(0, seat(9, 9)))
	expectOrder("10; 2", p.send(0, seat(10, 11)), p.send(0, seat(2, 10)))
	expectOrder("10; 9", p.send(0, seat(10, 12)), p.send(0, seat(9, 13)))
	h.expect("1 1; 2 10; 9 13; 10 12")
}

func TestSortingKeepsRowsOfOneShapeTogether(t *testing.T) {
	t.Parallel()
	h := newTarget(t, rig.Use(t, rig.Target(t), rig.Unique("apply")).Create(), "schema_evolution: none")
	h.db.Exec("CREATE TABLE written (n SERIAL, id INT); CREATE TABLE " + h.Table.Table + " (id INT PRIMARY KEY, dropped INT)")
	h.db.Exec("CREATE TRIGGER note BEFORE INSERT ON " + h.Table.Table + " FOR EACH ROW INSERT INTO written (id) VALUES (NEW.id)")
	h.acceptTrigger()
	var records []event.Record
	for offset, id := range []int{3, 1, 4, 2} {
		after := fmt.Sprintf(`{"id":%d%s}`, id, []string{`,"dropped":1`, ""}[offset/2])
		records = append(records, event.Record{Topic: topicName, Offset: int64(offset), Key: fmt.Appendf(nil, `{"id":%d}`, id),
			Value: []byte(`{"binwake":1,"before":null,"after":` + after + `,"op":"c","source":{}}`)})
	}
	h.apply(event.Record{Topic: topicName, Partition: 1, Key: []byte(`{"id":0}`)}) // a first batch takes every lock, and is not sorted
	h.apply(records...)
	h.db.Expect("SELECT id FROM written ORDER BY n", "1; 3; 2; 4")
}

func TestASweepAfterAGapDeletesNothing(t *testing.T) {
	h, p := start(t, 1)
	h.apply(p.send(0, seat(1, 1)), p.send(0, seat(2, 2)))
	resync := func(lose bool) {
		h.apply(p.mark(change.Marker{Action: change.Mark, Prune: change.PruneOwned})...)
		if read := p.send(0, seat(1, 1)); !lose {
			h.apply(read)
		}
		h.apply(p.mark(change.Marker{Action: change.Sweep, Prune: change.PruneOwned})...)
	}
	resync(true)
	h.expect("1 1; 2 2")
	if len(h.problems()) != 1 {
		t.Errorf("status %+v, want it diverged", h.status())
	}
	p.send(0, seat(3, 3)) // lost too, but before the mark
	resync(false)
	h.expect("1 1")
	if len(h.problems()) != 0 {
		t.Errorf("status %+v, want it cured", h.status())
	}
}

func TestALateInvocationOfAnOlderStreamChangesNothing(t *testing.T) {
	h, old := start(t, 1)
	h.apply(old.send(0, seat(1, 1)))
	late := old.send(0, seat(1, 2))
	recreated := &topic{stream: 2}
	h.apply(append(recreated.mark(change.Marker{Action: change.Create, Table: users(h.Table)}), recreated.send(0, seat(1, 3)))...)
	h.apply(late)
	h.expect("1 3")
	if len(h.problems()) != 1 {
		t.Errorf("status %+v, want it diverged", h.status())
	}
}

func TestADefinitionIsNeverRunAsSQL(t *testing.T) {
	for name, column := range map[string]change.Column{
		"expression": change.MySQLColumn("int", change.Column{Name: "x", Native: change.Native{Generated: "1), DROP COLUMN seat, ADD COLUMN y INT AS (1"}}),
		"type":       change.MySQLColumn("int, DROP COLUMN seat", change.Column{Name: "x"}),
		"default":    change.MySQLColumn("int", change.Column{Name: "x", Native: change.Native{Default: &change.Default{Expression: "1), DROP COLUMN seat -- "}}}),
	} {
		t.Run(name, func(t *testing.T) {
			h, p := start(t, 1)
			table := users(h.Table)
			table.Columns = append(table.Columns, column)
			if err := h.invoke(t.Context(), p.mark(change.Marker{Action: change.Alter, Table: table})...); err == nil || !strings.Contains(err.Error(), "the definition holds") {
				t.Errorf("got %v, want a refusal", err)
			}
			h.db.Expect("SELECT COUNT(seat) FROM "+h.Table.Table, "0")
		})
	}
}

// A target keeps its bookkeeping across releases. This is one in the middle of a resync, with a
// blocked row, and a marker that one partition has yet to reach.
func TestBookkeepingOfFormat1IsTakenUp(t *testing.T) {
	t.Parallel()
	db := rig.Use(t, rig.Own(t, rig.StartTarget), "shop").Create()
	h, p := newTarget(t, db, "schema_evolution: follow"), &topic{}
	h.Table.Table = "users"
	before := p.mark(change.Marker{Action: change.Create, Table: users(h.Table), Partitions: 2})
	before = append(before, p.send(0, seat(1, 10)), p.send(1, seat(2, 20)))
	before = append(before, p.mark(change.Marker{Action: change.Mark, Prune: change.PruneOwned})...)
	before = append(before, p.send(0, seat(1, 10)), p.send(0, seat(3, 20)))
	sweep := p.mark(change.Marker{Action: change.Sweep, Prune: change.PruneOwned})
	before = append(before, sweep[0], p.send(0, seat(4, 40)))

	db.Exec(string(golden.Read(t, "bookkeeping1.sql")))
	if status := h.status(); status.Blocked != 1 || status.Parked != 1 || status.Version != 2 {
		t.Fatalf("status %+v", status)
	}
	h.apply(before...)
	h.expect("1 10; 2 20")
	h.apply(sweep[1])
	h.expect("1 10; 3 20; 4 40")
}

func TestAGeneratedColumnOfAnotherTypeDoesNotKeepAResyncFromPruning(t *testing.T) {
	t.Parallel()
	h := newTarget(t, rig.Use(t, rig.Target(t), rig.Unique("apply")).Create(), "schema_evolution: basic")
	p := &topic{}
	table := users(h.Table)
	table.Indexes = table.Indexes[:1]
	table.Columns[1].Native.Generated = "`id` * 2"
	h.apply(p.mark(change.Marker{Action: change.Create, Table: table})...)
	h.apply(p.send(0, seat(1, 2)))
	table = table.Clone()
	table.Columns[1] = change.MySQLColumn("date", change.Column{Name: "seat", Nullable: true})
	h.apply(p.mark(change.Marker{Action: change.Alter, Table: table, Resync: true})...)
	h.apply(p.mark(change.Marker{Action: change.Mark})...)
	h.apply(p.mark(change.Marker{Action: change.Sweep, Prune: change.PruneOwned})...)
	h.expect("")
	if problems := h.problems(); len(problems) > 0 {
		t.Errorf("problems %+v, want none", problems)
	}
}

func TestAColumnDroppedOnTheTargetIsReportedAfterItsRename(t *testing.T) {
	for _, name := range []string{"Seat", "desk"} {
		t.Run(name, func(t *testing.T) {
			h, p := start(t, 1)
			h.apply(p.send(0, seat(1, 10)))
			h.db.Exec("ALTER TABLE " + h.Table.Table + " DROP seat")
			table := users(h.Table)
			table.Columns[1].Name = name
			table.Indexes[1].Parts[0].Column = name
			h.apply(p.mark(change.Marker{Action: change.Alter, Table: table, Renamed: []change.Rename{{From: "seat", To: name}}})...)
			if len(h.problems()) == 0 {
				t.Error("the column has lost its values, and nothing says so")
			}
		})
	}
}

func TestARenameToAnotherCaseLeavesNothingToReportUnderBasic(t *testing.T) {
	t.Parallel()
	h := newTarget(t, rig.Use(t, rig.Target(t), rig.Unique("apply")).Create(), "schema_evolution: basic")
	p := &topic{}
	h.apply(p.mark(change.Marker{Action: change.Create, Table: users(h.Table)})...)
	h.apply(p.send(0, seat(1, 10)))
	table := users(h.Table)
	table.Key[0] = "ID"
	table.Columns[0].Name = "ID"
	table.Columns[1].Name = "Seat"
	table.Indexes[0].Parts[0].Column = "ID"
	table.Indexes[1].Parts[0].Column = "Seat"
	renamed := []change.Rename{{From: "id", To: "ID"}, {From: "seat", To: "Seat"}}
	h.apply(p.mark(change.Marker{Action: change.Alter, Table: table, Renamed: renamed})...)
	h.apply(p.send(0, seat(2, 20)))
	h.expect("1 10; 2 20")
	if problems := h.problems(); len(problems) > 0 {
		t.Errorf("problems %+v, want none", problems)
	}
}
