package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/catalog"
	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/postgres/pgtext"
	"github.com/binwake/binwake/internal/postgres/scan"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/source"
)

// A chunk starts small, as rows may be huge, and grows towards these sizes.
const (
	firstChunkRows = 64
	maxChunkRows   = 8192
	chunkBytes     = 2 << 20
	maxChunkBytes  = 4 * chunkBytes
)

// scanner implements source.Scanner. Each chunk has a transaction of its own, but a table
// without a key is one cursor in one transaction.
type scanner struct {
	db    *dbconn.Pool
	query scan.Query
	// physical is empty if the definition is a published one.
	physical *catalog.Physical
	conn     *pgxpool.Conn // nil between transactions
}

// Scan implements source.Reader.
func (c *client) Scan(_ context.Context, query source.Query) (source.Scanner, error) {
	return &scanner{
		db: c.db, physical: catalog.Describe(query.Table),
		query: scan.Query{
			Table: query.Table, Scope: query.Scope, After: query.After, Limit: firstChunkRows, Bytes: maxChunkBytes,
		},
	}, nil
}

// Scan implements source.Reader.
func (s *session) Scan(ctx context.Context, query source.Query) (source.Scanner, error) {
	plain, err := s.client.Scan(ctx, query)
	if err == nil && query.Scope == nil && len(query.After) == 0 {
		plain = &joiningScanner{Scanner: plain, session: s, table: query.Table}
	}
	return patientScanner{plain}, err
}

// patientScanner gives the stream time to bring the change that a read has met, which ends the read.
// Capture would otherwise take the new definition by itself, and not know what was renamed.
type patientScanner struct{ source.Scanner }

func (p patientScanner) Next(ctx context.Context) (source.Chunk, error) {
	chunk, err := p.Scanner.Next(ctx)
	if errors.Is(err, source.ErrChanged) {
		_ = pause(ctx, 2*maxPollInterval)
	}
	return chunk, err
}

// Next implements source.Scanner.
func (s *scanner) Next(ctx context.Context) (source.Chunk, error) {
	chunk, err := s.next(ctx)
	if err == nil && (chunk.Last || len(s.query.Table.Key) > 0) {
		_, err = s.conn.Exec(ctx, "COMMIT")
		s.conn.Release()
		s.conn = nil
	}
	if err == nil && slices.ContainsFunc(chunk.Rows, s.hasNewLabel) {
		err = errOtherDefinition
	}
	if err != nil {
		s.Close()
		return source.Chunk{}, explainRead(err, s.query.Table.Name)
	}
	size := 1
	for _, row := range chunk.Rows {
		size += row.Size()
	}
	s.query.Limit = max(1, min(8*s.query.Limit, maxChunkRows, len(chunk.Rows)*chunkBytes/size))
	return chunk, nil
}

func (s *scanner) next(ctx context.Context) (chunk source.Chunk, err error) {
	table := s.query.Table
	if s.conn == nil {
		if err := s.begin(ctx); err != nil {
			return chunk, err
		}
	}
	if len(table.Key) == 0 {
		fetch := fmt.Sprintf("FETCH %d FROM binwake", s.query.Limit)
		chunk.Rows, _, err = scan.Collect(s.conn.Conn().PgConn().ExecParams(ctx, fetch, nil, nil, nil, nil), table, 0)
		chunk.Last = len(chunk.Rows) < s.query.Limit
		return chunk, err
	}
	chunk.Rows, chunk.Last, err = scan.Rows(ctx, s.conn.Conn(), s.query)
	if len(chunk.Rows) > 0 {
		key, _ := table.Positions(table.Key)
		s.query.After = chunk.Rows[len(chunk.Rows)-1].Pick(key)
	}
	return chunk, err
}

// begin locks the table as any SELECT does, but before the snapshot is taken: to a snapshot from
// before a rewrite, the table is empty.
func (s *scanner) begin(ctx context.Context) (err error) {
	s.conn, err = s.db.Acquire(ctx)
	if err != nil {
		return err
	}
	name := sqltext.Table(s.query.Table.Name)
	_, err = s.conn.Exec(ctx, "/* binwake */ BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; "+
		"SET LOCAL lock_timeout = '20s'; LOCK TABLE "+name+" IN ACCESS SHARE MODE")
	if err == nil {
		err = s.checkColumns(ctx, name)
	}
	if err != nil || len(s.query.Table.Key) > 0 {
		return err
	}
	whole := s.query
	whole.Limit = 0
	sql, parameters, err := scan.Statement(whole)
	if err != nil {
		return err
	}
	declare := "DECLARE binwake NO SCROLL CURSOR FOR " + sql
	_, err = s.conn.Conn().PgConn().ExecParams(ctx, declare, parameters, nil, nil, nil).Close()
	return err
}

var errOtherDefinition = errors.New("it has another definition than is known")

// checkColumns makes sure that each name means the column that it did. A hidden one may have taken another's.
func (s *scanner) checkColumns(ctx context.Context, name string) error {
	var oid uint32
	var column string
	var is catalog.Attribute
	table, was := s.query.Table, s.physical.Columns
	count, same := 0, true
	err := dbconn.Each(ctx, s.conn, `/* binwake */ SELECT c.oid, relkind <> 'p', attname, attnum, atttypid, atttypmod
		FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
		WHERE c.oid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,
		[]any{name}, []any{&oid, &s.query.Only, &column, &is.Number, &is.Type, &is.Modifier}, func() error {
			same = same && count < min(len(was), len(table.Columns)) && table.Columns[count].Name == column &&
				was[count].Number == is.Number && was[count].Type == is.Type && was[count].Modifier == is.Modifier
			count++
			return nil
		})
	if err == nil && len(was) == len(table.Columns) && (!same || count != len(was) || oid != s.physical.OID) {
		return errOtherDefinition
	}
	return err
}

func (s *scanner) hasNewLabel(row change.Row) bool {
	for i := range row {
		if !pgtext.HasLabels(&s.query.Table.Columns[i], row[i]) {
			return true
		}
	}
	return false
}

// Close implements source.Scanner.
func (s *scanner) Close() {
	if s.conn != nil {
		dbconn.Discard(s.conn)
		s.conn = nil
	}
}

func explainRead(err error, name change.Name) error {
	switch {
	case errors.Is(err, errOtherDefinition), errors.Is(err, pgtext.ErrForm), dbconn.IsMissing(err),
		dbconn.Is(err, dbconn.ErrUnknownColumn, dbconn.ErrUnknownObject):
		return source.Mark(fmt.Errorf("source: table %s: %w", name, err), source.ErrChanged)
	case dbconn.IsDenied(err):
		return problem.Errorf(readingCure, "source: table %s: %w", name, err)
	}
	return explain(err)
}

const readingCure = "give the source's role SELECT on it and USAGE on its schema, and BYPASSRLS if it has row security"
