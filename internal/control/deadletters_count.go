package control

import (
	"context"
	"slices"

	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/kafka/board"
	"github.com/binwake/binwake/internal/kafka/request"
)

// countDeadLetters brings the board's count of open letters up to date. It reads only the letters
// that came since, unless some were closed or have expired.
func (c *Control) countDeadLetters(ctx context.Context, known board.DeadLetters) (*board.DeadLetters, error) {
	if known.Topic != c.Cluster.DeadLetters {
		known = board.DeadLetters{}
	}
	start, end, err := kafka.Bounds(ctx, c.client, c.Cluster.DeadLetterTopic())
	if err != nil || start == end {
		return &board.DeadLetters{}, err
	}
	_, requested, err := kafka.Bounds(ctx, c.client, c.Cluster.ControlTopic())
	if err != nil || start == known.Start && end == known.End && requested == known.Requests {
		return &known, err
	}
	recent, err := c.requests(ctx, min(known.Requests, requested))
	if err != nil {
		return nil, err
	}
	closed := slices.ContainsFunc(recent, func(r request.Request) bool { return r.Resolved != nil })
	if closed || start != known.Start || end < known.End || requested < known.Requests {
		known = board.DeadLetters{Start: start}
	}
	count := newDeadLetterCounter(known)
	for letter, err := range c.openDeadLetters(ctx, known.End) {
		if err != nil {
			return nil, err
		}
		if letter.ID < end {
			count.add(letter)
		}
	}
	count.Topic = c.Cluster.DeadLetters
	count.End = end
	count.Requests = requested
	// Whoever may not write to the board only counts again next time.
	limited, cancel := context.WithTimeout(ctx, peekLimit)
	defer cancel()
	_ = c.Board.Post(limited, board.Note{DeadLetters: &count.DeadLetters})
	return &count.DeadLetters, nil
}

// deadLetterCounter counts each record once, though a batch that is retried writes its letters again.
type deadLetterCounter struct {
	board.DeadLetters
	// before holds the counts that the board had, and seen the letters that were added since.
	before []board.DeadLetterCount
	seen   map[DeadLetterIdentity]bool
}

func newDeadLetterCounter(known board.DeadLetters) *deadLetterCounter {
	c := &deadLetterCounter{DeadLetters: known, before: known.Counts, seen: map[DeadLetterIdentity]bool{}}
	c.Counts = slices.Clone(known.Counts)
	return c
}

func (c *deadLetterCounter) add(l DeadLetter) {
	place := board.Place{Sink: l.Sink, Table: l.name}
	at := slices.IndexFunc(c.Counts, func(n board.DeadLetterCount) bool {
		return n.Place == place && n.Partition == l.Partition
	})
	if at < 0 {
		at = len(c.Counts)
		c.Counts = append(c.Counts,
			board.DeadLetterCount{Place: place, Partition: l.Partition, First: l.Offset, Last: l.Offset})
	}
	// Of the letters that were counted earlier, only the range of their offsets is known.
	countedBefore := at < len(c.before) && c.before[at].First <= l.Offset && l.Offset <= c.before[at].Last
	if countedBefore || c.seen[l.Identity()] {
		return
	}
	c.seen[l.Identity()] = true
	count := &c.Counts[at]
	count.Count++
	count.First = min(count.First, l.Offset)
	count.Last = max(count.Last, l.Offset)
}
