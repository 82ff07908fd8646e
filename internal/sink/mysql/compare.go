package mysql

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/mysql/charset"
	"github.com/binwake/binwake/internal/mysql/checksum"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/mysql/scan"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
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
	// reached is a condition for the rows to fetch.
	reached string
}

// viewOf leaves out the columns that the target lacks. It is nil if the target lacks the table or its key.
func (s *session) viewOf(ctx context.Context, source *change.Table, columns []string) (*view, error) {
	have, err := s.readTable(ctx, s.target)
	if err != nil || have == nil || s.cfg.History && s.wrongMode(have) != nil {
		return nil, err
	}
	if _, keyed := caseless.Positions(have, source.Key); !keyed {
		return nil, nil
	}
	v := &view{table: &change.Table{Name: s.target, Key: source.Key}, alive: s.alive(have), reached: s.ifCurrent("TRUE")}
	for _, name := range columns {
		if column := caseless.Column(have, name); column != nil {
			v.table.Columns = append(v.table.Columns, *column)
			v.wanted = append(v.wanted, caseless.Column(source, name))
		}
	}
	if column := caseless.Column(have, sqlsink.DeletedColumn); column != nil && s.cfg.Deletes == config.DeletesSoft {
		v.table.Columns = append(v.table.Columns, *column)
	}
	return v, nil
}

// viewWithin is viewOf for the rows within a reach, whose condition it also returns.
func (s *Sink) viewWithin(
	ctx context.Context, route sink.Route, source *change.Table, columns []string, reach sink.Reach,
) (*view, string, error) {
	run, err := s.Look(ctx, route)
	if err != nil {
		return nil, "", err
	}
	session := s.dialect.newSession(run)
	v, err := session.viewOf(ctx, source, columns)
	if v == nil {
		return nil, "", err
	}
	return v, session.ifCurrent(session.claimedBy(v.table, source.Key, run.Within(reach))), nil
}

// living returns the rows that are not soft-deleted, with their values in the form of the source's types.
func (v *view) living(rows []change.Row) []change.Row {
	n := len(v.wanted)
	rows = slices.DeleteFunc(rows, func(row change.Row) bool {
		return len(row) > n && (row[n].Data == "1" || strings.EqualFold(row[n].Data, "true"))
	})
	for i, wanted := range v.wanted {
		if !v.table.Columns[i].SameType(wanted) {
			for _, row := range rows {
				row[i] = narrowToSource(wanted, row[i])
			}
		}
	}
	return rows
}

// Compare implements sink.Comparer.
func (s *Sink) Compare(ctx context.Context, route sink.Route, table *change.Table, rows []change.Row) ([]sink.Difference, error) {
	found, err := s.dialect.newSession(s.NewRun(route)).Compare(ctx, table, rows)
	return found, explainRead(err)
}

// explainRead marks the errors of a SELECT that DDL has overtaken, and takes values out of the others.
func explainRead(err error) error {
	if dbconn.IsMissing(err) || dbconn.Is(err, dbconn.ErrUnknownColumn) {
		return fmt.Errorf("%w: %w", sink.ErrChanged, err)
	}
	return dbconn.Scrub(err)
}

func (s *session) Compare(ctx context.Context, table *change.Table, rows []change.Row) ([]sink.Difference, error) {
	key, _ := caseless.Positions(table, table.Key)
	v, err := s.viewOf(ctx, table, table.ColumnNames())
	if err != nil {
		return nil, err
	}
	found := make([]sink.Difference, len(rows))
	places := make(map[string][]int, len(rows))
	for i, row := range rows {
		found[i].Key = row.Pick(key)
		identity := found[i].Key.Identity()
		places[identity] = append(places[identity], i)
	}
	equal := make([]bool, len(rows))
	if v != nil {
		positions, _ := caseless.Positions(v.table, table.ColumnNames())
		err = v.fetch(ctx, s.db, rows, key, func(identity string, have change.Row) {
			for _, i := range places[identity] {
				found[i].Columns = differingColumns(table, rows[i], have, positions)
				equal[i] = len(found[i].Columns) == 0
			}
		})
	}
	if err != nil {
		return nil, err
	}
	var differences []sink.Difference
	for i := range found {
		if !equal[i] {
			differences = append(differences, found[i])
		}
	}
	return differences, nil
}

// differingColumns compares a source's row with the target's, which has its columns at some positions.
func differingColumns(table *change.Table, want, have change.Row, positions []int) (names []string) {
	for i := range want {
		if at := positions[i]; at < 0 || !sameValue(&table.Columns[i], want[i], have[at]) {
			names = append(names, table.Columns[i].Name)
		}
	}
	return names
}

// maxFetchKeys keeps a list of keys within what the range optimizer will take on.
const maxFetchKeys = 500

// fetch visits the target's rows that may be the given ones, with the identity of their keys. It holds
// one chunk at a time, since they can be far larger than the given ones.
func (v *view) fetch(
	ctx context.Context, db dbconn.Querier, rows []change.Row, key []int, visit func(identity string, row change.Row),
) error {
	charsets := charset.NewLibrary(db)
	storedKey, _ := caseless.Positions(v.table, v.table.Key)
	for some := range slices.Chunk(rows, maxFetchKeys) {
		scope := &change.Scope{Columns: v.table.Key}
		for _, row := range some {
			if tuple := v.asStored(storedKey, row.Pick(key)); tuple != nil {
				scope.Values = append(scope.Values, tuple)
			}
		}
		if len(scope.Values) == 0 {
			continue
		}
		scanner, err := scan.New(ctx, db, charsets, scan.Query{Table: v.table, Scope: scope, Where: v.reached})
		for chunk := (scan.Chunk{}); err == nil && !chunk.Last; {
			chunk, err = scanner.Next(ctx)
			for _, row := range v.living(chunk.Rows) {
				visit(row.Pick(storedKey).Identity(), row)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// asStored gives another engine's key the form that the columns at some positions hold. It is nil if they cannot,
// as the server would refuse to search for it.
func (v *view) asStored(positions []int, key change.Row) change.Row {
	for i, at := range positions {
		if !isForeign(v.wanted[at]) {
			continue
		}
		stored, err := fromForeign(&v.table.Columns[at], v.wanted[at], key[i])
		if err != nil || stored.Kind == change.NonFinite {
			return nil
		}
		key[i] = stored
	}
	return key
}

// Among implements sink.Comparer.
func (s *Sink) Among(
	ctx context.Context, route sink.Route, table *change.Table, reach sink.Reach, keys []change.Row,
) ([]change.Row, error) {
	v, reached, err := s.viewWithin(ctx, route, table, table.Key, reach)
	if v == nil {
		return nil, explainRead(err)
	}
	positions, _ := caseless.Positions(v.table, table.Key)
	v.reached = reached
	stored := make(map[string]bool, len(keys))
	err = v.fetch(ctx, s.dialect.pool, keys, positions, func(identity string, _ change.Row) { stored[identity] = true })
	missing := func(key change.Row) bool { return !stored[key.Identity()] }
	return slices.DeleteFunc(slices.Clone(keys), missing), explainRead(err)
}

// Keys implements sink.Comparer. It has no cursor, as KeysWithin serves to go on from a key.
func (s *Sink) Keys(
	ctx context.Context, route sink.Route, table *change.Table, reach sink.Reach, _ string,
) iter.Seq2[sink.KeyPage, error] {
	return s.KeysWithin(ctx, route, table, reach, change.Span{})
}

// KeysWithin implements sink.SpanComparer.
func (s *Sink) KeysWithin(
	ctx context.Context, route sink.Route, table *change.Table, reach sink.Reach, span change.Span,
) iter.Seq2[sink.KeyPage, error] {
	return func(yield func(sink.KeyPage, error) bool) {
		v, reached, err := s.viewWithin(ctx, route, table, table.Key, reach)
		if v != nil {
			visit := func(keys []change.Row) bool { return yield(sink.KeyPage{Keys: keys}, nil) }
			err = v.keys(ctx, s.dialect.pool, span, reached, visit)
		}
		if err != nil {
			yield(sink.KeyPage{}, explainRead(err))
		}
	}
}

// keys visits the keys of a span's rows that meet a condition.
func (v *view) keys(
	ctx context.Context, db dbconn.Querier, span change.Span, condition string, visit func([]change.Row) bool,
) error {
	within, err := checksum.Condition(v.table, span)
	if err != nil {
		return err
	}
	scanner, err := scan.New(ctx, db, charset.NewLibrary(db), scan.Query{Table: v.table, Where: within + " AND " + condition})
	if err != nil {
		return err
	}
	for {
		chunk, err := scanner.Next(ctx)
		if err != nil {
			return err
		}
		keys := v.living(chunk.Rows)
		for i := range keys {
			keys[i] = keys[i][:len(v.table.Key)]
		}
		if !visit(keys) || chunk.Last {
			return nil
		}
	}
}

// Checksum implements sink.SpanComparer.
func (s *Sink) Checksum(
	ctx context.Context, route sink.Route, table *change.Table, reach sink.Reach, span change.Span,
) (string, error) {
	v, reached, err := s.viewWithin(ctx, route, table, table.ColumnNames(), reach)
	if v == nil || len(v.wanted) < len(table.Columns) {
		return "", explainRead(err)
	}
	for i, wanted := range v.wanted {
		// The same bytes are other text in another character set, and the same ordinal another label.
		have := &v.table.Columns[i]
		sameType := have.Type == wanted.Type && have.Native.Charset == wanted.Native.Charset
		if !sameType || !slices.Equal(have.Members, wanted.Members) {
			return "", nil
		}
	}
	v.table.Columns = v.table.Columns[:len(v.wanted)]
	sum, err := checksum.Of(ctx, s.dialect.pool, v.table, span, v.alive+" AND "+reached)
	return sum, explainRead(err)
}

// Engine implements sink.SpanComparer.
func (*Sink) Engine() change.Engine { return change.MySQL }
