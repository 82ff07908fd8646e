package web

import (
	"cmp"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/problem"
)

// An open page has a look taken after a rest that grows with the tables, so that it costs the servers about the
// same at any size. A table's own page looks at that table alone, at the least pace.
const (
	leastPace    = 2 * time.Second
	pacePerRoute = 25 * time.Millisecond
	longestPace  = 30 * time.Second
	// lateLimit is how long a look may be overdue before the page says so.
	lateLimit = 12 * time.Second
)

// picture is the last status of the whole pipeline, with the later ones of single tables. It is never changed.
// Each of its problems has a Since.
type picture struct {
	// status is nil before the first look. Its tables may be older than the rows.
	status *control.Status
	// taken is when that look began, and firstTaken when the first one did.
	taken, firstTaken time.Time
	// looks counts those at everything.
	looks int
	rows  []*row
}

// row is a table's status, and when the look began that found it.
type row struct {
	control.TableStatus
	Taken time.Time `json:"taken"`
}

func (p *picture) pace() time.Duration {
	routes := 0
	for _, r := range p.rows {
		routes += max(1, len(r.Sinks))
	}
	return min(max(leastPace, time.Duration(routes)*pacePerRoute), longestPace)
}

func (p *picture) isOverdue(table string, pace time.Duration) bool {
	taken := p.taken
	if r := p.row(table); r != nil {
		taken = r.Taken
	}
	return !taken.IsZero() && time.Since(taken) > pace+lateLimit
}

// row is nil for a table that the picture lacks.
func (p *picture) row(table string) *row {
	if at := p.index(table); at >= 0 {
		return p.rows[at]
	}
	return nil
}

func (p *picture) index(table string) int {
	return slices.IndexFunc(p.rows, func(r *row) bool { return r.Table == table })
}

// withStatus keeps the rows that were taken after the status began, as it may have missed what they show.
func (p *picture) withStatus(status *control.Status, taken time.Time) *picture {
	next := &picture{status: status, taken: taken, firstTaken: cmp.Or(p.firstTaken, taken), looks: p.looks + 1}
	before := cmp.Or(p.status, &control.Status{})
	date(status.Capture.Problem, listOf(before.Capture.Problem), taken)
	for i := range status.Warnings {
		date(&status.Warnings[i], before.Warnings, taken)
	}
	known := map[string]*row{}
	for _, r := range p.rows {
		known[r.Table] = r
	}
	for _, table := range status.Tables {
		next.rows = append(next.rows, newer(known[table.Table], table, taken))
	}
	return next
}

// withTable takes out the table's row if its status is nil. A new table waits for the next look at everything.
func (p *picture) withTable(name string, table *control.TableStatus, taken time.Time) *picture {
	at := p.index(name)
	if at < 0 {
		return p
	}
	next := *p
	next.rows = slices.Clone(p.rows)
	if table == nil {
		next.rows = slices.Delete(next.rows, at, at+1)
	} else {
		next.rows[at] = newer(p.rows[at], *table, taken)
	}
	return &next
}

// newer returns a row for a status, unless the known one is from a later look. That one may be nil.
func newer(known *row, table control.TableStatus, taken time.Time) *row {
	known = cmp.Or(known, &row{})
	if known.Taken.After(taken) {
		return known
	}
	date(table.Problem, listOf(known.Problem), taken)
	for _, sink := range table.Sinks {
		var before []problem.Problem
		if at := slices.IndexFunc(known.Sinks, func(s control.SinkStatus) bool { return s.Sink == sink.Sink }); at >= 0 {
			before = known.Sinks[at].Problems
		}
		for i := range sink.Problems {
			date(&sink.Problems[i], before, taken)
		}
	}
	return &row{table, taken}
}

// date gives a problem, which may be nil, the earliest time at which one of its kind is known to have held.
func date(p *problem.Problem, before []problem.Problem, now time.Time) {
	if p == nil {
		return
	}
	p.Since = earlier(cmp.Or(p.Since, now), now)
	for _, old := range before {
		if old.Kind == p.Kind {
			p.Since = earlier(p.Since, old.Since)
		}
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func listOf(p *problem.Problem) []problem.Problem {
	if p == nil {
		return nil
	}
	return []problem.Problem{*p}
}
