package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/kafka/board"
	"github.com/binwake/binwake/internal/kafka/request"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// Pause says what to pause or resume.
type Pause struct {
	Sink string `json:"sink"`
	// Table is empty for all of the sink's tables, and for those that come later.
	Table string `json:"table,omitempty"`
	// Paused is false to resume.
	Paused bool `json:"paused"`
}

// Pause pauses or resumes a sink of `binwake run`. It returns once that has no invocation left for what is paused.
func (c *Control) Pause(ctx context.Context, p Pause) error {
	if _, err := c.NotePause(ctx, p); err != nil {
		return err
	}
	// On Kafka, only capture shows whether binwake run is there. One that starts reads the board.
	if capture, err := c.CaptureStatus(ctx); err != nil || capture.isDown() && !c.Cluster.Embedded() {
		return err
	}
	return c.AskRunner(ctx, request.Request{Pause: &request.Pause{Sink: p.Sink}})
}

// NotePause puts a pause on the board or takes it off, and returns its place. It stops and starts nothing.
func (c *Control) NotePause(ctx context.Context, p Pause) (place board.Place, err error) {
	place, err = c.placeOf(ctx, p.Sink, p.Table)
	if err != nil {
		return place, err
	}
	notes, err := c.Board.Read(ctx)
	if err != nil {
		return place, err
	}
	note := board.Note{Place: place, Pause: &board.Pause{}}
	if p.Paused {
		note.Pause.Since = cmp.Or(notes.PausedSince(place), time.Now())
	} else {
		// A table that has never been read gets the time for its first turn anew.
		queue := board.Note{Place: board.Place{Sink: p.Sink}, Queue: &board.Queue{Moved: time.Now()}}
		if err := c.Board.Post(ctx, queue); err != nil {
			return place, err
		}
	}
	if err := c.Board.Post(ctx, note); err != nil || p.Table != "" {
		return place, err
	}
	return place, c.removeNotes(ctx, func(n board.Note) bool { return n.Pause != nil && n.Sink == p.Sink && n.Place != place })
}

// placeOf checks a sink's name, and that it applies a table, which may be empty.
func (c *Control) placeOf(ctx context.Context, sinkName, table string) (board.Place, error) {
	place := board.Place{Sink: sinkName}
	settings, err := c.Config.Sink(sinkName)
	if err != nil || table == "" {
		return place, err
	}
	t, err := c.currentTable(ctx, table)
	if err != nil {
		return place, err
	}
	if !settings.Tables.Match(t.Name) {
		return place, notApplied(sinkName, t.Name)
	}
	place.Table = t.Name
	return place, nil
}

// paused reports whether an operator has paused the table in the sink.
func (o *observation) paused() bool { return !o.pausedSince.IsZero() }

// due reports whether the sink has work that it should be doing.
func (o *observation) due() bool { return !o.paused() && o.lagging() }

// overtakenWarnings takes over from retentionWarnings, which have no record left to go by once all have expired.
func (c *Control) overtakenWarnings(o *observation) []problem.Problem {
	overtaken := o.expired() != nil && !o.beginsLate()
	if o.err != nil && !o.table.Topic.Compacted { // the target is away, so the consumer group has to tell
		overtaken = slices.ContainsFunc(o.partitions, func(p partition) bool {
			return p.committed > 0 && c.dataEnd(p.start) > p.committed
		})
	}
	if !o.paused() || !overtaken {
		return nil
	}
	reason := fmt.Sprintf("sink %s is paused, and changes to %s that it lacks have expired from the topic", o.Sink, o.Table)
	return []problem.Problem{*problem.New(problem.TopicRetention, reason, o.resumeCommand())}
}

func (o *observation) resumeCommand() string {
	return fmt.Sprintf("binwake resume %s %s", o.Sink, sink.ShellWord(o.Table.String()))
}
