package controlfn

import (
	"context"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/kafka/board"
)

// PauseCall notes a pause or its end on the board, and disables or enables the event source mappings to match.
var PauseCall = control.Expose("pause", pause)

// keepPausedCall is for the schedule. A deployment may bring mappings that should be disabled and are not.
var keepPausedCall = control.Expose("keep_paused", keepPaused)

//nolint:revive // the shape of a method
func pause(c *control.Control, ctx context.Context, p control.Pause) (control.None, error) {
	m, err := openMappings()
	if err != nil {
		return control.None{}, err
	}
	place, err := c.NotePause(ctx, p)
	if err != nil {
		return control.None{}, err
	}
	selects := func(group string) bool { return covers(c.Cluster.Names, place, group) }
	if !p.Paused {
		return control.None{}, m.enableAll(ctx, selects)
	}
	ctx, cancel := context.WithTimeout(ctx, disableLimit)
	defer cancel()
	return control.None{}, m.disableAll(ctx, selects)
}

//nolint:revive // the shape of a method
func keepPaused(c *control.Control, ctx context.Context, none control.None) (control.None, error) {
	notes, err := c.Board.Read(ctx)
	if err != nil {
		return none, err
	}
	var ruled []board.Place
	anyPaused := false
	for place, entry := range notes.Places {
		if entry.Pause != nil {
			ruled = append(ruled, place)
			anyPaused = anyPaused || notes.Paused(place)
		}
	}
	if !anyPaused {
		return none, nil
	}
	m, err := openMappings()
	if err != nil {
		return none, err
	}
	return none, m.disableAll(ctx, func(group string) bool {
		var closest board.Place
		for _, place := range ruled {
			if covers(c.Cluster.Names, place, group) && closest.Table == (change.Name{}) {
				closest = place
			}
		}
		return notes.Paused(closest)
	})
}

// covers reports whether a consumer group is that of a place, or one of a place that is a whole sink.
func covers(names kafka.Names, place board.Place, group string) bool {
	if place.Table == (change.Name{}) {
		return strings.HasPrefix(group, names.GroupPrefix(place.Sink))
	}
	return group == names.Group(place.Sink, place.Table)
}
