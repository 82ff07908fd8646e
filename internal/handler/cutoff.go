package handler

import (
	"context"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/format/native"
	"github.com/binwake/binwake/internal/sink"
)

// A record from before the cutoff may hold what has been hidden since. The sink still gets it, so that
// it finds no gap, but without its values: the resync that follows the cutoff brings the rows.

// withhold takes the values out of a record.
func (d *decoder) withhold(ctx context.Context, record *sink.Record) error {
	if record.Marker != nil {
		record.Marker = withoutRows(*record.Marker)
		return nil
	}
	if record.Op != change.Delete || record.Err != nil || len(record.Key.Values) == 0 {
		record.Entry = format.Entry{Table: record.Table, Stamp: record.Stamp, Op: change.Withheld}
		record.Err = nil
		return nil
	}
	// No resync brings a delete. A sink may keep the record for later, so that too is cut down to the key.
	raw := *record.Raw
	raw.Value = native.DeleteOf(raw.Key, &record.Entry, time.UnixMilli(raw.Timestamp))
	records, err := d.decode(ctx, nil, &raw)
	if err == nil {
		*record = records[0]
	}
	return err
}

// withoutRows turns a mark or a sweep into one around no rows. It would otherwise take the withheld ones for stale.
func withoutRows(marker change.Marker) *change.Marker {
	if marker.Action == change.Mark || marker.Action == change.Sweep {
		marker.Scope = change.NoRows(marker.Table)
		marker.Orders, marker.Pending = nil, nil
	}
	return &marker
}
