//go:build sinks

package pgsink

import (
	"fmt"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/tests/golden"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/stores"
)

// The dump is of a target that has all the records but the last, which ends a prune under --keep-own. Row 2 is to go,
// 3 waits for its seat, 4 is ahead of the sweep, and 9 is the target's own.
func TestBookkeepingOfFormat2IsTakenUp(t *testing.T) {
	t.Parallel()
	db := newPostgres(t, stores.PostgresServer(t), rig.Unique("t"))
	var records []event.Record
	for line := range strings.Lines(string(golden.Read(t, "records2.tsv"))) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		record := event.Record{Topic: "topic", Key: []byte(fields[2]), Value: []byte(fields[3])}
		_, err := fmt.Sscan(line, &record.Partition, &record.Offset)
		rig.Must(t, err)
		records = append(records, record)
	}
	db.exec(string(golden.Read(t, "bookkeeping2.sql")))
	h := newHandler(t, "users", "name: pinned\nsource: {url: 'mysql://unused@127.0.0.1', tables: ['*.*']}\n"+
		"sinks: {copy: {type: postgres, url: '"+db.url+"', owns_rows: false}}")
	route := sink.Route{Group: h.Cluster.Group("copy", h.Table), Topic: "topic", Table: h.Table}
	status, err := h.Sink.Status(t.Context(), route)
	rig.Must(t, err)
	if status.Blocked != 1 || status.Parked != 1 || status.Version != 2 {
		t.Fatalf("status %+v", status)
	}
	const rows = "SELECT * FROM shop.users ORDER BY id"
	last := len(records) - 1
	apply(t, h, records[:last]...)
	db.expect(rows, "1 10; 2 20; 9 90")
	apply(t, h, records[last])
	db.expect(rows, "1 10; 3 20; 4 40; 9 90")
}
