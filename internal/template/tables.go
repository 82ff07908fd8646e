package template

import (
	"context"
	"strings"

	"github.com/binwake/binwake/internal/catalog"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/dbconn"
)

// Named returns the tables that are named exactly, and whether that is all of the patterns.
func Named(patterns []string) (tables []Table, all bool) {
	for _, pattern := range patterns {
		if database, table, ok := strings.Cut(pattern, "."); ok && !strings.Contains(pattern, "*") {
			tables = append(tables, Table{Name: change.Name{Database: database, Table: table}})
		}
	}
	return tables, len(tables) == len(patterns)
}

// FromSource lists the source's tables.
func FromSource(ctx context.Context, cfg *config.Config) (tables []Table, err error) {
	db := dbconn.Server{Role: "source", Database: cfg.Source.Database}.Open()
	defer db.Close()
	server, err := catalog.Describe(ctx, db)
	if err != nil {
		return nil, err
	}
	names, err := server.Tables(ctx, db)
	for _, name := range names {
		tables = append(tables, Table{Name: name})
	}
	return tables, err
}
