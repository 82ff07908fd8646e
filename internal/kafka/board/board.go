// Package board keeps what is known of a pipeline outside its targets: failures, stalls, pauses and the
// results of comparisons. A target that takes no writes therefore cannot hide its own failure.
//
// Each note has a key, and a later note replaces the earlier. Any process may post one, so a note
// says what it is true of, and a reader can tell when it no longer holds.
package board

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/problem"
)

// Format is the version of the stored form.
const Format = 1

// store holds values by key. A nil value removes its key.
type store interface {
	put(ctx context.Context, key string, value []byte) error
	get(ctx context.Context, key string) ([]byte, error)
	values(ctx context.Context) ([][]byte, error)
	close()
}

// Board is one pipeline's notes. It is safe for concurrent use.
type Board struct{ store store }

// Open returns a pipeline's board, wherever it is kept. It does not connect yet.
func Open(cluster *kafka.Cluster, dataDir string) *Board {
	if cluster.Embedded() {
		return InFolder(filepath.Join(dataDir, "board"))
	}
	return &Board{newTopic(cluster, cluster.BoardTopic())}
}

// OpenCutoffs returns the board of the one note that functions read. It stands apart, as they may neither
// write it nor read the others, which hold keys of every table.
func OpenCutoffs(cluster *kafka.Cluster) *Board {
	return &Board{newTopic(cluster, cluster.CutoffsTopic())}
}

// InFolder returns a board that has a file for each note.
func InFolder(path string) *Board { return &Board{folder(path)} }

// Close ends its connections.
func (b *Board) Close() { b.store.close() }

// Place is one table in one sink.
type Place struct {
	Sink  string      `json:"sink,omitempty"`
	Table change.Name `json:"table,omitzero"`
}

// Note is one entry. One of its pointers is set.
type Note struct {
	Format int `json:"format"`
	Place
	Failure    *Failure    `json:"failure,omitempty"`
	Stall      *Stall      `json:"stall,omitempty"`
	Verified   *Verified   `json:"proof,omitempty"`
	Difference *Difference `json:"difference,omitempty"`
	Bookmark   *Bookmark   `json:"bookmark,omitempty"`
	Pause      *Pause      `json:"pause,omitempty"`
	// Queue and Inspection are about a whole sink, and have no table.
	Queue      *Queue      `json:"queue,omitempty"`
	Inspection *Inspection `json:"inspection,omitempty"`
	// DeadLetters and Cutoffs are about the whole pipeline, and have no place.
	DeadLetters *DeadLetters `json:"letters,omitempty"`
	Cutoffs     *Cutoffs     `json:"cutoffs,omitempty"`
}

// key is stored, so its words stay as they are.
func (n *Note) key() string {
	var subject string
	switch {
	case n.Failure != nil:
		subject = fmt.Sprint("failure ", n.Failure.Partition)
	case n.Stall != nil:
		subject = "stall"
	case n.Verified != nil:
		subject = "proof"
	case n.Difference != nil:
		subject = "difference"
	case n.Bookmark != nil:
		subject = "bookmark"
	case n.Pause != nil:
		subject = "pause"
	case n.Queue != nil:
		subject = "queue"
	case n.Inspection != nil:
		subject = "inspection"
	case n.DeadLetters != nil:
		subject = "letters"
	case n.Cutoffs != nil:
		subject = "cutoffs"
	}
	return fmt.Sprintf("%s %q %q %q", subject, n.Sink, n.Table.Database, n.Table.Table)
}

// Post stores a note, in place of the last of its kind and place.
func (b *Board) Post(ctx context.Context, note Note) error {
	note.Format = Format
	value, err := json.Marshal(note)
	if err != nil {
		return err
	}
	return b.store.put(ctx, note.key(), value)
}

// Remove takes down the note of the given one's kind and place.
func (b *Board) Remove(ctx context.Context, note Note) error {
	return b.store.put(ctx, note.key(), nil)
}

// Get returns the note of the given one's kind and place. It is empty if there is none.
func (b *Board) Get(ctx context.Context, like Note) (Note, error) {
	value, err := b.store.get(ctx, like.key())
	if err != nil {
		return Note{}, fmt.Errorf("reading the board: %w", err)
	}
	return parse(value)
}

// parse takes a damaged note for none. What it said is found again by the next retry, look or comparison.
func parse(value []byte) (note Note, _ error) {
	err := json.Unmarshal(value, &note)
	if note.Format > Format {
		return Note{}, problem.Errorf("upgrade binwake",
			"the board has a note of format %d, and this binwake reads up to %d", note.Format, Format)
	}
	if err != nil {
		return Note{}, nil
	}
	return note, nil
}

// Read returns every note.
func (b *Board) Read(ctx context.Context) (*Notes, error) {
	values, err := b.store.values(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the board: %w", err)
	}
	notes := &Notes{Places: map[Place]Entry{}, Queues: map[string]Queue{}, Inspections: map[string]*Inspection{}}
	for _, value := range values {
		note, err := parse(value)
		if err != nil {
			return nil, err
		}
		notes.add(note)
	}
	return notes, nil
}

// Notes is all that a board holds.
type Notes struct {
	Places      map[Place]Entry
	Queues      map[string]Queue       // by sink
	Inspections map[string]*Inspection // the same
	DeadLetters DeadLetters
}

// Entry is the notes of one place.
type Entry struct {
	Failures   []Failure
	Stall      *Stall
	Verified   *Verified
	Difference *Difference
	Bookmark   *Bookmark
	Pause      *Pause
	// Notes holds all of these as they were posted.
	Notes []Note
}

func (all *Notes) add(n Note) {
	e := all.Places[n.Place]
	switch {
	case n.DeadLetters != nil:
		all.DeadLetters = *n.DeadLetters
		return
	case n.Queue != nil:
		all.Queues[n.Sink] = *n.Queue
		return
	case n.Inspection != nil:
		all.Inspections[n.Sink] = n.Inspection
		return
	case n.Failure != nil:
		e.Failures = append(e.Failures, *n.Failure)
	case n.Stall != nil:
		e.Stall = n.Stall
	case n.Verified != nil:
		e.Verified = n.Verified
	case n.Difference != nil:
		e.Difference = n.Difference
	case n.Bookmark != nil:
		e.Bookmark = n.Bookmark
	case n.Pause != nil:
		e.Pause = n.Pause
	default:
		return
	}
	e.Notes = append(e.Notes, n)
	all.Places[n.Place] = e
}

// Differs returns the difference that no later comparison has covered, or nil.
func (e Entry) Differs() *Difference {
	if e.Difference == nil || e.Verified != nil && !e.Difference.Time.After(e.Verified.Covers) {
		return nil
	}
	return e.Difference
}
