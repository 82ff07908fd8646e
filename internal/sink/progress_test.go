package sink

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/problem"
)

// progressAt10 has read partition 0 of stream 5 up to offset 10, in version 3.
func progressAt10() *Progress {
	return &Progress{
		Stream: 5, Version: 3, MinVersion: 2, Definition: &change.Table{},
		Cursors: map[int32]Cursor{0: {Next: 10, Sequence: 10, Version: 3, Timestamp: 9}},
	}
}

// recordAt is an update in that stream and version. Its sequence and time follow from its offset.
func recordAt(partition int32, offset int64) Record {
	return Record{
		Entry: format.Entry{Op: change.Update, Stamp: change.Stamp{Stream: 5, Sequence: offset + 1, Version: 3}},
		Raw:   &event.Record{Partition: partition, Offset: offset, Timestamp: offset},
	}
}

func foreignRecord(offset, timestamp int64) Record {
	return Record{Raw: &event.Record{Offset: offset, Timestamp: timestamp}}
}

func unappliedOffsets(p *Progress, records ...Record) (offsets []int64) {
	for _, r := range p.Unapplied(records) {
		offsets = append(offsets, r.Raw.Offset)
	}
	return offsets
}

func pass(t *testing.T, p *Progress, batch *Batch, records ...Record) (noted bool) {
	t.Helper()
	noted, err := p.Pass(t.Context(), cmp.Or(batch, &Batch{}), p.Unapplied(records))
	if err != nil {
		t.Fatal(err)
	}
	return noted
}

func TestEachPartitionHasItsOwnFence(t *testing.T) {
	p := progressAt10()
	records := []Record{recordAt(0, 9), recordAt(0, 10), recordAt(0, 11), recordAt(1, 0)}
	if got := unappliedOffsets(p, records...); !slices.Equal(got, []int64{10, 11, 0}) {
		t.Errorf("the fence lets %v through", got)
	}
	noted := pass(t, p, nil, records...)
	want := map[int32]Cursor{
		0: {Next: 12, Sequence: 12, Version: 3, Timestamp: 11},
		1: {Next: 1, Sequence: 1, Version: 3},
	}
	if noted || !maps.Equal(p.Cursors, want) {
		t.Errorf("the cursors are %+v, and the divergence %+v", p.Cursors, p.Diverged)
	}
	if got := unappliedOffsets(p, records...); got != nil {
		t.Errorf("the fence lets %v through again", got)
	}
}

func TestTheFenceStopsAnEarlierStream(t *testing.T) {
	late := recordAt(0, 99)
	late.Stamp.Stream = 4
	p := progressAt10()
	if unappliedOffsets(p, late) != nil || p.NewestStream([]Record{late}) != 5 {
		t.Error("a record of an earlier stream counts")
	}
}

func TestAnotherToolsTopicIsNewIfALowOffsetHasANewTime(t *testing.T) {
	p := &Progress{Cursors: map[int32]Cursor{0: {Next: 10, Timestamp: 100}}}
	resent, fresh := foreignRecord(0, 100), foreignRecord(0, 101)
	if p.Recreated(&resent) || !p.Recreated(&fresh) {
		t.Error("only the record with the new time shows a new topic")
	}
	// The records that follow are of the new topic too, whatever their times.
	got := unappliedOffsets(p, resent, foreignRecord(1, 101), foreignRecord(2, 50))
	if !slices.Equal(got, []int64{1, 2}) {
		t.Errorf("the fence lets %v through", got)
	}
	if p.NoteFork([]Record{fresh}) {
		t.Error("another tool's new topic halts the route")
	}
}

func TestANewStreamStartsCountingAgain(t *testing.T) {
	p := progressAt10()
	p.TakeRole(Owner)
	p.Held = Holds{"(1)": {Version: 3}}
	p.CompactedThrough = 3
	p.Accepted.OverwriteUntil = 4
	p.Diverge(Divergence{Kind: problem.ExtraRows, Extra: true, Through: 3})
	first := recordAt(0, 0)
	first.Stamp.Stream = 6

	p.EnterStream(p.NewestStream([]Record{first, recordAt(1, 0)}))
	if p.Stream != 6 || len(unappliedOffsets(p, first)) != 1 {
		t.Errorf("the new stream's first record is fenced: %+v", p)
	}
	if p.Version != 0 || p.MinVersion != 0 || p.Held != nil || p.CompactedThrough != 0 ||
		p.Accepted.OverwriteUntil != 1 {
		t.Errorf("a version of the old stream is left: %+v", p)
	}
	if p.Role != Owner || p.Definition == nil {
		t.Errorf("what was known of the target is lost: %+v", p)
	}
	if d := p.Diverged; d.Kind != problem.RecordsLost || d.Through != 0 || !d.Extra {
		t.Errorf("the divergence is %+v, want a loss that any resync cures, with the extra rows", d)
	}
}

func TestTheFirstStreamIsNoLoss(t *testing.T) {
	var p Progress
	p.EnterStream(5)
	if p.Differs() {
		t.Errorf("the divergence is %+v", p.Diverged)
	}
}

func TestAGapInTheSequenceIsALoss(t *testing.T) {
	const noLoss = 0
	for name, c := range map[string]struct {
		stamp   change.Stamp
		marker  *change.Marker
		through int64
	}{
		"the next in sequence":     {change.Stamp{Sequence: 11, Version: 3}, nil, noLoss},
		"sent again by capture":    {change.Stamp{Sequence: 7, Version: 3}, nil, noLoss},
		"no stamp":                 {change.Stamp{}, nil, noLoss},
		"before a row":             {change.Stamp{Sequence: 12, Version: 4}, nil, 4},
		"before a marker":          {change.Stamp{Sequence: 12, Version: 4}, &change.Marker{}, 3},
		"before a repeated marker": {change.Stamp{Sequence: 12, Version: 4}, &change.Marker{Repeated: true}, 4},
	} {
		p := progressAt10()
		r := recordAt(0, 20) // offsets may skip, as after an aborted transaction
		r.Stamp = c.stamp
		r.Marker = c.marker
		noted := pass(t, p, nil, r)
		lost := c.through != noLoss
		if noted != lost || p.Differs() != lost || lost && p.Diverged.Through != c.through {
			t.Errorf("%s: noted is %t, and the divergence %+v", name, noted, p.Diverged)
		}
	}
}

func TestARecordWithoutAStampLeavesNoGap(t *testing.T) {
	p := progressAt10()
	next := recordAt(0, 11)
	next.Stamp.Sequence = 11
	if pass(t, p, nil, foreignRecord(10, 0), next) {
		t.Errorf("the divergence is %+v", p.Diverged)
	}
}

func TestAGapInACompactedTopicIsALossOnlyIfRecordsWereMissed(t *testing.T) {
	compactedAt := func(offset int64) Record {
		r := recordAt(0, offset)
		r.Stamp.Compacted = true
		return r
	}
	var asked [][2]int64
	var missed bool
	var failure error
	batch := &Batch{Missed: func(_ context.Context, from int64, to *event.Record) (bool, error) {
		asked = append(asked, [2]int64{from, to.Offset})
		return missed, failure
	}}
	p := progressAt10()
	if !pass(t, p, batch, compactedAt(20)) || p.Differs() || p.CompactedThrough != 3 {
		t.Errorf("compaction leaves %+v", p.TargetState)
	}
	if pass(t, p, batch, compactedAt(30)) {
		t.Error("more compaction in the same version changes the state")
	}
	missed = true
	if !pass(t, p, batch, compactedAt(40)) || !p.DivergedSince(3) {
		t.Errorf("missed records leave %+v", p.TargetState)
	}
	if want := [][2]int64{{10, 20}, {21, 30}, {31, 40}}; !slices.Equal(asked, want) {
		t.Errorf("it asked about the offsets %v, want %v", asked, want)
	}
	failure = errors.New("no broker")
	_, err := p.Pass(t.Context(), batch, []*Record{new(compactedAt(50))})
	if !errors.Is(err, failure) || p.Cursors[0].Next != 41 {
		t.Errorf("with no answer, the error is %v and the cursor %+v", err, p.Cursors[0])
	}
}

func TestAForkIsANewRecordInAnOldPlace(t *testing.T) {
	for name, c := range map[string]struct {
		stream, offset, version, timestamp int64
		forked                             bool
	}{
		"the next record":             {5, 10, 3, 50, false},
		"a record delivered again":    {5, 9, 3, 9, false},
		"a new one below the fence":   {5, 9, 3, 50, true},
		"a new one of an old version": {5, 10, 2, 50, true},
		"one of another stream":       {4, 9, 3, 50, false},
	} {
		p := progressAt10()
		r := recordAt(0, c.offset)
		r.Stamp = change.Stamp{Stream: c.stream, Version: c.version}
		r.Raw.Timestamp = c.timestamp
		if p.NoteFork([]Record{r}) != c.forked || p.Halted() != c.forked {
			t.Errorf("%s: the divergence is %+v", name, p.Diverged)
		}
	}
}

func TestAHaltLastsUntilANewStream(t *testing.T) {
	p := progressAt10()
	p.Diverge(Divergence{Kind: problem.OutOfOrder})
	p.NoteObsolete()
	if !p.Halted() {
		t.Error("a lesser divergence ends the halt")
	}
	p.EnterStream(6)
	if p.Halted() || !p.Differs() {
		t.Errorf("the new stream leaves %+v", p.Diverged)
	}
}

func TestAMarkerIsDueOnceEveryPartitionHasReachedIt(t *testing.T) {
	p := &Progress{Cursors: map[int32]Cursor{0: {Version: 4}, 1: {Version: 3}}}
	table := &change.Table{}
	for name, c := range map[string]struct {
		marker change.Marker
		due    bool
	}{
		"reached by both":             {change.Marker{Version: 3, Partitions: 2, Table: table}, true},
		"reached by one":              {change.Marker{Version: 4, Partitions: 2, Table: table}, false},
		"a partition is unread":       {change.Marker{Version: 3, Partitions: 3, Table: table}, false},
		"a partition came later":      {change.Marker{Version: 4, Partitions: 1, Table: table}, true},
		"the first waits for nothing": {change.Marker{Version: 1, Partitions: 3, Table: table}, true},
		"lost, and reached by both":   {change.Marker{Version: 3}, true},
		"lost, and reached by one":    {change.Marker{Version: 4}, false},
	} {
		if p.IsDue(&c.marker) != c.due {
			t.Errorf("%s: due should be %t", name, c.due)
		}
	}
}

func TestALostMarkerKeepsTheLastDefinition(t *testing.T) {
	var p Progress
	table := &change.Table{}
	p.Advance(&change.Marker{Version: 1, Action: change.Drop, Table: table})
	p.Advance(&change.Marker{Version: 2})
	if p.Version != 2 || p.Definition != table || !p.Dropped {
		t.Errorf("the progress is %+v", p)
	}
}

func TestARewindToOffsetsOnlyMovesFencesBack(t *testing.T) {
	p := progressAt10()
	p.Cursors[1] = Cursor{Next: 3, Sequence: 3}
	p.Rewind(map[int32]int64{0: 4, 1: 8, 2: 8})
	if len(p.Cursors) != 2 || p.Cursors[0].Next != 4 || p.Cursors[1].Next != 3 || p.Version != 3 {
		t.Fatalf("the progress is %+v", p)
	}
	replayed := recordAt(0, 4)
	replayed.Stamp.Sequence = 70
	if p.NoteFork([]Record{replayed}) || pass(t, p, nil, replayed) {
		t.Errorf("the replay's first record leaves %+v", p.Diverged)
	}
	if !pass(t, p, nil, recordAt(0, 80)) {
		t.Error("a later gap goes unnoticed")
	}
}

func TestARewindFromScratchClearsALossButNotExtraRows(t *testing.T) {
	for _, extra := range []bool{false, true} {
		p := progressAt10()
		p.Diverge(Divergence{Kind: problem.RecordsLost, Through: 3, Extra: extra})
		p.Rewind(nil)
		if len(p.Cursors) != 0 || p.Version != 0 || p.MinVersion != 0 || p.Differs() != extra || p.DivergedSince(1) {
			t.Errorf("with extra rows %t, the progress is %+v and the divergence %+v", extra, p, p.Diverged)
		}
	}
}

func TestOnlyAChangeFromBeforeMinVersionIsObsolete(t *testing.T) {
	p := progressAt10()
	for name, c := range map[string]struct {
		entry    format.Entry
		obsolete bool
	}{
		"an older change":   {format.Entry{Stamp: change.Stamp{Version: 1}}, true},
		"one at MinVersion": {format.Entry{Stamp: change.Stamp{Version: 2}}, false},
		"another tool's":    {format.Entry{}, false},
		"a withheld one":    {format.Entry{Stamp: change.Stamp{Version: 1}, Op: change.Withheld}, false},
		"a marker":          {format.Entry{Stamp: change.Stamp{Version: 1}, Marker: &change.Marker{}}, false},
	} {
		if p.IsObsolete(&Record{Entry: c.entry}) != c.obsolete {
			t.Errorf("%s: obsolete should be %t", name, c.obsolete)
		}
	}
	p.NoteObsolete()
	if !p.DivergedSince(3) || p.DivergedSince(4) {
		t.Errorf("the divergence is %+v, want one that the next resync cures", p.Diverged)
	}
}
