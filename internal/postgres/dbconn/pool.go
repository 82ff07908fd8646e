package dbconn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/binwake/binwake/internal/dblogin"
)

// Pool is a Querier over some sessions, which it opens as they are needed.
type Pool struct {
	server Server
	pool   *pgxpool.Pool
	// broken is why there is no pool.
	broken error
}

// Open returns a pool of at most so many sessions. It does not connect yet.
func (s Server) Open(sessions int32) *Pool {
	p := &Pool{server: s}
	settings, err := pgxpool.ParseConfig(blank)
	if err != nil {
		p.broken = fmt.Errorf("%s: the environment's PG variables cannot be read; unset them: %w", s.Role, err)
		return p
	}
	settings.MaxConns = sessions
	settings.MaxConnIdleTime = 20 * time.Second
	settings.HealthCheckPeriod = 10 * time.Second
	settings.PingTimeout = dblogin.DialTimeout
	settings.BeforeConnect = p.beforeConnect
	p.pool, p.broken = pgxpool.NewWithConfig(context.Background(), settings)
	return p
}

// beforeConnect finds the login for each new session, so that a rotated secret needs no restart.
func (p *Pool) beforeConnect(ctx context.Context, settings *pgx.ConnConfig) error {
	login, err := p.server.Login(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", p.server.Role, err)
	}
	own, err := p.server.configure(login)
	if err != nil {
		return err
	}
	*settings = *own
	settings.ConnectTimeout = dblogin.DialTimeout
	return nil
}

// Acquire takes a session, which the caller has to release or Discard.
func (p *Pool) Acquire(ctx context.Context) (*pgxpool.Conn, error) {
	conn, err := p.acquire(ctx)
	if IsRefusedLogin(err) && p.server.Database.Secret != "" {
		return p.acquire(ctx) // the secret may have been rotated, and explain has expired it
	}
	return conn, err
}

func (p *Pool) acquire(ctx context.Context) (*pgxpool.Conn, error) {
	if p.broken != nil {
		return nil, p.broken
	}
	conn, err := p.pool.Acquire(ctx)
	if failure, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		tried := failure.Config
		login := dblogin.Login{Host: tried.Host, Port: tried.Port, Database: tried.Database, TLS: tried.TLSConfig}
		return nil, p.server.explain(login, err)
	}
	return conn, err
}

// Discard closes a session instead of returning it to its pool, which ends its transaction and locks.
func Discard(conn *pgxpool.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Conn().Close(ctx)
	conn.Release()
}

// Close waits for the sessions to be released, and closes them.
func (p *Pool) Close() {
	if p.pool != nil {
		p.pool.Close()
	}
}

// Exec implements Querier.
func (p *Pool) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	conn, err := p.Acquire(ctx)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	defer conn.Release()
	return conn.Exec(ctx, sql, args...)
}

// Query implements Querier. The session is released with the last row, or when the rows are closed.
func (p *Pool) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	conn, err := p.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := conn.Query(ctx, sql, args...)
	if err != nil {
		conn.Release()
		return nil, err
	}
	return pooledRows{rows, conn}, nil
}

type pooledRows struct {
	pgx.Rows
	conn *pgxpool.Conn
}

func (r pooledRows) Next() bool {
	if r.Rows.Next() {
		return true
	}
	r.Close()
	return false
}

func (r pooledRows) Close() {
	r.Rows.Close()
	r.conn.Release()
}

// QueryRow implements Querier. The query runs when its row is scanned.
func (p *Pool) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return lazyRow(func(dest ...any) error {
		conn, err := p.Acquire(ctx)
		if err != nil {
			return err
		}
		defer conn.Release()
		return conn.QueryRow(ctx, sql, args...).Scan(dest...)
	})
}

type lazyRow func(dest ...any) error

func (r lazyRow) Scan(dest ...any) error { return r(dest...) }
