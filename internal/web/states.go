package web

import (
	"slices"

	"github.com/binwake/binwake/internal/control"
)

// noSink is the state of a table that is only published.
const noSink = "no sink"

// states lists a table's, from the worst to the best.
var states = []string{
	control.Failing, control.Diverged, control.Paused, control.NoTopic, control.CatchingUp, control.InStep, noSink,
}

func rank(state string) int { return slices.Index(states, state) }

// stateOf is the worst state that a table has in any sink, or in capture.
func stateOf(t control.TableStatus) string {
	if t.Problem != nil {
		return control.Failing
	}
	worst := noSink
	for _, sink := range t.Sinks {
		if rank(sink.State) < rank(worst) {
			worst = sink.State
		}
	}
	return worst
}

// tally counts tables by their state, the worst first. It has no entry for a state that none is in.
type tally []stateCount

type stateCount struct {
	State string `json:"state"`
	Count int    `json:"count"`
}

func (t *tally) add(state string) {
	at, found := slices.BinarySearchFunc(*t, rank(state), func(c stateCount, wanted int) int { return rank(c.State) - wanted })
	if !found {
		*t = slices.Insert(*t, at, stateCount{State: state})
	}
	(*t)[at].Count++
}
