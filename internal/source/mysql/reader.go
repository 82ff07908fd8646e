package mysql

import (
	"context"
	"database/sql"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/mysql/charset"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/mysql/scan"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/source"
)

// reader reads rows through one pool of connections.
type reader struct {
	db       *sql.DB
	charsets *charset.Library
}

// Scan implements source.Reader.
func (r reader) Scan(ctx context.Context, query source.Query) (source.Scanner, error) {
	return r.scan(ctx, query, "")
}

// scan also takes the cure for a user who may not read the table, if that is known.
func (r reader) scan(ctx context.Context, query source.Query, grant string) (source.Scanner, error) {
	// A locking read sees rows as they are committed. A table without a key has to be seen at one moment.
	locking := query.Locking && len(query.Table.Key) > 0
	rows, err := scan.New(ctx, r.db, r.charsets, scan.Query{
		Table: query.Table, Scope: query.Scope, After: query.After, Locking: locking,
	})
	if err != nil {
		return nil, explainRead(err, grant)
	}
	return scanner{rows, grant}, nil
}

type scanner struct {
	*scan.Scanner
	grant string
}

func (s scanner) Next(ctx context.Context) (source.Chunk, error) {
	chunk, err := s.Scanner.Next(ctx)
	return source.Chunk(chunk), explainRead(err, s.grant)
}

// explainRead marks the errors of a SELECT that DDL has overtaken, and gives a cure to one that was denied.
func explainRead(err error, grant string) error {
	if dbconn.IsMissing(err) || dbconn.Is(err, dbconn.ErrUnknownColumn) {
		return source.Mark(err, source.ErrChanged)
	}
	if dbconn.IsDenied(err) && grant != "" {
		return problem.Wrap("", err, grant)
	}
	return dbconn.Scrub(err)
}

// Estimate implements source.Reader.
func (r reader) Estimate(ctx context.Context, name change.Name) (rows int64) {
	const query = "SELECT table_rows FROM information_schema.tables WHERE table_schema = ? AND table_name = ?"
	conn, err := r.db.Conn(ctx)
	if err != nil {
		return 0
	}
	defer conn.Close()
	// MySQL 8 would answer with a count that is up to a day old. Other servers take this for a comment.
	_, _ = conn.ExecContext(ctx, "/*!80003 SET SESSION information_schema_stats_expiry = 0 */")
	_ = conn.QueryRowContext(ctx, query, name.Database, name.Table).Scan(&rows)
	return rows
}
