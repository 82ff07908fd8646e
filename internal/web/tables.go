package web

import (
	"cmp"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/problem"
)

// The filters that are no state.
const (
	inTrouble = "in trouble"
	notProven = "not proven"
)

// listing is one page of the tables that a search selects.
type listing struct {
	paging
	Rows []listed `json:"rows"`
	// Moved says that the rows were kept as the viewer has them, and that the page would have others now.
	Moved bool `json:"moved,omitempty"`
}

// listed is a row, with only the chosen sinks.
type listed struct {
	row
	State string `json:"state"`
}

func (s *site) tables(r *http.Request) (listing, error) {
	return list(s.monitor.current(), r.URL.Query()), nil
}

// list takes the names under "keep" in place of the page's, so that rows stay where someone is working on them.
func list(p *picture, query url.Values) listing {
	var selected []listed
	kept := map[string]listed{}
	keep := query["keep"]
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(query.Get("search"), "*", " ")))
	for _, r := range p.rows {
		item, applies := inSink(r, query.Get("sink"))
		if applies && item.hasWords(words) && item.isIn(query.Get("state")) && item.has(problem.Kind(query.Get("problem"))) {
			selected = append(selected, item)
		}
		if slices.Contains(keep, r.Table) {
			kept[r.Table] = item
		}
	}
	slices.SortStableFunc(selected, orderBy(query.Get("sort")))
	var result listing
	result.Rows, result.paging = pageOf(selected, query)
	if len(keep) == 0 {
		return result
	}
	result.Moved = !slices.EqualFunc(result.Rows, keep, func(item listed, name string) bool { return item.Table == name })
	result.Rows = []listed{}
	for _, name := range keep {
		if item, exists := kept[name]; exists {
			result.Rows = append(result.Rows, item)
		}
	}
	return result
}

// inSink takes all sinks for an empty name.
func inSink(r *row, sink string) (item listed, applies bool) {
	item.row = *r
	if sink != "" {
		item.Sinks = slices.DeleteFunc(slices.Clone(r.Sinks), func(s control.SinkStatus) bool { return s.Sink != sink })
	}
	item.State = stateOf(item.TableStatus)
	return item, sink == "" || len(item.Sinks) > 0
}

func (l listed) hasWords(words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(strings.ToLower(l.Table), word) })
}

func (l listed) isIn(state string) bool {
	switch state {
	case "":
		return true
	case inTrouble:
		return !l.Healthy()
	case notProven:
		return slices.ContainsFunc(l.Sinks, func(s control.SinkStatus) bool { return !isProven(s) })
	}
	return l.State == state
}

func (l listed) has(kind problem.Kind) bool {
	isOfKind := func(p problem.Problem) bool { return p.Kind == kind }
	return kind == "" || slices.ContainsFunc(listOf(l.Problem), isOfKind) ||
		slices.ContainsFunc(l.Sinks, func(s control.SinkStatus) bool { return slices.ContainsFunc(s.Problems, isOfKind) })
}

// orderBy leaves tables that tie in the order of their names. Each order has first what most needs a look.
func orderBy(name string) func(a, b listed) int {
	switch name {
	case "name":
		return func(listed, listed) int { return 0 }
	case "lag":
		return func(a, b listed) int { return cmp.Compare(b.lag(), a.lag()) }
	case "rate":
		return func(a, b listed) int { return cmp.Compare(b.Rate, a.Rate) }
	case "proof":
		return func(a, b listed) int { return a.oldestProof().Compare(b.oldestProof()) }
	}
	// A busy table catches up and is in step by turns, which must not shuffle the list.
	severity := func(l listed) int { return min(rank(l.State), rank(control.CatchingUp)) }
	return func(a, b listed) int { return cmp.Compare(severity(a), severity(b)) }
}

// lag takes an unknown one for the greatest.
func (l listed) lag() (most int64) {
	for _, sink := range l.Sinks {
		if sink.LagRecords == nil {
			return math.MaxInt64
		}
		most = max(most, *sink.LagRecords)
	}
	return most
}

func (l listed) oldestProof() time.Time {
	oldest := l.Taken
	for _, sink := range l.Sinks {
		oldest = earlier(oldest, sink.ProvenEqual)
	}
	return oldest
}
