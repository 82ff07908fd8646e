package document

import (
	"strconv"
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink/sinktest"
)

func (f *fixture) prune(scope *change.Scope, meanwhile func()) {
	f.topic.Publish(change.Marker{Action: change.Mark, Scope: scope})
	meanwhile()
	f.topic.Publish(change.Marker{Action: change.Sweep, Scope: scope, Prune: change.PruneOwned})
}

func TestASweepSparesTheRowsThatWereRefusedAndNoOthers(t *testing.T) {
	f := newFixture(t)
	for id, email := range []string{"al", "ann", "bob", "cat"} {
		f.topic.Insert(id, email)
	}
	f.deliver()
	f.topic.Update(2, refusedText) // before the mark, so it does not show that the source still has the row
	f.prune(nil, func() {
		f.topic.Read(0, "al")
		f.topic.Read(1, refusedText)
	})
	f.topic.Update(0, refusedText) // which takes the place of its read in the batch
	f.topic.Insert(3, refusedText)
	f.deliver()
	f.wantBodies(`{"id":0,"email":"al"}`, `{"id":1,"email":"ann"}`)
	sinktest.WantDivergence(t, f.sink, "")

	f.prune(nil, func() { f.topic.Read(0, "amy") })
	f.deliver()
	f.wantBodies(`{"id":0,"email":"amy"}`)
}

func TestASweepAfterTooManyRefusalsDeletesNothingAndSaysSo(t *testing.T) {
	f := newFixture(t)
	const count = 1001
	for id := range count + 1 {
		f.topic.Insert(id, "old")
	}
	f.deliver()
	for _, want := range []struct {
		email string
		rows  int
		kind  problem.Kind
	}{{refusedText, count + 1, problem.ExtraRows}, {"new", count, ""}} {
		f.prune(nil, func() {
			for id := range count {
				f.topic.Read(id, want.email)
			}
		})
		sinktest.Apply(t, f.sink, f.topic.Poll(0))
		f.deliver()
		if got := len(f.store.live()); got != want.rows {
			t.Fatalf("%d rows are left, want %d", got, want.rows)
		}
		sinktest.WantDivergence(t, f.sink, want.kind)
	}
}

func TestACascadeDeletesItsRowsThoughTheSinkSkipsOtherChanges(t *testing.T) {
	for _, skipped := range []string{"insert", "update", "read"} {
		f := newFixture(t)
		scope := &change.Scope{Columns: []string{"id"}}
		for id := range 3 {
			f.topic.Insert(id, "old")
			scope.Values = append(scope.Values, change.Row{change.NumberValue(strconv.Itoa(id))})
		}
		f.deliver()
		f.sink.cfg.SkipOperations = []string{skipped}
		f.prune(scope, func() {
			f.topic.Read(0, "old")
			f.topic.Update(1, "old")
		})
		f.deliver()
		f.wantBodies(`{"id":0,"email":"old"}`, `{"id":1,"email":"old"}`)
		sinktest.WantDivergence(t, f.sink, "")
	}
}
