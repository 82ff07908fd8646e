package web

import (
	"context"
	"fmt"
	"time"

	"github.com/binwake/binwake/internal/control"
)

// followInterval is how often a job looks at what it has asked of capture.
const followInterval = 300 * time.Millisecond

func (w worker) request() control.Resync {
	return control.Resync{Table: w.Table, Sink: w.Sink, Prune: w.Prune, KeepOwn: w.KeepOwn}
}

func (w worker) dryRun(ctx context.Context) (result, error) {
	preview := control.Preview{Resync: w.request()}
	for !preview.Done {
		err := w.step(func(c *control.Control) (err error) {
			preview, err = c.Preview(ctx, preview)
			return err
		})
		if err != nil {
			return result{}, err
		}
		if n := len(preview.Sinks); n > 0 {
			last := preview.Sinks[n-1]
			w.report(progress{Text: fmt.Sprintf("%s: so far, %s", last.Sink, last.Summary())})
		}
	}
	ended := result{state: jobDone, lines: []string{"Nothing was changed. A resync now would do this:"}}
	for _, effect := range preview.Sinks {
		ended.tell(effect.Sink, effect.Summary())
	}
	return ended, nil
}

func (w worker) resync(ctx context.Context) (result, error) {
	var begun control.ResyncProgress
	err := w.step(func(c *control.Control) (err error) {
		begun, err = c.Resync(ctx, w.request())
		return err
	})
	if err != nil {
		return result{}, err
	}
	ended := result{state: jobDone}
	rows, err := w.follow(ctx, begun, &ended)
	if err == nil && ended.state == jobDone {
		fate := "applied"
		if len(begun.Sinks) == 0 {
			fate = "published"
		}
		ended.tell("", fmt.Sprintf("%d rows were read again, and %s.", rows, fate))
	}
	return ended, err
}

// follow waits until the sinks have dealt with a resync, and adds to a result what they have deleted or refused.
func (w worker) follow(ctx context.Context, now control.ResyncProgress, ended *result) (rows int64, _ error) {
	err := w.poll(ctx, func(c *control.Control) (done bool, err error) {
		now, err = c.FollowResync(ctx, now)
		w.report(resyncProgress(now))
		return now.Done, err
	})
	if err != nil {
		return 0, err
	}
	for _, outcome := range now.Sinks {
		if pruning := outcome.Pruning(true); pruning != "" {
			ended.tell(outcome.Sink, pruning)
		}
		if outcome.Failure != "" {
			ended.fail(outcome.Sink, fmt.Sprintf("%s: %s", now.Table, outcome.Failure))
			w.explain(ctx, ended, now.Table.String(), outcome.Sink, now.DeadLettersEnd)
		}
	}
	return now.Rows, nil
}

// resyncProgress counts the rows that were applied, not those that were read.
func resyncProgress(now control.ResyncProgress) progress {
	shown := progress{Text: "reading from the source"}
	switch {
	case now.Whole && now.Goal != nil:
		shown = progress{Text: fmt.Sprintf("%d of %d rows applied", now.Applied, now.Rows), Done: now.Applied, Total: now.Rows}
	case now.Whole && now.Rows > 0:
		total := max(now.Estimate, now.Rows)
		text := fmt.Sprintf("%d of about %d rows read, %d applied", now.Rows, total, now.Applied)
		shown = progress{Text: text, Done: now.Applied, Total: total}
	case now.Goal != nil:
		shown.Text = "waiting for the sink to apply the rows"
	}
	if now.Waiting != "" {
		shown.Text += "; held up: " + now.Waiting
	}
	shown.pastCancelling = now.Goal != nil // rows that are in the topic cannot be taken back
	return shown
}

func (w worker) cancelResync(ctx context.Context) (result, error) {
	asked := control.Cancellation{Table: w.Table, Sink: w.Sink}
	err := w.poll(ctx, func(c *control.Control) (bool, error) {
		next, err := c.CancelResync(ctx, asked)
		if err == nil { // one that could not be sent has to be sent again
			asked = next
		}
		return asked.Done, err
	})
	switch {
	case err != nil:
		return result{}, err
	case asked.Needed != "":
		return result{state: jobFailed, lines: []string{asked.Summary()}}, nil
	case !asked.Cancelled:
		return result{state: jobFailed, lines: []string{asked.Summary() + "; rows that were read are still applied"}}, nil
	}
	return result{state: jobDone, lines: []string{asked.Summary()}}, nil
}

// poll repeats a step until that is done, or fails.
func (w worker) poll(ctx context.Context, look func(*control.Control) (done bool, _ error)) error {
	for done := false; ; {
		err := w.step(func(c *control.Control) (err error) {
			done, err = look(c)
			return err
		})
		if done || err != nil {
			return err
		}
		select {
		case <-time.After(followInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
