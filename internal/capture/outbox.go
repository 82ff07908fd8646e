package capture

import (
	"context"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/checkpoint"
)

// An outbox holds events, and not state. Its rows may be gone a moment after their insert, and those
// that remain have been sent. So the reads that capture starts by itself are for sinks alone, and an
// event that it cannot publish is on record until someone has dealt with it.

// maxSentKeys bounds the keys that a first snapshot remembers. Past it, an event may come twice.
const maxSentKeys = 500_000

// miss notes that an outbox has had events which were not published. It does nothing for another table.
func (e *engine) miss(t *table, reason string) {
	if !t.Captured || !t.outbox {
		return
	}
	missed := &t.Progress.Missed
	if missed.Times == 0 {
		missed.Reason, missed.Position = reason, e.reader.Cursor().String()
		e.Log.Error("events of an outbox may not have been published", "table", t.Name.String(), "position", missed.Position, "reason", reason)
	}
	missed.Times++
	e.advanced[t] = struct{}{}
}

// publishEvent publishes an outbox's new row. A minimal row image leaves out the columns that took their defaults.
func (e *engine) publishEvent(ctx context.Context, t *table, c *change.Change) error {
	event := *c
	event.After = slices.Clone(c.After)
	for at, v := range c.After {
		if v.Kind != change.Absent {
			continue
		}
		if filling, known := t.Definition.Columns[at].Filling(); known {
			event.After[at] = filling
		}
	}
	err := t.channel.ChangeForConsumers(ctx, &event)
	if fault := faultOf(err); fault != nil {
		e.miss(t, fault.Error())
		return nil
	}
	if len(t.sent) < maxSentKeys && slices.ContainsFunc(t.Progress.Jobs, isFirstRead) {
		t.sent[t.identity(event.After)] = struct{}{}
	}
	return err
}

// isFirstRead reports whether an outbox's job is its first snapshot, which publishes the events that were waiting.
func isFirstRead(job *checkpoint.Job) bool { return !job.SinksOnly && !job.Requested }

// publishSkipped publishes the events among rows that lie before the place where the outbox's
// definition was read. They have that definition, unless more DDL comes in between.
func (e *engine) publishSkipped(ctx context.Context, t *table, changes []change.Change) error {
	for i := range changes {
		if changes[i].Op != change.Insert {
			continue
		}
		t.Progress.Presumed = true
		e.advanced[t] = struct{}{}
		if err := e.publishEvent(ctx, t, &changes[i]); err != nil {
			return err
		}
	}
	return nil
}

// acceptMissed forgets an outbox's missed events, unless there have been more than the operator saw.
func (e *engine) acceptMissed(t *table, times int64) {
	if t.Progress.Missed.Times <= times {
		t.Progress.Missed = checkpoint.Missed{}
		e.advanced[t] = struct{}{}
	}
}
