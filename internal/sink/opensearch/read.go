package opensearch

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/budget"
	"github.com/binwake/binwake/internal/sink/document"
	"github.com/binwake/binwake/internal/sink/ledger"
)

const (
	pageDocuments = 1000
	// maxTerms is the default of index.max_terms_count.
	maxTerms = 65536
)

type hit struct {
	ID      string   `json:"_id"`
	Routing string   `json:"_routing"`
	Index   string   `json:"_index"`
	Version int64    `json:"_version"`
	Source  source   `json:"_source"`
	Error   *refusal `json:"error"`
}

// source is a document's JSON within an answer. Unlike json.RawMessage it is no copy.
type source []byte

func (s *source) UnmarshalJSON(data []byte) error {
	*s = data
	return nil
}

// page is the answer to a refresh, a search or a scroll.
type page struct {
	ScrollID string               `json:"_scroll_id"`
	TimedOut bool                 `json:"timed_out"`
	Shards   struct{ Failed int } `json:"_shards"`
	Hits     struct{ Hits []hit } `json:"hits"`
}

// fetch fails on a partial answer, which would let rows escape a marker.
func (s *store) fetch(ctx context.Context, path string, request object) (p page, err error) {
	err = s.call(ctx, http.MethodPost, path, request, &p)
	if err == nil && (p.TimedOut || p.Shards.Failed > 0) {
		err = problem.Errorf("check the cluster's health", "some shards did not answer %s", path)
	}
	return p, err
}

// preference has a search read the primaries where replicas copy whole segments, and so lag behind a
// refresh. Servers without segment replication may refuse the value.
func (s *store) preference(ctx context.Context, index string) (string, error) {
	var indexes map[string]struct {
		Settings, Defaults struct {
			Type string `json:"index.replication.type"`
		}
	}
	path := index + "/_settings/index.replication.type?flat_settings=true&include_defaults=true"
	err := s.call(ctx, http.MethodGet, path, nil, &indexes)
	for _, index := range indexes {
		if strings.EqualFold(cmp.Or(index.Settings.Type, index.Defaults.Type), "SEGMENT") {
			return "preference=_primary&", nil
		}
	}
	return "", err
}

// Scan gives no cursor, as a scroll cannot give a page twice. A scan that starts again is still short,
// since the documents that were deleted no longer meet its query.
func (s *store) Scan(ctx context.Context, route sink.Route, query document.Query) iter.Seq2[document.Page, error] {
	return func(yield func(document.Page, error) bool) {
		live, err := s.describeLive(ctx, route)
		all := []*index{live}
		if live != nil && err == nil && query.VersionBelow > 0 { // a removal holds for a reindex too
			all, err = s.withCandidate(ctx, live)
		}
		if err != nil {
			yield(document.Page{}, err)
		}
		if err != nil || live == nil {
			return
		}
		if query.Rebuilt {
			all = all[:len(all)-1]
		}
		for _, ix := range slices.Backward(all) {
			for page, err := range s.scan(ctx, ix, ix.filter(query), query.Bare) {
				if ix != live {
					page.Documents = confine(page.Documents, ix)
				}
				if !yield(page, err) || err != nil {
					return
				}
			}
		}
	}
}

// Rebuilds implements document.Rebuilder.
func (*store) Rebuilds() {}

// confine keeps the deletes of a candidate's documents from the live index, which is searched by itself. If the
// reindex was abandoned a moment ago, the candidate's alias has led to the live one's documents, and those are left out.
func confine(documents []document.Document, candidate *index) []document.Document {
	documents = slices.DeleteFunc(documents, func(d document.Document) bool { return locationOf(&d).index != candidate.name })
	for i := range documents {
		at := locationOf(&documents[i])
		at.isConfined = true
		documents[i].Address = at
	}
	return documents
}

func (s *store) scan(ctx context.Context, ix *index, filter object, bare bool) iter.Seq2[document.Page, error] {
	return func(yield func(document.Page, error) bool) {
		p, preference, err := s.search(ctx, ix, filter, bare)
		scroll := p.ScrollID
		defer func() {
			if scroll != "" { // it would expire anyway
				_ = s.call(ctx, http.MethodDelete, "/_search/scroll", object{"scroll_id": scroll}, nil)
			}
		}()
		// Nothing is known yet of the documents' sizes, and the server too has to hold a whole answer.
		parameters := "?" + preference + "realtime=true"
		g := &getter{store: s, from: ix.reachedAs, query: parameters, multiple: budget.Lean, count: 4}
		goOn := true
		for err == nil && len(p.Hits.Hits) > 0 {
			scroll = p.ScrollID
			err = g.complete(ctx, p.Hits.Hits, bare, func(documents []document.Document) bool {
				goOn = yield(document.Page{Documents: documents}, nil)
				return goOn
			})
			if !goOn {
				return
			}
			if err == nil {
				p, err = s.fetch(ctx, "/_search/scroll", object{"scroll": "5m", "scroll_id": scroll})
			}
		}
		if err != nil {
			yield(document.Page{}, err)
		}
	}
}

// complete visits the documents that a search has found, with their bodies unless they are to be bare.
func (g *getter) complete(ctx context.Context, hits []hit, bare bool, visit func([]document.Document) bool) error {
	if bare {
		documents, err := documentsOf(hits)
		if err == nil {
			visit(documents)
		}
		return err
	}
	addresses := make([]address, len(hits))
	for i, found := range hits {
		addresses[i] = address{ID: found.ID, Routing: found.Routing}
	}
	return g.each(ctx, addresses, func(documents []document.Document) bool {
		isGone := func(d document.Document) bool { return locationOf(&d).version == 0 }
		return visit(slices.DeleteFunc(documents, isGone))
	})
}

// search returns the first page of what has been written so far, and how to read that index. A page has
// a fixed count of documents, so it leaves out their rows.
func (s *store) search(
	ctx context.Context, ix *index, filter object, bare bool,
) (p page, preference string, err error) {
	preference, err = s.refresh(ctx, ix.path())
	if err != nil {
		return p, "", err
	}
	request := object{"size": pageDocuments, "sort": "_doc", "version": true, "query": filter, "_source": false}
	if bare {
		request["_source"] = stampField
	}
	p, err = s.fetch(ctx, ix.path()+"/_search?"+preference+"scroll=5m&allow_partial_search_results=false", request)
	return p, preference, err
}

// refresh lets a search see every write so far, if its parameters start with what this returns.
func (s *store) refresh(ctx context.Context, index string) (preference string, err error) {
	preference, err = s.preference(ctx, index)
	if err == nil {
		_, err = s.fetch(ctx, index+"/_refresh", nil)
	}
	return preference, err
}

func documentsOf(hits []hit) ([]document.Document, error) {
	documents := make([]document.Document, len(hits))
	for i, found := range hits {
		var body struct {
			Stamp struct {
				document.Stamp
				Rank *ledger.Rank `json:"rank,string"`
			} `json:"_binwake"`
		}
		_ = json.Unmarshal(found.Source, &body) // a document with no stamp is not binwake's
		if err := body.Stamp.Check(); err != nil {
			return nil, err
		}
		at := location{
			address: address{found.ID, found.Routing}, index: found.Index, version: found.Version,
			isRanked: body.Stamp.Rank != nil,
		}
		d := document.Document{ID: found.ID, Stamp: body.Stamp.Stamp, Body: found.Source, Address: at}
		switch {
		case at.isRanked:
			d.Rank = *body.Stamp.Rank
		case d.Stamp != document.Stamp{}: // in format 1, the version was the rank
			d.Rank = ledger.Rank(found.Version)
		}
		documents[i] = d
	}
	return documents, nil
}

// filter turns a query into the server's. It may let more documents through than were asked for, but never fewer.
func (ix *index) filter(q document.Query) object {
	stream := object{"term": object{stampField + ".stream": q.Stream}}
	compare := func(member, operator string, n int64) object {
		return object{"range": object{stampField + "." + member: object{operator: n}}}
	}
	all := []object{}
	switch {
	case q.SchemaBelow > 0:
		all = append(all, stream, compare("shape", "lt", q.SchemaBelow))
	case q.VersionBelow > 0:
		current := object{"bool": object{"filter": []object{stream, compare("version", "gte", q.VersionBelow)}}}
		all = append(all, object{"bool": object{"must_not": current}})
	}
	if q.Stamped {
		all = append(all, isStamped)
	}
	if q.Scope != nil && len(q.Scope.Values) <= maxTerms {
		for i, name := range q.Scope.Columns {
			// Only a number is indexed as it is.
			if q.Table.Column(name).Type != change.Integer || !slices.Contains(wholeTypes, typeOf(ix.field(name))) {
				continue
			}
			terms := make([]string, len(q.Scope.Values))
			for j, tuple := range q.Scope.Values {
				terms[j] = tuple[i].Data
			}
			if slices.ContainsFunc(terms, exceedsLong) {
				continue // the field may be a long, for which the server refuses such a term
			}
			// A mapping of the user's may leave the field out.
			unindexed := object{"bool": object{"must_not": object{"exists": object{"field": name}}}}
			all = append(all, object{"bool": object{"should": []object{{"terms": object{name: terms}}, unindexed}}})
		}
	}
	return object{"bool": object{"filter": all}}
}

func exceedsLong(digits string) bool {
	_, err := strconv.ParseInt(digits, 10, 64)
	return err != nil
}
