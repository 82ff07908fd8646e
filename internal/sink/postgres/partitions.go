package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/problem"
)

// attachment is what the target's table is a partition of.
type attachment struct {
	parent string
	// copied says that a route copies the whole, so the partition is a copy of one that the source has detached.
	copied bool
}

// attachment returns nil if the table is no partition.
func (s *session) attachment(ctx context.Context) (*attachment, error) {
	const query = `SELECT inhparent::regclass::text, nspname || '.' || root.relname
		FROM pg_class c JOIN pg_inherits ON inhrelid = c.oid JOIN pg_class root ON root.oid = pg_partition_root(c.oid)
			JOIN pg_namespace n ON n.oid = root.relnamespace
		WHERE c.oid = to_regclass($1) AND c.relispartition`
	var a attachment
	var root string
	err := s.db.QueryRow(ctx, query, sqltext.Table(s.target)).Scan(&a.parent, &root)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	a.copied, err = s.exists(ctx, routesTable+" WHERE target = "+sqltext.String(root))
	return &a, err
}

// readDetached is readTable, which under `follow` first makes a table of a partition that the source has made one of.
func (s *session) readDetached(ctx context.Context) (*change.Table, error) {
	if have, err := s.readTable(ctx); have != nil || err != nil {
		return have, err
	}
	a, err := s.attachment(ctx)
	if a == nil || err != nil {
		return nil, err
	}
	statement := "ALTER TABLE " + a.parent + " DETACH PARTITION " + sqltext.Table(s.target)
	if !a.copied || s.cfg.SchemaEvolution != config.EvolveFollow {
		return nil, problem.New(problem.MissingTable, "it is a partition of "+a.parent+" on the target",
			"on the target: "+statement).Or("name another table in the sink's targets")
	}
	if err := s.ddl(ctx, statement); err != nil {
		return nil, err
	}
	return s.readTable(ctx)
}

// addDefaultPartition gives a place to all rows that have none, since markers do not describe partitions.
func (s *session) addDefaultPartition(ctx context.Context, failure noPartitionError) error {
	partition := change.Name{Database: failure.table.Database, Table: derivedName(failure.table.Table, "default")}
	statement := "CREATE TABLE " + sqltext.Table(partition) + " PARTITION OF " + sqltext.Table(failure.table) + " DEFAULT"
	reason := "table " + failure.table.String() + " has no partition for a row"
	if s.cfg.SchemaEvolution != config.EvolveFollow {
		return problem.New("", reason, "on the target: "+statement).Or("add the partition there")
	}
	if err := s.ddl(ctx, statement); !isRefusal(err) {
		return err
	}
	return problem.New("", reason, "add the partition on the target")
}
