package apply

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/mysql/sqltext"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

var postgresTarget = rig.Shared(func(ctx context.Context) (*server.Postgres, error) { return server.StartPostgres(ctx) })

// watched is a sink that counts what its slices apply.
type watched struct {
	sink.Sink
	applied int
	// beforeSecond, if set, runs once between a batch's first two slices.
	beforeSecond func()
}

func (w *watched) ApplySlices(ctx context.Context, batch *sink.Batch, all iter.Seq[[]sink.Record]) (int, sink.Result) {
	applied, result := w.Sink.(sink.Slicer).ApplySlices(ctx, batch, func(yield func([]sink.Record) bool) {
		for records := range all {
			if !yield(records) {
				return
			}
			if between := w.beforeSecond; between != nil {
				w.beforeSecond = nil
				between()
			}
		}
	})
	w.applied += applied
	return applied, result
}

// seating is a table of users at its source, and a sink for it. It starts with the row (0, 0), the sink's canary.
type seating struct {
	*target
	*watched
	topic *topic
	seats map[int]int
}

func newSeating(h *target, partitions int32) *seating {
	s := &seating{target: h, watched: &watched{Sink: h.Sink}, topic: &topic{}, seats: map[int]int{}}
	h.Sink = s.watched
	h.apply(s.topic.mark(change.Marker{Action: change.Create, Table: users(h.Table), Partitions: partitions})...)
	h.apply(s.set(0, 0))
	return s
}

func mysqlSeating(t *testing.T, options string, partitions int32) *seating {
	return newSeating(newTarget(t, rig.Use(t, rig.Target(t), rig.Unique("apply")).Create(), options), partitions)
}

func onBothEngines(t *testing.T, options string, partitions int32, test func(*testing.T, *seating)) {
	t.Parallel()
	t.Run("mysql", func(t *testing.T) { test(t, mysqlSeating(t, options, partitions)) })
	t.Run("postgres", func(t *testing.T) {
		on := postgresTarget(t)
		db := rig.UsePostgres(t, on, server.PostgresDatabase)
		db.Name = rig.Unique("apply") // the schema
		test(t, newSeating(newTargetOf(t, db, "type: postgres, url: '"+on.URL("postgres", server.PostgresDatabase)+"', "+options), partitions))
	})
}

func (s *seating) set(id, n int) event.Record {
	s.seats[id] = n
	return s.topic.send(id%len(s.topic.partitions), seat(id, n))
}

func (s *seating) remove(id int) event.Record {
	gone := change.Change{Op: change.Delete, Before: seat(id, s.seats[id]).After}
	delete(s.seats, id)
	return s.topic.send(id%len(s.topic.partitions), gone)
}

// setRange gives each of some users the seat of their id and an offset.
func (s *seating) setRange(first, last, offset int) (records []event.Record) {
	for id := first; id <= last; id++ {
		records = append(records, s.set(id, id+offset))
	}
	return records
}

func (s *seating) count() string { return "SELECT COUNT(*) FROM " + s.Table.String() }

func (s *seating) expectEqual(sliced int) {
	s.t.Helper()
	var rows []string
	for _, id := range slices.Sorted(maps.Keys(s.seats)) {
		rows = append(rows, fmt.Sprint(id, " ", s.seats[id]))
	}
	s.db.Expect("SELECT * FROM "+s.Table.String()+" ORDER BY id", strings.Join(rows, "; "))
	if status := s.status(); len(status.Problems()) > 0 || status.Blocked > 0 || len(s.letters) > 0 {
		s.t.Errorf("status is %+v, with %d dead letters", status, len(s.letters))
	}
	if s.applied != sliced {
		s.t.Errorf("slices have applied %d records, want %d", s.applied, sliced)
	}
}

func TestSlicesKeepEachKeysChangesInOrder(t *testing.T) {
	onBothEngines(t, "connections: 4", 3, func(t *testing.T, s *seating) {
		const batches, size = 3, 3000
		random, seats := rig.Random(t), 0
		for range batches {
			var records []event.Record
			for range size {
				seats++
				// A tenth of the changes are to a few keys, which every slice has.
				switch id := 1 + random.IntN(30); {
				case random.IntN(10) > 0:
					records = append(records, s.set(100+seats, seats))
				case s.seats[id] != 0 && random.IntN(2) == 0:
					records = append(records, s.remove(id))
				default:
					records = append(records, s.set(id, seats))
				}
			}
			s.apply(records...)
		}
		s.expectEqual(batches * size)
	})
}

func TestASliceThatWasOvertakenWritesNothing(t *testing.T) {
	onBothEngines(t, "", 1, func(_ *testing.T, s *seating) {
		late := s.setRange(1, 1000, 0)
		s.beforeSecond = func() {
			s.db.Await(s.count(), "501")
			s.apply(slices.Concat(late[500:], s.setRange(901, 1000, 5000))...)
		}
		s.apply(late...)
		s.expectEqual(500)
	})
}

func TestASliceWritesNothingOnceTheStateHasChanged(t *testing.T) {
	onBothEngines(t, "", 1, func(t *testing.T, s *seating) {
		s.beforeSecond = func() {
			s.db.Await(s.count(), "501")
			rig.Must(t, s.Amend(t.Context(), s.route(), func(state *sink.TargetState) { state.Accepted.Subjects = []string{"x"} }))
		}
		s.apply(s.setRange(1, 1000, 0)...)
		s.expectEqual(500)
	})
}

func TestNoSliceCommitsBehindOneThatFailed(t *testing.T) {
	onBothEngines(t, "connections: 3, on_error: stop", 1, func(t *testing.T, s *seating) {
		s.db.Exec("ALTER TABLE " + s.Table.String() + " ADD CONSTRAINT " + s.Table.Table + "_free CHECK (seat <> 700)")
		records := s.setRange(1, 1500, 0)
		reply, err := s.Handler.Apply(t.Context(), (&event.Event{Source: event.MSK, Records: records}).Append(nil))
		if err == nil || len(reply.Unapplied) != 1000 || reply.Upserted != 500 {
			t.Fatalf("got %v, with %d rows written and %d records left", err, reply.Upserted, len(reply.Unapplied))
		}
		s.db.Expect(s.count(), "501")
		s.db.Exec("ALTER TABLE " + s.Table.String() + " DROP CONSTRAINT " + s.Table.Table + "_free")
		s.apply(records...)
		s.expectEqual(500)
	})
}

// The second slice holds a seat that the first needs for a moment, and waits for its own turn. No server can see that circle.
func TestSlicesThatWaitForEachOtherGiveWayToOneBatch(t *testing.T) {
	onBothEngines(t, "", 1, func(t *testing.T, s *seating) {
		first := append(s.setRange(1, 499, 0), s.set(500, 9999))
		second := slices.Concat([]event.Record{s.set(500, 500), s.set(501, 9999)}, s.setRange(502, 999, 0))
		s.apply(slices.Concat(first, second)...)
		sliced := s.applied
		if sliced > len(first) {
			t.Errorf("slices have applied %d records, though the second takes a seat before it is given up", sliced)
		}
		s.apply(s.setRange(2001, 3000, 0)...) // the table now has a rest from slices
		s.expectEqual(sliced)
	})
}

func TestADeleteInASmallTableWaitsForNoOtherRow(t *testing.T) {
	t.Parallel()
	s := mysqlSeating(t, "", 1)
	s.apply(s.setRange(1, 100, 0)...)
	holder := s.db.Session()
	holder.Exec("BEGIN; UPDATE " + s.Table.String() + " SET seat = -1 WHERE id = 100")
	var deletes []event.Record
	for id := 1; id < 100; id++ {
		deletes = append(deletes, s.remove(id))
	}
	err := s.invoke(sink.Hurry(t.Context()), deletes...)
	holder.Exec("ROLLBACK")
	rig.Must(t, err)
	s.expectEqual(0)
}

func TestADeleteTakesATablesNameAsText(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"a*/b", "a`) b?"} {
		h := newTarget(t, rig.Use(t, rig.Target(t), rig.Unique("apply")).Create(), "")
		h.Table.Table = name
		s := newSeating(h, 1)
		s.apply(s.setRange(1, 2, 0)...)
		s.apply(s.remove(1))
		s.db.Expect("SELECT id FROM "+sqltext.Table(s.Table)+" ORDER BY id", "0; 2")
	}
}

func TestARefusedRowAmongSlicesIsOneDeadLetter(t *testing.T) {
	onBothEngines(t, "", 1, func(t *testing.T, s *seating) {
		s.db.Exec("ALTER TABLE " + s.Table.String() + " ADD CONSTRAINT " + s.Table.Table + "_free CHECK (seat <> 700)")
		s.apply(s.setRange(1, 1000, 0)...)
		s.db.Expect(s.count(), "1000")
		if len(s.letters) != 1 {
			t.Errorf("there are %d dead letters, want 1", len(s.letters))
		}
	})
}

func TestSlicesLeaveALossToBeNoticed(t *testing.T) {
	onBothEngines(t, "", 1, func(t *testing.T, s *seating) {
		s.apply(slices.Delete(s.setRange(1, 1001, 0), 700, 701)...)
		s.db.Expect(s.count(), "1001")
		rig.Contains(t, fmt.Sprint(s.problems()), "records are missing")
	})
}

func TestWhatDependsOnOrderIsNotSliced(t *testing.T) {
	for name, c := range map[string]struct{ options, statement string }{
		"one connection":     {options: "connections: 1"},
		"another owner":      {options: "owns_rows: false"},
		"no rollback":        {statement: "ALTER TABLE # ENGINE = MyISAM"},
		"a table of its own": {statement: "CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES # (id))"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := mysqlSeating(t, c.options, 1)
			if c.statement != "" {
				s.db.Exec(strings.ReplaceAll(c.statement, "#", s.Table.Table))
				s.apply(s.topic.mark(change.Marker{Action: change.Alter})...) // the sink looks at the table again
			}
			s.apply(s.setRange(1, 1000, 0)...)
			s.expectEqual(0)
		})
	}
}
