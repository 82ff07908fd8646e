// Package scan reads a PostgreSQL table's rows in the server's order of its key.
//
// Its values equal those that the stream gives for the same rows, as both come from package pgtext.
package scan

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/pgtext"
)

// Query says which rows to read.
type Query struct {
	Table *change.Table
	// Only leaves out the tables that inherit from it. A partitioned table has no rows but theirs.
	Only bool
	// Scope, if set, limits the rows.
	Scope *change.Scope
	// Where, if set, is a further condition, in which the table is called t.
	Where string
	// After and Through, if set, are the key before the first row, and that of the last.
	After, Through change.Row
	// Limit and Bytes, if set, end the read after so many rows, or after the row that reaches that size.
	Limit, Bytes int
}

// Rows reads the rows of a query, and reports whether no more follow.
func Rows(ctx context.Context, conn *pgx.Conn, q Query) (rows []change.Row, last bool, err error) {
	sql, parameters, err := Statement(q)
	if err != nil {
		return nil, false, err
	}
	rows, whole, err := Collect(conn.PgConn().ExecParams(ctx, sql, parameters, nil, nil, nil), q.Table, q.Bytes)
	return rows, whole && (q.Limit == 0 || len(rows) < q.Limit), err
}

// Collect reads a result that has a table's columns, and reports whether it has taken all of it.
// If bytes is set, it stops after the row that reaches that size.
func Collect(result *pgconn.ResultReader, table *change.Table, bytes int) (rows []change.Row, whole bool, err error) {
	parsers := make([]pgtext.Parse, len(table.Columns))
	for i := range table.Columns {
		parsers[i] = pgtext.Parser(&table.Columns[i])
	}
	var joined []byte
	size := 0
	for whole = true; result.NextRow(); {
		if bytes > 0 && size >= bytes {
			whole = false
			break
		}
		// One string holds all of a row's texts.
		cells := result.Values()
		joined = joined[:0]
		for _, cell := range cells {
			joined = append(joined, cell...)
		}
		row, err := parseRow(string(joined), cells, parsers)
		if err != nil {
			_, _ = result.Close()
			return nil, false, fmt.Errorf("table %s: %w", table.Name, err)
		}
		size += row.Size()
		rows = append(rows, row)
	}
	_, err = result.Close()
	return slices.Clip(rows), whole, err
}

func parseRow(joined string, cells [][]byte, parsers []pgtext.Parse) (row change.Row, err error) {
	row = make(change.Row, len(cells))
	for i, cell := range cells {
		if cell == nil {
			continue
		}
		row[i], err = parsers[i](joined[:len(cell)])
		if err != nil {
			return nil, err
		}
		joined = joined[len(cell):]
	}
	return row, nil
}
