package stores

import (
	"context"
	"database/sql"
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/tests/compare"
	"github.com/binwake/binwake/tests/rig"
)

// MySQL is a sink under `follow` on the shared target.
var MySQL = Kind{
	Name: "mysql", Read: readMySQL,
	Address: func(t testing.TB) string { return rig.Target(t).Address },
	Settings: func(address string) string {
		return "type: mysql, schema_evolution: follow, url: 'mysql://root@" + address + "'"
	},
}

func readMySQL(t testing.TB, table change.Name) []Row {
	return Query(t, rig.Target(t).DB, "SELECT * FROM "+compare.Quote(table.Database)+"."+compare.Quote(table.Table))
}

// Query returns the rows of a statement.
func Query(t testing.TB, db *sql.DB, statement string) []Row {
	t.Helper()
	rows, err := TryQuery(t.Context(), db, statement)
	rig.Must(t, err)
	return rows
}

// TryQuery is Query for a statement that may fail.
func TryQuery(ctx context.Context, db *sql.DB, statement string) (rows []Row, _ error) {
	result, err := db.QueryContext(ctx, statement)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	names, err := result.Columns()
	if err != nil {
		return nil, err
	}
	for result.Next() {
		cells, into, r := make([]sql.NullString, len(names)), make([]any, len(names)), Row{}
		for i := range cells {
			into[i] = &cells[i]
		}
		if err := result.Scan(into...); err != nil {
			return nil, err
		}
		for i, cell := range cells {
			if cell.Valid {
				r[names[i]] = cell.String
			}
		}
		rows = append(rows, r)
	}
	return rows, result.Err()
}
