// Package apply drives the real handler, with real events, on real servers.
package apply

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/connectors"
	"github.com/binwake/binwake/internal/format/native"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/kafka/largerecord"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/deadletter"
	"github.com/binwake/binwake/internal/sink/handler"
	"github.com/binwake/binwake/tests/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// target is a handler for one new table, and the dead letters that it has kept.
type target struct {
	*handler.Handler
	t  *testing.T
	db *rig.DB

	mu      sync.Mutex
	letters []deadletter.Letter
}

func newTarget(t *testing.T, db *rig.DB, options string) *target {
	t.Helper()
	return newTargetOf(t, db, "type: mysql, url: '"+db.Server.URL("root")+"', "+options)
}

func newTargetOf(t *testing.T, db *rig.DB, settings string) *target {
	t.Helper()
	cfg, err := config.Parse("test", []byte("name: "+db.Name+"\nsource: {url: 'mysql://unused@127.0.0.1', tables: ['*.*']}\n"+
		"sinks: {copy: {"+settings+"}}"), connectors.All())

	rig.Must(t, err)
	opened, err := sink.Open(cfg.Sinks["copy"])
	rig.Must(t, err)
	t.Cleanup(opened.Close)
	h := &target{t: t, db: db}
	h.Handler = &handler.Handler{
		Cluster: kafka.New(cfg), Config: cfg.Sinks["copy"], Sink: opened, Table: change.Name{Database: db.Name, Table: rig.Unique("t")},
		Blobs: largerecord.Folder(t.TempDir()), DeadLetters: h, Log: slog.New(slog.DiscardHandler),
	}
	return h
}

func (h *target) Keep(_ context.Context, letters []deadletter.Letter) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.letters = append(h.letters, letters...)
	return nil
}

func (h *target) invoke(ctx context.Context, records ...event.Record) error {
	_, err := h.Invoke(ctx, (&event.Event{Source: event.MSK, Records: records}).Append(nil))
	return err
}

func (h *target) apply(records ...event.Record) {
	h.t.Helper()
	rig.Must(h.t, h.invoke(h.t.Context(), records...))
}

func (h *target) status() sink.Status {
	h.t.Helper()
	status, err := h.Sink.Status(h.t.Context(), h.route())
	rig.Must(h.t, err)
	return status
}

func (h *target) route() sink.Route {
	return sink.Route{Group: h.Cluster.Group("copy", h.Table), Topic: topicName, Table: h.Table}
}

// problems lists what the bookkeeping and a look at the target show.
func (h *target) problems() []problem.Problem {
	h.t.Helper()
	status := h.status()
	findings, err := h.Sink.Inspect(h.t.Context(), h.route())
	rig.Must(h.t, err)
	problems := status.Problems()
	for _, finding := range findings {
		problems = append(problems, finding.Problem)
	}
	return problems
}

// acceptTrigger records that the table's trigger is wanted.
func (h *target) acceptTrigger() {
	h.t.Helper()
	findings, err := h.Sink.Inspect(h.t.Context(), h.route())
	rig.Must(h.t, err)
	rig.Must(h.t, h.Sink.Amend(h.t.Context(), h.route(), func(s *sink.TargetState) { s.Accepted.Subjects = []string{findings[0].Subject} }))
}

const topicName = "topic"

// topic builds records as capture does.
type topic struct {
	stream     int64
	marker     change.Marker
	partitions [][]event.Record
	sequences  []int64
}

func (p *topic) add(partition int, encode func(change.Stamp) (key, value []byte)) event.Record {
	p.sequences[partition]++
	key, value := encode(change.Stamp{Stream: max(p.stream, 1), Sequence: p.sequences[partition], Version: p.marker.Version})
	// Offsets have gaps, as they do around transactions.
	record := event.Record{Topic: topicName, Partition: int32(partition), Offset: 2 * int64(len(p.partitions[partition])), Key: key, Value: value}
	p.partitions[partition] = append(p.partitions[partition], record)
	return record
}

// open starts the next version, whose marker keeps the last one's table and partitions unless it has its own.
func (p *topic) open(marker change.Marker) {
	marker.Version, marker.Partitions = p.marker.Version+1, max(1, marker.Partitions, p.marker.Partitions)
	if marker.Table == nil {
		marker.Table = p.marker.Table
	}
	for p.marker = marker; len(p.partitions) < int(marker.Partitions); {
		p.partitions, p.sequences = append(p.partitions, nil), append(p.sequences, 0)
	}
}

func (p *topic) sendMarker(partition int) event.Record {
	return p.add(partition, func(stamp change.Stamp) (key, value []byte) {
		key, value, _ = native.NewEncoder(p.marker.Table).Marker(&p.marker, stamp, time.Now())
		return key, value
	})
}

// mark opens a version and sends its marker to every partition.
func (p *topic) mark(marker change.Marker) (records []event.Record) {
	p.open(marker)
	for partition := range p.partitions {
		records = append(records, p.sendMarker(partition))
	}
	return records
}

func (p *topic) send(partition int, c change.Change) event.Record {
	return p.add(partition, func(stamp change.Stamp) (key, value []byte) {
		encoder := native.NewEncoder(p.marker.Table)
		return encoder.AppendKey(nil, c.Image()), encoder.AppendChange(nil, &c, stamp, time.Now())
	})
}
