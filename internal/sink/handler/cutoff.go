package handler

import (
	"context"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/format/native"
	"github.com/binwake/binwake/internal/sink"
)

// A record from before the cutoff may hold what has been hidden since. The sink still gets it, so that
// it finds no gap, but without its values: the resync that follows the cutoff brings the rows.

// withhold takes the values out of a record.
func (d *decoder) withhold(ctx context.Context, record *sink.Record, cutoff change.Cutoff) error {
	if record.Marker != nil {
		record.Marker = withoutHidden(*record.Marker, cutoff.Columns)
		return nil
	}
	if record.Op != change.Delete || record.Err != nil || len(record.Key.Values) == 0 || cutoff.CoversKey(record.Stamp) {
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

// withoutHidden returns a marker from which a new sink makes no hidden column, and prunes no withheld row.
func withoutHidden(marker change.Marker, columns []string) *change.Marker {
	if marker.Action == change.Mark || marker.Action == change.Sweep {
		marker = change.Marker{
			Version: marker.Version, Action: change.Alter, Table: marker.Table,
			Partitions: marker.Partitions, Repeated: marker.Repeated,
		}
	}
	table := marker.Table.Clone()
	hidden := slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return caseless.Contains(table.Key, column) })
	table.Columns = slices.DeleteFunc(table.Columns, func(c change.Column) bool { return caseless.Contains(hidden, c.Name) })
	if len(table.Columns) == 0 {
		return &marker
	}
	table.Detach(caseless.Resolve(marker.Table, hidden))
	marker.Table = table
	isHidden := func(f change.Fill) bool { return caseless.Contains(hidden, f.Column) }
	marker.Filled = slices.DeleteFunc(slices.Clone(marker.Filled), isHidden)
	marker.Renamed = slices.DeleteFunc(slices.Clone(marker.Renamed), func(r change.Rename) bool {
		return caseless.Contains(hidden, r.From) || caseless.Contains(hidden, r.To)
	})
	return &marker
}
