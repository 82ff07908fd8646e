package handler

import (
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/sink"
)

// passOverIfForOthers empties a record of a read that is for other sinks. The sink still gets it, so that it
// finds no gap, and writes nothing to its target for it.
func passOverIfForOthers(record *sink.Record, sinkName string) {
	switch marker := record.Marker; {
	case marker != nil && !marker.Sinks.Include(sinkName):
		record.Marker = &change.Marker{
			Version: marker.Version, Action: change.Cancel, Table: marker.Table,
			Partitions: marker.Partitions, Cascades: marker.Cascades, Repeated: marker.Repeated,
		}
	case !record.Sinks.Include(sinkName):
		record.Entry = format.Entry{Table: record.Table, Stamp: record.Stamp, Op: change.Withheld, Sinks: record.Sinks}
		record.Err = nil
	}
}
