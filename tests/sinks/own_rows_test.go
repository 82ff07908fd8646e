//go:build sinks

package sinks

import (
	"database/sql"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/tests/compare"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/stores"
)

var sqlKinds = []kind{mysqlKind, postgresKind}

// db is a SQL target's server.
func (h *target) db() *sql.DB {
	if h.kind.name == mysqlKind.name {
		return rig.Target(h.t).DB
	}
	return stores.PostgresServer(h.t).DB
}

func (h *target) ownInsert(id int) string {
	return fmt.Sprintf("INSERT INTO %s (id, owner, name) VALUES (%d, 9, 'own')", h.Table, id)
}

// addOwn gives the target rows of its own.
func (h *target) addOwn(ids ...int) {
	for _, id := range ids {
		own := fmt.Sprintf(`{"id":%d,"owner":9,"name":"own"}`, id)
		switch {
		case h.kind.isSQL():
			_, err := h.db().Exec(h.ownInsert(id))
			rig.Must(h.t, err)
		case h.kind.name == redisKind.name:
			rig.Must(h.t, redisClient(h.t).Set(h.t.Context(), fmt.Sprint(h.Table.Database, ":things:", id), own, 0).Err())
		default:
			request(h.t, http.MethodPut, fmt.Sprint(index(h.t, h.Table), "/_doc/", id), own)
		}
	}
}

// expectOwn fails the test unless just those rows are the target's own.
func (h *target) expectOwn(ids ...string) {
	h.t.Helper()
	var own []string
	for _, r := range h.kind.read(h.t, h.Table) {
		if r["name"] == "own" {
			own = append(own, r["id"])
		}
	}
	slices.Sort(own)
	if !slices.Equal(own, ids) {
		h.t.Fatalf("the target's own rows are %v, want %v", own, ids)
	}
}

func TestNoInsertReplacesARowOfTheTargetsOwn(t *testing.T) {
	each(t, slices.Concat(sqlKinds, documentKinds), func(t *testing.T, h *target) {
		h.Config.OwnsRows = new(false)
		h.create(2)
		h.put(1, "copied")
		h.flush()
		h.addOwn(52, 53, 54, 55)
		h.put(52, "inserted")
		h.put(53, "inserted")
		h.put(53, "updated")
		h.put(54, "inserted")
		h.remove(54)
		h.send(change.Change{Op: change.Delete, Before: h.rows[1], Moved: true})
		delete(h.rows, 1)
		h.put(55, "copied")
		h.flush()
		h.put(52, "updated later")
		h.flush()
		h.resync(change.PruneNever)
		h.flush()
		h.expectOwn("52", "53", "54", "55")
		if rows := h.kind.read(t, h.Table); len(rows) != 4 {
			t.Fatalf("the row that got another key is left: %v", rows)
		}
		rig.Contains(t, fmt.Sprint(h.problems()), "found_rows", "(52) (53) (55)", "binwake accept")
	})
}

func TestAParkedInsertSparesARowThatCameBeforeTheSinksNotes(t *testing.T) {
	each(t, sqlKinds, func(t *testing.T, h *target) {
		h.create(4)
		h.put(1, "copied")
		h.flush()
		h.Config.OwnsRows = new(false)
		h.addOwn(52, 53)
		h.mark(change.Marker{Action: change.Alter})
		h.put(1, "updated")
		for _, id := range []int{52, 53} {
			h.put(id, "inserted")
			h.put(id, "updated")
		}
		h.remove(53)
		// A partition without rows brings its marker last, so all of the rows are parked.
		records := h.take()
		late := int32(slices.IndexFunc(byPartition(records), func(queue []event.Record) bool { return len(queue) == 1 }))
		isLate := func(r event.Record) bool { return r.Partition == late }
		h.apply(slices.DeleteFunc(slices.Clone(records), isLate))
		if parked := h.status().Parked; parked != 3 {
			t.Fatalf("%d rows are parked, want 3", parked)
		}
		h.apply(byPartition(records)[late])
		h.expectOwn("52", "53")
		rig.Contains(t, render(h.kind.read(t, h.Table)), `id="1" name="updated"`)
		rig.Contains(t, fmt.Sprint(h.problems()), "did not apply 1 changes", "(52)")
	})
}

func TestAnInsertSparesARowThatTheTargetHasYetToCommit(t *testing.T) {
	each(t, sqlKinds, func(t *testing.T, h *target) {
		h.Config.OwnsRows = new(false)
		h.create(1)
		h.put(1, "copied")
		h.put(2, "copied")
		h.flush()
		own, err := h.db().Begin()
		rig.Must(t, err)
		defer own.Rollback() //nolint:errcheck // it is committed unless the test has failed
		for _, id := range []int{52, 53} {
			_, err = own.Exec(h.ownInsert(id))
			rig.Must(t, err)
		}
		h.put(53, "inserted")
		h.remove(53)
		h.remove(2)
		h.put(52, "inserted")
		h.put(1, "updated")
		applied := make(chan error, 1)
		go func() { applied <- h.invoke(h.take()) }()
		waiting := "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE '%%INSERT INTO \"%s\"%%'"
		if h.kind.name == mysqlKind.name {
			waiting = "SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE '/* binwake */ INSERT INTO `%s`%%'"
		}
		rig.Eventually(t, func() string {
			if got := compare.Text(t.Context(), h.db(), fmt.Sprintf(waiting, h.Table.Database)); got != "1" {
				return "the sink's insert does not wait: " + got
			}
			return ""
		})
		rig.Must(t, own.Commit())
		rig.Must(t, <-applied)
		h.expectOwn("52", "53")
		if rows := h.kind.read(t, h.Table); len(rows) != 3 {
			t.Fatalf("the row that the source deleted is left: %v", rows)
		}
		rig.Contains(t, render(h.kind.read(t, h.Table)), `id="1" name="updated"`)
		rig.Contains(t, fmt.Sprint(h.problems()), "found_rows", "(52)")
	})
}
