package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

func (d *dialect) Routes(ctx context.Context) ([]sqlsink.StoredRoute, error) {
	rows, err := d.pool.Query(ctx, "SELECT id, consumer_group, target FROM "+routesTable)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowToStructByPos[sqlsink.StoredRoute])
}

func (s *session) Load(ctx context.Context) (sqlsink.Stored, error) {
	stored, err := load(ctx, s.db, []*sqlsink.Run{s.run})
	return stored[0], err
}

func (d *dialect) LoadAll(ctx context.Context, runs []*sqlsink.Run) ([]sqlsink.Stored, error) {
	return load(ctx, d.glances, runs)
}

// loadQuery gets three kinds of row, all of one instant: the routes' states, their cursors, and their targets' writers.
const loadQuery = `SELECT 'state', id, state, target, 0, 0::int8, 0::int8, 0::int8, 0::int8
		FROM ` + routesTable + ` WHERE id = ANY ($1)
	UNION ALL SELECT 'cursor', id, '', '', part, next_offset, sequence, version, newest
		FROM ` + partitionsTable + ` WHERE id = ANY ($1)
	UNION ALL SELECT 'peer', id, convert_to(consumer_group, 'UTF8'), target,
		(` + sqlsink.IsDropped + `)::int, (` + sqlsink.IsTracked + `)::int, (` + sqlsink.IsOwner + `)::int,
		(` + sqlsink.HasShard + `)::int, 0
		FROM ` + routesTable + ` WHERE target = ANY ($2) AND id <> $3 AND ` + sqlsink.HasRole

func load(ctx context.Context, db dbconn.Querier, runs []*sqlsink.Run) ([]sqlsink.Stored, error) {
	loaded := sqlsink.NewLoaded(runs)
	var ids []uint64
	var targets []string
	for _, run := range runs {
		ids = append(ids, run.ID)
		targets = append(targets, run.Target.String())
	}
	// A single route is no peer of its own, so the server need not search its state.
	var alone uint64
	if len(runs) == 1 {
		alone = ids[0]
	}
	err := dbconn.Each(ctx, db, loadQuery, []any{ids, targets, alone}, loaded.Columns(), loaded.Add)
	return loaded.Stored(), err
}

func (s *session) PeerState(ctx context.Context, id uint64) (state []byte, err error) {
	err = s.db.QueryRow(ctx, "SELECT state FROM "+routesTable+" WHERE id = $1", id).Scan(&state)
	return state, err
}

func (s *session) SaveState(ctx context.Context, target string, state []byte) error {
	_, err := s.db.Exec(ctx, "INSERT INTO "+routesTable+` VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (id) DO UPDATE SET target = excluded.target, state = excluded.state`,
		s.run.ID, s.run.Route.Group, s.run.Route.Topic, target, state)
	return err
}

func (s *session) SaveCursors(ctx context.Context, cursors map[int32]sink.Cursor) error {
	var partitions []int32
	var next, sequence, version, newest []int64
	for partition, c := range cursors {
		partitions = append(partitions, partition)
		next = append(next, c.Next)
		sequence = append(sequence, c.Sequence)
		version = append(version, c.Version)
		newest = append(newest, c.Timestamp)
	}
	_, err := s.db.Exec(ctx, "INSERT INTO "+partitionsTable+`
		SELECT $1::int8, unnest($2::int4[]), unnest($3::int8[]), unnest($4::int8[]), unnest($5::int8[]), unnest($6::int8[])
		ON CONFLICT (id, part) DO UPDATE SET next_offset = excluded.next_offset, sequence = excluded.sequence,
			version = excluded.version, newest = excluded.newest`, s.run.ID, partitions, next, sequence, version, newest)
	return err
}

func (s *session) DeleteState(ctx context.Context) error {
	return s.exec(ctx, "DELETE FROM "+routesTable+" WHERE id = $1", s.run.ID)
}

func (s *session) ClearStream(ctx context.Context) error {
	for _, table := range []string{partitionsTable, markersTable, parkedTable, seenTable} {
		if err := s.exec(ctx, "DELETE FROM "+table+" WHERE id = $1", s.run.ID); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) DemoteOwners(ctx context.Context) error {
	return s.exec(ctx, "UPDATE "+routesTable+" SET state = decode(replace(encode(state, 'escape'), $1, $2), 'escape')"+
		" WHERE target = $3", sink.StoredOwner, sink.StoredAuthor, s.target.String())
}

func (s *session) RetireStatement(writer sink.Group) string {
	return "DELETE FROM " + routesTable + " WHERE target = " + sqltext.String(s.target.String()) +
		" AND consumer_group ~ " + sqltext.String(writer.SameSourcePattern())
}

const insertMarker = "INSERT INTO " + markersTable + " VALUES ($1, $2, $3) ON CONFLICT (id, version) DO "

func (s *session) PutMarker(ctx context.Context, version int64, marker []byte) error {
	return s.exec(ctx, insertMarker+"UPDATE SET marker = excluded.marker", s.run.ID, version, marker)
}

func (s *session) PutPlaceholder(ctx context.Context, version int64, marker []byte) error {
	return s.exec(ctx, insertMarker+"NOTHING", s.run.ID, version, marker)
}

func (s *session) NextMarker(ctx context.Context) (marker []byte, err error) {
	query := "SELECT marker FROM " + markersTable + " WHERE id = $1 ORDER BY version LIMIT 1"
	err = s.db.QueryRow(ctx, query, s.run.ID).Scan(&marker)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return marker, err
}

func (s *session) DeleteMarker(ctx context.Context, version int64) error {
	return s.exec(ctx, "DELETE FROM "+markersTable+" WHERE id = $1 AND version = $2", s.run.ID, version)
}
