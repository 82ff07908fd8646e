//go:build sinks

package sinks

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/tests/compare"
	"github.com/binwake/binwake/tests/rig"
)

// chronicle is a topic that stamps changes as capture does, and knows the versions that they make.
type chronicle struct {
	*target
	now     time.Time
	changes int64
	// versions holds each id's, as "name from to".
	versions map[int][]string
	// again holds the sending of the changes since capture's last commit.
	again []func()
}

const stillCurrent = " NULL"

func (c *chronicle) end(id int) {
	if all := c.versions[id]; len(all) > 0 {
		all[len(all)-1] = strings.Replace(all[len(all)-1], stillCurrent, fmt.Sprint(" ", c.now.UnixMilli()), 1)
	}
}

// commit changes a row, or deletes it if the name is empty.
func (c *chronicle) commit(id int, name string) {
	made := change.Change{Op: change.Insert, Before: c.rows[id], Origin: change.Origin{Time: c.now}}
	if name == "" && made.Before == nil {
		return
	}
	c.end(id)
	if name == "" {
		made.Op = change.Delete
		delete(c.rows, id)
	} else {
		made.After = change.Row{number(id), number(id % 3), change.TextValue(name)}
		c.rows[id] = made.After
		c.versions[id] = append(c.versions[id], fmt.Sprint(name, " ", c.now.UnixMilli(), stillCurrent))
	}
	c.changes++
	count := c.changes
	send := func() {
		key := c.encoder.AppendKey(nil, made.Image())
		c.add(int(crc32.ChecksumIEEE(key))%len(c.sequences), key, func(stamp change.Stamp) []byte {
			stamp.Change = count
			return c.encoder.AppendChange(nil, &made, stamp, time.Now())
		})
	}
	send()
	c.again = append(c.again, send)
}

func (c *chronicle) expectVersions() {
	c.t.Helper()
	millis := "(extract(epoch FROM %s) * 1000)::int8"
	if c.kind.name == mysqlKind.name {
		millis = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', %s) DIV 1000"
	}
	query := fmt.Sprintf("SELECT id, %s, "+millis+", "+millis+" FROM %s ORDER BY id, __version",
		c.marker.Table.Columns[2].Name, "__valid_from", "__valid_to", c.Table)
	var want []string
	for _, id := range slices.Sorted(maps.Keys(c.versions)) {
		for _, version := range c.versions[id] {
			want = append(want, fmt.Sprint(id, " ", version))
		}
	}
	got := strings.Split(compare.Text(c.t.Context(), c.db(), query), "; ")
	for len(got) > 0 && len(want) > 0 && got[0] == want[0] {
		got, want = got[1:], want[1:]
	}
	if len(got)+len(want)+len(c.problems()) > 0 {
		c.t.Fatalf("with the problems %v, the versions go on with %q, and should with %q",
			c.problems(), got[:min(len(got), 3)], want[:min(len(want), 3)])
	}
}

func TestAHistoryHasEachVersionOnceHoweverItsRecordsCome(t *testing.T) {
	t.Parallel()
	for _, k := range sqlKinds {
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			random := rig.Random(t)
			c := &chronicle{
				target: newTarget(t, k, "mode: history"), now: time.UnixMilli(1_700_000_000_000),
				versions: map[int][]string{},
			}
			c.Config.SchemaEvolution = "follow"
			c.create(3)
			for step := range 200 {
				c.now = c.now.Add(time.Duration(random.IntN(2)) * time.Millisecond)
				switch n := random.IntN(100); {
				case n < 65:
					c.commit(random.IntN(6), fmt.Sprint("v", step))
				case n < 80:
					c.commit(random.IntN(6), "")
				case n < 88: // capture has crashed, perhaps with a resync to begin
					if n < 82 {
						c.mark(change.Marker{Action: change.Mark})
					}
					for _, send := range c.again {
						send()
					}
				case n < 92:
					c.again = nil
					c.resync(change.PruneOwned)
				case n < 94:
					c.again = nil
					c.rename(2, fmt.Sprint("name", step))
				case n < 96:
					c.again = nil
					clear(c.rows)
					c.mark(change.Marker{Action: change.Truncate, Time: c.now.UnixMilli()})
					for id := range c.versions {
						c.end(id)
					}
				default:
					c.again = nil
				}
			}
			c.rename(2, "last")
			records := c.take()
			deliver := func() {
				for queues := byPartition(records); len(queues) > 0; {
					at := random.IntN(len(queues))
					n := 1 + random.IntN(min(40, len(queues[at])))
					c.apply(queues[at][:n])
					queues[at] = queues[at][n:]
					queues = slices.DeleteFunc(queues, func(queue []event.Record) bool { return len(queue) == 0 })
				}
				c.expectVersions()
			}
			deliver()
			shape := compare.Text(t.Context(), c.db(), "SELECT * FROM "+c.Table.String()+" ORDER BY __version")

			rig.Must(t, c.Sink.Rewind(t.Context(), c.route(), nil))
			deliver()
			rig.Must(t, c.Sink.Forget(t.Context(), c.route().Group))
			c.Config.OwnsRows = new(true)
			deliver()
			if now := compare.Text(t.Context(), c.db(), "SELECT * FROM "+c.Table.String()+" ORDER BY __version"); now != shape {
				t.Fatalf("the replays have made\n%s\nof\n%s", now, shape)
			}

			// A new stream has the rows read again, and may start at changes that the old one had.
			last := c.marker.Table
			c.stream++
			c.marker, c.sequences, c.changes = change.Marker{}, nil, 0
			c.mark(change.Marker{Action: change.Create, Partitions: 2, Table: last})
			for _, send := range c.again {
				send()
			}
			c.now = c.now.Add(time.Second)
			c.commit(1, "in the new stream")
			c.commit(1, "and again")
			c.resync(change.PruneOwned)
			c.flush()
			c.expectVersions()
		})
	}
}

func TestAHistoryReplaysWhatItHasSinceItsLastMarker(t *testing.T) {
	t.Parallel()
	for _, k := range sqlKinds {
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			c := &chronicle{target: newTarget(t, k, "mode: history"), now: time.UnixMilli(1_700_000_000_000), versions: map[int][]string{}}
			c.create(2)
			c.commit(1, "ended")
			clear(c.rows)
			c.mark(change.Marker{Action: change.Truncate, Time: c.now.UnixMilli()})
			c.end(1)
			c.commit(1, "after the truncate")
			c.commit(2, "deleted")
			c.commit(2, "")
			c.commit(3, "refused next")
			records := c.flush()
			rig.Must(t, c.Sink.Rewind(t.Context(), c.route(), nil))
			c.apply(records)
			c.expectVersions()

			// The version that the target refuses is a dead letter, and the one before it ends all the same.
			c.now = c.now.Add(time.Second)
			c.commit(3, strings.Repeat("long", 200))
			c.versions[3] = c.versions[3][:1]
			c.flush()
			c.expectVersions()
			if len(c.letters) != 1 {
				t.Fatalf("got %d dead letters, want 1", len(c.letters))
			}
			c.now = c.now.Add(time.Second)
			retried := change.Row{number(3), number(0), change.TextValue("retried")}
			for range 2 {
				c.send(change.Change{Op: change.Read, After: retried, Origin: change.Origin{Time: c.now}})
			}
			c.versions[3] = append(c.versions[3], fmt.Sprint("retried ", c.now.UnixMilli(), stillCurrent))
			c.flush()
			c.expectVersions()
		})
	}
}

func TestAHistoryOfManyRowsWhoseKeysDifferOnlyInCase(t *testing.T) {
	t.Parallel()
	for _, k := range sqlKinds {
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			h := newTarget(t, k, "mode: history")
			code := text("code")
			code.Length, code.Nullable = 20, false
			code.SetMySQLCollation("utf8mb4_general_ci")
			h.mark(change.Marker{Action: change.Create, Partitions: 2, Table: &change.Table{
				Name: h.Table, Key: []string{"code"}, Collation: "utf8mb4_bin", Columns: []change.Column{code, text("name")},
				Indexes: []change.Index{{Name: "PRIMARY", Kind: change.Primary, Parts: []change.IndexPart{{Column: "code"}}}},
			}})
			const rows = 10_100 // more than a marker ends in one transaction
			row := func(code string, n int) change.Row {
				return change.Row{change.TextValue(fmt.Sprint(code, n)), change.TextValue("name")}
			}
			expect := func(want string) {
				t.Helper()
				h.flush()
				query := "SELECT count(*), count(__valid_to) FROM " + h.Table.String()
				if got := compare.Text(t.Context(), h.db(), query); got != want || len(h.problems()) > 0 {
					t.Fatalf("all versions and the ended ones are %s, want %s, with the problems %v", got, want, h.problems())
				}
			}
			for n := range rows {
				h.send(change.Change{Op: change.Read, After: row("a", n)})
			}
			expect("10100 0")
			for n := range 1000 {
				h.send(change.Change{Op: change.Insert, After: row("A", n)})
				h.send(change.Change{Op: change.Delete, Before: row("a", n), Moved: true})
			}
			expect("11100 1000")
			h.truncate()
			expect("11100 11100")
		})
	}
}

func TestAHistoryThatMayChangeNoTablePrintsItsStatements(t *testing.T) {
	t.Parallel()
	for _, k := range sqlKinds {
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			h := newTarget(t, k, "mode: history")
			h.Config.SchemaEvolution = "none"
			cure := func() {
				t.Helper()
				h.flush()
				for _, p := range h.problems() {
					step, _, _ := strings.Cut(p.Cure, ", then ")
					if statements, isSQL := strings.CutPrefix(step, "on the target: "); isSQL {
						_, err := h.db().Exec(statements)
						rig.Must(t, err)
					}
				}
			}
			h.create(1)
			cure()
			h.put(1, "01")
			h.flush()
			retyped := h.marker.Table.Clone()
			retyped.Columns[2] = change.MySQLColumn("date", change.Column{Name: "name", Nullable: true})
			h.mark(change.Marker{Action: change.Alter, Table: retyped, Resync: true})
			cure()
			h.rows[1][2] = change.TextValue("2026-01-02")
			h.resync(change.PruneOwned)
			h.flush()
			query := "SELECT name__1, CASE WHEN name = '2026-01-02' THEN 'new' END FROM " + h.Table.String() + " ORDER BY __version"
			if got := compare.Text(t.Context(), h.db(), query); got != "01 NULL; NULL new" || len(h.problems()) > 0 {
				t.Fatalf("the versions are %q, with the problems %v", got, h.problems())
			}
		})
	}
}
