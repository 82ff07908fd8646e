package web

import (
	"cmp"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/problem"
)

// maxExamples is how many of a trouble's tables, or of its reasons, it names.
const maxExamples = 5

// The owners of a trouble.
const (
	ofCapture = "capture"
	ofWarning = "warning"
	ofSink    = "sink"
)

// trouble is all problems of one kind in one sink, or in capture. An outage is one, however many tables it stops.
type trouble struct {
	troubleKey
	// Harmless says that it leaves the status healthy.
	Harmless bool      `json:"harmless,omitempty"`
	Since    time.Time `json:"since,omitzero"`
	// Count is how many tables have it or, for a warning, how often it was given.
	Count  int      `json:"count"`
	Tables []string `json:"tables"`
	// Problems has the first table's, or the first few warnings. Varied says that not all have the same words.
	Problems []problem.Problem `json:"problems"`
	Varied   bool              `json:"varied,omitempty"`

	lastTable string
}

type troubleKey struct {
	Owner string       `json:"owner"`
	Sink  string       `json:"sink,omitempty"`
	Kind  problem.Kind `json:"kind"`
}

// troublesOf puts capture's own first, then those of the most tables, and harmless ones last.
func troublesOf(p *picture) []*trouble {
	var gathered troubles
	for _, r := range p.rows {
		if r.Problem != nil {
			gathered.of(troubleKey{Owner: ofCapture, Kind: r.Problem.Kind}).addTable(r.Table, *r.Problem)
		}
		for _, sink := range r.Sinks {
			for _, found := range sink.Problems {
				gathered.of(troubleKey{ofSink, sink.Sink, found.Kind}).addTable(r.Table, found)
			}
		}
	}
	slices.SortStableFunc(gathered, func(a, b *trouble) int { return cmp.Compare(b.Count, a.Count) })
	all := troubles{}
	if found := p.status.Capture.Problem; found != nil {
		all.of(troubleKey{Owner: ofCapture, Kind: found.Kind}).addWarning(*found)
	}
	all = append(all, gathered...)
	for _, warning := range p.status.Warnings {
		all.of(troubleKey{Owner: ofWarning, Kind: warning.Kind}).addWarning(warning)
	}
	for _, unmatched := range p.status.Unmatched {
		own := all.of(troubleKey{Owner: ofWarning, Kind: "unmatched_pattern"})
		own.Harmless = true
		own.addWarning(*unmatched.Problem())
	}
	return all
}

type troubles []*trouble

// of returns the one with a key, which it adds if need be.
func (all *troubles) of(key troubleKey) *trouble {
	if at := slices.IndexFunc(*all, func(t *trouble) bool { return t.troubleKey == key }); at >= 0 {
		return (*all)[at]
	}
	added := &trouble{troubleKey: key, Tables: []string{}}
	*all = append(*all, added)
	return added
}

func (t *trouble) addTable(table string, found problem.Problem) {
	t.Since = earlier(cmp.Or(t.Since, found.Since), found.Since)
	if t.Count == 0 {
		t.Problems = []problem.Problem{found}
	}
	first := t.Problems[0]
	t.Varied = t.Varied || found.Reason != first.Reason || found.Cure != first.Cure
	if table == t.lastTable {
		return
	}
	t.lastTable = table
	t.Count++
	if len(t.Tables) < maxExamples {
		t.Tables = append(t.Tables, table)
	}
}

func (t *trouble) addWarning(found problem.Problem) {
	t.Since = earlier(cmp.Or(t.Since, found.Since), found.Since)
	t.Count++
	if len(t.Problems) < maxExamples {
		t.Problems = append(t.Problems, found)
	}
}
