package opensearch

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/budget"
	"github.com/binwake/binwake/internal/sink/document"
)

// CarryOver implements sink.Reindexer.
func (s Sink) CarryOver(ctx context.Context, route sink.Route, name string, before sink.StreamVersion) (int, error) {
	status, err := s.Status(ctx, route)
	if err != nil {
		return 0, err
	}
	live, next, err := s.store.underWay(ctx, route, name)
	if err != nil {
		return 0, err
	}
	stream, version := stampField+".stream", stampField+".version"
	newer := []object{
		{"range": object{stream: object{"gt": before.Stream}}},
		{"bool": object{"filter": []object{
			{"term": object{stream: before.Stream}}, {"range": object{version: object{"gte": before.Version}}},
		}}},
	}
	return s.store.carry(ctx, live, next, object{"bool": object{"must_not": newer}}, status.Definition)
}

// carry copies the documents that meet a filter and that the next index lacks. Each keeps its version, so it
// never replaces a later change. With a table, the sink's own get the forms that the new fields take.
func (s *store) carry(ctx context.Context, live, next *index, filter object, table *change.Table) (int, error) {
	carried := 0
	for page, err := range s.scan(ctx, live.unfiltered(), filter, false) {
		if err != nil {
			return carried, err
		}
		lacking, err := s.lacking(ctx, next, page.Documents)
		if err != nil {
			return carried, err
		}
		if table != nil {
			s.respell(lacking, table, live, next)
		}
		if err := s.copyInto(ctx, next, lacking); err != nil {
			return carried, err
		}
		carried += len(lacking)
	}
	return carried, nil
}

// lacking returns those of some documents that an index does not have. Of someone else's, it needs the last version.
func (s *store) lacking(ctx context.Context, ix *index, documents []document.Document) ([]document.Document, error) {
	present, err := s.copies(ctx, ix, addressesOf(documents))
	if err != nil {
		return nil, err
	}
	var lacking, doubtful []document.Document
	for _, d := range documents {
		at := locationOf(&d)
		copies := present[d.ID]
		same := slices.IndexFunc(copies, func(c document.Document) bool { return locationOf(&c).Routing == at.Routing })
		switch {
		case d.Stamp != document.Stamp{} && len(copies) > 0:
		case same < 0:
			lacking = append(lacking, d)
		case copies[same].Stamp != document.Stamp{}:
		case locationOf(&copies[same]).version < at.version:
			lacking = append(lacking, d)
		default:
			doubtful = append(doubtful, d)
		}
	}
	rewritten, err := s.rewritten(ctx, ix, doubtful)
	return append(lacking, rewritten...), err
}

// rewritten returns those of some documents whose copies have another body, each with a version that replaces its copy.
// A version alone does not tell, as it begins again when a document is written some time after its delete.
func (s *store) rewritten(ctx context.Context, ix *index, documents []document.Document) ([]document.Document, error) {
	var found []document.Document
	g := getter{store: s, from: ix.reachedAs, multiple: budget.Lean, count: pageDocuments}
	err := g.each(ctx, addressesOf(documents), func(copies []document.Document) bool {
		for i, other := range copies {
			d := documents[i]
			if other.Stamp == (document.Stamp{}) && !bytes.Equal(oneLine(d.Body), oneLine(other.Body)) {
				at := locationOf(&d)
				at.version = locationOf(&other).version + 1
				d.Address = at
				found = append(found, d)
			}
		}
		documents = documents[len(copies):]
		return true
	})
	return found, err
}

// oneLine is a body as a bulk request takes it.
func oneLine(body []byte) []byte { return bytes.ReplaceAll(body, []byte("\n"), []byte(" ")) }

func (s *store) copyInto(ctx context.Context, ix *index, documents []document.Document) error {
	writes := make([]*write, len(documents))
	for i, d := range documents {
		at := locationOf(&d)
		body := func(out []byte) []byte { return append(out, oneLine(d.Body)...) }
		writes[i] = &write{address: at.address, version: at.version, body: body, size: len(d.Body)}
	}
	if err := s.writeAll(ctx, destination{ix, noPipeline}, writes); err != nil {
		return err
	}
	for i, w := range writes {
		if w.refusal == nil {
			continue
		}
		name := "a document that the source does not have"
		if documents[i].Stamp == (document.Stamp{}) { // any other's ID is a row's value
			name = fmt.Sprintf("the document %q, which the sink did not write", w.ID)
		}
		return problem.Errorf("change or delete that document, or give the new index a mapping that takes it",
			"index %s refuses %s: %s", ix.name, name, problem.Of(w.refusal, "", "").Reason)
	}
	return nil
}

// respell rewrites the values that the sink's documents hold as a record does, where the next index takes another
// form. Such a document is all that is left of its row, as under deletes: ignore.
func (s *store) respell(documents []document.Document, table *change.Table, live, next *index) {
	spelling := newSpelling(next, table)
	for i := range documents {
		d := &documents[i]
		if d.Stamp == (document.Stamp{}) {
			continue
		}
		row := slices.Repeat(change.Row{{Kind: change.Absent}}, len(table.Columns))
		for at := range spelling.spells {
			if c := &table.Columns[at]; c.Type == change.Set || spellFor(c, live.field(c.Name)) == nil {
				row[at] = document.Values(s, table, []string{c.Name}, d.Body)[0]
			}
		}
		spelled, whole := spelling.apply(row)
		d.Body = overlay(d.Body, append(spelling.appendMembers(nil, spelled, whole), '}'))
	}
}

// overlay returns a body with the members of another in place of its own. It keeps the whole values of both.
func overlay(body, changes []byte) []byte {
	var members, changed map[string]json.RawMessage
	if json.Unmarshal(changes, &changed) != nil || len(changed) == 0 || json.Unmarshal(body, &members) != nil {
		return body
	}
	if members[wholeField] != nil && changed[wholeField] != nil {
		changed[wholeField] = overlay(members[wholeField], changed[wholeField])
	}
	maps.Copy(members, changed)
	merged, _ := json.Marshal(members) // they came as JSON
	return merged
}
