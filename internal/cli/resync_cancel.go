package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/binwake/binwake/internal/control"
)

// cancel sends every request before it waits for any, since each read goes on until then.
func (c *resyncCommand) cancel(e *env, p pipeline, tables []string) error {
	all, failure := forEach(e, tables, func(table string) (control.Cancellation, error) {
		return control.CancelResyncCall.On(e.ctx, p, control.Cancellation{Table: table, Sink: c.Sink})
	})
	if !p.broker.Borrowed {
		var err error
		all, err = forEach(e, all, func(r control.Cancellation) (control.Cancellation, error) {
			return e.awaitCancellation(p, r)
		})
		failure = errors.Join(failure, err)
	}
	if err := errors.Join(failure, printEach(e, c.Table, all, printCancellation)); err != nil {
		return err
	}
	if slices.ContainsFunc(all, func(r control.Cancellation) bool { return r.Needed != "" }) {
		return errReported
	}
	return nil
}

func (e *env) awaitCancellation(p pipeline, r control.Cancellation) (_ control.Cancellation, err error) {
	for {
		r, err = control.CancelResyncCall.On(e.ctx, p, r)
		if r.Done || err != nil {
			return r, err
		}
		if err := e.pause(); err != nil {
			return r, err
		}
	}
}

func printCancellation(out io.Writer, r control.Cancellation) {
	fmt.Fprintf(out, "%s: %s.\n", printable(r.Table), printable(r.Summary()))
}
