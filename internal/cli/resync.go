package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/control/verify"
)

type resyncCommand struct {
	Table   []string `arg:"" help:"The tables, each as DB.TABLE or a pattern."`
	Prune   bool     `help:"Also delete the rows that the source does not have, in the sinks that own their rows."`
	Sink    string   `help:"Read for this sink only. It prunes even if it does not own its rows."`
	KeepOwn bool     `help:"Prune only rows that the sink wrote."`
	DryRun  bool     `help:"Count the rows that each sink would write and delete, and change nothing."`
	Wait    bool     `help:"Wait until the sinks have applied it, and fail if they could not."`
	Key     []string `help:"Read only the row with this key; repeat it for more. Separate a composite key's values with commas, and give binary ones as base64." placeholder:"VALUE" sep:"none"`
	Cancel  bool     `help:"Give up the resyncs that were asked for, and their prunes."`
}

func (resyncCommand) Help() string {
	return `The stream goes on meanwhile, and the source is not locked.

Examples:

	binwake resync shop.orders --prune --sink dev --dry-run
	binwake resync shop.orders --prune --sink dev --wait
	binwake resync shop.order_lines --key 7,1 --key 7,2
	binwake resync 'shop.*' crm.users
	binwake resync 'shop.*' --cancel`
}

func (c *resyncCommand) Run(e *env) error {
	switch {
	case c.Cancel && (c.Prune || c.KeepOwn || c.DryRun || len(c.Key) > 0):
		return &config.Error{Message: "--cancel takes only tables and --sink; leave out the other flags"}
	case len(c.Key) > 0 && !isOneTable(c.Table):
		return &config.Error{Message: "--key is for one table; name that one as DB.TABLE"}
	}
	return e.anywhere(func(p pipeline) error {
		tables, err := e.selectTables(p, control.Selection{Tables: c.Table, Sink: c.Sink})
		switch {
		case err != nil:
			return err
		case c.Cancel:
			return c.cancel(e, p, tables)
		case c.DryRun:
			return c.dryRun(e, p, tables)
		}
		return c.resync(e, p, tables)
	})
}

func (c *resyncCommand) of(table string) control.Resync {
	return control.Resync{Table: table, Keys: c.Key, Prune: c.Prune, Sink: c.Sink, KeepOwn: c.KeepOwn}
}

// resync asks for all of the tables before it waits for any. One that fails does not hold up the others.
func (c *resyncCommand) resync(e *env, p pipeline, tables []string) error {
	all, failure := forEach(e, tables, func(table string) (control.ResyncProgress, error) {
		return control.ResyncCall.On(e.ctx, p, c.of(table))
	})
	if c.Wait {
		var err error
		all, err = forEach(e, all, func(progress control.ResyncProgress) (control.ResyncProgress, error) {
			return e.await(p, progress)
		})
		failure = errors.Join(failure, err)
	}
	if err := errors.Join(failure, printEach(e, c.Table, all, c.print)); err != nil {
		return err
	}
	if slices.ContainsFunc(all, control.ResyncProgress.Failed) {
		return errReported
	}
	return nil
}

func (c *resyncCommand) print(out io.Writer, progress control.ResyncProgress) {
	switch table := printable(progress.Table.String()); {
	case !progress.Done:
		fmt.Fprintf(out, "%s will be read again; binwake status shows its progress.\n", table)
	case progress.Failed():
		fmt.Fprintf(out, "%s was read again, but not all of it was applied.\n", table)
	case c.Sink != "":
		fmt.Fprintf(out, "%s was read again, and sink %s has applied it.\n", table, c.Sink)
	default:
		fmt.Fprintf(out, "%s was read again, and every sink has applied it.\n", table)
	}
	for _, o := range progress.Sinks {
		if pruning := o.Pruning(progress.Done); pruning != "" {
			fmt.Fprintf(out, "  %s: %s\n", o.Sink, pruning)
		}
	}
	printFailures(out, progress)
}

func printFailures(out io.Writer, progress control.ResyncProgress) {
	for _, o := range progress.Sinks {
		if o.Failure != "" {
			fmt.Fprintf(out, "%s in %s: %s\n", printable(progress.Table.String()), o.Sink, printable(o.Failure))
		}
	}
}

func (c *resyncCommand) dryRun(e *env, p pipeline, tables []string) error {
	all, err := forEach(e, tables, func(table string) (preview control.Preview, err error) {
		preview = control.Preview{Resync: c.of(table), Sinks: []control.Effect{}}
		for !preview.Done && err == nil {
			preview, err = control.PreviewCall.On(e.ctx, p, preview)
		}
		preview.Cursor = verify.Cursor{}
		return preview, err
	})
	return errors.Join(err, printEach(e, c.Table, all, printPreview))
}

func printPreview(out io.Writer, preview control.Preview) {
	fmt.Fprintf(out, "Nothing was changed. A resync of %s now would do this:\n", printable(preview.Table))
	for _, effect := range preview.Sinks {
		fmt.Fprintf(out, "  %s: %s\n", effect.Sink, effect.Summary())
	}
}

// await follows a resync to its end, and says what it waits for when that is not the work itself.
func (e *env) await(p pipeline, progress control.ResyncProgress) (_ control.ResyncProgress, err error) {
	if p.broker.Borrowed {
		return progress, errors.New("binwake run is not running; the request is kept, and will be carried out when you start it")
	}
	display := e.display()
	var warned time.Time
	for {
		progress, err = control.FollowResyncCall.On(e.ctx, p, progress)
		if err != nil {
			return progress, err
		}
		if progress.Rows > 0 {
			display.Applied(progress.Table, progress.Rows, progress.Applied, progress.Estimate, progress.Done)
		}
		if progress.Done {
			return progress, nil
		}
		if progress.Waiting != "" && time.Since(warned) > 10*time.Second {
			warned = time.Now()
			e.log.Warn("the resync is waiting", "reason", progress.Waiting)
		}
		if err := e.pause(); err != nil {
			return progress, err
		}
	}
}
