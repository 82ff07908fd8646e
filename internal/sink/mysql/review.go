package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sqltext"
)

// noteDeclined remembers what the source changed and the target did not.
func (r *run) noteDeclined(e evolution, marker *change.Marker) {
	leave := func(l leftover) {
		if !slices.Contains(r.book.Leftovers, l) {
			r.book.Leftovers = append(r.book.Leftovers, l)
		}
	}
	for _, name := range e.from.ColumnNames() {
		if e.to.Column(name) == nil {
			leave(leftover{Name: name})
		}
	}
	for _, index := range e.from.Indexes {
		if index.IsUnique() {
			leave(leftover{Name: index.Name, Index: true})
		}
	}
	columnsFollowed := r.book.Unapplied != nil && r.book.Unapplied.Indexes == nil
	if len(e.renamed) > 0 && !columnsFollowed {
		rename := e.renamed[0]
		r.book.diverge(sink.Drift{Through: marker.Version, Reason: fmt.Sprintf(
			"column %s was renamed to %s on the source and not on the target, so older rows lack its values", rename.From, rename.To)})
	}
}

// review looks at the table after a marker, and notes the differences that outlast a later ALTER by hand.
func (r *run) review(ctx context.Context, want *change.Table, marker *change.Marker) error {
	have, err := r.readTable(ctx, r.conn, r.target)
	if err != nil {
		return err
	}
	if respell(have, want); len(want.Key) == 0 {
		r.book.diverge(sink.Drift{Reason: "the table's rows were left out, as it had no key", Through: marker.Version})
	}
	for i := range want.Columns {
		w := &want.Columns[i]
		// Strict mode refuses a value that is too long or too large, but it rounds without a word.
		if h := have.Column(w.Name); h != nil && !stores(h, w) && (h.Class() != w.Class() || h.Scale < w.Scale || h.Class() == change.Temporal) {
			r.book.diverge(sink.Drift{Reason: "values of column " + w.Name + " may have been rounded or converted", Through: marker.Version})
		}
	}
	r.book.Leftovers = slices.DeleteFunc(r.book.Leftovers, func(l leftover) bool { return !l.remains(have, want) })
	r.book.Mismatched = len(r.mismatches(r.batch.Table, &r.book, have, want)) > 0
	return nil
}

// stores reports whether a target's column can hold every value of the source's.
func stores(have, want *change.Column) bool {
	if have.Class() == change.String && (have.Charset == "utf8mb4" || have.Charset == want.Charset) {
		switch want.Class() {
		case change.Enum, change.Set, change.JSON:
			return true // a value that is too long is refused, and not cut
		}
	}
	return have.Holds(want)
}

// remains reports whether the target still has what the source no longer does.
func (l leftover) remains(have, want *change.Table) bool {
	if !l.Index || have == nil {
		return have.Column(l.Name) != nil && want.Column(l.Name) == nil
	}
	return slices.ContainsFunc(have.Indexes, func(x change.Index) bool {
		return strings.EqualFold(x.Name, l.Name) && x.IsUnique() && !slices.Contains(x.Columns(), "") && !want.HasUniqueWithin(x.Columns())
	})
}

// mismatches compares a target's table as it is now with the source's definition.
func (s *Sink) mismatches(source change.Name, b *book, have, want *change.Table) (found []sink.Divergence) {
	var w renderer
	table := sqltext.Table(want.Name)
	report := func(statement, reason string, args ...any) {
		found = append(found, sink.Divergence{Reason: fmt.Sprintf(reason, args...), Cure: "on the target: " + statement})
	}
	if len(want.Key) == 0 {
		return []sink.Divergence{{
			Reason: fmt.Sprintf("table %s has no primary key and no NOT NULL unique key, so this sink refuses its rows", source),
			Cure:   fmt.Sprintf("add a primary key on the source, or name the columns in tables.%s.key", source),
		}}
	}
	if have == nil {
		statement, _ := createStatement(want)
		report(statement, "the target has no table %s", want.Name)
		return found
	}
	for i := range want.Columns {
		switch c, h := &want.Columns[i], have.Column(want.Columns[i].Name); {
		case h == nil:
			report("ALTER TABLE "+table+" ADD COLUMN "+w.column(c), "the target has no column %s", c.Name)
		case h.Generated == "" && (!stores(h, c) || c.Nullable && !h.Nullable):
			report("ALTER TABLE "+table+" MODIFY COLUMN "+w.column(c), "column %s is %s on the target, and cannot hold every value of the source's", c.Name, w.columnType(h))
		}
	}
	if !have.HasUniqueWithin(want.Key) {
		report("ALTER TABLE "+table+" ADD UNIQUE KEY ("+sqltext.Idents(want.Key)+")", "the target has no key on %s", strings.Join(want.Key, ", "))
	}
	for _, l := range b.Leftovers {
		if l.remains(have, want) && l.Index {
			report("ALTER TABLE "+table+" DROP INDEX "+sqltext.Ident(l.Name), "the source dropped or changed the unique key %s, and the target kept it", l.Name)
		} else if l.remains(have, want) {
			report("ALTER TABLE "+table+" DROP COLUMN "+sqltext.Ident(l.Name), "the source no longer has column %s, and the target kept it", l.Name)
		}
	}
	if b.Unapplied != nil || b.Failure != "" && len(found) > 0 {
		found = append(found, sink.Divergence{Reason: "an ALTER failed on the target: " + b.Failure, Cure: "remove its cause, then " + sink.ResyncCommand(source, false)})
	}
	return found
}
