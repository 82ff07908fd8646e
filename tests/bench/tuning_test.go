//go:build bench

package bench

import (
	"fmt"
	"slices"
)

// tuning is the settings under which the others are fastest on this machine.
type tuning struct {
	// tasks is Debezium's partitions and sink tasks, appliers the replica's, and connections the parallel ceiling's.
	tasks, appliers, connections int
}

// warmUp has the JVMs of Connect and Kafka compile their hot paths. Then it tries some settings for each of the others.
func (r *race) warmUp() {
	m := r.newMatch(shapes[0], 1)
	defer m.end()
	changes := history(r.random, min(200_000, r.size.backlog))
	var cold []pipeline
	for _, name := range r.pipelines {
		cold = append(cold, m.open(name, mode{sink: true}))
	}
	tune := func() {}
	if r.hasOthers() {
		tune = r.trials(m, changes)
	}
	m.write(changes)
	for _, p := range cold {
		m.toTarget(p, changes)
	}
	tune()
}

// trial times a history under one value of a setting.
type trial struct {
	value int
	rate  func() float64
}

// trials readies them before the history is written. What it returns runs them, and keeps the best.
func (r *race) trials(m *match, changes []transaction) func() {
	var tasks, appliers, connections []trial
	for _, n := range []int{1, 2, 4} {
		p := m.open(theirs, mode{sink: true, tasks: n})
		tasks = append(tasks, trial{n, func() float64 {
			perSecond, _ := m.toTarget(p, changes)
			return perSecond
		}})
	}
	for _, n := range r.engine.appliers() {
		follow := r.engine.replica(m, n)
		appliers = append(appliers, trial{n, func() float64 {
			defer m.checkAndEmpty()
			return rate(count(changes), follow(changes))
		}})
	}
	for _, n := range []int{2, 4, 8} {
		if statements := m.readyMade(changes, n); statements[0] != nil {
			connections = append(connections, trial{n, func() float64 { return rate(count(changes), m.ceiling(statements)) }})
		}
	}
	return func() {
		r.best = tuning{
			tasks:       fastest("Debezium's tasks", tasks),
			appliers:    fastest("the replica's appliers", appliers),
			connections: fastest("the ceiling's connections", connections),
		}
	}
}

// fastest returns the best value, or 0 if there are no trials.
func fastest(setting string, trials []trial) int {
	if len(trials) == 0 {
		return 0
	}
	rates := make([]float64, len(trials))
	for i, t := range trials {
		rates[i] = t.rate()
		fmt.Printf("%s, %d: %.0f changes/s\n", setting, t.value, rates[i])
	}
	return trials[slices.Index(rates, slices.Max(rates))].value
}
