package web

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/sink"
)

// tableView is what changes on a table's own page.
type tableView struct {
	listed
	Doubt string `json:"doubt,omitempty"`
	// Lag has a series for each of the sinks, in their order.
	Lag []series `json:"lag"`
}

func (s *site) table(r *http.Request) (tableView, error) {
	name := r.URL.Query().Get("table")
	unknown := notFoundError(fmt.Sprintf("the pipeline has no table %q", name))
	if s.monitor.current().row(name) == nil {
		return tableView{}, unknown
	}
	picture, doubt := s.monitor.view(r.Context(), name)
	found := picture.row(name)
	if found == nil {
		return tableView{}, unknown
	}
	view := tableView{Doubt: doubt, Lag: []series{}}
	view.listed, _ = inSink(found, "")
	for _, own := range found.Sinks {
		view.Lag = append(view.Lag, s.monitor.lagOf(route{name, own.Sink}))
	}
	return view, nil
}

// description is what seldom changes there.
type description struct {
	Columns    []column          `json:"columns"`
	Indexes    []string          `json:"indexes"`
	Partitions int32             `json:"partitions"`
	Estimate   int64             `json:"estimate"`
	Sinks      []sinkDescription `json:"sinks"`
}

type column struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Nullable bool   `json:"nullable"`
	Key      bool   `json:"key"`
}

type sinkDescription struct {
	Sink     string   `json:"sink"`
	OwnTopic bool     `json:"own_topic"`
	Audited  int64    `json:"audited"`
	Accepted []string `json:"accepted"`
}

func (s *site) description(r *http.Request) (description, error) {
	found, err := s.Control().Describe(r.Context(), r.URL.Query().Get("table"))
	if err != nil {
		return description{}, err
	}
	return describe(found), nil
}

func describe(found *control.Description) description {
	d := description{
		Columns: []column{}, Indexes: []string{}, Sinks: []sinkDescription{},
		Partitions: found.Partitions, Estimate: found.Estimate,
	}
	if t := found.Definition; t != nil {
		for _, c := range t.Columns {
			d.Columns = append(d.Columns, column{c.Name, typeOf(c), c.Nullable, slices.Contains(t.Key, c.Name)})
		}
		for _, index := range t.Indexes {
			d.Indexes = append(d.Indexes, describeIndex(index))
		}
	}
	for _, own := range found.Sinks {
		d.Sinks = append(d.Sinks, sinkDescription{own.Sink, own.OwnTopic, own.Audited, accepted(own.Accepted)})
	}
	return d
}

// typeOf spells a column's logical type.
func typeOf(c change.Column) string {
	text := c.Type.String()
	switch {
	case c.Type == change.Array:
		text += " of " + c.Element.String()
	case c.Type == change.Integer:
		text += fmt.Sprintf(" of %d bits", c.Bits)
	case len(c.Members) > 0:
		text += "(" + strings.Join(c.Members, ", ") + ")"
	case c.Length > 0 && c.Scale > 0:
		text += fmt.Sprintf("(%d,%d)", c.Length, c.Scale)
	case c.Length > 0 || c.Scale > 0:
		text += fmt.Sprintf("(%d)", max(c.Length, c.Scale))
	}
	if c.Unsigned {
		return "unsigned " + text
	}
	return text
}

func describeIndex(index change.Index) string {
	parts := make([]string, len(index.Parts))
	for i, part := range index.Parts {
		parts[i] = part.Column + part.Expression
	}
	return fmt.Sprintf("%s (%s), %s", index.Name, strings.Join(parts, ", "), index.Kind)
}

// accepted lists what an operator has accepted in a sink.
func accepted(a sink.Accepted) []string {
	list := append([]string{}, a.Subjects...)
	add := func(holds bool, text string) {
		if holds {
			list = append(list, text)
		}
	}
	add(a.Kept != nil, "the rows that only the target has")
	add(a.OverwriteUntil > 0, "the source's rows in place of the target's")
	add(len(a.Keys) > 0, fmt.Sprintf("any difference in %d rows", len(a.Keys)))
	add(len(a.Columns) > 0, "any difference in the columns "+strings.Join(a.Columns, ", "))
	add(a.Missing, "any missing row")
	add(len(a.LostBefore) > 0, "the loss of records that had left the topic")
	return list
}

// letterPage is one page of the dead letters of a table, or of all.
type letterPage struct {
	paging
	Letters []control.DeadLetter `json:"letters"`
	// End is the id from which on letters are not in the total.
	End int64 `json:"end"`
}

func (s *site) deadLetters(r *http.Request) (letterPage, error) {
	table := r.URL.Query().Get("table")
	asked := paging{Page: askedPage(r.URL.Query()), Size: pageSize}
	found, err := s.Control().PageOfDeadLetters(r.Context(), table, asked.skipped(), pageSize)
	page := pagingOf(asked.Page, found.Total)
	if err == nil && page.Page != asked.Page {
		found, err = s.Control().PageOfDeadLetters(r.Context(), table, page.skipped(), pageSize)
	}
	for i, letter := range found.Letters {
		found.Letters[i].Key = keyText([]byte(letter.Key))
	}
	return letterPage{page, found.Letters, found.End}, err
}
