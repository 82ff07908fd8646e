package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/binwake/binwake/internal/kafka"
)

// Reader returns the state as it was last committed. It is safe for concurrent use, and a Read after Close connects again.
type Reader interface {
	Read(ctx context.Context) (Entries, error)
	Close()
}

// NewReader reads the state of a pipeline, wherever it is kept. It does not connect yet.
func NewReader(cluster *kafka.Cluster, dataDir string) Reader {
	if cluster.Embedded() {
		return &fileReader{path: File{dataDir}.path()}
	}
	return newTopicReader(cluster, false)
}

// Load reads the state for the capture that takes over from it. That one has created the state topic, and
// must not take a broker that has yet to hear of it for a first run.
func Load(ctx context.Context, cluster *kafka.Cluster, dataDir string) (Entries, error) {
	if cluster.Embedded() {
		return File{dataDir}.Read(ctx)
	}
	reader := newTopicReader(cluster, true)
	defer reader.Close()
	return reader.Read(ctx)
}

func newTopicReader(cluster *kafka.Cluster, mustExist bool) *topicReader {
	reader := cluster.NewReader(kafka.Selection{
		Topic: cluster.StateTopic(), From: []int64{0}, Committed: true, ControlRecords: true, MustExist: mustExist,
	})
	return &topicReader{reader: reader, committed: Entries{}, open: Entries{}}
}

// topicReader follows the compacted state topic, so each Read fetches only what is new.
type topicReader struct {
	mu     sync.Mutex
	reader *kafka.Reader
	// open holds the entries of a transaction whose end has yet to be read.
	committed, open Entries
}

func (r *topicReader) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reader.Close()
}

func (r *topicReader) Read(ctx context.Context) (Entries, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.refresh(ctx); err != nil {
		return nil, fmt.Errorf("capture's state: %w", err)
	}
	return joinParts(r.committed), nil
}

// refresh takes in whole transactions. Every entry is written in one.
func (r *topicReader) refresh(ctx context.Context) error {
	for record, err := range r.reader.ToEnd(ctx) {
		switch {
		case errors.Is(err, kafka.ErrRecreated):
			clear(r.committed)
			clear(r.open)
			return r.refresh(ctx)
		case err != nil:
			return err
		case record.Attrs.IsControl():
			r.committed.Apply(r.open)
			clear(r.open)
		default:
			r.open[string(record.Key)] = record.Value
		}
	}
	return nil
}
