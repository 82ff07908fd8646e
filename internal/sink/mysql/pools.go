package mysql

import (
	"database/sql"

	"github.com/binwake/binwake/internal/mysql/dbconn"
)

// pools is the connections of one process to one target, however many tables it serves. They are kept
// apart by how long they wait for a lock, so that those which wait leave enough for the rest.
type pools struct {
	// pool is for all work that the others are not for.
	pool *sql.DB
	// hurried is for batches under sink.Hurry. Their caller runs a few at once, and more only while tables are stuck.
	hurried *sql.DB
	// glances is for status. A request on it may hold several statements.
	glances *sql.DB
}

func openPools(server dbconn.Server) pools {
	const idle = 16
	open := func(server dbconn.Server, size int, lockWaits string) *sql.DB {
		// A function that is killed does not close its connection, whose locks then last until wait_timeout.
		pool := server.Open("SET foreign_key_checks = 0, wait_timeout = 30, autocommit = 1, " + lockWaits)
		pool.SetMaxOpenConns(size)
		pool.SetMaxIdleConns(idle)
		return pool
	}
	const shortest = "lock_wait_timeout = 1, innodb_lock_wait_timeout = 1"
	batching := server
	batching.MultiStatements = true
	return pools{
		pool:    open(server, 4, "lock_wait_timeout = 30"),
		hurried: open(server, 28, shortest),
		glances: open(batching, 4, shortest),
	}
}

func (p pools) Close() {
	for _, pool := range []*sql.DB{p.pool, p.hurried, p.glances} {
		_ = pool.Close()
	}
}
