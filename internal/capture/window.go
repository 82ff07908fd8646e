package capture

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/source"
)

// A chunk is read while the stream goes on, and no lock keeps the two in order. A window does:
//
//  1. Capture starts to note the keys that the stream changes, and a barrier waits until all that
//     the stream has delivered before is visible.
//  2. The fetcher reads the chunk, and then takes a watermark.
//  3. When the stream reaches the watermark, the chunk is published without the noted keys. For
//     those, the stream has published a row that is at least as new.

// maxWindowKeys bounds what a window remembers. A chunk whose window overflows is read again.
const maxWindowKeys = 100_000

// openWindow starts noting keys, and has the next chunk read once all that was streamed is visible.
func (e *engine) openWindow(r *activeJob) {
	r.window = map[string]struct{}{}
	r.chunk = nil
	if r.counter != nil {
		r.counter.openWindow()
	}
	r.fetcher.orders <- e.stream.Barrier(r.fetcher.query)
}

// note records that the stream has published a change. A nil job notes nothing.
func (r *activeJob) note(c *change.Change) {
	switch {
	case r == nil:
	case r.counter != nil:
		r.counter.note(c.Before, -1)
		r.counter.note(c.After, 1)
	default:
		r.noteKey(c.Before)
		r.noteKey(c.After)
	}
}

func (r *activeJob) noteKey(row change.Row) {
	if row == nil {
		return
	}
	key := row.Pick(r.table.key).Identity()
	delete(r.missing, key)
	if len(r.window) <= maxWindowKeys {
		r.window[key] = struct{}{}
	}
}

// orderNext has the next chunk read while this one is published. Without a key, it is more of the same read.
func (e *engine) orderNext(r *activeJob) {
	if r.counter == nil {
		e.openWindow(r)
		return
	}
	r.fetcher.orders <- nil
}

// closeWindow publishes a chunk, now that the stream has passed every change that it can hold.
func (e *engine) closeWindow(ctx context.Context, r *activeJob) error {
	t, job, chunk, changed := r.table, r.job, r.chunk, r.window
	e.advanced[t] = struct{}{}
	if chunk.err != nil || len(changed) > maxWindowKeys || r.counter != nil && r.counter.overflows() {
		return e.retryChunk(ctx, t, chunk.err)
	}
	t.Progress.Problem = ""
	t.Progress.Cure = ""
	e.chunked[t.Name] = true
	r.chunk = nil
	if !chunk.Last {
		e.orderNext(r)
	}
	rows := chunk.Rows
	if r.counter != nil {
		rows = r.counter.filter(rows, chunk.Last)
	}
	published, err := r.publishRows(ctx, rows, changed)
	if published > 0 {
		job.Cursor = rows[published-1].Pick(t.key)
		job.Rows += int64(published)
	}
	job.Estimate = max(job.Estimate, chunk.estimate, job.Rows)
	finished := err == nil && chunk.Last && (r.counter == nil || r.counter.done())
	if job.Scope == nil && err == nil {
		e.Progress(t.Name, *job, finished)
	}
	switch fault := faultOf(err); {
	case fault != nil:
		e.suspendJob(r, fault)
	case err != nil:
		return err
	case finished && job.Scope == nil && e.isCrowded():
		e.awaitRound(r)
	case finished:
		return e.finishJob(ctx, r)
	case chunk.Last: // each further pass waits longer
		r.nextPass = time.Now().Add(min(time.Duration(r.counter.passes-1)*time.Since(r.began), maxRest))
	}
	return nil
}

// publishRows leaves out the keys that the stream has changed, and returns how many rows it has dealt with.
func (r *activeJob) publishRows(ctx context.Context, rows []change.Row, changed map[string]struct{}) (int, error) {
	t := r.table
	read := change.Change{Op: change.Read, Origin: r.origin()}
	// The change behind a job may have moved a row out of a filter. An exact job has only keys that were published.
	deletesHidden := r.job.Scope != nil && (r.job.Exact || !t.hidesKeys())
	for i, row := range rows {
		var key string
		if len(changed) > 0 || r.missing != nil {
			key = row.Pick(t.key).Identity()
		}
		read.After = row
		var err error
		switch _, streamed := changed[key]; {
		case streamed && t.outbox: // its sinks have a newer row, but an update is no event
			err = r.publishEvent(ctx, &read)
		case streamed:
		case deletesHidden && t.channel.Plan.Filters(row):
			err = r.publish(ctx, t.deletion(row.Pick(t.key), read.Origin))
		default:
			err = r.publish(ctx, &read)
		}
		if err != nil {
			return i, err
		}
		delete(r.missing, key)
	}
	return len(rows), nil
}

// publish sends what the job has found to the topics that it is for.
func (r *activeJob) publish(ctx context.Context, found *change.Change) error {
	if r.table.outbox {
		if err := r.publishEvent(ctx, found); err != nil {
			return err
		}
	}
	return r.table.send(ctx, found, r.job.SinksOnly || r.table.outbox)
}

// deletion is a delete of which only the key is known.
func (t *table) deletion(key change.Row, origin change.Origin) *change.Change {
	gone := slices.Repeat(change.Row{{Kind: change.Absent}}, len(t.Definition.Columns))
	for i, at := range t.key {
		gone[at] = key[i]
	}
	return &change.Change{Op: change.Delete, Before: gone, Origin: origin}
}

// readOrigin is the origin of what a read has found, or missed.
func (e *engine) readOrigin(sinks change.Sinks) change.Origin {
	origin := change.Origin{Time: time.Now(), Sinks: sinks}
	if placer, places := e.stream.(source.Placer); places {
		origin.Fields = placer.ReadFields()
	}
	return origin
}

// retryChunk gives up on a chunk. The job goes on from its cursor.
func (e *engine) retryChunk(ctx context.Context, t *table, failure error) error {
	reachedWatermark := !t.active.chunk.watermark.IsZero()
	e.stopJob(t)
	if failure == nil {
		return nil
	}
	// A statement would have ended this job before the stream reached the watermark, so the log has none.
	if reachedWatermark && errors.Is(failure, source.ErrChanged) {
		return e.reloadEverywhere(ctx, t, "the table changed outside the "+e.rules.LogName())
	}
	found := problem.Of(failure, problem.TableUnreadable, "")
	if found.Reason != t.Progress.Problem {
		e.Log.Warn("reading a table failed; retrying", "table", t.Name.String(), "error", found.Reason)
	}
	t.Progress.Problem = found.Reason
	t.Progress.Cure = found.Cure
	t.queue.retryAt = time.Now().Add(retryInterval)
	return nil
}
