package opensearch

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/binwake/binwake/internal/sink"
)

// stateIndex holds the state of every route.
const stateIndex = "binwake-bookkeeping"

func bookkeeping() destination {
	return destination{index: &index{name: stateIndex, reachedAs: stateIndex}}
}

func statePath(route sink.Route) string {
	return "/" + stateIndex + "/_doc/" + digest([]byte(route.Group+"\n"+route.Key()))
}

// Load returns as its token the parameters that make a write conditional on the document's version.
func (s *store) Load(ctx context.Context, route sink.Route) (state []byte, token string, err error) {
	var reply struct {
		Sequence int64 `json:"_seq_no"`
		Term     int64 `json:"_primary_term"`
		Source   struct {
			State json.RawMessage `json:"book"`
		} `json:"_source"`
	}
	err = s.call(ctx, http.MethodGet, statePath(route), nil, &reply)
	if refusedWith(err, http.StatusNotFound) {
		return nil, "", nil
	}
	if err != nil {
		return nil, "", err
	}
	return reply.Source.State, fmt.Sprintf("if_seq_no=%d&if_primary_term=%d", reply.Sequence, reply.Term), nil
}

func (s *store) Save(ctx context.Context, route sink.Route, state []byte, token string) (bool, error) {
	if token == "" {
		token = "op_type=create"
		err := s.configure(ctx, "/"+stateIndex, object{
			"settings": object{"number_of_shards": 1, "auto_expand_replicas": "0-all"},
			"mappings": object{"dynamic": false, "properties": object{"group": object{"type": "keyword"}}},
		})
		if err != nil && !refusedAs(err, indexExists) {
			return false, err
		}
	}
	stored := object{"group": route.Group, "topic": route.Topic, "book": json.RawMessage(state)}
	err := s.call(ctx, http.MethodPut, statePath(route)+"?"+token, stored, nil)
	if refusedWith(err, http.StatusConflict) {
		return false, nil
	}
	return err == nil, err
}

// Discard implements document.Store.
func (s *store) Discard(ctx context.Context, route sink.Route) error {
	err := s.call(ctx, http.MethodDelete, statePath(route), nil, nil)
	if refusedWith(err, http.StatusNotFound) {
		return nil
	}
	return err
}

func (s *store) Forget(ctx context.Context, groupPrefix string) error {
	request := object{"size": pageDocuments, "_source": false, "query": object{"prefix": object{"group": groupPrefix}}}
	for {
		var p page
		preference, err := s.refresh(ctx, "/"+stateIndex)
		if err == nil {
			p, err = s.fetch(ctx, "/"+stateIndex+"/_search?"+preference, request)
		}
		if refusedAs(err, noSuchIndex) {
			return nil
		}
		if err != nil || len(p.Hits.Hits) == 0 {
			return err
		}
		deletes := make([]*write, len(p.Hits.Hits))
		for i, found := range p.Hits.Hits {
			deletes[i] = &write{address: address{ID: found.ID}}
		}
		if err := s.writeAll(ctx, bookkeeping(), deletes); err != nil {
			return err
		}
	}
}
