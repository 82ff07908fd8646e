//go:build sinks

package sinks

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/stores"
)

// A minimal row image gives such a delete, and so does a row that is too large for its record.
func TestADeleteThatHasOnlyItsKeySparesARowOfTheTargetsOwn(t *testing.T) {
	each(t, []kind{mysqlKind, postgresKind, openSearchKind, redisKind}, func(t *testing.T, h *target) {
		h.Config.OwnsRows = new(false)
		h.create(1)
		h.put(1, "copied")
		h.flush()
		const own = `{"id":2,"owner":2,"name":"own"}`
		switch h.kind.name {
		case "mysql":
			rig.Use(t, rig.Target(t), h.Table.Database).Exec("INSERT INTO things VALUES (2, 2, 'own')")
		case "postgres":
			_, err := stores.PostgresServer(t).DB.Exec("INSERT INTO " + h.Table.String() + " VALUES (2, 2, 'own')")
			rig.Must(t, err)
		case "redis":
			rig.Must(t, redisClient(t).Set(t.Context(), h.Table.Database+":things:2", own, 0).Err())
		default:
			request(t, http.MethodPut, index(t, h.Table)+"/_doc/2", own)
		}
		remove := func(id int) {
			absent := change.Value{Kind: change.Absent}
			h.send(change.Change{Op: change.Delete, Before: change.Row{number(id), absent, absent}})
			h.flush()
		}
		delete(h.rows, 1)
		h.rows[2] = change.Row{number(2), number(2), change.TextValue("own")}
		remove(1)
		h.expectInStep()
		remove(2)
		h.expectRows()
		rig.Contains(t, fmt.Sprint(h.problems()), "unsorted_rows", "binwake accept", "--prune")

		h.cascade(1, func() {})
		h.flush()
		rig.Contains(t, fmt.Sprint(h.problems()), "unsorted_rows")
		spared := h.rows[2]
		delete(h.rows, 2)
		h.resync(change.PruneNever)
		h.flush()
		h.rows[2] = spared
		rig.Contains(t, fmt.Sprint(h.problems()), "unsorted_rows")
		kept := sink.StreamVersion{Stream: h.stream, Version: h.marker.Version}
		rig.Must(t, h.Sink.Amend(t.Context(), h.route(), func(s *sink.TargetState) { s.KeepExtraRows(kept) }))
		h.expectInStep()
	})
}
