package sqlsink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/sink"
)

// writePlain is writeCurrent for a plain topic. No source can be read again for a record that was passed over, so
// one gives way only to a later one that is written, and that sets all of its columns.
func (r *Run) writePlain(ctx context.Context, records []*sink.Record) error {
	for _, round := range rounds(records) {
		if err := r.settleParked(ctx, round); err != nil {
			return err
		}
		for len(round) > 0 {
			before := len(r.rejected)
			if err := r.writeCurrent(ctx, round); err != nil {
				return err
			}
			round = r.passedOverFor(r.rejected[before:], round)
		}
	}
	return nil
}

// passedOverFor returns the records of a round that gave way to some which were then refused.
func (r *Run) passedOverFor(refused []sink.Record, round []*sink.Record) (earlier []*sink.Record) {
	byKey := make(map[string]sink.Record, len(refused))
	for _, record := range refused {
		byKey[identity(&record)] = record
	}
	for _, record := range round {
		switch last, found := byKey[identity(record)]; {
		case !found || lacksKey(record) || record.Raw == last.Raw:
		case errors.Is(last.Err, ErrBadRecord): // it has the same fields
			r.reject(record, last.Err)
		default:
			earlier = append(earlier, record)
		}
	}
	return earlier
}

// settleParked writes or rejects the blocked records that a round would replace without setting their columns.
func (r *Run) settleParked(ctx context.Context, round []*sink.Record) error {
	if !r.State.Waiting {
		return nil
	}
	next := make(map[string]*sink.Record, len(round))
	for _, record := range round {
		next[identity(record)] = record
	}
	for after := []byte{}; ; {
		slice, err := r.readParked(ctx, after, sliceRows)
		if err != nil || len(slice.records) == 0 {
			return err
		}
		after = slice.hashes[slice.records[len(slice.records)-1]]
		due := slices.DeleteFunc(slice.records, func(waiting *sink.Record) bool {
			later := next[identity(waiting)]
			return later == nil || !WritesRow(later) || sameFields(waiting, later)
		})
		blocked, err := r.writeParked(ctx, due)
		if err != nil {
			return err
		}
		for _, record := range blocked {
			r.reject(record, errBlocked)
		}
	}
}

// rounds divides a plain topic's records so that those of one key in a round all have the same fields. A record
// leaves the columns that it lacks as they are, so merging it with others would make the row depend on the batches.
func rounds(records []*sink.Record) (all [][]*sink.Record) {
	type placed struct {
		record *sink.Record
		round  int
	}
	last := make(map[string]placed, len(records))
	for _, record := range records {
		key := identity(record)
		earlier := last[key]
		round := earlier.round
		if before := earlier.record; before != nil && (before.Op != record.Op || !sameFields(before, record)) {
			round++
		}
		if round == len(all) {
			all = append(all, nil)
		}
		all[round] = append(all[round], record)
		last[key] = placed{record, round}
	}
	return all
}

// NoColumnFor refuses a plain topic's record. No definition says that others have that member too, so they go on.
func NoColumnFor(member string) error {
	return fmt.Errorf("%w: the target has no column %s", ErrBadRecord, member)
}
