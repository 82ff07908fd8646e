package postgres

import (
	"context"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/postgres/sqltext"
)

// The bookkeeping's tables. A claim belongs to a target, and every other row to the route of its id.
// Pipelines of several releases may share them, so no column is ever added or removed.
const (
	routesTable     = config.BookkeepingDatabase + ".routes"
	partitionsTable = config.BookkeepingDatabase + ".partitions"
	markersTable    = config.BookkeepingDatabase + ".markers"
	parkedTable     = config.BookkeepingDatabase + ".parked"
	seenTable       = config.BookkeepingDatabase + ".seen"
	claimsTable     = config.BookkeepingDatabase + ".claims"
)

// bookkeepingSchema is one request, and so one transaction. A cursor is updated with every batch, and the room on
// its page spares the index that.
const bookkeepingSchema = `
CREATE TABLE IF NOT EXISTS ` + partitionsTable + ` (id int8, part int4, next_offset int8 NOT NULL,
	sequence int8 NOT NULL, version int8 NOT NULL, newest int8 NOT NULL, PRIMARY KEY (id, part)) WITH (fillfactor = 50);
CREATE TABLE IF NOT EXISTS ` + markersTable + ` (id int8, version int8, marker bytea NOT NULL,
	PRIMARY KEY (id, version));
CREATE TABLE IF NOT EXISTS ` + parkedTable + ` (id int8, version int8, key_hash bytea, part int4 NOT NULL,
	record_offset int8 NOT NULL, entry int4 NOT NULL, record_time int8 NOT NULL, record_key bytea, record_value bytea,
	PRIMARY KEY (id, version, key_hash));
CREATE TABLE IF NOT EXISTS ` + seenTable + ` (id int8, key_hash bytea, PRIMARY KEY (id, key_hash));
CREATE TABLE IF NOT EXISTS ` + claimsTable + ` (target_id int8, key_hash bytea, writer_id int8 NOT NULL,
	PRIMARY KEY (target_id, key_hash));
CREATE TABLE IF NOT EXISTS ` + routesTable + ` (id int8 PRIMARY KEY, consumer_group text NOT NULL,
	topic text NOT NULL, target text NOT NULL, state bytea NOT NULL);
CREATE INDEX IF NOT EXISTS routes_target ON ` + routesTable + ` (target)`

func (s *session) CreateBookkeeping(ctx context.Context) error {
	return s.serially(ctx, func() error {
		tables := []string{routesTable, partitionsTable, markersTable, parkedTable, seenTable, claimsTable}
		var complete bool
		const query = "SELECT bool_and(to_regclass(name) IS NOT NULL) FROM unnest($1::text[]) name"
		if err := s.db.QueryRow(ctx, query, tables).Scan(&complete); err != nil || complete {
			return err
		}
		if err := s.createSchema(ctx, config.BookkeepingDatabase); err != nil {
			return err
		}
		return s.exec(ctx, bookkeepingSchema)
	})
}

// createSchema looks first, as IF NOT EXISTS needs the privilege even where it does nothing.
func (s *session) createSchema(ctx context.Context, name string) error {
	if found, err := s.exists(ctx, "pg_namespace WHERE nspname = "+sqltext.String(name)); err != nil || found {
		return err
	}
	return s.exec(ctx, "CREATE SCHEMA IF NOT EXISTS "+sqltext.Ident(name))
}
