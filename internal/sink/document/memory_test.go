package document

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/budget"
	"github.com/binwake/binwake/internal/sink/ledger"
	"github.com/binwake/binwake/internal/sink/sinktest"
)

// refusedText is a value that memory does not take.
const refusedText = "refused"

// memory is a Store for one route. A deleted document stays in it, with its rank and no body.
type memory struct {
	sinktest.States
	documents map[string]Document
	// afterRead, if set, runs once, between a scan's reading of a page and its use.
	afterRead func()
}

func (*memory) Naming() string                                                  { return "" }
func (*memory) Expires() bool                                                   { return false }
func (*memory) LastGeneration(context.Context, sink.Route) (int64, error)       { return 0, nil }
func (*memory) OpenGeneration(context.Context, sink.Route, int64) error         { return nil }
func (*memory) Define(context.Context, sink.Route, []*change.Table, bool) error { return nil }

func (m *memory) Survey(context.Context, sink.Route) (ledger.Contents, error) {
	return ledger.Contents{OtherRows: len(m.documents) > 0}, nil
}

func (m *memory) Put(_ context.Context, _ sink.Route, documents []Document) error {
	for i, d := range documents {
		if bytes.Contains(d.Body, []byte(refusedText)) {
			documents[i].Err = errors.New("the store refuses it")
		} else if d.Rank > m.documents[d.ID].Rank {
			m.documents[d.ID] = d
		}
	}
	return nil
}

func (m *memory) Offer(ctx context.Context, route sink.Route, documents []Document, _ bool) (map[int]Document, error) {
	taken := map[int]Document{}
	for i, d := range documents {
		if found := m.documents[d.ID]; found.Body != nil && found.Stamp == (Stamp{}) {
			taken[i] = found
		} else if err := m.Put(ctx, route, documents[i:i+1]); err != nil {
			return nil, err
		}
	}
	return taken, nil
}

func (m *memory) Read(_ context.Context, _ sink.Route, ids []string, _ budget.Multiple, visit func(int, []byte)) error {
	for i, id := range ids {
		visit(i, m.documents[id].Body)
	}
	return nil
}

func (m *memory) Find(_ context.Context, _ sink.Route, ids []string) (found []Document, _ error) {
	for _, id := range ids {
		found = append(found, m.documents[id])
	}
	return found, nil
}

// Scan yields every document, whatever the query, as a store may.
func (m *memory) Scan(context.Context, sink.Route, Query) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		page := Page{Documents: m.live()}
		if after := m.afterRead; after != nil {
			m.afterRead = nil
			after()
		}
		yield(page, nil)
	}
}

func (m *memory) live() (documents []Document) {
	for _, id := range slices.Sorted(maps.Keys(m.documents)) {
		if m.documents[id].Body != nil {
			documents = append(documents, m.documents[id])
		}
	}
	return documents
}
