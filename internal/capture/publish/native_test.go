package publish

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/capture/transform"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/connectors"
	"github.com/binwake/binwake/internal/kafka/largerecord"
)

func TestEachPartitionStartsWithTheMarkerAndCountsItsRecords(t *testing.T) {
	p := newPipeline(t, "")
	c := p.channelFor(define("t", "v"))
	for id := range 20 {
		p.publish(c, insert(row(id, "a")), update(row(id, "a"), row(id, "b")))
	}
	counts := make([]int64, 3)
	partitionOf := map[string]int32{}
	for _, record := range p.records("p.d.t") {
		entry, err := decode(t, record.Key, record.Value)
		must(t, err)
		counts[record.Partition]++
		want := change.Stamp{Stream: c.table.Topic.Stream, Sequence: counts[record.Partition], Version: 1}
		if entry.Marker == nil { // the rows' changes were an insert and an update each, in the order of their ids
			id, _ := strconv.ParseInt(entry.Key.Values[0].Data, 10, 64)
			want.Change = 2*id + 1
			if entry.Op == change.Update {
				want.Change++
			}
		}
		if entry.Stamp != want || (entry.Marker != nil) != (want.Sequence == 1) {
			t.Errorf("partition %d has %s, want the stamp %+v", record.Partition, record.Value, want)
		}
		if first, seen := partitionOf[string(record.Key)]; seen && first != record.Partition && entry.Marker == nil {
			t.Errorf("key %s is on partitions %d and %d", record.Key, first, record.Partition)
		}
		partitionOf[string(record.Key)] = record.Partition
	}
	if counts[0]+counts[1]+counts[2] != 43 || slices.Min(counts) < 2 || !slices.Equal(counts, c.table.Progress.Sequences) {
		t.Errorf("the partitions have %v records, and the state says %v", counts, c.table.Progress.Sequences)
	}
}

func TestAChangeOfKeyIsADeleteAndAnInsert(t *testing.T) {
	p := newPipeline(t, "")
	p.publish(p.channelFor(define("t", "v")), update(row(1, "a"), row(2, "a")))
	var got []string
	for _, record := range p.rowRecords("p.d.t") {
		entry, err := decode(t, record.Key, record.Value)
		must(t, err)
		got = append(got, fmt.Sprintf("%s %s moved=%t", entry.Op, record.Key, entry.Moved))
	}
	slices.Sort(got)
	if want := []string{`c {"id":2} moved=false`, `d {"id":1} moved=true`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnUpdateAcrossAFilterIsAnInsertOrADelete(t *testing.T) {
	p := newPipeline(t, `tables: {d.t: {transforms: [filter: 'v == "in"']}}`)
	p.publish(p.channelFor(define("t", "v")),
		insert(row(1, "out")), update(row(1, "out"), row(1, "in")), update(row(1, "in"), row(1, "out")))
	var ops change.Op
	for _, record := range p.rowRecords("p.d.t") {
		entry, err := decode(t, record.Key, record.Value)
		must(t, err)
		ops += entry.Op
	}
	if ops != change.Insert+change.Delete {
		t.Errorf("the operations are %q", ops)
	}
}

func TestALargeRecordTravelsAsAPointer(t *testing.T) {
	p := newPipeline(t, "")
	text := strings.Repeat("x", largerecord.Threshold)
	p.publish(p.channelFor(define("t", "v")), insert(row(1, text)))
	record := p.rowRecords("p.d.t")[0]
	pointer, ok := largerecord.PointerIn(record.Value)
	if !ok {
		t.Fatalf("the record is %.100s", record.Value)
	}
	value, err := pointer.Fetch(t.Context(), largerecord.Open(p.cfg.LargeRecords.Location))
	must(t, err)
	entry, err := decode(t, record.Key, value)
	if err != nil || !slices.Equal(entry.Row.Values, row(1, text)) {
		t.Errorf("the stored value is %.100s, %v", value, err)
	}
}

func TestARecordPastTheLimitKeepsItsKeyAndItsSequence(t *testing.T) {
	p := newPipeline(t, "large_records: {limit: 1m}")
	p.publish(p.channelFor(define("t", "v")), insert(row(1, strings.Repeat("x", 1<<20))))
	record := p.rowRecords("p.d.t")[0]
	entry, err := decode(t, record.Key, record.Value)
	if err == nil || !strings.Contains(err.Error(), "large_records.limit") {
		t.Errorf("a sink reads the error %v", err)
	}
	if entry.Stamp.Sequence != 2 || string(record.Key) != `{"id":1}` {
		t.Errorf("the record has the key %s and the stamp %+v", record.Key, entry.Stamp)
	}
}

func TestARecordThatTheBrokerRefusesCostsOnlyItsTopic(t *testing.T) {
	p := newPipeline(t, "")
	ctx := t.Context()
	narrow := p.channelFor(define("narrow", "v"))
	must(t, p.Commit(ctx, nil))
	_, err := p.admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("50")}}, "p.d.narrow")
	must(t, err)

	p.publish(narrow, insert(row(1, "a")))
	changes := checkpoint.Entries{}
	changes.SetTable(narrow.table)
	if err := p.Commit(ctx, changes); !errors.As(err, new(*Error)) {
		t.Fatalf("the commit gives %v", err)
	}
	p.restart()
	state, err := p.State()
	if err != nil || len(state.Tables) != 0 {
		t.Errorf("the state of the failed commit is stored: %+v, %v", state, err)
	}
	_, err = p.OpenTopics(ctx, narrow.table, nil)
	expectRefusal(t, err, "max.message.bytes")
	p.publish(p.channelFor(define("other", "v")), insert(row(1, "a")))
	expectAll(t, p.values("p.d.other"), `"after":{"id":1,"v":"a"}`)

	p.ResetBackoffs()
	_, err = p.OpenTopics(ctx, narrow.table, nil)
	must(t, err)
}

func TestTheNextProducerFindsTheCommittedState(t *testing.T) {
	p := newPipeline(t, "")
	c := p.channelFor(define("t", "v"))
	changes := checkpoint.Entries{}
	changes.SetTable(c.table)
	changes.SetProgress(c.table)
	must(t, p.Commit(t.Context(), changes))
	p.publish(c, insert(row(1, "never committed")))
	p.restart()

	state, err := p.State()
	must(t, err)
	stored := state.Tables[c.table.Name]
	opened, err := p.OpenTopics(t.Context(), stored, nil)
	must(t, err)
	if opened != (Opened{}) || stored.Topic != c.table.Topic || !slices.Equal(stored.Progress.Sequences, []int64{1, 1, 1}) {
		t.Errorf("got %+v, with %+v and %v", opened, stored.Topic, stored.Progress.Sequences)
	}
}

// discard is an output that allocates nothing.
type discard struct{ output }

func (discard) write(string, []byte) {}

func TestANativeRowCostsOneAllocation(t *testing.T) {
	cfg, err := config.Parse("test", []byte("name: p\nsource: {url: 'mysql://u@127.0.0.1', tables: [d.*]}"), connectors.All())
	must(t, err)
	p := &Producer{cfg: cfg, output: discard{}, byKey: kgo.StickyKeyPartitioner(nil).ForTopic("")}
	table := &checkpoint.Table{Marker: &change.Marker{Partitions: 1}, Progress: checkpoint.Progress{Sequences: []int64{0}}}
	c, err := p.Channel(table, define("t", "v"), transform.Settings{})
	must(t, err)
	next := update(row(1, "a"), row(1, "b"))
	if n := testing.AllocsPerRun(1000, func() { must(t, c.Change(t.Context(), next)) }); n > 1 {
		t.Errorf("a row costs %v allocations, and only its kgo.Record needs one", n)
	}
}
