package sqlsink_test

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sinktest"
)

var errOutage = errors.New("the connection is lost")

func TestALateBatchChangesNothing(t *testing.T) {
	onBothEngines(t, func(f *fixture) {
		f.topic.Insert(1, "ann")
		f.topic.Insert(2, "bob")
		early := f.topic.Poll()
		sinktest.Apply(f, f.sink, early)
		f.topic.Update(1, "amy")
		f.topic.Delete(2)
		f.deliver()

		if got := sinktest.Apply(f, f.sink, early); got != (sink.Result{Skipped: len(early.Records)}) {
			f.Errorf("the result is %+v", got)
		}
		f.wantSettled("1:amy")
	})
}

func TestOnlyTheLastChangeToAKeyIsWritten(t *testing.T) {
	onBothEngines(t, func(f *fixture) {
		f.topic.Insert(3, "cat")
		f.deliver()
		f.topic.Insert(1, "ann")
		f.topic.Update(1, "amy")
		f.topic.Insert(2, "bob")
		f.topic.Delete(2)
		f.topic.Delete(3)
		f.topic.Insert(3, "cy")
		if got := f.deliver(); got != (sink.Result{Upserted: 2, Deleted: 1}) {
			f.Errorf("the result is %+v", got)
		}
		f.wantSettled("1:amy 3:cy")
	})
}

func TestAPlainBatchLocksOnlyItsOwnPartition(t *testing.T) {
	onBothEngines(t, func(f *fixture) {
		f.topic.Insert(2, "bob")
		f.deliver()
		f.topic.Insert(1, "ann")
		f.deliver()
		if locks := f.db.locks; len(locks) != 2 || locks[0].Stripe != 1 || locks[1].Stripe != 1 {
			f.Errorf("the locks are %v, want stripe 1 of the route's and of the target's", locks)
		}
		f.wantSettled("1:ann 2:bob")
	})
}

func TestAPlainBatchSpendsNoRoundTripOnFailuresThatDoNotHappen(t *testing.T) {
	onBothEngines(t, func(f *fixture) {
		f.topic.Insert(1, "ann")
		f.deliver()
		f.topic.Insert(2, "bob")
		f.deliver()
		before := *f.db
		f.topic.Delete(2)
		f.topic.Insert(3, "cat")
		f.deliver()
		if savepoints, looks := f.db.savepoints-before.savepoints, f.db.looks-before.looks; savepoints != 0 || looks != 1 {
			f.Errorf("it has set %d savepoints and looked %d times for the canary, want 0 and 1", savepoints, looks)
		}
		f.wantSettled("1:ann 3:cat")
	})
}

func TestABadRowInAPlainBatchIsOneDeadLetter(t *testing.T) {
	onBothEngines(t, func(f *fixture) {
		f.topic.Insert(1, "ann")
		f.deliver()
		f.topic.Insert(2, "much too long")
		f.topic.Insert(3, "cat")
		if got := f.deliver(); got != (sink.Result{Upserted: 1, Rejected: 1}) || len(f.topic.DeadLetters) != 1 {
			f.Errorf("the result is %+v, with the dead letters %+v", got, f.topic.DeadLetters)
		}
		f.wantSettled("1:ann 3:cat")
	})
}

func TestABadRowBecomesADeadLetterAndTheOthersAreWritten(t *testing.T) {
	onBothEngines(t, func(f *fixture) {
		for id, email := range []string{"al", "ann", "much too long", "cat", "dan", "eve"} {
			f.topic.Insert(id, email)
		}
		got := f.deliver()
		f.wantSettled("0:al 1:ann 3:cat 4:dan 5:eve")
		letters := f.topic.DeadLetters
		if len(letters) != 1 || idOf(letters[0].Key.Values) != 2 || !errors.Is(letters[0].Err, errTooLong) {
			f.Errorf("the dead letters are %+v", letters)
		}
		if got.Upserted != 5 || got.Rejected != 1 {
			f.Errorf("the result is %+v", got)
		}
	})
}

func TestAFailureAfterSomeWritesCommitsNothing(t *testing.T) {
	onBothEngines(t, func(f *fixture) {
		f.topic.Insert(1, "ann")
		f.topic.Insert(2, "bob")
		f.deliver()
		before := f.db.clone()
		f.topic.Delete(1)
		f.topic.Update(2, "ben")
		f.topic.Insert(3, "much too long")
		batch := f.topic.Poll()
		failing := *batch
		failing.Reject = func(context.Context, []sink.Record) error { return errOutage }

		got, err := f.sink.Apply(f.Context(), &failing)
		if !errors.Is(err, errOutage) || got != (sink.Result{}) {
			f.Fatalf("the result is %+v, and the error %v", got, err)
		}
		if !reflect.DeepEqual(f.db.contents, before) {
			f.Fatalf("the target went from %+v to %+v", before, f.db.contents)
		}
		sinktest.Apply(f, f.sink, batch)
		f.wantSettled("2:ben")
	})
}

func TestAGapIsReportedAndTheRowsAfterItAreWritten(t *testing.T) {
	onBothEngines(t, func(f *fixture) {
		f.topic.Insert(2, "bob")
		f.deliver()
		f.topic.Insert(1, "ann")
		f.topic.Poll() // it expires unread
		f.topic.Insert(3, "cat")
		if got := f.deliver(); !got.Diverged {
			f.Errorf("the result is %+v", got)
		}
		f.wantRows("2:bob 3:cat")
		f.wantDivergence(problem.RecordsLost)
	})
}

func TestAForkHaltsTheRouteUntilANewStream(t *testing.T) {
	onBothEngines(t, func(f *fixture) {
		f.topic.Insert(1, "ann")
		f.deliver()
		f.topic = sinktest.NewTopic(1, 2) // a copy from before that insert
		f.topic.Insert(2, "bob")
		f.topic.Insert(3, "cat")
		f.deliver()
		f.wantRows("1:ann")
		f.wantDivergence(problem.OutOfOrder)

		f.topic = sinktest.NewTopic(2, 2)
		f.topic.Insert(3, "cat")
		f.deliver()
		f.wantRows("1:ann 3:cat")
		f.wantDivergence(problem.RecordsLost)
	})
}

func TestAReplayRestoresARowUnlessAMarkerHasRemovedItSince(t *testing.T) {
	onBothEngines(t, func(f *fixture) {
		replay := func(offset int) {
			if err := f.sink.Rewind(f.Context(), sinktest.Route, map[int32]int64{1: int64(offset)}); err != nil {
				f.Fatal(err)
			}
			f.topic.Seek(1, offset)
			f.deliver()
		}
		f.topic.Insert(1, "ann")
		f.topic.Publish(change.Marker{Action: change.Truncate})
		f.topic.Insert(3, "cat")
		f.deliver()
		f.addOwnRow(3, "edited")
		replay(3)
		f.wantSettled("3:cat")
		replay(0)
		f.wantRows("3:cat")
		f.wantDivergence(problem.RecordsLost)
	})
}

func TestATableEmptiedByHandIsNoticed(t *testing.T) {
	onBothEngines(t, func(f *fixture) {
		f.topic.Insert(1, "ann")
		f.deliver()
		clear(f.db.rows)
		f.topic.Update(1, "amy")
		f.deliver()
		f.wantDivergence(problem.RowsLost)
	})
}

func TestADeleteDoesNotHideThatATableWasEmptiedByHand(t *testing.T) {
	onBothEngines(t, func(f *fixture) {
		f.topic.Insert(1, "ann")
		f.deliver()
		f.topic.Insert(2, "bob")
		f.deliver()
		clear(f.db.rows)
		f.topic.Delete(2)
		f.deliver()
		f.wantDivergence(problem.RowsLost)
	})
}

func TestANewerFormatIsRefused(t *testing.T) {
	onBothEngines(t, func(f *fixture) {
		f.db.state = []byte(`{"format":3,"version":"of another type"}`)
		before := f.db.clone()
		_, applying := f.sink.Apply(f.Context(), f.topic.Poll())
		_, reading := f.sink.Status(f.Context(), sinktest.Route)
		for _, err := range []error{applying, reading, f.sink.Rewind(f.Context(), sinktest.Route, nil)} {
			if err == nil || !strings.Contains(err.Error(), "upgrade binwake") {
				f.Errorf("the error is %v", err)
			}
		}
		if !reflect.DeepEqual(f.db.contents, before) {
			f.Errorf("the target changed to %+v", f.db.contents)
		}
	})
}

func TestInFormat1TheSinkOwnsOnlyATableThatItCreated(t *testing.T) {
	for stored, role := range map[string]sink.Role{
		`{"format":1,"stream":1,"version":1,"created":true}`: sink.Owner,
		`{"format":1,"stream":1,"version":1}`:                sink.Guest,
	} {
		onBothEngines(t, func(f *fixture) {
			f.db.state = []byte(stored)
			f.addOwnRow(1, "ann")
			f.topic.Update(1, "amy")
			f.deliver()
			f.wantSettled("1:amy")
			if sinktest.Status(f, f.sink).Role != role || !strings.HasPrefix(string(f.db.state), `{"format":2,`) {
				f.Errorf("%s became %s", stored, f.db.state)
			}
		})
	}
}
