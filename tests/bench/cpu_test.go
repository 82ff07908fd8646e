//go:build bench

package bench

import (
	"testing"
	"time"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

// BenchmarkPostgresCPU shows where the time of a backlog goes, with binwake and with a subscription.
func BenchmarkPostgresCPU(b *testing.B) {
	e := newPostgres(b)
	r := newRace(b, e, ours)
	for _, s := range shapes {
		r.account(e, s)
	}
	r.print(b)
}

func (r *race) account(e postgres, s shape) {
	m := r.newMatch(s, 1)
	defer m.end()
	var pipelines []*binwake
	var replicas []func([]transaction) time.Duration
	for range r.size.runs {
		pipelines = append(pipelines, m.open(ours, mode{sink: true}).(*binwake))
		replicas = append(replicas, e.replica(m, 0))
	}
	changes := history(r.random, r.size.backlog)
	m.write(changes)
	note := func(of, contender string, milliseconds float64) {
		r.add(of+" (CPU ns a change)", m.shape, contender, 1e6*milliseconds/float64(count(changes)))
	}
	during := func(contender string, work func()) {
		names := []string{"source", "target", "Kafka"}
		hosts := []server.Host{e.source.Host, e.target.Host, r.kafka.Host}
		var before []float64
		for _, host := range hosts {
			before = append(before, rig.CPUOfHost(r.b, host))
		}
		work()
		for i, host := range hosts {
			note(names[i], contender, rig.CPUOfHost(r.b, host)-before[i])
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
