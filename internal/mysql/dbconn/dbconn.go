// Package dbconn opens connections to MySQL and MariaDB.
//
// Every session it opens speaks utf8mb4, is in UTC and has one known SQL mode, whatever the
// server's defaults are. No error that it returns or scrubs shows a password or a row's value.
package dbconn

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/dblogin"
)

// SQL modes for writing. Lax is for the few values and ALTERs that strict mode refuses.
const (
	LaxMode    = "ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO"
	StrictMode = "STRICT_ALL_TABLES," + LaxMode
)

// Querier is a pool or one connection.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Server is one configured server.
type Server struct {
	// Role names the server in errors: "source" or "sink dev".
	Role     string
	Database config.Database
	// Dialer, if set, stands in for the network.
	Dialer func(ctx context.Context, network, address string) (net.Conn, error)
	// MultiStatements lets a request hold several statements, as TextsOfEach needs.
	MultiStatements bool
}

// Open returns a pool whose new sessions also run the given statements. It does not connect yet.
func (s Server) Open(setup ...string) *sql.DB {
	db := sql.OpenDB(connector{s, append([]string{
		// Some errors are told apart by their words, so those have to be English.
		"SET NAMES utf8mb4, lc_messages = 'en_US', time_zone = '+00:00', sql_mode = '" + StrictMode + "', " +
			"sql_quote_show_create = 1, sql_select_limit = 18446744073709551615, sql_safe_updates = 0",
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
	}, setup...)})
	db.SetConnMaxIdleTime(20 * time.Second)
	return db
}

type connector struct {
	server Server
	setup  []string
}

func (connector) Driver() driver.Driver { return &mysql.MySQLDriver{} }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.logIn(ctx)
	if Is(err, ErrAccessDenied) && c.server.Database.Secret != "" {
		return c.logIn(ctx) // the secret may have been rotated, and Explain has expired it
	}
	return conn, err
}

func (c connector) logIn(ctx context.Context) (driver.Conn, error) {
	login, err := c.server.Login(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.server.Role, err)
	}
	conn, err := c.connect(ctx, login)
	if err != nil {
		return nil, c.server.Explain(login, err)
	}
	return conn, nil
}

func (c connector) connect(ctx context.Context, login dblogin.Login) (driver.Conn, error) {
	settings := mysql.NewConfig()
	settings.Net = "tcp"
	settings.Addr = login.Address()
	settings.TLS = login.TLS
	settings.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) { return c.server.Dial(ctx, login) }
	settings.User, settings.Passwd = login.User, string(login.Password)
	settings.InterpolateParams = true // one round trip, and no prepared statement to pin a proxy
	settings.MaxAllowedPacket = 0     // ask the server
	settings.MultiStatements = c.server.MultiStatements
	settings.Logger = &mysql.NopLogger{}
	base, err := mysql.NewConnector(settings)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dblogin.DialTimeout)
	defer cancel()
	conn, err := base.Connect(ctx)
	if err != nil {
		return nil, err
	}
	for _, statement := range c.setup {
		if _, err := conn.(driver.ExecerContext).ExecContext(ctx, statement, nil); err != nil {
			_ = conn.Close()
			return nil, err
		}
	}
	return conn, nil
}

// Discard closes a connection instead of returning it to its pool, which ends its transaction and locks.
func Discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	_ = conn.Close()
}

// Each runs a query and calls visit after scanning each row into dest.
func Each(ctx context.Context, db Querier, query string, dest []any, visit func() error) error {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Texts returns a result as text, for SHOW statements, whose columns differ between versions. NULL is "".
func Texts(ctx context.Context, db Querier, query string, args ...any) ([][]string, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	return texts(rows)
}

// TextsOfEach is Texts for several queries in one request. With an error, it returns the results of those before it.
func TextsOfEach(ctx context.Context, db Querier, queries []string) (results [][][]string, _ error) {
	rows, err := db.QueryContext(ctx, strings.Join(queries, ";"))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for more := true; more; more = rows.NextResultSet() {
		result, err := texts(rows)
		if err != nil {
			return results, err
		}
		results = append(results, result)
	}
	if err := rows.Err(); err != nil || len(results) == len(queries) {
		return results, err
	}
	return nil, fmt.Errorf("the server gave %d results for %d queries", len(results), len(queries))
}

func texts(rows *sql.Rows) ([][]string, error) {
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells, dest := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range cells {
		dest[i] = &cells[i]
	}
	var result [][]string
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return nil, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = cell.String
		}
		result = append(result, row)
	}
	return result, rows.Err()
}
