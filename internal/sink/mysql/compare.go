package mysql

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/charset"
	"github.com/binwake/binwake/internal/checksum"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/dbconn"
	"github.com/binwake/binwake/internal/scan"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sqltext"
)

var _ sink.SpanComparer = (*Sink)(nil)

// view is some of a source's columns as the target has them.
type view struct {
	// table has the target's name and types, and then the soft-delete column if there is one.
	table *change.Table
	// wanted holds the source's column for each of the others.
	wanted []*change.Column
	// alive is the condition for rows that are not soft-deleted.
	alive string
}

// viewOf leaves out the columns that the target lacks. It is nil if the target lacks the table or its key.
func (s *Sink) viewOf(ctx context.Context, route sink.Route, source *change.Table, columns []string) (*view, error) {
	r := s.newRun(&sink.Batch{Route: route})
	have, err := s.readTable(ctx, s.db, r.target)
	if err != nil || have == nil {
		return nil, err
	}
	if _, keyed := have.Positions(source.Key); !keyed {
		return nil, nil
	}
	v := &view{table: &change.Table{Name: r.target, Key: source.Key}, alive: r.alive(have)}
	for _, name := range columns {
		if column := have.Column(name); column != nil {
			v.table.Columns, v.wanted = append(v.table.Columns, *column), append(v.wanted, source.Column(name))
		}
	}
	if column := have.Column(deletedColumn); column != nil && s.cfg.Deletes == config.DeletesSoft {
		v.table.Columns = append(v.table.Columns, *column)
	}
	return v, nil
}

// living returns the rows that are not soft-deleted, with their values as the source would spell them.
func (v *view) living(rows []change.Row) []change.Row {
	n := len(v.wanted)
	rows = slices.DeleteFunc(rows, func(row change.Row) bool {
		return len(row) > n && (row[n].Data == "1" || strings.EqualFold(row[n].Data, "true"))
	})
	for i, wanted := range v.wanted {
		if !v.table.Columns[i].SameType(wanted) {
			for _, row := range rows {
				row[i] = respelled(wanted, row[i])
			}
		}
	}
	return rows
}

// respelled undoes what a wider column on the target does to a value.
func respelled(source *change.Column, v change.Value) change.Value {
	if v.Kind == change.Null {
		return v
	}
	switch source.Class() {
	case change.Integer, change.Bit, change.Year:
		return change.NumberValue(rescaled(v.Data, 0))
	case change.Decimal, change.Temporal:
		if source.Type == "date" {
			return change.TextValue(strings.TrimSuffix(rescaled(v.Data, 0), " 00:00:00"))
		}
		return change.TextValue(rescaled(v.Data, source.Scale))
	case change.Float:
		if f, err := strconv.ParseFloat(v.Data, 64); err == nil && float64(float32(f)) == f {
			return change.FloatValue(f, 32)
		}
	}
	return v
}

// rescaled drops the zeros beyond so many digits after the point.
func rescaled(text string, scale int) string {
	whole, fraction, _ := strings.Cut(text, ".")
	if len(fraction) < scale || strings.Trim(fraction[scale:], "0") != "" {
		return text
	}
	return strings.TrimSuffix(whole+"."+fraction[:scale], ".")
}

// Compare implements sink.Comparer.
func (s *Sink) Compare(ctx context.Context, route sink.Route, table *change.Table, rows []change.Row) (found []sink.Difference, err error) {
	key, _ := table.Positions(table.Key)
	v, err := s.viewOf(ctx, route, table, table.ColumnNames())
	if err != nil {
		return nil, err
	}
	stored, positions := map[string]change.Row{}, []int(nil)
	if v != nil {
		positions, _ = v.table.Positions(table.ColumnNames())
		if stored, err = s.fetch(ctx, v, rows, key); err != nil {
			return nil, err
		}
	}
	for _, row := range rows {
		difference := sink.Difference{Key: row.Pick(key)}
		have, exists := stored[difference.Key.Identity()]
		for i := 0; i < len(row) && exists; i++ {
			if at := positions[i]; at < 0 || !sameValue(&table.Columns[i], row[i], have[at]) {
				difference.Columns = append(difference.Columns, table.Columns[i].Name)
			}
		}
		if !exists || len(difference.Columns) > 0 {
			found = append(found, difference)
		}
	}
	return found, nil
}

// fetch returns, by the identity of their keys, the target's rows that may be the given ones.
func (s *Sink) fetch(ctx context.Context, v *view, rows []change.Row, key []int) (map[string]change.Row, error) {
	stored, charsets := make(map[string]change.Row, len(rows)), charset.NewLibrary(s.db)
	storedKey, _ := v.table.Positions(v.table.Key)
	for some := range slices.Chunk(rows, maxStatementKeys) {
		scope := &change.Scope{Columns: v.table.Key}
		for _, row := range some {
			scope.Values = append(scope.Values, row.Pick(key))
		}
		scanner, err := scan.New(ctx, s.db, charsets, scan.Query{Table: v.table, Scope: scope})
		for chunk := (scan.Chunk{}); err == nil && !chunk.Last; {
			chunk, err = scanner.Next(ctx)
			for _, row := range v.living(chunk.Rows) {
				stored[row.Pick(storedKey).Identity()] = row
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return stored, nil
}

func sameValue(column *change.Column, want, have change.Value) bool {
	if want.Kind == change.Null || have.Kind == change.Null {
		return want == have
	}
	return want.Data == have.Data || column.Class() == change.JSON && sameJSON(parseJSON(want.Data), parseJSON(have.Data))
}

// parseJSON keeps numbers as text. What is not JSON comes back as bytes, which equal nothing.
func parseJSON(text string) (document any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	if decoder.UseNumber(); decoder.Decode(&document) != nil || decoder.More() {
		return []byte(text)
	}
	return document
}

// sameJSON compares numbers by value, as a DECIMAL within a document becomes a double on the target.
func sameJSON(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, sameJSON)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameJSON)
	case json.Number:
		b, _ := b.(json.Number)
		left, leftOK := new(big.Rat).SetString(a.String())
		right, rightOK := new(big.Rat).SetString(b.String())
		return leftOK && rightOK && left.Cmp(right) == 0
	case []byte:
		return false
	}
	return a == b
}

// Keys implements sink.Comparer.
func (s *Sink) Keys(ctx context.Context, route sink.Route, table *change.Table) iter.Seq2[[]change.Row, error] {
	return s.KeysWithin(ctx, route, table, checksum.Span{})
}

// KeysWithin implements sink.SpanComparer.
func (s *Sink) KeysWithin(ctx context.Context, route sink.Route, table *change.Table, span checksum.Span) iter.Seq2[[]change.Row, error] {
	return func(yield func([]change.Row, error) bool) {
		if err := s.keysWithin(ctx, route, table, span, func(keys []change.Row) bool { return yield(keys, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

func (s *Sink) keysWithin(ctx context.Context, route sink.Route, table *change.Table, span checksum.Span, visit func([]change.Row) bool) error {
	v, err := s.viewOf(ctx, route, table, table.Key)
	if err != nil || v == nil {
		return err
	}
	charsets := charset.NewLibrary(s.db)
	scanner, err := scan.New(ctx, s.db, charsets, scan.Query{Table: v.table, After: span.After})
	for more := true; more && err == nil; {
		var chunk scan.Chunk
		if chunk, err = scanner.Next(ctx); err != nil || len(chunk.Rows) == 0 {
			break
		}
		span.After = chunk.Rows[len(chunk.Rows)-1][:len(table.Key)]
		if more, err = s.holdsAny(ctx, v.table, span); !more && err == nil && span.Through != nil {
			chunk.Rows, err = s.upTo(ctx, charsets, v.table, chunk.Rows, span.Through)
		}
		keys := v.living(chunk.Rows)
		for i := range keys {
			keys[i] = keys[i][:len(table.Key)]
		}
		more = err == nil && visit(keys) && more && !chunk.Last
	}
	return err
}

func (s *Sink) holdsAny(ctx context.Context, table *change.Table, span checksum.Span) (holds bool, err error) {
	within, err := span.Condition(table)
	if err == nil {
		err = s.db.QueryRowContext(ctx, fmt.Sprintf("/* binwake */ SELECT EXISTS(SELECT 1 FROM %s WHERE %s)", sqltext.Table(table.Name), within)).Scan(&holds)
	}
	return holds, err
}

// upTo drops the rows that follow a key. Only the server knows the collation's order, so it lists them.
func (s *Sink) upTo(ctx context.Context, charsets *charset.Library, table *change.Table, rows []change.Row, key change.Row) ([]change.Row, error) {
	beyond := map[string]bool{}
	scanner, err := scan.New(ctx, s.db, charsets, scan.Query{Table: table, After: key})
	for chunk := (scan.Chunk{}); err == nil && !chunk.Last && len(beyond) < len(rows); {
		chunk, err = scanner.Next(ctx)
		for _, row := range chunk.Rows {
			beyond[row.Identity()] = true
		}
	}
	return slices.DeleteFunc(rows, func(row change.Row) bool { return beyond[row.Identity()] }), err
}

// Checksum implements sink.SpanComparer.
func (s *Sink) Checksum(ctx context.Context, route sink.Route, table *change.Table, span checksum.Span) (string, error) {
	v, err := s.viewOf(ctx, route, table, table.ColumnNames())
	if err != nil || v == nil || len(v.wanted) < len(table.Columns) {
		return "", err
	}
	for i, wanted := range v.wanted {
		// The same bytes are other text in another character set, and the same ordinal another label.
		if have := &v.table.Columns[i]; have.Class() != wanted.Class() || have.Charset != wanted.Charset || !slices.Equal(have.Members, wanted.Members) {
			return "", nil
		}
	}
	v.table.Columns = v.table.Columns[:len(v.wanted)]
	return checksum.Of(ctx, s.db, v.table, span, v.alive)
}

// Owns implements sink.SpanComparer.
func (s *Sink) Owns(ctx context.Context, route sink.Route) (bool, error) {
	b, _, _, err := readBook(ctx, s.db, routeID(route))
	if dbconn.IsMissing(err) {
		err = nil
	}
	return s.cfg.Owns(b.Created), err
}
