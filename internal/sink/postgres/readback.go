package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// The server rounds a number or a time to its column without a word, and cuts spaces off a text. So a row is read
// back if one of its columns cannot hold every value of the source's. So is one with a generated column: the target
// computes that only for as long as it gets the source's values.

// miscomputedError rolls back a batch for which the target did not compute the source's values.
type miscomputedError struct{ columns []string }

func (e miscomputedError) Error() string {
	return "the target generates other values than the source has in " + strings.Join(e.columns, ", ")
}

// readBack fails unless the rows that were just written have the records' values in the checked columns.
func (w writer) readBack(ctx context.Context, records []*sink.Record) error {
	if len(w.checked) == 0 {
		return nil
	}
	keys, err := w.keysOf(records)
	if err != nil {
		return err
	}
	columns := make([]change.Column, len(w.checked))
	for i, f := range w.checked {
		columns[i] = *f.target
	}
	condition := "TRUE"
	if w.cfg.History {
		condition = justInserted
	}
	rows, err := w.fetch(ctx, w.table, w.key, keys, columns, condition)
	if err != nil {
		return err
	}
	for i, record := range records {
		if err := w.compareWritten(record, rows[i]); err != nil {
			return err
		}
	}
	return nil
}

// compareWritten is given nil for a row that its key does not find.
func (w writer) compareWritten(record *sink.Record, have change.Row) error {
	var miscomputed []string
	for i, f := range w.checked {
		want, err := f.of(record)
		switch name := f.target.Name; {
		case err != nil:
			return err
		case have == nil && !slices.Contains(w.KeyNames, name), have != nil && f.same(want, have[i]):
		case f.target.Native.Generated != "":
			miscomputed = append(miscomputed, name)
		default:
			return f.errChanged()
		}
	}
	if len(miscomputed) > 0 {
		return miscomputedError{miscomputed}
	}
	return nil
}

// fetch returns some columns of the row of each key, or nil where no row that meets a condition has the key.
func (s *session) fetch(
	ctx context.Context, table *change.Table, m matcher, keys []change.Row, columns []change.Column, condition string,
) ([]change.Row, error) {
	joined, err := m.join(table, keys)
	if err != nil {
		return nil, err
	}
	result := &change.Table{Name: table.Name, Columns: columns}
	query := fmt.Sprintf("/* binwake */ SELECT %s, u.n FROM %s WHERE %s",
		qualified(result.ColumnNames()), joined, condition)
	result.Columns = append(slices.Clip(columns), change.Column{Type: change.Integer})
	found, err := s.read(ctx, result, query, nil)
	rows := make([]change.Row, len(keys))
	for _, row := range found {
		place, _ := strconv.Atoi(row[len(columns)].Data) // the server has counted it
		rows[place-1] = row[:len(columns)]
	}
	return rows, err
}

// stopComputing makes ordinary columns of generated ones, if the sink may.
func (s *session) stopComputing(ctx context.Context, failure miscomputedError) error {
	have, err := s.readTable(ctx)
	if err != nil {
		return err
	}
	var statements []string
	automatic := s.cfg.SchemaEvolution != config.EvolveNone
	cure := ""
	for _, name := range failure.columns {
		if c := have.Column(name); c != nil && c.Native.Generated != "" {
			statements = append(statements, makeOrdinary(s.target, c))
			if !c.Native.Stored { // it has no values to keep
				automatic = false
				cure = ", then " + s.run.ResyncCommand()
			}
		}
	}
	if !automatic && len(statements) > 0 {
		return problem.New(problem.NarrowColumn, failure.Error(), "on the target: "+strings.Join(statements, "; ")+cure)
	}
	return s.ddl(ctx, statements...)
}

// makeOrdinary is the statement that takes a generated column's expression away.
func makeOrdinary(table change.Name, c *change.Column) string {
	name := sqltext.Ident(c.Name)
	if c.Native.Stored {
		return alterColumn(table, c.Name, "DROP EXPRESSION")
	}
	return alterTable(table, "DROP COLUMN "+name+", ADD COLUMN "+name+" "+c.Native.Declared)
}
