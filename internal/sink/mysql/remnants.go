package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/catalog"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/dbconn"
	"github.com/binwake/binwake/internal/ddl"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sqltext"
)

// A target may have more than its sink gave it: what the source had earlier, or what came with a dump.

// dropChecks drops the target's copies of the checks that the source no longer enforces. Its own checks stay.
func (r *run) dropChecks(ctx context.Context, server *catalog.Server, have *change.Table, e evolution) error {
	verb := "DROP CHECK "
	if server.MariaDB {
		verb = "DROP CONSTRAINT "
	}
	var clauses []string
	for _, check := range have.Checks {
		name := check.Name
		if number, generated := strings.CutPrefix(name, ddl.CheckPrefix(r.target)); generated {
			name = ddl.CheckPrefix(r.batch.Table) + number
		}
		isGone := func(was change.Check) bool {
			stays := slices.ContainsFunc(e.to.Checks, func(now change.Check) bool { return now.Digest == was.Digest && !now.Idle })
			return !was.Idle && !stays && (was.Digest == check.Digest || change.SameName(was.Name, name))
		}
		if slices.ContainsFunc(e.from.Checks, isGone) {
			clauses = append(clauses, verb+sqltext.Ident(check.Name))
		}
	}
	return r.alter(ctx, clauses, false)
}

// noteOldValues has the table read again if it has one of the source's new columns already, with
// other values than the source filled it with.
func (r *run) noteOldValues(ctx context.Context, have *change.Table, marker *change.Marker) error {
	if r.book.Definition == nil || r.book.Dropped || bringsEveryRow(marker) {
		return nil
	}
	for i := range marker.Table.Columns {
		c := &marker.Table.Columns[i]
		h := have.Column(c.Name)
		// A column that took a renamed one's name is not the one that the target has under it.
		old := change.OldName(marker.Renamed, c.Name)
		if h == nil || old != c.Name || r.book.Definition.Column(old) != nil {
			continue
		}
		if filled, err := r.isFilled(ctx, h, c); err != nil {
			return err
		} else if !filled {
			r.needRefill(marker, "the target had the new column "+c.Name+" already, with other values")
		}
	}
	return nil
}

// isFilled reports whether a short search shows that every row has what the source filled a new column with.
func (r *run) isFilled(ctx context.Context, target, source *change.Column) (bool, error) {
	const seconds = 5
	filling, known := source.Filling()
	same, err := holds(target, source, filling)
	if !known || err != nil {
		return false, nil //nolint:nilerr // a default that cannot be written is not known
	}
	// Each server reads its own way of limiting the time as a hint, and the other's as a comment.
	others, err := dbconn.Texts(ctx, r.conn, fmt.Sprintf("/*M! SET STATEMENT max_statement_time=%d FOR */ SELECT /*+ MAX_EXECUTION_TIME(%[1]d000) */ 1 FROM %s WHERE NOT (%s) LIMIT 1",
		seconds, sqltext.Table(r.target), same))
	if isRefusal(err) {
		return false, nil
	}
	return len(others) == 0, err
}

// needRefill has the table read again by itself, unless that follows the marker anyway.
func (r *run) needRefill(marker *change.Marker, reason string) {
	if !bringsEveryRow(marker) {
		r.book.Diverge(sink.Drift{Kind: problem.StaleValues, Reason: reason, Through: marker.Version, Unfilled: true})
	}
}
