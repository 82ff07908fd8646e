package postgres

import (
	"context"
	"fmt"

	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// parkedIn is the route's parked rows of a version.
func (s *session) parkedIn(version int64) string {
	if version == sqlsink.AnyVersion {
		return fmt.Sprintf("%s WHERE id = %d", parkedTable, s.run.ID)
	}
	return fmt.Sprintf("%s WHERE id = %d AND version = %d", parkedTable, s.run.ID, version)
}

// ofVersion selects the parked rows of the route $1 and the version $2.
const ofVersion = parkedTable + " WHERE id = $1 AND version = $2"

func (s *session) Park(ctx context.Context, version int64, rows []sqlsink.ParkedRow) error {
	const statement = "INSERT INTO " + parkedTable + ` SELECT $1::int8, $2::int8, unnest($3::bytea[]),
			unnest($4::int4[]), unnest($5::int8[]), unnest($6::int4[]), unnest($7::int8[]),
			unnest($8::bytea[]), unnest($9::bytea[])
		ON CONFLICT (id, version, key_hash) DO UPDATE SET part = excluded.part, record_offset = excluded.record_offset,
			entry = excluded.entry, record_time = excluded.record_time, record_key = excluded.record_key,
			record_value = excluded.record_value`
	for len(rows) > 0 {
		var hashes, keys, values [][]byte
		var partitions, entries []int32
		var offsets, times []int64
		for size := 0; len(rows) > 0 && size < maxStatementBytes; rows = rows[1:] {
			raw := rows[0].Raw
			hashes = append(hashes, rows[0].Hash)
			partitions = append(partitions, raw.Partition)
			offsets = append(offsets, raw.Offset)
			entries = append(entries, int32(rows[0].Index))
			times = append(times, raw.Timestamp)
			keys = append(keys, raw.Key)
			values = append(values, raw.Value)
			size += len(raw.Key) + len(raw.Value)
		}
		err := s.exec(ctx, statement, s.run.ID, version, hashes, partitions, offsets, entries, times, keys, values)
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) Unpark(ctx context.Context, version int64, hashes [][]byte) error {
	return s.exec(ctx, "DELETE FROM "+ofVersion+" AND key_hash = ANY ($3)", s.run.ID, version, hashes)
}

func (s *session) ReadParked(
	ctx context.Context, version int64, after []byte, limit int, visit func(sqlsink.ParkedRow),
) error {
	const query = `SELECT key_hash, entry, part, record_offset, record_time, record_key, record_value
		FROM ` + ofVersion + " AND key_hash > $3 ORDER BY key_hash LIMIT $4"
	var row sqlsink.ParkedRow
	var raw event.Record
	columns := []any{&row.Hash, &row.Index, &raw.Partition, &raw.Offset, &raw.Timestamp, &raw.Key, &raw.Value}
	return dbconn.Each(ctx, s.db, query, []any{unprepared, s.run.ID, version, after, limit}, columns, func() error {
		row.Raw = new(raw)
		visit(row)
		return nil
	})
}

func (s *session) HasParked(ctx context.Context, version int64) (bool, error) {
	return s.exists(ctx, s.parkedIn(version))
}

func (s *session) CarryParked(ctx context.Context, from, to int64) (int64, error) {
	return s.affected(ctx, "UPDATE "+parkedTable+` p SET version = $3 WHERE id = $1 AND version = $2 AND NOT EXISTS (
		SELECT FROM `+parkedTable+" WHERE id = $1 AND version = $3 AND key_hash = p.key_hash)", s.run.ID, from, to)
}

func (s *session) DeleteParked(ctx context.Context, version int64) error {
	return s.exec(ctx, "DELETE FROM "+s.parkedIn(version))
}

// CountParked takes one statement, since a batch may have parked rows after the state was read.
func (s *session) CountParked(ctx context.Context, version int64) (count sqlsink.ParkedCount, err error) {
	const query = `SELECT count(*) FILTER (WHERE version > $2), count(*) FILTER (WHERE version <= $2),
		EXISTS (SELECT FROM ` + routesTable + " WHERE id = $1 AND " + sqlsink.IsDraining + `),
		ARRAY(SELECT substr(record_key, 1, 200) FROM ` + parkedTable + ` WHERE id = $1 AND version <= $2 LIMIT 5)
		FROM ` + parkedTable + " WHERE id = $1"
	var keys [][]byte
	err = s.db.QueryRow(ctx, query, s.run.ID, version).Scan(&count.Ahead, &count.Current, &count.Draining, &keys)
	if err != nil || count.Draining {
		return count, err
	}
	for _, key := range keys {
		count.Keys = append(count.Keys, string(key))
	}
	return count, nil
}
