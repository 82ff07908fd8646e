//go:build bench

package bench

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

// BenchmarkPostgresCPU shows where the time of a backlog goes, with binwake and with a subscription.
func BenchmarkPostgresCPU(b *testing.B) {
	e := newPostgres(b)
	a, size, random, r := newArena(b, e), sizesOf(b), rig.Random(b), &report{}
	// Kafka's JVM compiles its hot paths here, and this result is thrown away.
	a.scaled(&report{}, "warm-up", 1, sizes{runs: 2, backlog: size.backlog}, random)
	for _, s := range shapes {
		a.account(r, e, s, size, random)
	}
	r.print(b)
}

func (a *arena) account(r *report, e postgres, s shape, size sizes, random *rand.Rand) {
	m := a.newMatch(s, 1)
	defer m.end()
	var pipelines []*binwake
	var replicas []func([]transaction) time.Duration
	for range size.runs {
		pipelines = append(pipelines, m.binwake(mode{sink: true}).(*binwake))
		replicas = append(replicas, e.replica(m))
	}
	changes := history(random, size.backlog)
	m.write(changes)
	note := func(of, contender string, milliseconds float64) {
		r.add(of+" (CPU ns a change)", m.shape, contender, 1e6*milliseconds/float64(count(changes)))
	}
	during := func(contender string, work func()) {
		names := []string{"source", "target", "Kafka"}
		hosts := []server.Host{e.source.Host, e.target.Host, a.kafka.Host}
		var before []float64
		for _, host := range hosts {
			before = append(before, rig.CPUOfHost(a.b, host))
		}
		work()
		for i, host := range hosts {
			note(names[i], contender, rig.CPUOfHost(a.b, host)-before[i])
		}
	}
	for run, p := range pipelines {
		during(ours, func() {
			p.start()
			p.arrival(changes)
		})
		note("binwake run", ours, rig.CPU(p.process.PID()))
		p.stop()
		p.checkAndEmpty()
		during(replica, func() { replicas[run](changes) })
		m.checkAndEmpty()
	}
}
