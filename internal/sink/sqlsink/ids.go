package sqlsink

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/sink"
)

// Under `owns_rows: false` the target's next id would be the source's next one too, and the source's insert would
// then be held. So the sink moves the table's counter up to a range of ids that the source is not likely to reach.

// Counter is the AUTO_INCREMENT, identity or sequence that numbers a column of the target's table upwards.
type Counter struct {
	Column string
	// Next is the id that it gives next, or the one before that. Max is the highest that it can give.
	Next, Max uint64
	// Denied says that the sink's user is known to lack the privilege to move it.
	Denied bool
	// Statement is the SQL with which a person makes an id the next.
	Statement func(next uint64) string
	// Move makes an id the next, unless the counter is further. It waits for no lock for long.
	Move func(ctx context.Context, next uint64) error
}

// ownIDs is the first of the target's own ids, or 0 if the type has too few to spare any. About a quarter of a signed
// type is left, but for the widest, whose ids stay within what a double holds exactly.
func (c *Counter) ownIDs() uint64 {
	switch {
	case c.Max >= math.MaxInt64:
		return 1_000_000_000_000_000
	case c.Max >= math.MaxInt32:
		return 1_500_000_000
	case c.Max >= 1<<23-1:
		return 6_000_000
	case c.Max >= math.MaxInt16:
		return 24_000
	}
	return 0
}

// MaxID is the highest value of an integer column.
func MaxID(c *change.Column) uint64 {
	highest := uint64(math.MaxUint64) >> (64 - c.Bits)
	if c.Unsigned {
		return highest
	}
	return highest >> 1
}

func (r *Run) isGuest() bool { return r.Config.OwnsRows != nil && !*r.Config.OwnsRows }

// idsTrust is how long a look at a table's counter holds. Someone may truncate the table, and MySQL 5.7 forgets
// the counter when it restarts.
const idsTrust = time.Minute

// reserveIDsIfDue is reserveIDs for a batch.
func (r *Run) reserveIDsIfDue(ctx context.Context) error {
	if !r.isGuest() {
		return nil
	}
	if looked, ok := r.sink.reserved.Load(r.ID); ok && time.Since(looked.(time.Time)) < idsTrust {
		return nil
	}
	return r.reserveIDs(ctx)
}

// reserveIDs moves the counters that are below their range. The rows do not wait for that, as an insert that meets
// one of the target's own is held anyway.
func (r *Run) reserveIDs(ctx context.Context) error {
	if !r.isGuest() || r.Config.SchemaEvolution == config.EvolveNone || r.State.Role == sink.NoRole {
		return nil
	}
	counters, err := r.session.Counters(ctx)
	for i := 0; err == nil && i < len(counters); i++ {
		if c := &counters[i]; c.Next < c.ownIDs() && !c.Denied {
			if err := r.RequireAllLocks(); err != nil {
				return err
			}
			err = c.Move(ctx, c.ownIDs())
		}
	}
	if fault := r.sink.faultOf(err); err != nil && fault != Denied && fault != Locked && fault != Missing {
		return err
	}
	r.sink.reserved.Store(r.ID, time.Now())
	return nil
}

// ExamineIDs warns of the tables in which the target's own inserts will take the source's ids. The table has to exist.
// The function denied is for a dialect that needs another request to tell Counter.Denied.
func (s *Sink) ExamineIDs(
	ctx context.Context, route sink.Route, source *change.Table, denied func() bool,
) (found []sink.Finding, _ error) {
	r := s.NewRun(route)
	if !r.isGuest() {
		return nil, nil
	}
	counters, err := r.session.Counters(ctx)
	if err != nil {
		return nil, err
	}
	for _, c := range counters {
		warn := func(why, cure string) {
			reason := "table %s: the target's own rows and the source's will meet in column %s, as %s"
			found = append(found, Warning(fmt.Sprintf(reason, r.Target, c.Column, why), cure))
		}
		const widen = "give the column a wider type on the target, or give the target's own rows their ids by hand"
		switch first := c.ownIDs(); {
		case first == 0:
			warn("its type has too few ids to set some apart", widen)
		case c.Next >= first:
			reached, err := r.hasWrittenFrom(ctx, source, c.Column, first)
			if err != nil {
				return nil, err
			}
			if reached {
				warn(fmt.Sprint("the source has reached the ids from ", first, ", which are set apart for the target"), widen)
			}
		case r.Config.SchemaEvolution == config.EvolveNone:
			warn("schema_evolution is none, so the sink does not move its counter", "on the target: "+c.Statement(first))
		case c.Denied || denied():
			warn("the sink's user may not move its counter", "on the target: "+c.Statement(first))
		}
	}
	return found, nil
}

// hasWrittenFrom reports whether the source's key is a column, in which the sink has written some id or a higher one.
func (r *Run) hasWrittenFrom(ctx context.Context, source *change.Table, column string, id uint64) (bool, error) {
	table, err := r.session.ReadTable(ctx, source)
	isIt := func(name string) bool { return table.ColumnName(name) == column }
	if err != nil || !table.Keyed || len(source.Key) > 1 || !slices.ContainsFunc(source.Key, isIt) {
		return false, err
	}
	written, err := table.Any(ctx, Filter{
		Span:      change.Span{After: change.Row{change.NumberValue(strconv.FormatUint(id-1, 10))}},
		Claimants: Claimants{Only: true, Writers: []uint64{r.WriterID()}},
	})
	if r.sink.faultOf(err) == Missing { // no run has made room for claims yet
		return false, nil
	}
	return written, err
}
