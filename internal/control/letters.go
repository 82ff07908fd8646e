package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/checkpoint"
	"github.com/binwake/binwake/internal/deadletter"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/jsonscan"
	"github.com/binwake/binwake/internal/request"
)

// DeadLetter is one record that a sink could not apply, and that nobody has dealt with.
type DeadLetter struct {
	// ID is its offset in the dead-letter topic.
	ID        int64  `json:"id"`
	Sink      string `json:"sink"`
	Table     string `json:"table"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Key       string `json:"key"`
	Reason    string `json:"reason"`

	name change.Name
	ids  []int64 // a batch that is retried writes its letters again
}

// LetterFilter selects dead letters. Empty fields select all.
type LetterFilter struct {
	Sink  string  `json:"sink,omitempty"`
	Table string  `json:"table,omitempty"`
	IDs   []int64 `json:"ids,omitempty"`
}

// DeadLetters lists the open letters, oldest first.
func (c *Control) DeadLetters(ctx context.Context, filter LetterFilter) ([]DeadLetter, error) {
	resolved, err := c.resolvedSpans(ctx)
	if err != nil {
		return nil, err
	}
	from := int64(0)
	for _, span := range resolved {
		if span.Start <= from {
			from = max(from, span.End)
		}
	}
	letters, positions := []DeadLetter{}, map[string]int{}
	for record, err := range c.Cluster.ReadToEnd(ctx, c.Cluster.DeadLetterTopic(), from) {
		if err != nil {
			return nil, err
		}
		for len(resolved) > 0 && resolved[0].End <= record.Offset {
			resolved = resolved[1:]
		}
		if len(resolved) > 0 && resolved[0].Start <= record.Offset {
			continue
		}
		l := deadletter.Decode(record)
		identity := fmt.Sprintf("%q %q %d %d %q", l.Sink, l.Table, l.Record.Partition, l.Record.Offset, l.Record.Key)
		if _, repeated := positions[identity]; !repeated {
			positions[identity] = len(letters)
			letters = append(letters, DeadLetter{
				ID: record.Offset, Sink: l.Sink, Table: l.Table.String(), name: l.Table, Topic: l.Record.Topic,
				Partition: l.Record.Partition, Offset: l.Record.Offset, Key: string(l.Record.Key), Reason: l.Reason,
			})
		}
		letter := &letters[positions[identity]]
		letter.ids = append(letter.ids, record.Offset)
	}
	return slices.DeleteFunc(letters, func(l DeadLetter) bool {
		return cmp.Or(filter.Sink, l.Sink) != l.Sink || cmp.Or(filter.Table, l.Table) != l.Table ||
			len(filter.IDs) > 0 && !slices.Contains(filter.IDs, l.ID)
	}), nil
}

func (c *Control) resolvedSpans(ctx context.Context) (spans []request.Span, err error) {
	requests, err := c.requests(ctx)
	for _, r := range requests {
		if r.Resolved != nil {
			spans = append(spans, r.Resolved.Spans...)
		}
	}
	slices.SortFunc(spans, func(a, b request.Span) int { return cmp.Compare(a.Start, b.Start) })
	return spans, err
}

func (c *Control) countLetters(ctx context.Context) (map[letterOwner]int, error) {
	letters, err := c.DeadLetters(ctx, LetterFilter{})
	counts := map[letterOwner]int{}
	for _, letter := range letters {
		counts[letterOwner{letter.Sink, letter.name}]++
	}
	return counts, err
}

// Resolution says what became of the selected letters.
type Resolution struct {
	Resolved int `json:"resolved"`
	// Kept counts those that cannot be retried, since their key is not one of their table's.
	Kept    int      `json:"kept"`
	Tickets []Ticket `json:"tickets,omitempty"`
}

// DiscardLetters closes letters without changing a target. They stay in their topic.
func (c *Control) DiscardLetters(ctx context.Context, filter LetterFilter) (Resolution, error) {
	letters, err := c.DeadLetters(ctx, filter)
	if err != nil {
		return Resolution{}, err
	}
	return Resolution{Resolved: len(letters)}, c.resolve(ctx, letters)
}

// RetryLetters has capture read the letters' keys again. Sending the records themselves again
// could put an old value over a newer one.
func (c *Control) RetryLetters(ctx context.Context, filter LetterFilter) (result Resolution, err error) {
	state, err := c.State(ctx)
	if err != nil {
		return result, err
	}
	letters, err := c.DeadLetters(ctx, filter)
	if err != nil {
		return result, err
	}
	var retried []DeadLetter
	for _, t := range state.Published() {
		var keys []change.Row
		for _, letter := range letters {
			if key := keyOf(letter, t); key != nil {
				keys, retried = append(keys, key), append(retried, letter)
			}
		}
		if len(keys) > 0 {
			ticket, err := c.Reread(ctx, t, keys, true)
			if err != nil {
				return result, err
			}
			result.Tickets = append(result.Tickets, ticket)
		}
	}
	result.Resolved, result.Kept = len(retried), len(letters)-len(retried)
	return result, c.resolve(ctx, retried)
}

// keyOf returns a letter's key, or nil if it cannot be read as a key of the table.
func keyOf(letter DeadLetter, t *checkpoint.Table) change.Row {
	if t.Definition == nil || t.Name != letter.name {
		return nil
	}
	// A record has the published names of the key's columns.
	published := cmp.Or(t.Marker.Table, t.Definition)
	if t.Topic.Format != "" && slices.ContainsFunc(published.Key, func(name string) bool { return !spelledAlike(published.Column(name)) }) {
		return nil // it could be taken for another row's
	}
	return parseRecordKey([]byte(letter.Key), published)
}

// spelledAlike reports whether every format writes a column's values in the same way.
func spelledAlike(c *change.Column) bool {
	return c.Class() == change.Integer || c.Class() == change.String
}

// parseRecordKey returns a record's key, or nil if it is not a key of the table.
func parseRecordKey(text []byte, table *change.Table) change.Row {
	s := jsonscan.New(text)
	fields := new(format.FieldReader).Read(&s)
	if s.End() != nil || len(fields.Names) == 0 || !slices.Equal(fields.Names, table.Key) {
		return nil
	}
	key, _ := exactKey(table, fields.Values)
	return key
}

func (c *Control) resolve(ctx context.Context, letters []DeadLetter) error {
	var ids []int64
	for _, letter := range letters {
		ids = append(ids, letter.ids...)
	}
	slices.Sort(ids)
	var spans []request.Span
	for _, id := range ids {
		if last := len(spans) - 1; last >= 0 && spans[last].End == id {
			spans[last].End++
		} else {
			spans = append(spans, request.Span{Start: id, End: id + 1})
		}
	}
	const spansPerRecord = 10_000
	for some := range slices.Chunk(spans, spansPerRecord) {
		if _, err := c.send(ctx, request.Request{Resolved: &request.Resolved{Spans: some}}); err != nil {
			return err
		}
	}
	return nil
}
