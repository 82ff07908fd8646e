package opensearch

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/document"
	"github.com/binwake/binwake/internal/sink/ledger"
)

const (
	pageDocuments = 1000
	// maxTerms is the default of index.max_terms_count.
	maxTerms = 65536
)

type hit struct {
	ID     string          `json:"_id"`
	Rank   ledger.Rank     `json:"_version"`
	Source json.RawMessage `json:"_source"`
	Error  *refusal        `json:"error"`
}

func (s *store) Get(ctx context.Context, route sink.Route, ids []string) ([][]byte, error) {
	bodies := make([][]byte, 0, len(ids))
	for slice := range slices.Chunk(ids, pageDocuments) {
		wanted := make([]string, len(slice))
		for i, id := range slice {
			wanted[i] = documentID(id)
		}
		var reply struct{ Docs []hit }
		if err := s.call(ctx, http.MethodPost, s.path(route)+"/_mget", object{"ids": wanted}, &reply); err != nil {
			return nil, err
		}
		for _, found := range reply.Docs {
			if found.Error != nil && found.Error.Type != noSuchIndex {
				return nil, fmt.Errorf("reading index %s: %s; check the cluster's health", IndexName(s.cfg, route.Table), found.Error.Type)
			}
			bodies = append(bodies, found.Source)
		}
	}
	if len(bodies) != len(ids) {
		return nil, fmt.Errorf("the cluster answered for %d of %d documents; check the sink's url", len(bodies), len(ids))
	}
	return bodies, nil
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
	if err = s.call(ctx, http.MethodPost, path, request, &p); err == nil && (p.TimedOut || p.Shards.Failed > 0) {
		err = fmt.Errorf("some shards did not answer %s; check the cluster's health", path)
	}
	return p, err
}

func (s *store) Scan(ctx context.Context, route sink.Route, query document.Query) iter.Seq2[[]document.Document, error] {
	return func(yield func([]document.Document, error) bool) {
		p, err := s.fetch(ctx, s.path(route)+"/_refresh", nil)
		if refusedAs(err, noSuchIndex) {
			return
		}
		if err == nil {
			p, err = s.fetch(ctx, s.path(route)+"/_search?scroll=5m&allow_partial_search_results=false",
				object{"size": pageDocuments, "sort": "_doc", "version": true, "query": filter(query)})
		}
		scroll := p.ScrollID
		defer func() {
			if scroll != "" { // it would expire anyway
				_ = s.call(ctx, http.MethodDelete, "/_search/scroll", object{"scroll_id": scroll}, nil)
			}
		}()
		for ; err == nil; p, err = s.fetch(ctx, "/_search/scroll", object{"scroll": "5m", "scroll_id": scroll}) {
			if scroll = p.ScrollID; len(p.Hits.Hits) == 0 || !yield(documentsOf(p.Hits.Hits), nil) {
				return
			}
		}
		yield(nil, err)
	}
}

func documentsOf(hits []hit) []document.Document {
	documents := make([]document.Document, len(hits))
	for i, found := range hits {
		var source struct {
			Stamp document.Stamp `json:"_binwake"`
		}
		_ = json.Unmarshal(found.Source, &source) // a document with no stamp is not binwake's
		documents[i] = document.Document{ID: found.ID, Rank: found.Rank, Stamp: source.Stamp, Body: found.Source}
	}
	return documents
}

func filter(q document.Query) object {
	stream := object{"term": object{stampField + ".stream": q.Stream}}
	compare := func(member, operator string, n int64) object {
		return object{"range": object{stampField + "." + member: object{operator: n}}}
	}
	all := []object{}
	switch {
	case q.ShapeBelow > 0:
		all = append(all, stream, compare("shape", "lt", q.ShapeBelow))
	case q.VersionBelow > 0:
		all = append(all, object{"bool": object{"must_not": object{"bool": object{"filter": []object{stream, compare("version", "gte", q.VersionBelow)}}}}})
	}
	if q.Scope != nil && len(q.Scope.Values) <= maxTerms {
		for i, name := range q.Scope.Columns {
			// Only a number is indexed as it is.
			if q.Table.Column(name).Class() != change.Integer {
				continue
			}
			terms := make([]string, len(q.Scope.Values))
			for j, tuple := range q.Scope.Values {
				terms[j] = tuple[i].Data
			}
			// A mapping of the user's may leave the field out.
			unindexed := object{"bool": object{"must_not": object{"exists": object{"field": name}}}}
			all = append(all, object{"bool": object{"should": []object{{"terms": object{name: terms}}, unindexed}}})
		}
	}
	return object{"bool": object{"filter": all}}
}
