package mysql

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/mysql/sqltext"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// nextID finds the counter in SHOW CREATE TABLE, which has none while it is 1. The information schema may show a day-old one.
var nextID = regexp.MustCompile(`(?m)^\)[^'\n]* AUTO_INCREMENT=(\d+)`)

func (s *session) Counters(ctx context.Context) ([]sqlsink.Counter, error) {
	have, err := s.readTable(ctx, s.target)
	if have == nil {
		return nil, err
	}
	at := slices.IndexFunc(have.Columns, func(c change.Column) bool { return c.Native.AutoIncrement && c.Type == change.Integer })
	if at < 0 {
		return nil, nil
	}
	shown, err := dbconn.Texts(ctx, s.db, "SHOW CREATE TABLE "+sqltext.Table(s.target))
	if len(shown) == 0 {
		return nil, err
	}
	c := sqlsink.Counter{Column: have.Columns[at].Name, Next: 1, Max: sqlsink.MaxID(&have.Columns[at])}
	if match := nextID.FindStringSubmatch(shown[0][1]); match != nil {
		c.Next, _ = strconv.ParseUint(match[1], 10, 64) // the server has printed it
	}
	c.Statement = func(next uint64) string { return setCounter(s.target, next) }
	c.Move = s.moveCounter
	return []sqlsink.Counter{c}, nil
}

// setCounter never gives a row's id out again: the server takes the next free one if that is higher.
func setCounter(table change.Name, next uint64) string {
	return fmt.Sprintf("ALTER TABLE %s AUTO_INCREMENT = %d", sqltext.Table(table), next)
}

// moveCounter gives up soon, since all of the table's readers queue behind an ALTER that waits.
func (s *session) moveCounter(ctx context.Context, next uint64) error {
	if err := s.exec(ctx, "SET @binwake_wait = @@lock_wait_timeout, lock_wait_timeout = 1"); err != nil {
		return err
	}
	err := s.exec(ctx, "/* binwake */ "+setCounter(s.target, next))
	if isRefusal(err) {
		err = nil
	}
	return cmp.Or(s.exec(ctx, "SET lock_wait_timeout = @binwake_wait"), err)
}

// deniesAlters reports whether the user lacks the ALTER privilege on a database. The server checks that before it finds
// the table missing, so nothing is changed.
func (d *dialect) deniesAlters(ctx context.Context, database string) bool {
	_, err := d.pool.ExecContext(ctx, setCounter(change.Name{Database: database, Table: "_binwake_" + rand.Text()}, 1))
	return dbconn.IsDenied(err)
}
