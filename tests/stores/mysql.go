package stores

import (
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
func Query(t testing.TB, db *sql.DB, statement string) (rows []Row) {
	t.Helper()
	result, err := db.QueryContext(t.Context(), statement)
	rig.Must(t, err)
	defer result.Close()
	names, err := result.Columns()
	rig.Must(t, err)
	for result.Next() {
		cells, into, r := make([]sql.NullString, len(names)), make([]any, len(names)), Row{}
		for i := range cells {
			into[i] = &cells[i]
		}
		rig.Must(t, result.Scan(into...))
		for i, cell := range cells {
			if cell.Valid {
				r[names[i]] = cell.String
			}
		}
		rows = append(rows, r)
	}
	rig.Must(t, result.Err())
	return rows
}
