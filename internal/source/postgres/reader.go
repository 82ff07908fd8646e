package postgres

import (
	"context"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/catalog"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/source"
)

// read asks the catalog, and about the configured publication.
func (c *client) read(ctx context.Context, choice catalog.Choice) (map[change.Name]catalog.Entry, error) {
	if c.version.Load() == 0 {
		if _, err := c.describe(ctx); err != nil {
			return nil, err
		}
	}
	choice.Publication = c.settings.Publication
	choice.Version = int(c.version.Load())
	return catalog.Read(ctx, c.db, choice)
}

// entry reads one table, and waits if it is locked.
func (c *client) entry(ctx context.Context, name change.Name) (catalog.Entry, error) {
	for {
		entries, err := c.read(ctx, catalog.Choice{Names: []change.Name{name}})
		if !isLocked(err) {
			return entries[name], explain(err)
		}
	}
}

// Table implements source.Reader. A captured table whose changes are not all published is unreadable.
func (c *client) Table(ctx context.Context, name change.Name) (*change.Table, error) {
	entry, err := c.entry(ctx, name)
	if err != nil || entry.Gap == catalog.NoGap || !c.shared.Captures(name) {
		return entry.Table, err
	}
	gap, err := c.explainGap(ctx, entry)
	if err != nil {
		return nil, err
	}
	return nil, source.Mark(gap, source.ErrUnreadable)
}

// Estimate implements source.Reader.
func (c *client) Estimate(ctx context.Context, name change.Name) (rows int64) {
	_ = c.db.QueryRow(ctx, `/* binwake */ SELECT coalesce(sum(greatest(reltuples, 0)), 0)::int8 FROM pg_class
		WHERE relkind = 'r'
			AND oid IN (SELECT to_regclass($1) UNION ALL SELECT relid FROM pg_partition_tree(to_regclass($1)))`,
		sqltext.Table(name)).Scan(&rows)
	return rows
}
