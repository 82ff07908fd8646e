package opensearch

import (
	"context"
	"net/http"
	"slices"

	"github.com/binwake/binwake/internal/format/jsonscan"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/document"
	"github.com/binwake/binwake/internal/sink/ledger"
)

// The version that an index remembers of a deleted document may be anyone's. So where an older write can follow
// a delete, the bookkeeping has a tombstone, whose version is the delete's rank.

var _ document.Keeper = (*store)(nil)

func tombstoneOf(route sink.Route, id string) address {
	return address{ID: digest([]byte(route.Group + "\n" + route.Key() + "\n" + documentID(id)))}
}

func (s *store) keepTombstones(ctx context.Context, route sink.Route, documents []*document.Document) error {
	body := func(out []byte) []byte {
		return append(jsonscan.AppendString(append(out, `{"group":`...), route.Group), '}')
	}
	var writes []*write
	for _, d := range documents {
		if d.Lasting && d.Body == nil {
			writes = append(writes, &write{address: tombstoneOf(route, d.ID), version: int64(d.Rank), body: body})
		}
	}
	return s.writeAll(ctx, bookkeeping(), writes)
}

// Release implements document.Keeper. The tombstone of a later delete stays.
func (s *store) Release(ctx context.Context, route sink.Route, floors []ledger.Floor) error {
	writes := make([]*write, len(floors))
	for i, floor := range floors {
		writes[i] = &write{address: tombstoneOf(route, floor.ID), version: int64(floor.Rank) + 1}
	}
	return s.writeAll(ctx, bookkeeping(), writes)
}

// buried returns those of the attempts to store a row that a later delete has overtaken.
func (s *store) buried(ctx context.Context, route sink.Route, attempts []*attempt) (map[*attempt]bool, error) {
	refused := slices.DeleteFunc(slices.Clone(attempts), func(a *attempt) bool { return a.Body == nil || a.isStored })
	buried := map[*attempt]bool{}
	for some := range slices.Chunk(refused, pageDocuments) {
		addresses := make([]address, len(some))
		for i, a := range some {
			addresses[i] = tombstoneOf(route, a.ID)
		}
		var reply struct{ Docs []hit }
		err := s.call(ctx, http.MethodPost, "/"+stateIndex+"/_mget?_source=false", object{"docs": addresses}, &reply)
		if err == nil {
			err = checkHits(stateIndex, reply.Docs, len(some))
		}
		if err != nil {
			return nil, err
		}
		for i, found := range reply.Docs {
			buried[some[i]] = found.Version > int64(some[i].Rank)
		}
	}
	return buried, nil
}

func checkHits(index string, hits []hit, asked int) error {
	for _, found := range hits {
		if found.Error != nil && found.Error.Type != noSuchIndex {
			return problem.Errorf("check the cluster's health", "reading index %s: %s", index, found.Error.Type)
		}
	}
	if len(hits) != asked {
		return problem.Errorf("check the sink's url", "the cluster answered for %d of %d documents", len(hits), asked)
	}
	return nil
}
