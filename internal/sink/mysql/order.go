package mysql

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
)

// sortForIndex puts changes to distinct keys in about the order of the target's index, in which
// InnoDB takes them faster. Any order gives the same rows, but only the source's lets a unique
// value pass from one row to another without a conflict. So a route that has met one keeps that order.
func (r *run) sortForIndex(records []*sink.Record) {
	if _, contested := r.contested.Load(r.id); contested || r.exclusive {
		return
	}
	type placed struct {
		place  uint64
		at     int
		record *sink.Record
	}
	all := make([]placed, len(records))
	for i, record := range records {
		all[i] = placed{placeOf(record.Key.Values[0]), i, record}
	}
	slices.SortFunc(all, func(a, b placed) int {
		if a.place == b.place {
			return a.at - b.at
		}
		return cmp.Compare(a.place, b.place)
	})
	for i := range all {
		records[i] = all[i].record
	}
}

// placeOf is a key's first value if that is a natural number, or else its first bytes.
func placeOf(v change.Value) uint64 {
	if v.Kind == change.Number {
		n, _ := strconv.ParseUint(v.Data, 10, 64)
		return n
	}
	var first [8]byte
	copy(first[:], v.Data)
	return binary.BigEndian.Uint64(first[:])
}
