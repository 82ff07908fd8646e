// Package verify holds a table on the source against its copy in one sink.
//
// It only reads, and takes no lock. Every row that differs for as long as a pass lasts is among
// that pass's differences; so are rows that the sink has merely not caught up with, which the
// caller tells apart.
package verify

import (
	"context"
	"database/sql"
	"iter"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/charset"
	"github.com/binwake/binwake/internal/checksum"
	"github.com/binwake/binwake/internal/scan"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/transform"
)

// lookupKeys keeps a list of keys within what the range optimizer will take on.
const lookupKeys = 500

// Kind is how a row differs.
type Kind string

// The ways to differ.
const (
	Changed Kind = "changed"
	Missing Kind = "missing"
	Extra   Kind = "extra"
)

// Difference is one row that a target does not have as the source does.
type Difference struct {
	Kind Kind       `json:"kind"`
	Key  change.Row `json:"key"`
	// Columns names those that differ in a changed row.
	Columns []string `json:"columns,omitempty"`
}

// Pair is a keyed table and its copy.
type Pair struct {
	Source   *sql.DB
	Charsets *charset.Library
	Table    *change.Table
	Plan     *transform.Plan
	Target   sink.Comparer
	Route    sink.Route
	// Verbatim says that the plan publishes every row, and changes no value.
	Verbatim bool
	// KeepsExtras says that the target is meant to hold rows which the source does not.
	KeepsExtras bool
}

// Stretch is the outcome of comparing some rows in key order.
type Stretch struct {
	// Through is the last key that was compared, or nil at the table's end.
	Through     change.Row
	Rows        int
	Differences []Difference
}

// After compares about so many of the rows that follow a key. Where the target is a
// sink.SpanComparer, it also finds the extra rows among them.
func (p *Pair) After(ctx context.Context, after change.Row, rows int) (Stretch, error) {
	spans, ordered := p.Target.(sink.SpanComparer)
	// A configured key may hold NULLs, which lie in no span.
	nullable := func(name string) bool { return p.Table.Column(name).Nullable }
	if ordered && p.Verbatim && !slices.ContainsFunc(p.Table.Key, nullable) {
		if stretch, equal, err := p.sumsAgree(ctx, spans, after, rows); equal || err != nil {
			return stretch, err
		}
	}
	stretch, present, err := p.compareAfter(ctx, after, rows)
	if err != nil || !ordered {
		return stretch, err
	}
	extras, err := p.extrasAmong(ctx, spans.KeysWithin(ctx, p.Route, p.Plan.Table, checksum.Span{After: after, Through: stretch.Through}), present)
	stretch.Differences = append(stretch.Differences, extras...)
	return stretch, err
}

func (p *Pair) sumsAgree(ctx context.Context, target sink.SpanComparer, after change.Row, rows int) (Stretch, bool, error) {
	published := &change.Table{Name: p.Table.Name, Key: p.Table.Key, Columns: p.Plan.Table.Columns}
	span, rows, err := checksum.Next(ctx, p.Source, published, after, rows)
	if err != nil {
		return Stretch{}, false, err
	}
	var want, have string
	var both errgroup.Group
	both.Go(func() (err error) { want, err = checksum.Of(ctx, p.Source, published, span, "TRUE"); return err })
	both.Go(func() (err error) { have, err = target.Checksum(ctx, p.Route, p.Plan.Table, span); return err })
	err = both.Wait()
	return Stretch{Through: span.Through, Rows: rows}, want == have, err
}

// compareAfter compares row by row. It also returns the identities of the keys that the target should have.
func (p *Pair) compareAfter(ctx context.Context, after change.Row, rows int) (stretch Stretch, present map[string]bool, err error) {
	scanner, err := scan.New(ctx, p.Source, p.Charsets, scan.Query{Table: p.Table, After: after})
	key, _ := p.Table.Positions(p.Table.Key)
	present = map[string]bool{}
	for err == nil && stretch.Rows < rows {
		var chunk scan.Chunk
		if chunk, err = scanner.Next(ctx); err != nil {
			break
		}
		if stretch.Through = nil; !chunk.Last {
			stretch.Through = chunk.Rows[len(chunk.Rows)-1].Pick(key)
		}
		var found []Difference
		found, err = p.compare(ctx, p.publish(chunk.Rows, present))
		if stretch.Rows, stretch.Differences = stretch.Rows+len(chunk.Rows), append(stretch.Differences, found...); chunk.Last {
			break
		}
	}
	return stretch, present, err
}

// publish returns rows as capture would publish them, and notes their keys.
func (p *Pair) publish(rows []change.Row, present map[string]bool) (published []change.Row) {
	key, _ := p.Plan.Table.Positions(p.Plan.Table.Key)
	for _, row := range rows {
		if row = p.Plan.Row(row); row != nil {
			published, present[row.Pick(key).Identity()] = append(published, row), true
		}
	}
	return published
}

func (p *Pair) compare(ctx context.Context, rows []change.Row) (found []Difference, err error) {
	if len(rows) == 0 {
		return nil, nil
	}
	differing, err := p.Target.Compare(ctx, p.Route, p.Plan.Table, rows)
	for _, d := range differing {
		kind := Changed
		if len(d.Columns) == 0 {
			kind = Missing
		}
		found = append(found, Difference{Kind: kind, Key: d.Key, Columns: d.Columns})
	}
	return found, err
}

// Extras finds the extra rows that After does not, in one pass over all of the target's keys.
func (p *Pair) Extras(ctx context.Context) ([]Difference, error) {
	if _, ordered := p.Target.(sink.SpanComparer); ordered {
		return nil, nil
	}
	return p.extrasAmong(ctx, p.Target.Keys(ctx, p.Route, p.Plan.Table), nil)
}

// extrasAmong looks up on the source those of a target's keys that are not known to be there.
func (p *Pair) extrasAmong(ctx context.Context, stored iter.Seq2[[]change.Row, error], known map[string]bool) (found []Difference, _ error) {
	if p.KeepsExtras {
		return nil, nil
	}
	for keys, err := range stored {
		if err != nil {
			return nil, err
		}
		keys = slices.DeleteFunc(keys, func(key change.Row) bool { return known[key.Identity()] })
		present, err := p.lookUp(ctx, keys, func([]change.Row) error { return nil })
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			if !present[key.Identity()] {
				found = append(found, Difference{Kind: Extra, Key: key})
			}
		}
	}
	return found, nil
}

// lookUp visits the published rows that have the given keys, or ones that the collation takes for the same.
func (p *Pair) lookUp(ctx context.Context, keys []change.Row, visit func([]change.Row) error) (present map[string]bool, _ error) {
	present = map[string]bool{}
	for some := range slices.Chunk(keys, lookupKeys) {
		scanner, err := scan.New(ctx, p.Source, p.Charsets, scan.Query{Table: p.Table, Scope: &change.Scope{Columns: p.Table.Key, Values: some}})
		for chunk := (scan.Chunk{}); err == nil && !chunk.Last; {
			if chunk, err = scanner.Next(ctx); err == nil {
				err = visit(p.publish(chunk.Rows, present))
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return present, nil
}

// Again compares the rows with the given keys, and returns their differences by the keys' identities.
func (p *Pair) Again(ctx context.Context, keys []change.Row) (map[string]Difference, error) {
	found := map[string]Difference{}
	present, err := p.lookUp(ctx, keys, func(rows []change.Row) error {
		differing, err := p.compare(ctx, rows)
		for _, d := range differing {
			found[d.Key.Identity()] = d
		}
		return err
	})
	if err != nil || p.KeepsExtras {
		return found, err
	}
	// To ask whether the target has a key, compare a row that has nothing else.
	table := p.Plan.Table
	positions, _ := table.Positions(table.Key)
	var blanks []change.Row
	for _, key := range keys {
		if !present[key.Identity()] {
			blank := make(change.Row, len(table.Columns))
			for i, at := range positions {
				blank[at] = key[i]
			}
			blanks, found[key.Identity()] = append(blanks, blank), Difference{Kind: Extra, Key: key}
		}
	}
	differing, err := p.compare(ctx, blanks)
	for _, d := range differing {
		if d.Kind == Missing {
			delete(found, d.Key.Identity())
		}
	}
	return found, err
}
