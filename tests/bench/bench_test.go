//go:build bench

package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/binwake/binwake/tests/rig"
)

// The names of contenders and measures, as the report shows them.
const (
	ours, asLambda, released, theirs = "binwake", "function", "released", "Debezium"
	replica, ceiling, wideCeiling    = "replica", "ceiling", "parallel ceiling"

	toTarget   = "backlog, source to target (changes/s)"
	toKafka    = "backlog, source to Kafka (changes/s)"
	snapshot   = "snapshot, source to target (rows/s)"
	latency    = "commit to visible, p99 (ms)"
	farLatency = "the same with 500 tables, 2 ms away (ms)"
	memory     = "peak memory (MiB)"
)

type sizes struct{ runs, backlog, snapshot int }

// sizesOf takes $BINWAKE_BENCH_PERCENT of the full workloads.
func sizesOf(b *testing.B) sizes {
	percent := rig.Count(b, "BINWAKE_BENCH_PERCENT", 100)
	return sizes{runs: rig.Count(b, "BINWAKE_RUNS", 3), backlog: 5000 * percent, snapshot: 10_000 * percent}
}

// race is one benchmark's contenders and results.
type race struct {
	*arena
	*report
	size   sizes
	random *rand.Rand
	// pipelines names the contenders that go through Kafka.
	pipelines []string
}

func newRace(b *testing.B, e engine, pipelines ...string) *race {
	r := &race{arena: newArena(b, e), report: &report{}, size: sizesOf(b), random: rig.Random(b), pipelines: pipelines}
	r.warmUp()
	return r
}

// hasOthers reports whether the race is against more than binwake.
func (r *race) hasOthers() bool { return slices.Contains(r.pipelines, theirs) }

// inTurn returns the contenders of one run, but for some. Each run reverses their order, since a shared machine's speed drifts.
func (r *race) inTurn(run int, except ...string) []string {
	names := slices.DeleteFunc(slices.Clone(r.pipelines), func(name string) bool { return slices.Contains(except, name) })
	if run%2 == 1 {
		slices.Reverse(names)
	}
	return names
}

func BenchmarkContenders(b *testing.B) {
	r := newRace(b, newMySQL(b), theirs, released, ours, asLambda)
	for _, s := range shapes {
		r.backlog(s)
		r.snapshot(s)
		r.latency(latency, s, 1, mode{})
	}
	r.latency(farLatency, shapes[0], 500, mode{far: true})
	r.print(b)
}

// BenchmarkRelease is the part of BenchmarkContenders that holds binwake's rates against its own.
func BenchmarkRelease(b *testing.B) {
	r := newRace(b, newMySQL(b), released, ours, asLambda)
	for _, s := range shapes {
		r.backlog(s)
		r.snapshot(s)
	}
	r.print(b)
}

// BenchmarkFar is the part of BenchmarkContenders that has many tables and a distant target.
func BenchmarkFar(b *testing.B) {
	r := newRace(b, newMySQL(b), theirs, released, ours)
	r.latency(farLatency, shapes[0], 500, mode{far: true})
	r.print(b)
}

func rate(changes int, took time.Duration) float64 { return float64(changes) / took.Seconds() }

// toTarget returns a pipeline's rate and its peak memory.
func (m *match) toTarget(p pipeline, histories ...[]transaction) (perSecond, peak float64) {
	began := m.firstRecord(p.topic(), p.start)
	took := p.arrival(histories...).Sub(began)
	p.check() // another partition may be a few changes behind
	peak = p.stop()
	p.empty()
	m.deleteTopic(p.topic())
	return rate(count(slices.Concat(histories...)), took), peak
}

// toKafka returns the rate at which a pipeline without a sink publishes a backlog.
func (m *match) toKafka(p pipeline, changes int) float64 {
	goal := m.records(p.topic()) + int64(changes)
	began := m.firstRecord(p.topic(), p.start)
	took := m.until("the last record", func() bool { return m.records(p.topic()) >= goal }).Sub(began)
	p.stop()
	m.deleteTopic(p.topic())
	return rate(changes, took)
}

func (r *race) timeToTarget(measure string, m *match, name string, p pipeline, history []transaction) {
	perSecond, peak := m.toTarget(p, history)
	r.add(measure, m.shape, name, perSecond)
	if name != asLambda { // which is several processes
		r.add(memory, m.shape, name, peak)
	}
}

// ceilings returns what times a history's, if the engine has any.
func (r *race) ceilings(measure string, m *match, history []transaction) func() {
	if !r.hasOthers() || r.best.connections == 0 {
		return func() {}
	}
	one, several := m.readyMade(history, 1), m.readyMade(history, r.best.connections)
	return func() {
		r.add(measure, m.shape, ceiling, rate(count(history), m.ceiling(one)))
		r.add(measure, m.shape, wideCeiling, rate(count(history), m.ceiling(several)))
	}
}

func (r *race) backlog(s shape) {
	m := r.newMatch(s, 1)
	defer m.end()
	changes := history(r.random, r.size.backlog)
	timeCeilings := r.ceilings(toTarget, m, changes)
	// Each contender has to stand at the source's end before the backlog is written.
	var steps []func()
	for run := range r.size.runs {
		for _, name := range r.inTurn(run) {
			p := m.open(name, mode{sink: true, tasks: r.best.tasks})
			steps = append(steps, func() { r.timeToTarget(toTarget, m, name, p, changes) })
		}
		steps = append(steps, timeCeilings)
		for _, name := range r.inTurn(run, asLambda) {
			p := m.open(name, mode{})
			steps = append(steps, func() { r.add(toKafka, s, name, m.toKafka(p, count(changes))) })
		}
		if r.hasOthers() {
			follow := r.engine.replica(m, r.best.appliers)
			steps = append(steps, func() {
				r.add(toTarget, s, replica, rate(count(changes), follow(changes)))
				m.checkAndEmpty()
			})
		}
	}
	m.write(changes)
	for _, step := range steps {
		step()
	}
}

func (r *race) snapshot(s shape) {
	m, rows := r.newMatch(s, 1), inserts(r.size.snapshot)
	defer m.end()
	m.write(rows)
	timeCeilings := r.ceilings(snapshot, m, rows)
	for run := range r.size.runs {
		for _, name := range r.inTurn(run, asLambda) {
			r.timeToTarget(snapshot, m, name, m.open(name, mode{snapshot: true, sink: true, tasks: r.best.tasks}), rows)
		}
		timeCeilings()
	}
}

// mostForTables is above flat, as each table has its definition, and adds to what one of capture's commits may hold.
const mostForTables = 2.5

// BenchmarkScale holds binwake against itself, with ten times the backlog and ten times the tables.
// It fails if memory grows past its bounds.
func BenchmarkScale(b *testing.B) {
	r := newRace(b, newMySQL(b), ours)
	backlog := r.size.backlog
	const tenfold = "ten times the backlog"
	tables := func(n int) string { return fmt.Sprint(n, " tables") }
	r.scaled("one table", 1, backlog)
	r.scaled(tenfold, 1, 10*backlog)
	r.scaled(tables(50), 50, backlog)
	r.scaled(tables(500), 500, backlog)
	r.print(b)
	r.expectRatio(b, line{memory, shapes[0].name}, "one table", tenfold, flat)
	r.expectRatio(b, line{memory, shapes[0].name}, tables(50), tables(500), mostForTables)
}

func (r *race) scaled(name string, tables, backlog int) {
	m := r.newMatch(shapes[0], tables)
	defer m.end()
	histories, pipelines := make([][]transaction, tables), make([]pipeline, r.size.runs)
	for i := range pipelines {
		pipelines[i] = m.open(ours, mode{sink: true})
	}
	for i := range histories {
		histories[i] = history(r.random, backlog/tables)
	}
	m.write(histories...)
	for _, p := range pipelines {
		perSecond, peak := m.toTarget(p, histories...)
		r.add(toTarget, shapes[0], name, perSecond)
		r.add(memory, shapes[0], name, peak)
	}
}
