//go:build bench

package bench

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// farTasks is Debezium's sink tasks for many tables and a distant target.
const farTasks = 16

// step is a transaction on one of a match's tables.
type step struct {
	table int
	transaction
}

// latency writes 1,000 changes a second to the tables in turn, and times each insert from its commit until the target shows it.
func (r *race) latency(measure string, s shape, tables int, mode mode) {
	const warmUp, measured = 5000, 5000
	mode.snapshot = true
	mode.sink = true
	if mode.far {
		mode.tasks = farTasks
	}
	total := warmUp + r.size.runs*measured
	for _, name := range r.inTurn(0, asLambda) {
		m := r.newMatch(s, tables)
		first, steps := r.trickle(tables, total)
		p := m.open(name, mode)
		m.write(first...)
		p.start()
		p.arrival(first...)
		delays := p.delays(steps)
		delays = delays[len(delays)*warmUp/total:]
		for run := range slices.Chunk(delays[:len(delays)/r.size.runs*r.size.runs], len(delays)/r.size.runs) {
			slices.Sort(run)
			r.add(measure, s, name, run[len(run)*99/100].Seconds()*1000)
		}
		p.check()
		p.stop()
		m.end()
	}
}

// trickle returns the inserts with which each table starts, and about so many changes that follow.
func (r *race) trickle(tables, changes int) (first [][]transaction, steps []step) {
	var rest [][]transaction
	for range tables {
		all := history(r.random, leastRows+changes/tables)
		n := 1
		for count(all[:n]) < leastRows {
			n++
		}
		first = append(first, all[:n])
		rest = append(rest, all[n:])
	}
	for turn, before := 0, -1; len(steps) > before; turn++ {
		before = len(steps)
		for table, own := range rest {
			if turn < len(own) {
				steps = append(steps, step{table, own[turn]})
			}
		}
	}
	return first, steps
}

// commit is an insert that the target has yet to show.
type commit struct {
	table, id int
	at        time.Time
}

// play commits a change each millisecond, and tells of the inserts.
func (m *match) play(steps []step, commits chan<- commit) {
	defer close(commits)
	due := time.Now()
	for _, s := range steps {
		due = due.Add(time.Duration(len(s.ids)) * time.Millisecond)
		time.Sleep(time.Until(due))
		if _, err := m.from.Pool().Exec(m.shape.statement(fmt.Sprint("t", s.table), s.transaction)); err != nil {
			m.b.Error(err)
		} else if s.verb == "INSERT" {
			commits <- commit{s.table, slices.Max(s.ids), time.Now()}
		}
	}
	if late := time.Since(due); late > time.Second {
		fmt.Printf("the source took its changes %s too slowly, so this latency is of a lighter load\n", late.Round(time.Second))
	}
}

func (m *match) delays(steps []step) (delays []time.Duration) {
	commits := make(chan commit, len(steps))
	go m.play(steps, commits)
	for next := range commits {
		for waiting := []commit{next}; len(waiting) > 0; {
			for len(commits) > 0 {
				waiting = append(waiting, <-commits)
			}
			began := time.Now()
			highest := m.highestIDs(waiting)
			seen := time.Now()
			waiting = slices.DeleteFunc(waiting, func(c commit) bool {
				arrived := highest[c.table] >= c.id
				if arrived {
					delays = append(delays, seen.Sub(c.at))
				}
				return arrived
			})
			if len(waiting) > 0 && seen.Sub(waiting[0].at) > 10*time.Minute {
				m.b.Fatal("a row has not arrived in table t", waiting[0].table)
			}
			// A look at many tables must leave the machine to the contender.
			time.Sleep(max(time.Millisecond, 4*seen.Sub(began)))
		}
	}
	return delays
}

// highestIDs looks at the tables of some commits on the target, in one statement.
func (m *match) highestIDs(commits []commit) map[int]int {
	highest := map[int]int{}
	var tables []int
	var queries []string
	for _, c := range commits {
		if _, listed := highest[c.table]; !listed {
			highest[c.table] = 0
			tables = append(tables, c.table)
			queries = append(queries, fmt.Sprintf("(SELECT MAX(id) FROM t%d)", c.table))
		}
	}
	for i, id := range strings.Fields(m.to.Text("SELECT " + strings.Join(queries, ", "))) {
		highest[tables[i]], _ = strconv.Atoi(id)
	}
	return highest
}
