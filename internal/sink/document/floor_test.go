package document

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sinktest"
)

// forgetful is a store that forgets each delete at once.
type forgetful struct {
	memory
	expires bool
	// beforeOffer, if set, runs ahead of the next batch's write only.
	beforeOffer func()
}

func (f *forgetful) Expires() bool { return f.expires }

func (f *forgetful) Put(ctx context.Context, route sink.Route, documents []Document) error {
	defer f.forget()
	return f.memory.Put(ctx, route, documents)
}

func (f *forgetful) Offer(
	ctx context.Context, route sink.Route, all []Document, guarded bool,
) (map[int]Document, error) {
	if before := f.beforeOffer; before != nil {
		f.beforeOffer = nil
		before()
	}
	defer f.forget()
	return f.memory.Offer(ctx, route, all, guarded)
}

func (f *forgetful) forget() {
	for id, d := range f.documents {
		if d.Body == nil {
			delete(f.documents, id)
		}
	}
}

type floorFixture struct {
	*testing.T
	store *forgetful
	sink  *Sink
	topic *sinktest.Topic
}

// newFloorFixture has a topic of one partition, whose first marker has run.
func newFloorFixture(t *testing.T) *floorFixture {
	f := &floorFixture{T: t, store: &forgetful{}, topic: sinktest.NewTopic(1, 1)}
	f.store.documents = map[string]Document{}
	f.sink = New(sinktest.Config(), f.store)
	f.deliver()
	return f
}

func (f *floorFixture) deliver(partitions ...int) {
	f.Helper()
	sinktest.Apply(f, f.sink, f.topic.Poll(partitions...))
}

// retry delivers all that follows the first marker.
func (f *floorFixture) retry() {
	f.Helper()
	f.topic.Seek(0, 1)
	f.deliver()
}

// want also wants no floor to be left.
func (f *floorFixture) want(ids string) {
	f.Helper()
	var live []string
	for _, d := range f.store.live() {
		live = append(live, d.ID)
	}
	if got := strings.Join(live, " "); got != ids || len(f.store.Others) > 0 {
		f.Fatalf("the rows are %q, want %q; the pages of floors are %s", got, ids, f.store.Others)
	}
}

func TestADeleteOutlastsTheBacklogOfItsKeysEarlierPartition(t *testing.T) {
	f := newFloorFixture(t)
	for id := range 6 {
		f.topic.Insert(id, "old")
	}
	f.topic.AddPartition()
	f.topic.Publish(change.Marker{Action: change.Alter})
	f.topic.Delete(1)
	f.topic.Delete(3)
	f.deliver(1)
	f.topic.Insert(3, "back")
	f.deliver(1)
	f.deliver(0)
	f.want("0 2 3 4 5")
}

func TestADeleteOutlastsALateInvocationOnItsKeysEarlierPartition(t *testing.T) {
	f := newFloorFixture(t)
	f.topic.Insert(1, "old")
	f.topic.Insert(2, "old")
	f.topic.AddPartition()
	f.topic.Publish(change.Marker{Action: change.Alter})
	f.topic.Delete(1)
	f.deliver(1)
	f.store.beforeOffer = f.retry
	f.deliver(0)
	f.want("2")
}

func TestALateInvocationBringsNothingBack(t *testing.T) {
	for name, overtake := range map[string]func(*floorFixture){
		"a delete in the retry": func(f *floorFixture) {
			f.topic.Delete(1)
			f.retry()
		},
		"a delete after the retry": func(f *floorFixture) {
			f.retry()
			f.topic.Delete(1)
			f.deliver()
		},
		"a truncate": func(f *floorFixture) {
			f.topic.Publish(change.Marker{Action: change.Truncate})
			f.topic.Insert(2, "new")
			f.retry()
		},
		"a delete on a new partition": func(f *floorFixture) {
			f.topic.AddPartition()
			f.topic.Publish(change.Marker{Action: change.Alter})
			f.retry()
			f.topic.Delete(1)
			f.deliver()
		},
		"an update that has expired": func(f *floorFixture) {
			f.topic.Update(1, "new")
			f.retry()
			delete(f.store.documents, "1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFloorFixture(t)
			f.store.expires = strings.HasSuffix(name, "expired")
			f.topic.Insert(1, "old")
			f.topic.Insert(2, "old")
			f.store.beforeOffer = func() { overtake(f) }
			f.deliver()
			f.want("2")
		})
	}
}

// The invocation with the delete starts first, and so finds out about the other only after its write.
func TestAShorterRetryBringsNothingBack(t *testing.T) {
	f := newFloorFixture(t)
	f.topic.Insert(1, "old")
	shorter := f.topic.Poll()
	f.topic.Delete(1)
	saves := 0
	f.store.BeforeSave = func() error {
		saves++
		if saves == 2 { // the one that moves the fence
			sinktest.Apply(f, f.sink, shorter)
		}
		return nil
	}
	f.retry()
	f.want("")
}

func TestAnInvocationThatOutlivesItsTicketAsksForAResync(t *testing.T) {
	f := newFloorFixture(t)
	f.topic.Insert(1, "old")
	f.store.beforeOffer = func() {
		f.store.State = regexp.MustCompile(`"until":"\d+`).ReplaceAll(f.store.State, []byte(`"until":"2001`))
		f.topic.Delete(1)
		f.retry()
	}
	f.deliver()
	status, err := f.sink.Status(t.Context(), sinktest.Route)
	if err != nil || !strings.Contains(fmt.Sprint(status.Problems()), "given up for dead") {
		t.Fatalf("the problems are %v, and the error %v", status.Problems(), err)
	}
}
