package verify

import (
	"context"
	"encoding/json"
	"iter"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/source"
)

// extrasWithin adds a span's extra rows to a chunk. Once it has looked up so many keys, it leaves the rest in the cursor.
func (p *Pair) extrasWithin(
	ctx context.Context, target sink.SpanComparer, span change.Span, known map[string]bool, into *Chunk,
	limit int,
) error {
	into.Next.Rest = nil
	for page, err := range target.KeysWithin(ctx, p.Route, p.Plan.Table, p.Reach, span) {
		if err != nil {
			return err
		}
		unknown := slices.DeleteFunc(slices.Clone(page.Keys), func(key change.Row) bool { return known[key.Identity()] })
		if err := p.extrasAmong(ctx, unknown, into); err != nil {
			return err
		}
		limit -= len(unknown)
		if limit <= 0 {
			into.Next.Rest = &change.Span{After: page.Keys[len(page.Keys)-1], Through: span.Through}
			break
		}
	}
	return nil
}

// nextExtras looks at about so many of the keys of the target, in the target's own order.
func (p *Pair) nextExtras(ctx context.Context, at Cursor, limit int) (Chunk, error) {
	chunk := Chunk{Next: Cursor{Scanned: true, Done: true}}
	for page, err := range p.targetKeys(ctx, at.Page) {
		if err == nil {
			err = p.extrasAmong(ctx, page.Keys, &chunk)
		}
		if err != nil {
			return chunk, err
		}
		// A page may hold few of the table's keys, and cost as much as a full one.
		limit -= max(len(page.Keys), lookupKeys)
		if limit <= 0 && page.Cursor != "" {
			chunk.Next = Cursor{Scanned: true, Page: page.Cursor}
			break
		}
	}
	return chunk, nil
}

// targetKeys is the target's Keys. One of the source's engine stores keys as they are published, so each is a cursor.
func (p *Pair) targetKeys(ctx context.Context, cursor string) iter.Seq2[sink.KeyPage, error] {
	from, sums := p.Source.(source.Checksummer)
	to, spans := p.Target.(sink.SpanComparer)
	if !sums || !spans || from.Engine() != to.Engine() {
		return p.Target.Keys(ctx, p.Route, p.Plan.Table, p.Reach, cursor)
	}
	var rest change.Span
	if json.Unmarshal([]byte(cursor), &rest.After) != nil || len(rest.After) != len(p.Plan.Table.Key) {
		rest.After = nil
	}
	return func(yield func(sink.KeyPage, error) bool) {
		for page, err := range to.KeysWithin(ctx, p.Route, p.Plan.Table, p.Reach, rest) {
			if len(page.Keys) > 0 {
				page.Cursor = change.ListValue(page.Keys[len(page.Keys)-1]).Data
			}
			if !yield(page, err) {
				return
			}
		}
	}
}

// extrasAmong adds to a chunk those of a target's keys that the source lacks.
func (p *Pair) extrasAmong(ctx context.Context, keys []change.Row, into *Chunk) error {
	present, err := p.lookUp(ctx, keys, func(outcome) error { return nil })
	if err != nil {
		return err
	}
	into.Read += len(keys)
	for _, key := range keys {
		if !present[key.Identity()] {
			into.Differences = append(into.Differences, Difference{Kind: Extra, Key: key})
		}
	}
	return nil
}
