package template

import (
	"context"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/source"
)

// hasSource is false where another tool captures, and binwake only applies its records.
func hasSource(cfg *config.Config) bool { return len(cfg.Source.Tables) > 0 }

// Includes reports whether a table is part of the pipeline.
func Includes(cfg *config.Config, table change.Name) bool {
	return cfg.Source.Captures(table) || !hasSource(cfg) && cfg.Applied(table)
}

// Patterns are those that select the pipeline's tables.
func Patterns(cfg *config.Config) (patterns []string) {
	if hasSource(cfg) {
		return cfg.Source.Tables
	}
	for _, name := range cfg.SinkNames() {
		patterns = append(patterns, cfg.Sinks[name].Tables...)
	}
	return patterns
}

// Named returns the tables that are named exactly, and whether that is all of the patterns.
func Named(patterns []string) (tables []Table, all bool) {
	for _, pattern := range patterns {
		if name, ok := config.ExactTable(pattern); ok {
			tables = append(tables, Table{Name: name})
		}
	}
	return tables, len(tables) == len(patterns)
}

// FromSource lists the source's tables.
func FromSource(ctx context.Context, cfg *config.Config) (tables []Table, err error) {
	if !hasSource(cfg) {
		return nil, &config.Error{Message: "there is no source to ask for the tables; list them under each sink's tables or topics"}
	}
	from := source.Open(&cfg.Source)
	defer from.Close()
	names, err := from.Tables(ctx)
	for _, name := range names {
		tables = append(tables, Table{Name: name})
	}
	return tables, err
}
