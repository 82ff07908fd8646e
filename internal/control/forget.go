package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/kafka/board"
)

// Forgotten says what Forget removed.
type Forgotten struct {
	Groups []string `json:"groups"`
	// Bookkeeping is false if the sink is no longer configured, so that its target is unknown.
	Bookkeeping bool `json:"bookkeeping"`
}

// Forget removes a retired sink's consumer groups and bookkeeping, and none of its rows.
func (c *Control) Forget(ctx context.Context, sinkName string) (Forgotten, error) {
	prefix := c.Cluster.GroupPrefix(sinkName)
	listed, err := c.admin.ListGroups(ctx)
	if err != nil {
		return Forgotten{}, fmt.Errorf("listing consumer groups: %w", err)
	}
	others := func(group string) bool { return !strings.HasPrefix(group, prefix) }
	done := Forgotten{Groups: slices.DeleteFunc(listed.Groups(), others)}
	target, configured := c.Sinks[sinkName]
	notes, err := c.Board.Read(ctx)
	if err != nil {
		return done, err
	}
	if len(done.Groups) == 0 && !configured && !notes.Paused(board.Place{Sink: sinkName}) {
		_, err := c.Config.Sink(sinkName)
		return done, err
	}
	deleted, err := c.admin.DeleteGroups(ctx, done.Groups...)
	if err := errors.Join(err, deleted.Error()); err != nil {
		return done, fmt.Errorf("deleting the sink's consumer groups: %w; remove its event source mappings first", err)
	}
	// A pause may be all that has stopped the sink. Without it, binwake run would apply the topics from their start.
	forgets := func(n board.Note) bool { return n.Sink == sinkName && (n.Pause == nil || !configured) }
	if err := c.removeNotes(ctx, forgets); err != nil {
		return done, err
	}
	done.Bookkeeping = configured
	if configured {
		return done, target.Forget(ctx, prefix)
	}
	return done, nil
}
