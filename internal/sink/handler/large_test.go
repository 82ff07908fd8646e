package handler

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/format/native"
	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/kafka/largerecord"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/budget"
)

// recorder keeps the batches that a handler applies.
type recorder struct {
	sink.Sink
	batches [][]sink.Record
}

func (r *recorder) Apply(_ context.Context, batch *sink.Batch) (sink.Result, error) {
	r.batches = append(r.batches, batch.Records)
	return sink.Result{}, nil
}

func (r *recorder) sizes() (sizes []int) {
	for _, batch := range r.batches {
		sizes = append(sizes, len(batch))
	}
	return sizes
}

type leanSettings struct{ config.SinkSettings }

func (leanSettings) RecordMultiple() budget.Multiple { return budget.Lean }

var bodies = &change.Table{
	Name: change.Name{Database: "d", Table: "t"}, Key: []string{"id"},
	Columns: []change.Column{{Name: "id", Type: change.Integer}, {Name: "body", Type: change.String}},
}

// rowOf has a body that ends as a delete's value does, which must not be taken for one.
func rowOf(size int) change.Row {
	const decoy = `},"after":null,"source":{"db":"x"}`
	return change.Row{change.NumberValue("1"), change.TextValue(strings.Repeat("x", size) + decoy)}
}

func recordOf(c change.Change) event.Record {
	encoder := native.NewEncoder(bodies)
	value := encoder.AppendChange(nil, &c, change.Stamp{Stream: 7, Sequence: 8, Version: 9}, time.Now())
	return event.Record{Key: encoder.AppendKey(nil, c.Image()), Value: value}
}

func insertOf(size int) event.Record {
	return recordOf(change.Change{Op: change.Insert, After: rowOf(size)})
}

// applyIn applies records in a function of some MiB. One of 80 has batches of 1 MiB, and takes a record of 4.5.
func applyIn(t *testing.T, mebibytes string, records ...event.Record) (*recorder, error) {
	t.Helper()
	t.Setenv(budget.Variable, mebibytes)
	h, _ := newHandler(nil)
	to := &recorder{}
	h.Sink = to
	h.Config.Settings = leanSettings{}
	h.Table = bodies.Name
	h.Blobs = largerecord.Folder(t.TempDir())
	for i := range records {
		records[i].Topic, records[i].Offset = "t", int64(i)
		if len(records[i].Value) > 100<<10 {
			pointer, err := largerecord.Offload(t.Context(), h.Blobs, "t", records[i].Value)
			if err != nil {
				t.Fatal(err)
			}
			records[i].Value = pointer
		}
	}
	_, err := h.Apply(t.Context(), (&event.Event{Source: event.MSK, Records: records}).Append(nil))
	return to, err
}

func TestBatchesAreBoundedByBytesAndALargerRecordGoesAlone(t *testing.T) {
	small, medium, large := insertOf(10), insertOf(400<<10), insertOf(2<<20)
	to, err := applyIn(t, "80", small, medium, medium, medium, large, small, small)
	if got := to.sizes(); err != nil || !slices.Equal(got, []int{3, 1, 1, 2}) {
		t.Fatalf("the batches have %v records, with the error %v", got, err)
	}
	if !slices.Equal(to.batches[2][0].Row.Values, rowOf(2<<20)) {
		t.Error("the large row has changed")
	}
}

func TestAFullEventIsOneBatchUnlessItDecodesTooLarge(t *testing.T) {
	for mebibytes, want := range map[string]int{"": 1, "512": 1, "128": 2} {
		to, err := applyIn(t, mebibytes, slices.Repeat([]event.Record{insertOf(10)}, 10_000)...)
		if err != nil || len(to.batches) != want {
			t.Errorf("in %q MiB the batches have %v records, with the error %v", mebibytes, to.sizes(), err)
		}
	}
}

func TestOnlyAFunctionRefusesARecordAndItKeepsTheStamp(t *testing.T) {
	for mebibytes, refuses := range map[string]bool{"": false, "82": false, "81": true} {
		to, err := applyIn(t, mebibytes, insertOf(5<<20))
		if err != nil {
			t.Fatal(err)
		}
		record := to.batches[0][0]
		namesCure := strings.Contains(fmt.Sprint(record.Err), "raise deploy.memory to 82m or more")
		if namesCure != refuses || record.Stamp != (change.Stamp{Stream: 7, Sequence: 8, Version: 9}) {
			t.Errorf("in %q MiB the record has the stamp %+v and the error %v", mebibytes, record.Stamp, record.Err)
		}
		if len(record.Key.Values) != 1 {
			t.Errorf("in %q MiB the record has the key %v", mebibytes, record.Key)
		}
	}
}

func TestADeleteThatIsTooLargeIsAppliedByItsKey(t *testing.T) {
	for _, moved := range []bool{false, true} {
		to, err := applyIn(t, "80", recordOf(change.Change{Op: change.Delete, Before: rowOf(5 << 20), Moved: moved}))
		if err != nil {
			t.Fatal(err)
		}
		record := to.batches[0][0]
		isDelete := record.Op == change.Delete && record.Moved == moved && len(record.Key.Values) == 1
		if record.Err != nil || !isDelete || record.Stamp.Sequence != 8 {
			t.Errorf("the record is %+v", record)
		}
	}
}

func TestAMarkerThatIsTooLargeFailsTheBatch(t *testing.T) {
	scope := &change.Scope{Columns: []string{"body"}, Values: []change.Row{rowOf(5 << 20)[1:]}}
	marker := &change.Marker{Version: 1, Action: change.Mark, Table: bodies, Partitions: 1, Scope: scope}
	key, value, _ := native.NewEncoder(bodies).Marker(marker, change.Stamp{Version: 1}, time.Now())
	to, err := applyIn(t, "80", event.Record{Key: key, Value: value})
	if len(to.batches) > 0 || !strings.Contains(fmt.Sprint(err), "raise deploy.memory") {
		t.Errorf("%d batches were applied, with the error %v", len(to.batches), err)
	}
}
