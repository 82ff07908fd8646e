package opensearch

import (
	"context"
	"errors"
	"net/http"

	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/budget"
	"github.com/binwake/binwake/internal/sink/document"
)

// answerOverhead is more than an answer adds to one row: its envelope, and the stamp.
const answerOverhead = 4 << 10

const stampOnly = "?_source_includes=" + stampField

// address is what finds a document.
type address struct {
	ID      string `json:"_id"`
	Routing string `json:"routing,omitempty"`
}

// location is the document.Document's Address: where it was read, and at which version.
type location struct {
	address
	index string
	// version is 0 if there was no document.
	version int64
	// isRanked says that its stamp has a rank.
	isRanked bool
	// isConfined says that its delete is for that index alone.
	isConfined bool
}

func locationOf(d *document.Document) location {
	found, _ := d.Address.(location)
	return found
}

func addressesOf(documents []document.Document) []address {
	addresses := make([]address, len(documents))
	for i := range documents {
		addresses[i] = locationOf(&documents[i]).address
	}
	return addresses
}

// getter reads documents a page of the budget at a time. The server cannot be asked for so many bytes,
// so it asks for a count, drops an answer that is too long, and goes by each answer's length for the next.
type getter struct {
	*store
	from     string // an index or an alias
	query    string // of the URL
	multiple budget.Multiple
	count    int
}

// next returns what is at the first of some addresses: at least one.
func (g *getter) next(ctx context.Context, addresses []address) ([]hit, error) {
	memory := budget.OfProcess()
	for {
		asked := addresses[:min(len(addresses), g.count)]
		var reply struct{ Docs []hit }
		answer := &boundedReply{limit: memory.Page(), into: &reply}
		if len(asked) == 1 {
			answer.limit = memory.Largest(g.multiple) + answerOverhead
		}
		err := g.call(ctx, http.MethodPost, pathOf(g.from)+"/_mget"+g.query, object{"docs": asked}, answer)
		isTooLong := errors.Is(err, errTooLong)
		if isTooLong && len(asked) == 1 {
			if refusal := memory.Check("a row in the index", answer.size, g.multiple); refusal != nil {
				return nil, refusal
			}
		}
		if err != nil && (!isTooLong || len(asked) == 1) {
			return nil, err
		}
		// Aim at half a page, so that documents of uneven size seldom need a second try.
		fitting := len(asked) * (memory.Page() / 2) / max(answer.size, 1)
		g.count = max(1, min(fitting, 8*g.count, pageDocuments))
		if !isTooLong {
			return reply.Docs, checkHits(g.from, reply.Docs, len(asked))
		}
	}
}

// each visits the documents at some addresses in order, a page at a time, for as long as visit says so.
func (g *getter) each(ctx context.Context, addresses []address, visit func([]document.Document) bool) error {
	for len(addresses) > 0 {
		hits, err := g.next(ctx, addresses)
		if err != nil {
			return err
		}
		addresses = addresses[len(hits):]
		documents, err := documentsOf(hits)
		if err != nil || !visit(documents) {
			return err
		}
	}
	return nil
}

func (s *store) Read(
	ctx context.Context, route sink.Route, ids []string, multiple budget.Multiple, visit func(at int, body []byte),
) error {
	addresses, err := s.locate(ctx, route, ids)
	if err != nil {
		return err
	}
	// A caller holds a row for each ID, so those in the index are likely to fit too.
	g := getter{store: s, from: s.indexName(route.Table), multiple: multiple, count: pageDocuments}
	at := 0
	return g.each(ctx, addresses, func(documents []document.Document) bool {
		for _, d := range documents {
			visit(at, d.Body)
			at++
		}
		return true
	})
}

func (s *store) Find(ctx context.Context, route sink.Route, ids []string) (found []document.Document, err error) {
	addresses, err := s.locate(ctx, route, ids)
	if err != nil {
		return nil, err
	}
	g := getter{store: s, from: s.indexName(route.Table), query: stampOnly, multiple: budget.Lean, count: pageDocuments}
	err = g.each(ctx, addresses, func(documents []document.Document) bool {
		found = append(found, documents...)
		return true
	})
	return found, err
}
