package control

import (
	"context"
	"encoding/json"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/board"
	"github.com/binwake/binwake/internal/sink"
)

// Description is what is known of a table beside its status.
type Description struct {
	// Definition is the published one, so it lacks what is hidden. It is nil while the table has none.
	Definition *change.Table
	Partitions int32
	// Estimate guesses at the number of rows. It is 0 if there is no guess.
	Estimate int64
	Sinks    []SinkDescription
}

// SinkDescription is the same for the table in one sink.
type SinkDescription struct {
	Sink string
	// OwnTopic says that the sink hides something, and so reads other records.
	OwnTopic bool
	// Audited is the rows so far of a pass of the audit, if that has taken long enough to leave a bookmark.
	Audited int64
	// Accepted is empty too where the target does not answer.
	Accepted sink.Accepted
}

// Describe looks at a table that status lists.
func (c *Control) Describe(ctx context.Context, name string) (*Description, error) {
	state, err := c.State(ctx)
	if err != nil {
		return nil, err
	}
	listed := listedAs(state, name)
	if len(listed) == 0 || listed[0].Marker == nil {
		return &Description{}, nil
	}
	t := listed[0]
	description := &Description{Definition: t.Marker.Table, Partitions: t.Topic.Partitions, Estimate: c.estimate(ctx, t)}
	all := c.newObservations("", t)
	limited, cancel := context.WithTimeout(ctx, peekLimit)
	defer cancel()
	c.readBookkeeping(limited, all...)
	for _, o := range all {
		own := SinkDescription{Sink: o.Sink, OwnTopic: o.table.Sink != "", Accepted: o.bookkeeping.Accepted}
		note, err := c.Board.Get(ctx, board.Note{Place: o.Place, Bookmark: &board.Bookmark{}})
		if err != nil {
			return nil, err
		}
		var pass Comparison
		if note.Bookmark != nil && json.Unmarshal(note.Bookmark.Comparison, &pass) == nil {
			own.Audited = pass.Rows
		}
		description.Sinks = append(description.Sinks, own)
	}
	return description, nil
}

// estimate also goes by the last read, as a server's statistics can be far too low.
func (c *Control) estimate(ctx context.Context, t *checkpoint.Table) int64 {
	if c.Config.Sourceless() {
		return 0
	}
	ctx, cancel := context.WithTimeout(ctx, peekLimit)
	defer cancel()
	return max(t.Progress.LastRows, c.source.Estimate(ctx, t.Name))
}
