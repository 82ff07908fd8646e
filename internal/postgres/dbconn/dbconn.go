// Package dbconn opens connections to PostgreSQL.
//
// Every session that it opens prints and reads values in one way, whatever the defaults of the server, the
// database and the role are, and finds no name outside pg_catalog unless it is qualified. No error that it
// returns or scrubs shows a password or a row's value.
package dbconn

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/dblogin"
	"github.com/binwake/binwake/internal/postgres/sqltext"
)

// pinned are the settings of every session. A server that is too old for one goes without it.
var pinned = map[string]string{
	"DateStyle":          "ISO, YMD",
	"IntervalStyle":      "postgres",
	"TimeZone":           "UTC",
	"extra_float_digits": "3",
	"bytea_output":       "hex",
	"lc_monetary":        "C",
	"xmloption":          "content",
	"array_nulls":        "on",
	"search_path":        "",
	// A policy then fails a statement, where it would silently leave rows out.
	"row_security":                        "off",
	"standard_conforming_strings":         "on",
	"quote_all_identifiers":               "off",
	"default_transaction_isolation":       "read committed",
	"statement_timeout":                   "0",
	"transaction_timeout":                 "0",
	"idle_in_transaction_session_timeout": "0",
	"idle_session_timeout":                "0",
	"client_min_messages":                 "error",
	"jit":                                 "off",
}

// Querier is a pool, a connection or a transaction.
type Querier interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// Server is one configured server.
type Server struct {
	// Role names the server in errors: "source" or "sink dev".
	Role     string
	Database config.Database
	// Settings are further settings of each session. They win over the pinned ones.
	Settings map[string]string
	// Setup, if set, is a statement that each session runs after its settings.
	Setup string
	// Dialer, if set, stands in for the network.
	Dialer dblogin.Dialer
	// Check, if set, may refuse a new session.
	Check func(context.Context, *pgconn.PgConn) error
}

// Connect opens a session.
func (s Server) Connect(ctx context.Context) (*pgx.Conn, error) { return s.open(ctx, false) }

// ConnectForReplication opens a session that takes the commands of logical replication, and simple queries.
func (s Server) ConnectForReplication(ctx context.Context) (*pgconn.PgConn, error) {
	conn, err := s.open(ctx, true)
	if err != nil {
		return nil, err
	}
	return conn.PgConn(), nil
}

func (s Server) open(ctx context.Context, replication bool) (*pgx.Conn, error) {
	conn, err := s.logIn(ctx, replication)
	if IsRefusedLogin(err) && s.Database.Secret != "" {
		return s.logIn(ctx, replication) // the secret may have been rotated, and explain has expired it
	}
	return conn, err
}

func (s Server) logIn(ctx context.Context, replication bool) (*pgx.Conn, error) {
	login, err := s.Login(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Role, err)
	}
	settings, err := s.configure(login)
	if err != nil {
		return nil, err
	}
	if replication {
		settings.RuntimeParams["replication"] = "database"
	}
	ctx, cancel := context.WithTimeout(ctx, dblogin.DialTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, settings)
	if err != nil {
		return nil, s.explain(login, err)
	}
	return conn, nil
}

// blank overrides what pgx would take from libpq's variables and files, which are no part of the configuration.
const blank = "host=localhost port=5432 user=none password=none sslmode=disable sslrootcert='' sslcertmode=allow " +
	"sslnegotiation=postgres target_session_attrs=any channel_binding=prefer require_auth='' connect_timeout=0"

func (s Server) configure(login dblogin.Login) (*pgx.ConnConfig, error) {
	settings, err := pgx.ParseConfig(blank)
	if err != nil {
		return nil, fmt.Errorf("%s: the environment's PG variables cannot be read; unset them: %w", s.Role, err)
	}
	settings.Host = login.Host
	settings.Port = login.Port
	settings.User = login.User
	settings.Password = string(login.Password)
	settings.Database = login.Database
	settings.TLSConfig = login.TLS
	settings.RuntimeParams = map[string]string{"application_name": "binwake", "client_encoding": "UTF8"}
	// The dialer resolves the name.
	settings.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	settings.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return dblogin.Dial(ctx, s.Dialer, s.Database, login)
	}
	settings.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		if err := conn.Exec(ctx, s.setup()).Close(); err != nil || s.Check == nil {
			return err
		}
		return s.Check(ctx, conn)
	}
	return settings, nil
}

// setup is a statement, as a proxy may refuse settings that come with the login.
func (s Server) setup() string {
	all := maps.Clone(pinned)
	maps.Copy(all, s.Settings)
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		pairs = append(pairs, "("+sqltext.String(name)+","+sqltext.String(all[name])+")")
	}
	return "SELECT pg_catalog.set_config(name, value, false) FROM (VALUES " + strings.Join(pairs, ",") +
		") s (name, value) WHERE pg_catalog.current_setting(name, true) IS NOT NULL;" + s.Setup
}

// Each runs a query and calls visit after scanning each row into dest.
func Each(ctx context.Context, db Querier, query string, args, dest []any, visit func() error) error {
	rows, err := db.Query(ctx, query, args...)
	if err != nil {
		return err
	}
	_, err = pgx.ForEachRow(rows, dest, visit)
	return err
}
