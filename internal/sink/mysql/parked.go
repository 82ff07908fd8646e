package mysql

import (
	"context"
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/mysql/sqltext"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// parkedIn is the condition for the route's parked rows of a version.
func (s *session) parkedIn(version int64) string {
	if version == sqlsink.AnyVersion {
		return fmt.Sprintf(" WHERE id = %d", s.run.ID)
	}
	return fmt.Sprintf(" WHERE id = %d AND version = %d", s.run.ID, version)
}

func (s *session) Park(ctx context.Context, version int64, rows []sqlsink.ParkedRow) error {
	for len(rows) > 0 {
		statement := []byte("REPLACE INTO " + parkedTable + " VALUES")
		separator := ' '
		for ; len(rows) > 0 && len(statement) < maxStatementBytes; rows = rows[1:] {
			raw := rows[0].Raw
			statement = fmt.Appendf(statement, "%c(%d,%d,X'%x',%d,%d,%d,%d,",
				separator, s.run.ID, version, rows[0].Hash, raw.Partition, raw.Offset, rows[0].Index, raw.Timestamp)
			statement = append(appendNullable(statement, raw.Key), ',')
			statement = append(appendNullable(statement, raw.Value), ')')
			separator = ','
		}
		if err := s.execBytes(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func appendNullable(statement, data []byte) []byte {
	if data == nil {
		return append(statement, "NULL"...)
	}
	return sqltext.AppendBytes(statement, string(data))
}

func (s *session) Unpark(ctx context.Context, version int64, hashes [][]byte) error {
	const perStatement = 2000
	for some := range slices.Chunk(hashes, perStatement) {
		statement := []byte("DELETE FROM " + parkedTable + s.parkedIn(version) + " AND key_hash IN ")
		separator := '('
		for _, hash := range some {
			statement = fmt.Appendf(statement, "%cX'%x'", separator, hash)
			separator = ','
		}
		if err := s.execBytes(ctx, append(statement, ')')); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) ReadParked(ctx context.Context, version int64, after []byte, limit int, visit func(sqlsink.ParkedRow)) error {
	query := fmt.Sprintf(`SELECT key_hash, entry, part, record_offset, record_time, record_key, record_value
		FROM %s%s AND key_hash > X'%x' ORDER BY key_hash LIMIT %d`, parkedTable, s.parkedIn(version), after, limit)
	var row sqlsink.ParkedRow
	var raw event.Record
	columns := []any{&row.Hash, &row.Index, &raw.Partition, &raw.Offset, &raw.Timestamp, &raw.Key, &raw.Value}
	return dbconn.Each(ctx, s.db, query, columns, func() error {
		row.Raw = new(raw)
		visit(row)
		return nil
	})
}

func (s *session) HasParked(ctx context.Context, version int64) (bool, error) {
	return s.exists(ctx, parkedTable+s.parkedIn(version))
}

func (s *session) CarryParked(ctx context.Context, from, to int64) (int64, error) {
	return s.affected(ctx, fmt.Sprintf("UPDATE IGNORE %s SET version = %d%s", parkedTable, to, s.parkedIn(from)))
}

func (s *session) DeleteParked(ctx context.Context, version int64) error {
	return s.exec(ctx, "DELETE FROM "+parkedTable+s.parkedIn(version))
}

func (s *session) CountParked(ctx context.Context, version int64) (count sqlsink.ParkedCount, err error) {
	// One statement, since a batch may have parked rows after the state was read.
	query := fmt.Sprintf(`SELECT COUNT(IF(version > %d, 1, NULL)), COUNT(IF(version <= %[1]d, 1, NULL)),
		EXISTS (SELECT 1 FROM %s WHERE id = %d AND %s) FROM %s WHERE id = %[3]d`,
		version, routesTable, s.run.ID, sqlsink.IsDraining, parkedTable)
	err = s.db.QueryRowContext(ctx, query).Scan(&count.Ahead, &count.Current, &count.Draining)
	if err != nil || count.Current == 0 || count.Draining {
		return count, err
	}
	query = "SELECT LEFT(record_key, 200) FROM " + parkedTable + " WHERE id = ? AND version <= ? LIMIT 5"
	keys, err := dbconn.Texts(ctx, s.db, query, s.run.ID, version)
	for _, key := range keys {
		count.Keys = append(count.Keys, key[0])
	}
	return count, err
}
