//go:build sinks

package sinks

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

// writeHistory has names pass between rows, and be NULL, among cascades, resyncs and new partitions.
func (c *cache) writeHistory(random *rand.Rand, steps int) {
	names := []change.Value{{}, change.TextValue("a:b\n%0A"), change.TextValue("{é} =\"\\/"), change.TextValue("")}
	for i := range 8 {
		names = append(names, change.TextValue(fmt.Sprint("n", i)))
	}
	for range steps {
		id, name := random.IntN(14), names[random.IntN(len(names))]
		switch n := random.IntN(100); {
		case n < 80:
			for other, r := range c.rows {
				if r[2] == name && name.Kind != change.Null && other != id {
					c.change(other, change.Row{r[0], r[1], {}}, true)
				}
			}
			c.change(id, change.Row{number(id), number(random.IntN(3)), name}, n%3 > 0)
		case n < 93:
			c.remove(id)
		case n < 96:
			c.cascade(id%3, func() {})
		case n < 97:
			delete(c.rows, id)
			c.resync(change.PruneOwned)
		case n < 99:
			c.mark(change.Marker{Action: change.Alter, Partitions: c.marker.Partitions + 1})
		default:
			c.truncate()
		}
	}
}

// deliverAtRandom applies the partitions side by side, and some batches twice at once.
func (c *cache) deliverAtRandom(random *rand.Rand, records []event.Record) {
	var wg sync.WaitGroup
	deliver := func(batch []event.Record) {
		if err := c.invoke(batch); err != nil {
			c.t.Error(err)
		}
	}
	for _, queue := range byPartition(records) {
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		wg.Go(func() {
			for len(queue) > 0 {
				batch := queue[:min(len(queue), 1+own.IntN(12))]
				queue = queue[len(batch):]
				if own.IntN(3) == 0 {
					part := batch[:1+own.IntN(len(batch))]
					wg.Go(func() { deliver(part) })
				}
				deliver(batch)
			}
		})
	}
	wg.Wait()
}

func TestCacheEndsEqualInEveryShape(t *testing.T) {
	eachShape(t, shapes("value", "hash"), func(t *testing.T, c *cache) {
		random := rig.Random(t)
		c.createUnique(3)
		var all []event.Record
		for range 3 {
			c.writeHistory(random, 50)
			records := c.take()
			all = append(all, records...)
			c.deliverAtRandom(random, records)
			c.expectInStep()
		}
		rig.Must(t, c.Sink.Rewind(t.Context(), c.route(), nil))
		c.deliverAtRandom(random, all)
		c.expectInStep()
		expect(t, "what verify finds", c.differences(), "")
		c.truncate()
		c.flush()
		c.expectNoLeftovers()
	})
}

func TestCacheKeysAreSwappedInEveryOrder(t *testing.T) {
	all := []shape{{mode: "value", byName: true}, {mode: "hash", byName: true, inCluster: true}}
	eachShape(t, all, func(t *testing.T, c *cache) {
		c.createUnique(2)
		c.flush()
		for order := range 16 { // which partition each of the first four records is taken from
			c.put(0, "x")
			c.put(1, "y")
			c.put(0, "z")
			c.put(1, "x")
			c.put(0, "y")
			queues := byPartition(c.take())
			if len(queues) != 2 || len(queues[0]) == 0 {
				t.Fatal("both rows are on one partition")
			}
			for step := 0; len(queues[0])+len(queues[1]) > 0; step++ {
				if from := order>>step&1 ^ step/4%2; len(queues[from]) > 0 {
					c.apply(queues[from][:1])
					queues[from] = queues[from][1:]
				}
			}
			c.expectInStep()
			c.remove(0)
			c.remove(1)
			c.flush()
		}
		c.expectNoLeftovers()
	})
}

func TestCacheRemembersDeletesWhileAnOldPartitionLags(t *testing.T) {
	eachShape(t, shapes("value"), func(_ *testing.T, c *cache) {
		c.createUnique(1)
		c.flush()
		c.putNamed(0, 30, "old")
		c.mark(change.Marker{Action: change.Alter, Partitions: 3})
		for id := range 30 {
			c.remove(id)
		}
		queues := byPartition(c.take())
		c.apply(slices.Concat(queues[1:]...))
		c.evict()
		c.apply(queues[0][:30])
		expect(c.t, "the count of rows before the marker", len(c.keys(c.key("*"))), len(queues[0])-31)
		c.apply(queues[0][30:])
		c.expectInStep()
		c.expectNoLeftovers()
	})
}

func TestCacheRefusesALateWriteAfterEviction(t *testing.T) {
	all := []shape{{mode: "value"}, {mode: "hash", byName: true}, {mode: "value", expiry: "1h"}}
	eachShape(t, all, func(t *testing.T, c *cache) {
		c.createUnique(1)
		c.flush()
		c.putNamed(0, 6, "late")
		records := c.take()
		finish := c.hold(records, "local outcomes")
		c.put(0, "moved")
		c.remove(2)
		c.cascade(1, func() {})
		c.apply(slices.Concat(records, c.take()))
		if c.expiry != "" {
			rig.Must(t, c.client.Del(t.Context(), c.key(0)).Err())
			delete(c.rows, 0)
			c.put(5, "reaps the stamp")
			c.flush()
		}
		c.evict()
		finish()
		c.expectInStep()
		c.truncate()
		c.flush()
		c.expectNoLeftovers()
	})
}

// hold starts an invocation, and stops it before a script. What it returns lets it go on, and waits for its end.
func (c *cache) hold(batch []event.Record, script string) (finish func()) {
	trap, ended := c.relay.set(script), make(chan error, 1)
	go func() { ended <- c.invoke(batch) }()
	awaitCatch(c.t, trap, ended)
	return func() {
		close(trap.release)
		rig.Must(c.t, <-ended)
	}
}

func inTurn(steps ...func()) {
	for _, step := range steps {
		step()
	}
}

// The invocation with the delete starts first, and so does not know that an older write will follow.
func TestCacheKeepsNoEntryForAWriteThatItRefuses(t *testing.T) {
	eachShape(t, []shape{{mode: "value"}, {mode: "value", byName: true}}, func(_ *testing.T, c *cache) {
		c.createUnique(1)
		c.flush()
		c.put(1, "late")
		c.remove(1)
		records := c.take()
		inTurn(c.hold(records, "local added"), c.hold(records[:1], "local added"))
		c.expectInStep()
		c.expectNoLeftovers()
	})
}

// The invocation for which a marker keeps its deletes ends before the marker has written them.
func TestCacheKeepsNothingOfAMarkerThatOutlastsALateWrite(t *testing.T) {
	eachShape(t, []shape{{mode: "value"}, {mode: "value", byName: true}}, func(_ *testing.T, c *cache) {
		c.createUnique(1)
		c.flush()
		c.putNamed(0, 3, "late")
		rows := c.take()
		c.truncate()
		late := c.hold(rows, "local added")
		c.apply(rows)
		inTurn(late, c.hold(c.take(), "local added"))
		c.expectInStep()
		c.expectNoLeftovers()
	})
}

// The second invocation has entered the marker's deletes, and writes them after the first has ended.
func TestCacheKeepsNothingOfAMarkerThatRunsTwiceAtOnce(t *testing.T) {
	eachShape(t, []shape{{mode: "value"}, {mode: "value", byName: true}}, func(_ *testing.T, c *cache) {
		c.createUnique(1)
		c.flush()
		c.putNamed(0, 3, "late")
		rows := c.take()
		c.truncate()
		marker := c.take()
		late := c.hold(rows, "local added")
		c.apply(rows)
		inTurn(late, c.hold(marker, "local added"), c.hold(marker, "local outcomes"))
		c.expectInStep()
		c.expectNoLeftovers()
	})
}

func TestACascadeReachesRowsWhoseListWasEvicted(t *testing.T) {
	t.Parallel()
	own := rig.Own(t, server.StartRedis)
	for _, s := range []shape{{mode: "value"}, {mode: "invalidate"}} {
		c := newCache(t, s, own.Address)
		rig.Must(t, c.nodes[0].ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru").Err())
		c.create(1)
		c.putNamed(0, 6, "n")
		c.flush()
		if s.mode == "invalidate" {
			c.cacheAll()
		}
		rig.Must(t, c.client.Del(t.Context(), c.keys("_binwake:*:children:*")...).Err())
		c.cascade(1, func() {})
		c.flush()
		expect(t, "the children that are left", c.client.Exists(t.Context(), c.key(1), c.key(4)).Val(), 0)
	}
}

func TestCacheIsVerifiedInEveryShape(t *testing.T) {
	eachShape(t, shapes("value", "hash"), func(t *testing.T, c *cache) {
		c.createUnique(2)
		c.putNamed(0, 6, "n")
		c.change(6, change.Row{number(6), number(0), {}}, true)
		c.flush()
		rig.Must(t, c.client.Del(t.Context(), c.keyOf(c.rows[1])).Err())
		c.rows[2] = change.Row{number(2), number(9), c.rows[2][2]}
		delete(c.rows, 3)
		c.rows[4] = change.Row{number(4), c.rows[4][1], {}}
		expect(t, "what verify finds", c.differences(), "1[], 2[owner], 4[name], extra 3")

		stray := c.keyOf(change.Row{number(8), {}, change.TextValue("stray")})
		if c.mode == "hash" {
			rig.Must(t, c.client.HSet(t.Context(), stray, "id", 8, "name", "stray").Err())
		} else {
			rig.Must(t, c.client.Set(t.Context(), stray, `{"id":8,"name":"stray"}`, 0).Err())
		}
		rig.Contains(t, c.differences(), "extra 8")
		c.prune()
		c.flush()
		c.expectInStep()
		expect(t, "what verify finds after a prune", c.differences(), "")
	})
}

func TestCacheRefusesAColumnThatIsNotUnique(t *testing.T) {
	eachShape(t, []shape{{mode: "value", byName: true}}, func(t *testing.T, c *cache) {
		c.create(1)
		c.putNamed(0, 3, "n")
		c.flush()
		rig.Contains(t, c.examine(), "no unique index on (name)")
		rig.Contains(t, fmt.Sprint(c.problems()), "no unique index on (name)", "add a unique index")
		expect(t, "the count of keys", len(c.keys(c.key("*"))), 0)

		table := c.marker.Table.Clone()
		table.Indexes = append(table.Indexes, uniqueName)
		c.mark(change.Marker{Action: change.Alter, Table: table})
		c.flush()
		expect(t, "whether it asks to be filled", c.status().Diverged.Unfilled, true)
		c.resync(change.PruneNever)
		c.flush()
		c.expectInStep()

		c.rename(2, "title")
		c.flush()
		rig.Contains(t, fmt.Sprint(c.problems()), "has no column Name")
	})
}

func TestACascadeReadsOnlyItsOwnRowsFromACache(t *testing.T) {
	t.Parallel()
	own := rig.Own(t, server.StartRedis)
	for _, s := range []shape{{mode: "value"}, {mode: "hash", byName: true}, {mode: "invalidate"}} {
		c := newCache(t, s, own.Address)
		c.createUnique(2)
		c.putNamed(0, 2000, "n")
		for id := range 5 {
			c.change(id, change.Row{number(id), number(7), c.rows[id][2]}, true)
		}
		c.flush()
		// Scans are counted by what they return.
		work := func() (lookups, bytes int) {
			stats := c.nodes[0].InfoMap(t.Context(), "stats").Val()["Stats"]
			hits, _ := strconv.Atoi(stats["keyspace_hits"])
			misses, _ := strconv.Atoi(stats["keyspace_misses"])
			bytes, _ = strconv.Atoi(stats["total_net_output_bytes"])
			return hits + misses, bytes
		}
		lookupsBefore, bytesBefore := work()
		c.cascade(8, func() {})
		c.cascade(7, func() {})
		c.flush()
		lookups, bytes := work()
		if lookups-lookupsBefore > 200 || bytes-bytesBefore > 50_000 {
			t.Errorf("under %v, five rows took %d lookups and %d bytes", s, lookups-lookupsBefore, bytes-bytesBefore)
		}
		if s.mode != "invalidate" {
			c.expectInStep()
		}
	}
}

func TestExpiryBoundsACachesBookkeeping(t *testing.T) {
	all := shapes("value")
	all = append(all, shape{mode: "hash"})
	for i := range all {
		all[i].expiry = "1h"
	}
	eachShape(t, all, func(t *testing.T, c *cache) {
		const batch = 100
		c.createUnique(1)
		for first := 0; first < 20*batch; first += batch {
			c.putNamed(first, first+batch, "n")
			c.flush()
			expect(t, "whether a value expires", c.client.PTTL(t.Context(), c.keyOf(c.rows[first])).Val() > 0, true)
			expired := c.client.Pipeline()
			for id := first; id < first+batch; id++ {
				expired.Del(t.Context(), c.keyOf(c.rows[id]))
			}
			_, err := expired.Exec(t.Context())
			rig.Must(t, err)
		}
		var fields int64
		for _, key := range c.bookkeeping() {
			fields += c.client.HLen(t.Context(), key).Val()
		}
		// Each row has three fields. A cluster's shards are so many that a batch of this size sees few of them.
		if !c.inCluster && fields > 3*3*batch {
			t.Errorf("the bookkeeping has %d fields", fields)
		}
		expect(t, "what verify finds", c.differences(), "")
		c.expectNoLeftovers()
	})
}

func TestACacheThatIsFullOfStampsMakesRoom(t *testing.T) {
	t.Parallel()
	c := newCache(t, shape{mode: "value", expiry: "1h"}, rig.Own(t, server.StartRedis).Address)
	c.create(1)
	c.fill(8000, "row")
	c.flush()
	rig.Must(t, c.client.Del(t.Context(), c.keys(c.key("*"))...).Err())
	used, _ := strconv.Atoi(c.nodes[0].InfoMap(t.Context(), "memory").Val()["Memory"]["used_memory"])
	rig.Must(t, c.client.ConfigSet(t.Context(), "maxmemory", fmt.Sprint(used-700_000)).Err())
	clear(c.rows)
	c.put(9000, "new")
	records := c.take()
	rig.Contains(t, fmt.Sprint(c.invoke(records)), "OOM", "volatile-lru")
	c.apply(records)
	c.expectInStep()
}

// cacheAll does what an application would: it puts something under each row's key.
func (c *cache) cacheAll() {
	for _, r := range c.rows {
		rig.Must(c.t, c.client.Set(c.t.Context(), c.keyOf(r), "cached", 0).Err())
	}
}

// expectCached wants the keys of all rows but some, and no others.
func (c *cache) expectCached(except ...int) {
	c.t.Helper()
	var want []string
	for _, id := range slices.Sorted(maps.Keys(c.rows)) {
		if !slices.Contains(except, id) {
			want = append(want, c.keyOf(c.rows[id]))
		}
	}
	slices.Sort(want)
	expect(c.t, "the cache", fmt.Sprint(c.keys(c.key("*"))), fmt.Sprint(want))
	c.cacheAll()
}

func TestInvalidationTakesOnlyTheKeysOfRowsThatChanged(t *testing.T) {
	eachShape(t, shapes("invalidate"), func(_ *testing.T, c *cache) {
		c.createUnique(2)
		c.putNamed(0, 9, "n")
		c.flush()
		c.cacheAll()

		c.cascade(7, func() {})
		c.put(0, "n0")
		c.addColumn(text("note"), change.Value{})
		c.flush()
		c.expectCached()

		c.put(0, "renamed")
		c.change(1, change.Row{number(1), number(2), change.TextValue("moved"), {}}, false)
		c.remove(3)
		c.flush()
		c.expectCached(0, 1)

		c.cascade(1, func() {})
		c.flush()
		c.expectCached()

		c.truncate()
		c.flush()
		c.expectCached()
		c.expectNoLeftovers()
	})
}

func TestInvalidationFollowsACascadeToRowsThatItSkipped(t *testing.T) {
	eachShape(t, []shape{{mode: "invalidate"}, {mode: "invalidate", byName: true}}, func(t *testing.T, c *cache) {
		c.createUnique(1)
		for _, skipped := range [][]string{{"insert"}, nil} {
			c.Config.SkipOperations = []string{"insert"}
			c.putNamed(0, 6, "n")
			c.flush()
			c.cacheAll()
			c.Config.SkipOperations = skipped
			child := c.keyOf(c.rows[1])
			c.cascade(1, func() {})
			c.flush()
			expect(t, "the count of the child's keys", c.client.Exists(t.Context(), child).Val(), 0)
		}
	})
}

func TestInvalidationSparesKeysThatNoRowCouldHave(t *testing.T) {
	eachShape(t, []shape{{mode: "invalidate"}, {mode: "invalidate", inCluster: true}}, func(t *testing.T, c *cache) {
		c.create(1)
		others := []string{c.key("007"), c.key("7:session"), c.key("count"), c.key("mail-queue")}
		for _, key := range append([]string{c.key(7), c.key(-7)}, others...) {
			rig.Must(t, c.client.RPush(t.Context(), key, "x").Err())
		}
		c.rename(2, "title")
		c.truncate()
		c.flush()
		expect(t, "the keys", fmt.Sprint(c.keys(c.key("*"))), fmt.Sprint(others))
	})
}
