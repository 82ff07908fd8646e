package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/mysql/sqltext"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// These are sqlsink's conditions, for a state of any format.
const (
	isOwner = "(" + sqlsink.IsOwner + " OR " + isFormat1Owner + ")"
	hasRole = "(" + sqlsink.HasRole + " OR " + isFormat1 + ")"
)

func (d *dialect) Routes(ctx context.Context) (routes []sqlsink.StoredRoute, _ error) {
	var route sqlsink.StoredRoute
	query := "SELECT id, consumer_group, target FROM " + routesTable
	err := dbconn.Each(ctx, d.pool, query, []any{&route.ID, &route.Group, &route.Target}, func() error {
		routes = append(routes, route)
		return nil
	})
	return routes, err
}

// Load gets three kinds of row from one query: the route's state, its cursors, and its peers.
func (s *session) Load(ctx context.Context) (sqlsink.Stored, error) {
	query := fmt.Sprintf(`SELECT state, target, NULL, 0, 0, 0, 0, 0 FROM %s WHERE id = %d
		UNION ALL SELECT NULL, NULL, part, next_offset, sequence, version, newest, 0 FROM %s WHERE id = %[2]d
		UNION ALL SELECT NULL, consumer_group, NULL, id, %[4]s, %[5]s, %[6]s, %[9]s FROM %[1]s
			WHERE target = %[7]s AND id <> %[2]d AND %[8]s`,
		routesTable, s.run.ID, partitionsTable, sqlsink.IsDropped, sqlsink.IsTracked, isOwner, sqltext.String(s.target.String()), hasRole,
		sqlsink.HasShard)
	stored := sqlsink.Stored{Cursors: map[int32]sink.Cursor{}}
	var state []byte
	var name sql.NullString
	var partition sql.Null[int32]
	var n [5]int64
	err := dbconn.Each(ctx, s.db, query, []any{&state, &name, &partition, &n[0], &n[1], &n[2], &n[3], &n[4]}, func() error {
		switch {
		case partition.Valid:
			stored.Cursors[partition.V] = sink.Cursor{Next: n[0], Sequence: n[1], Version: n[2], Timestamp: n[3]}
		case state == nil:
			stored.Peers = append(stored.Peers, sqlsink.Peer{
				Group: sink.ParseGroup(name.String), ID: uint64(n[0]), Dropped: n[1] == 1, Tracked: n[2] == 1, Owner: n[3] == 1,
				Sharded: n[4] == 1,
			})
		default:
			stored.State = state
			stored.Target = name.String
		}
		return nil
	})
	return stored, err
}

func (s *session) PeerState(ctx context.Context, id uint64) (state []byte, err error) {
	err = s.db.QueryRowContext(ctx, "SELECT state FROM "+routesTable+" WHERE id = ?", id).Scan(&state)
	return state, err
}

func (s *session) SaveState(ctx context.Context, target string, state []byte) error {
	return s.exec(ctx, "INSERT INTO "+routesTable+" (id, consumer_group, topic, target, state) VALUES (?, ?, ?, ?, ?)"+
		" ON DUPLICATE KEY UPDATE target = VALUES(target), state = VALUES(state)",
		s.run.ID, s.run.Route.Group, s.run.Route.Topic, target, state)
}

func (s *session) SaveCursors(ctx context.Context, cursors map[int32]sink.Cursor) error {
	statement := []byte("INSERT INTO " + partitionsTable + " VALUES")
	separator := ' '
	for partition, c := range cursors {
		statement = fmt.Appendf(statement, "%c(%d,%d,%d,%d,%d,%d)",
			separator, s.run.ID, partition, c.Next, c.Sequence, c.Version, c.Timestamp)
		separator = ','
	}
	return s.execBytes(ctx, append(statement, " ON DUPLICATE KEY UPDATE next_offset = VALUES(next_offset),"+
		" sequence = VALUES(sequence), version = VALUES(version), newest = VALUES(newest)"...))
}

func (s *session) DeleteState(ctx context.Context) error {
	return s.exec(ctx, "DELETE FROM "+routesTable+" WHERE id = ?", s.run.ID)
}

func (s *session) ClearStream(ctx context.Context) error {
	for _, table := range []string{partitionsTable, markersTable, parkedTable, seenTable} {
		if err := s.exec(ctx, "DELETE FROM "+table+" WHERE id = ?", s.run.ID); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) DemoteOwners(ctx context.Context) error {
	return s.exec(ctx, "UPDATE "+routesTable+" SET state = REPLACE(state, ?, ?) WHERE target = ?",
		sink.StoredOwner, sink.StoredAuthor, s.target.String())
}

func (s *session) RetireStatement(writer sink.Group) string {
	return "DELETE FROM " + routesTable + " WHERE target = " + sqltext.String(s.target.String()) +
		" AND consumer_group REGEXP " + sqltext.String(writer.SameSourcePattern())
}

func (s *session) PutMarker(ctx context.Context, version int64, marker []byte) error {
	return s.exec(ctx, "REPLACE INTO "+markersTable+" VALUES (?, ?, ?)", s.run.ID, version, marker)
}

func (s *session) PutPlaceholder(ctx context.Context, version int64, marker []byte) error {
	return s.exec(ctx, "INSERT IGNORE INTO "+markersTable+" VALUES (?, ?, ?)", s.run.ID, version, marker)
}

func (s *session) NextMarker(ctx context.Context) (marker []byte, err error) {
	query := "SELECT marker FROM " + markersTable + " WHERE id = ? ORDER BY version LIMIT 1"
	err = s.db.QueryRowContext(ctx, query, s.run.ID).Scan(&marker)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return marker, err
}

// DeleteMarker goes by the whole key: a range would also wait for the next row, which may be another table's.
func (s *session) DeleteMarker(ctx context.Context, version int64) error {
	return s.exec(ctx, "DELETE FROM "+markersTable+" WHERE id = ? AND version = ?", s.run.ID, version)
}
