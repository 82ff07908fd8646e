package sqlsink

import (
	"fmt"

	"github.com/binwake/binwake/internal/sink"
)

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
