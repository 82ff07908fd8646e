package opensearch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/document"
	"github.com/binwake/binwake/internal/sink/ledger"
)

// attempt is one document on its way into one index.
type attempt struct {
	*document.Document
	// write is its own latest.
	write write
	// isStored says that the index has taken it.
	isStored bool
}

func (s *store) Put(ctx context.Context, route sink.Route, documents []document.Document) error {
	all := make([]*document.Document, len(documents))
	for i := range documents {
		all[i] = &documents[i]
	}
	return s.put(ctx, route, all)
}

// put starts again if the index is replaced under it, as at the end of a reindex.
func (s *store) put(ctx context.Context, route sink.Route, documents []*document.Document) error {
	if len(documents) == 0 {
		return nil
	}
	if err := s.keepTombstones(ctx, route, documents); err != nil {
		return err
	}
	err := s.putEverywhere(ctx, route, documents)
	if errors.Is(err, errReplaced) || refusedAs(err, noSuchIndex) {
		err = s.putEverywhere(ctx, route, documents)
	}
	return err
}

// putEverywhere writes to the live index, and to the one that a reindex is filling.
func (s *store) putEverywhere(ctx context.Context, route sink.Route, documents []*document.Document) error {
	var tables []*change.Table
	var generation int64
	for _, d := range documents {
		d.Err = nil
		d.Outdated = false
		if d.Row != nil {
			generation = max(generation, d.Rank.Generation())
		}
		if d.Body != nil && !slices.Contains(tables, d.Row.Definition) {
			tables = append(tables, d.Row.Definition)
		}
	}
	live, err := s.describeLive(ctx, route)
	if err != nil {
		return err
	}
	if live == nil || generation > 0 && !live.holds(generation) {
		return ledger.ErrLost
	}
	all, err := s.withCandidate(ctx, live)
	if err != nil {
		return err
	}
	for i, ix := range all {
		ix, err = s.define(ctx, route, ix, tables)
		if err != nil {
			return err
		}
		attempts := s.prepare(ix, documents)
		if err := s.putInto(ctx, route, ix, attempts); err != nil {
			return err
		}
		// What a live index refuses for a field that is being replaced is no loss, and must not stop the cure.
		isOutdated := func(table *change.Table) bool { return len(ix.misfitColumns(table)) > 0 }
		isReplaced := i > 0 && slices.ContainsFunc(tables, isOutdated)
		for _, a := range attempts {
			switch {
			case a.write.refusal == nil:
			case isReplaced:
				a.Outdated = true
			default:
				a.Err = a.write.refusal
			}
		}
	}
	return nil
}

// prepare makes each document's first write, whose version is its rank.
func (s *store) prepare(ix *index, documents []*document.Document) []*attempt {
	attempts := make([]*attempt, 0, len(documents))
	var table *change.Table
	var current *spelling
	var routing int
	var refusal error
	for _, d := range documents {
		if at := locationOf(d); at.isConfined && at.index != ix.name {
			continue
		}
		w := write{address: address{ID: documentID(d.ID)}, version: int64(d.Rank)}
		if found, ok := d.Address.(location); ok {
			w.Routing = found.Routing
			if found.index == ix.name {
				w.version = found.version + 1
			}
		}
		if d.Body != nil {
			if d.Row.Definition != table {
				table = d.Row.Definition
				current = newSpelling(ix, table)
				routing = s.routingColumn(table)
				refusal = s.checkMembers(table)
			}
			if refusal != nil {
				d.Err = refusal
				continue
			}
			w.spell(current, d)
			w.Routing = routingOf(d.Row.Values, routing)
		}
		attempts = append(attempts, &attempt{Document: d, write: w})
	}
	return attempts
}

// spell gives a write its body, with the stamp as the last member.
func (w *write) spell(s *spelling, d *document.Document) {
	spelled, whole := s.apply(d.Row.Values)
	w.size = s.RowSize(spelled) + s.RowSize(whole)
	w.body = func(out []byte) []byte {
		out = s.appendMembers(out, spelled, whole)
		if out[len(out)-1] != '{' {
			out = append(out, ',')
		}
		// The rank is text, so that a program which reads numbers as doubles writes it back unharmed.
		return fmt.Appendf(out, `"%s":{"format":%d,"stream":%d,"version":%d,"shape":%d,"rank":"%d"}}`,
			stampField, document.Format, d.Stream, d.Version, d.SchemaVersion, d.Rank)
	}
}

// putInto writes each document at its rank, and then looks into those that this may not have settled.
func (s *store) putInto(ctx context.Context, route sink.Route, ix *index, attempts []*attempt) error {
	isRouted := s.isRouted(ix)
	writes := make([]*write, 0, len(attempts))
	for _, a := range attempts {
		if isUnplaced := isRouted && a.Body == nil; !isUnplaced {
			writes = append(writes, &a.write)
		}
	}
	if err := s.writeAll(ctx, destination{ix, s.settings.Pipeline}, writes); err != nil {
		return err
	}
	var open []*attempt
	for _, a := range attempts {
		a.isStored = !a.write.conflicts
		if a.write.refusal == nil && (a.write.conflicts || isRouted) {
			open = append(open, a)
		}
	}
	return s.reconcile(ctx, route, ix, open)
}
