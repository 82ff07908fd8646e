// Package catalog reads what a PostgreSQL table is.
//
// A partitioned table is one table, and its partitions are none. The connection's search path has
// to be empty, so that every name in a definition has its schema.
package catalog

import (
	"context"
	_ "embed" // tables.sql
	"encoding/json"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/binwake/binwake/internal/change"
)

// Querier is a connection, a transaction or a pool.
type Querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

//go:embed tables.sql
var tablesTemplate string

// A publication can list a whole schema from version 15 on. Before that, its catalog does not exist. A table can leave
// such a schema and come back, which only the row that ties it to the schema shows.
var (
	tablesSQL      = strings.Replace(tablesTemplate, "/* schemaListed */", "NULL", 1)
	tablesSQLSince = strings.Replace(tablesTemplate, "/* schemaListed */", `SELECT concat(s.oid, '.', (
			SELECT d.xmin FROM pg_depend d WHERE classid = 'pg_class'::regclass AND objid = c.oid AND objsubid = 0
				AND refclassid = 'pg_namespace'::regclass))
		FROM pg_publication_namespace s JOIN pg_publication p ON p.oid = s.pnpubid
		WHERE s.pnnspid = c.relnamespace AND p.pubname = $5::text::name`, 1)
)

// Choice says which tables to read: those that any of its lists has.
type Choice struct {
	Names   []change.Name
	Schemas []string
	OIDs    []uint32
	// Publication, if set, is the one whose members the tables should be. Version is then the server's major one.
	Publication string
	Version     int
}

// Entry is one table.
type Entry struct {
	Table *change.Table
	// Physical is what Table.Physical holds.
	Physical *Physical
	// Gap is why the chosen publication does not carry all of its changes.
	Gap Gap
}

// Read returns the chosen tables as they were at one moment.
func Read(ctx context.Context, q Querier, choice Choice) (map[change.Name]Entry, error) {
	var schemas, names []string
	for _, name := range choice.Names {
		schemas = append(schemas, name.Database)
		names = append(names, name.Table)
	}
	sql := tablesSQL
	if choice.Version >= 15 {
		sql = tablesSQLSince
	}
	rows, err := q.Query(ctx, sql, schemas, names, choice.Schemas, choice.OIDs, choice.Publication)
	if err != nil {
		return nil, err
	}
	text, err := pgx.CollectExactlyOneRow(rows, pgx.RowTo[[]byte])
	if err != nil {
		return nil, err
	}
	var shown answer
	if err := json.Unmarshal(text, &shown); err != nil {
		return nil, fmt.Errorf("reading the catalog's answer: %w", err)
	}
	entries := make(map[change.Name]Entry, len(shown.Tables))
	for i := range shown.Tables {
		entry := shown.entry(&shown.Tables[i])
		entries[entry.Table.Name] = entry
	}
	return entries, nil
}

// Table returns a definition, or nil if there is no such table.
func Table(ctx context.Context, q Querier, name change.Name) (*change.Table, error) {
	entries, err := Read(ctx, q, Choice{Names: []change.Name{name}})
	return entries[name].Table, err
}

// Tables returns the definitions of those of the named tables that exist.
func Tables(ctx context.Context, q Querier, names []change.Name) (map[change.Name]*change.Table, error) {
	entries, err := Read(ctx, q, Choice{Names: names})
	tables := make(map[change.Name]*change.Table, len(entries))
	for name, entry := range entries {
		tables[name] = entry.Table
	}
	return tables, err
}

// Names lists the tables outside the server's own schemas, in order.
func Names(ctx context.Context, q Querier) ([]change.Name, error) {
	rows, err := q.Query(ctx, `/* binwake */ SELECT nspname, relname
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE relkind IN ('r', 'p') AND NOT relispartition AND relpersistence <> 't'
		  AND nspname NOT IN ('pg_catalog', 'information_schema')
		ORDER BY 1, 2`)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowToStructByPos[change.Name])
}
