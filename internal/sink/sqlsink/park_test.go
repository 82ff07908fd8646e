package sqlsink_test

import (
	"context"
	"maps"
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/budget"
	"github.com/binwake/binwake/internal/sink/sinktest"
)

// blockRow1 has row 1 take the email of row 2, before the change that frees it has arrived.
func (f *fixture) blockRow1(rest ...string) {
	f.Helper()
	f.topic.Insert(2, append([]string{"ann"}, rest...)...)
	f.deliver()
	f.topic.Insert(1, append([]string{"ann"}, rest...)...)
	f.deliver()
	f.wantParked(0, 1)
}

func TestARowWaitsForItsUniqueValue(t *testing.T) {
	onBothEngines(t, func(f *fixture) {
		f.blockRow1()
		f.topic.Insert(3, "cat") // its partition goes on
		f.deliver()
		f.wantRows("2:ann 3:cat")
		f.topic.Update(2, "bob")
		f.deliver()
		f.wantSettled("1:ann 2:bob 3:cat")
	})
}

func TestAPartitionThatIsAheadDoesNotHaveBlockedRowsTriedAgain(t *testing.T) {
	onBothEngines(t, func(f *fixture) {
		f.blockRow1()
		f.topic.Update(2, "bob")
		f.topic.Publish(addPlan())
		before := f.db.upserts
		f.deliver(1)
		f.topic.Insert(3, "cat", "gold")
		f.deliver(1)
		if tries := f.db.upserts - before; tries > 0 {
			f.Errorf("the blocked row was tried %d times", tries)
		}
		f.wantParked(1, 1)
		f.deliver(0)
		f.wantSettled("1:ann:free 2:bob:free 3:cat:gold")
	})
}

func TestANewerChangeReplacesAParkedOne(t *testing.T) {
	onBothEngines(t, func(f *fixture) {
		f.blockRow1()
		f.topic.Update(1, "amy")
		f.deliver()
		f.topic.Delete(2)
		f.deliver()
		f.wantSettled("1:amy")
	})
}

func TestTwoRowsSwapTheirUniqueValues(t *testing.T) {
	onBothEngines(t, func(f *fixture) {
		f.topic.Insert(1, "ann")
		f.topic.Insert(2, "bob")
		f.deliver()
		f.topic.Update(1, "spare")
		f.topic.Update(2, "ann")
		f.topic.Update(1, "bob")
		f.deliver(0)
		f.wantRows("1:ann 2:bob")
		f.deliver(1)
		f.wantSettled("1:bob 2:ann")
	})
}

func TestASwapLeavesARowThatIsBlockedByAnotherAsItWas(t *testing.T) {
	onBothEngines(t, func(f *fixture) {
		for id, email := range []string{"al", "ann", "bob", "cat"} {
			f.topic.Insert(id, email)
		}
		f.deliver()
		f.topic.Update(1, "bob")
		f.topic.Update(2, "ann")
		f.topic.Update(3, "al")
		f.deliver()
		f.wantRows("0:al 1:bob 2:ann 3:cat")
		f.wantParked(0, 1)
	})
}

func TestABlockedRowGoesThroughAnAlter(t *testing.T) {
	for name, c := range map[string]struct {
		marker change.Marker
		want   string
	}{
		"add": {change.Marker{
			Table:  sinktest.Table("email", "city", "plan"),
			Filled: []change.Fill{{Column: "plan", Value: change.TextValue("free")}},
		}, "1:ann:Oslo:free"},
		"drop": {change.Marker{Table: sinktest.Table("email")}, "1:ann"},
		"rename": {change.Marker{
			Table: sinktest.Table("email", "town"), Renamed: []change.Rename{{From: "city", To: "town"}},
		}, "1:ann:Oslo"},
	} {
		t.Run(name, func(t *testing.T) {
			onBothEngines(t, func(f *fixture) {
				f.topic.Publish(change.Marker{Action: change.Alter, Table: sinktest.Table("email", "city")})
				f.blockRow1("Oslo")
				c.marker.Action = change.Alter
				f.topic.Publish(c.marker)
				f.topic.Delete(2)
				f.deliver()
				f.wantSettled(c.want)
			})
		})
	}
}

func TestATruncateDropsABlockedRow(t *testing.T) {
	onBothEngines(t, func(f *fixture) {
		f.blockRow1()
		f.topic.Publish(change.Marker{Action: change.Truncate})
		f.deliver()
		f.wantSettled("")
	})
}

func TestParkedRowsAreDrainedAPageAtATime(t *testing.T) {
	t.Setenv(budget.Variable, "80") // with pages of 512 KiB
	onBothEngines(t, func(f *fixture) {
		f.deliver()
		f.topic.Publish(change.Marker{Action: change.Alter, Table: sinktest.Table("email")})
		for id, email := range []string{"al", "ann", "bob", "cat", "dan", "eve"} {
			f.topic.Insert(2*id, email)
		}
		ahead := f.topic.Poll(0)
		for _, record := range ahead.Records {
			record.Raw.Value = []byte(`{"binwake_pointer":1,"size":200000}`)
		}
		if _, err := f.sink.Apply(f.Context(), ahead); err != nil {
			f.Fatal(err)
		}
		f.wantParked(6, 0)
		last := f.topic.Poll(1)
		decode := last.Decode
		together := map[int]int{} // by how many rows had been written, how many were decoded
		last.Decode = func(ctx context.Context, raw *event.Record) ([]sink.Record, error) {
			together[len(f.db.rows)]++
			return decode(ctx, raw)
		}
		if _, err := f.sink.Apply(f.Context(), last); err != nil {
			f.Fatal(err)
		}
		if want := map[int]int{0: 2, 2: 2, 4: 2}; !maps.Equal(together, want) {
			f.Errorf("the slices were %v", together)
		}
	})
}
