package opensearch

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/binwake/binwake/internal/sink/document"
)

// Only the sink writes to both indexes of a reindex. What others write to the live one has to be copied, and that
// can end only while the index takes no writes. An index without such documents is never blocked.

const writeBlock = "index.blocks.write"

var isUnstamped = object{"bool": object{"must_not": isStamped}}

// tally changes with any write to the documents of others, as each write takes a higher sequence number.
type tally struct {
	Hits struct {
		Total struct{ Value int64 }
	}
	Aggregations struct {
		Writes struct{ Value float64 }
	}
}

func (s *store) tallyOthers(ctx context.Context, ix *index) (t tally, _ error) {
	preference, err := s.refresh(ctx, pathOf(ix.name))
	if err != nil {
		return t, err
	}
	request := object{
		"size": 0, "track_total_hits": true, "query": isUnstamped,
		"aggs": object{"writes": object{"sum": object{"field": "_seq_no"}}},
	}
	path := pathOf(ix.name) + "/_search?" + preference + "allow_partial_search_results=false"
	return t, s.call(ctx, http.MethodPost, path, request, &t)
}

// handOver brings the documents of others up to date in the next index, and has it take over before they change again.
func (s *store) handOver(ctx context.Context, live, next *index, takeOver func() error) error {
	before, err := s.tallyOthers(ctx, live)
	if err == nil {
		err = s.followOthers(ctx, live, next)
	}
	if err != nil {
		return err
	}
	if before.Hits.Total.Value == 0 || live.isBlocked() {
		return takeOver()
	}
	err = s.call(ctx, http.MethodPut, pathOf(live.name)+"/_block/write", nil, nil)
	if err == nil {
		err = s.followOthersSince(ctx, live, next, before)
	}
	if err == nil {
		err = takeOver()
	}
	return errors.Join(err, s.unblock(context.WithoutCancel(ctx), live))
}

func (s *store) followOthersSince(ctx context.Context, live, next *index, before tally) error {
	now, err := s.tallyOthers(ctx, live)
	if err != nil || now == before {
		return err
	}
	return s.followOthers(ctx, live, next)
}

// followOthers copies what others have written to the live index, and deletes what they have deleted there.
func (s *store) followOthers(ctx context.Context, live, next *index) error {
	if _, err := s.carry(ctx, live, next, isUnstamped, nil); err != nil {
		return err
	}
	for page, err := range s.scan(ctx, next, isUnstamped, true) {
		if err != nil {
			return err
		}
		present, err := s.copies(ctx, live.unfiltered(), addressesOf(page.Documents))
		if err != nil {
			return err
		}
		var deletes []*write
		for i := range page.Documents {
			at := locationOf(&page.Documents[i])
			isThere := func(d document.Document) bool { return locationOf(&d).Routing == at.Routing }
			if !slices.ContainsFunc(present[at.ID], isThere) {
				deletes = append(deletes, &write{address: at.address, version: at.version + 1})
			}
		}
		if err := s.writeAll(ctx, destination{next, noPipeline}, deletes); err != nil {
			return err
		}
	}
	return nil
}

func (ix *index) isBlocked() bool { return ix.setting(writeBlock) == "true" }

// unblock passes over an index that is gone. Its name may then be an alias of the new one, which has no block.
func (s *store) unblock(ctx context.Context, ix *index) error {
	err := s.configure(ctx, pathOf(ix.name)+"/_settings", object{writeBlock: nil})
	if refusedAs(err, noSuchIndex) {
		return nil
	}
	return err
}
