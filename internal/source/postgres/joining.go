package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/catalog"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/source"
)

// Joining a publication does not wait for a table's writers, and what they have written by then is never streamed.
// So the read that follows has to wait for them, or their rows would be in neither.

// joinTime is how long a read waits for them, until it says so and makes room for other tables.
const joinTime = 3 * time.Second

// earlyWritersSQL lists the transactions that write to a table, unless the publication is older than all of them.
// The slot's catalog_xmin passes a transaction only once all that overlapped with it have ended.
const earlyWritersSQL = `/* binwake */ WITH locks AS (SELECT * FROM pg_locks WHERE granted)
	SELECT ARRAY(SELECT DISTINCT own.transactionid::text FROM locks own JOIN locks other USING (virtualtransaction)
		WHERE own.locktype = 'transactionid' AND own.mode = 'ExclusiveLock' AND other.mode = 'RowExclusiveLock'
		  AND other.relation = ANY ($1::oid[])
		  AND other.database = (SELECT oid FROM pg_database WHERE datname = current_database()))
	WHERE EXISTS (SELECT FROM pg_replication_slots s, pg_publication p, LATERAL (
			SELECT p.xmin UNION ALL
			SELECT d.xmin FROM pg_depend d WHERE refclassid = 'pg_publication'::regclass AND refobjid = p.oid) made (xid)
		WHERE s.slot_name = $2::text::name AND p.pubname = $3::text::name
		  AND age(made.xid) BETWEEN 0 AND age(s.catalog_xmin))`

// joiningScanner is a read of a whole table, which may have just joined the publication.
type joiningScanner struct {
	source.Scanner
	session *session
	table   *change.Table
	waited  bool
}

func (j *joiningScanner) Next(ctx context.Context) (source.Chunk, error) {
	if !j.waited {
		if err := j.session.awaitEarlyWriters(ctx, j.table); err != nil {
			return source.Chunk{}, err
		}
		j.waited = true
	}
	return j.Scanner.Next(ctx)
}

func (s *session) awaitEarlyWriters(ctx context.Context, table *change.Table) error {
	physical := catalog.Describe(table)
	oids := []uint32{physical.OID}
	for _, p := range physical.Partitions {
		oids = append(oids, p.OID)
	}
	var open []string
	err := s.db.QueryRow(ctx, earlyWritersSQL, oids, s.settings.Slot.Name, s.settings.Publication).Scan(&open)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	for began := time.Now(); err == nil && len(open) > 0; {
		if time.Since(began) > joinTime {
			return problem.Errorf("wait until it ends, or end it; pg_stat_activity or pg_prepared_xacts has it",
				"source: table %s waits for transaction %s, which may have written to it before it was published",
				table.Name, open[0])
		}
		if err := pause(ctx, retryPause); err != nil {
			return err
		}
		err = s.db.QueryRow(ctx, `/* binwake */ SELECT ARRAY(SELECT transactionid::text FROM pg_locks
			WHERE granted AND mode = 'ExclusiveLock' AND transactionid::text = ANY ($1))`, open).Scan(&open)
	}
	return explain(err)
}
