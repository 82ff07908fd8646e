package sqlsink

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
)

// position is where a record or a marker stands in a table's history. A key keeps its partition for as long
// as a version lasts, so version and offset order all that happens to it.
type position struct {
	// lineage stands for the writer and its stream. Positions of two lineages have no order.
	lineage int64
	version int64
	// offset counts from 1, and is 0 for the version's marker.
	offset int64
	// change is the change.Stamp.Change of the key's last change in the log. After a crash, capture sends
	// the changes that it had not committed again, at new offsets.
	change int64
}

// String has only digits in fixed places, so that it sorts in the same way under any collation. It is stored.
func (p position) String() string {
	return fmt.Sprintf("%012d.%010d.%015d.%015d", p.lineage, p.version, p.offset, p.change)
}

// parsePosition takes any other text for a position of no lineage.
func parsePosition(text string) position {
	var n [4]int64
	parts := strings.Split(text, ".")
	for i := 0; len(parts) == len(n) && i < len(n); i++ {
		n[i], _ = strconv.ParseInt(parts[i], 10, 64)
	}
	return position{n[0], n[1], n[2], n[3]}
}

func (p position) after(o position) bool {
	return p.version > o.version || p.version == o.version && p.offset > o.offset
}

func (r *Run) lineage() int64 {
	const digits = 1e12
	return int64(digest(r.group.Pipeline, r.group.Table, strconv.FormatInt(r.State.Stream, 10)) % digits)
}

// positionOf gives a record without a stamp, such as a tombstone, the present version.
func (r *Run) positionOf(lineage int64, record *sink.Record) position {
	return position{lineage, cmp.Or(record.Stamp.Version, r.State.Version), record.Raw.Offset + 1, record.Stamp.Change}
}

// timeOf is when the source made a change, as nearly as its record says.
func timeOf(record *sink.Record) int64 {
	if record.Time > 0 {
		return record.Time
	}
	return record.Raw.Timestamp
}

func timeText(millis int64) string {
	return time.UnixMilli(millis).UTC().Format("2006-01-02 15:04:05.000")
}

// endingOf is how a marker ends the versions of the rows that it removes.
func (r *Run) endingOf(marker *change.Marker) *Ending {
	at := position{lineage: r.lineage(), version: marker.Version}
	return &Ending{Time: timeText(marker.Time), Position: at.String()}
}

// Precedes is the SQL for the versions that are older than a marker's Ending. A replayed marker must not end the others.
func (e *Ending) Precedes() string {
	return fmt.Sprintf("CASE WHEN %s THEN %s < '%s' ELSE %s <= '%s' END",
		e.sameLineage(), PositionColumn, e.Position, ValidFromColumn, e.Time)
}

func (e *Ending) sameLineage() string {
	lineage, _, _ := strings.Cut(e.Position, ".")
	return PositionColumn + " LIKE '" + lineage + ".%'"
}

// Assignments is the SQL with which a marker's Ending is stored. No version ends before it has begun.
func (e *Ending) Assignments() string {
	return fmt.Sprintf("%s = CASE WHEN %s > '%s' THEN %[2]s ELSE '%[3]s' END, %s = '%s'",
		ValidToColumn, ValidFromColumn, e.Time, PositionColumn, e.Position)
}

// findReached is for a route that starts from the first marker that it finds, as in a replay. If the table has a
// record of some version, it has had all of the earlier ones, and their markers would only undo its later shape.
func (r *Run) findReached(ctx context.Context) error {
	table, err := r.session.ReadTable(ctx, nil)
	if err != nil || !table.Exists || table.Unusable != nil {
		return cmp.Or(err, table.Unusable)
	}
	newest, err := table.Newest(ctx)
	if at := parsePosition(newest.Position); at.lineage == r.lineage() {
		r.State.Reached = at.version
	}
	return err
}

// noteReached has findReached find a marker that may have renamed columns, even if no row has come since.
func (r *Run) noteReached(ctx context.Context, table Table, marker *change.Marker) error {
	newest, err := table.Newest(ctx)
	if err != nil || newest.Number == 0 {
		return err
	}
	was, at := parsePosition(newest.Position), position{lineage: r.lineage(), version: marker.Version}
	switch {
	case was.lineage == at.lineage && at.after(was):
		at.change = was.change
	// Another lineage's position is what has its key's changes known by their times, so only a rename is worth it.
	case was.lineage == at.lineage || r.sharesHistory() || len(marker.Renamed) == 0:
		return nil
	}
	return table.Reposition(ctx, newest.Number, at.String())
}
