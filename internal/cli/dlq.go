package cli

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/binwake/binwake/internal/control"
)

type dlqCommand struct {
	List    dlqList    `cmd:"" help:"List the dead letters."`
	Retry   dlqRetry   `cmd:"" help:"Read the dead letters' rows from the source again."`
	Discard dlqDiscard `cmd:"" help:"Close dead letters without changing a target."`
}

func (dlqCommand) Help() string {
	return `Examples:

	binwake dlq list
	binwake dlq retry shop.orders --wait
	binwake dlq discard --id 12`
}

// DeadLetterSelection is the arguments that the dlq commands share.
type DeadLetterSelection struct {
	Table string  `arg:"" help:"Only this table's, as DB.TABLE." optional:""`
	Sink  string  `help:"Only this sink's."`
	ID    []int64 `help:"Only these, by the ids that dlq list shows."`
}

func (s DeadLetterSelection) filter() control.DeadLetterFilter {
	return control.DeadLetterFilter{Sink: s.Sink, Table: s.Table, IDs: s.ID}
}

type dlqList struct{ DeadLetterSelection }

func (c *dlqList) Run(e *env) error {
	return e.anywhere(func(p pipeline) error {
		letters, err := c.list(e, p)
		if err != nil {
			return err
		}
		return e.print(letters, func(out io.Writer) {
			if len(letters) == 0 {
				fmt.Fprintln(out, "There are no dead letters.")
				return
			}
			table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "ID\tSINK\tTABLE\tPARTITION\tOFFSET\tKEY\tREASON")
			for _, l := range letters {
				fmt.Fprintf(table, "%d\t%s\t%s\t%d\t%d\t%.200s\t%s\n", l.ID, printable(l.Sink), printable(l.Table),
					l.Partition, l.Offset, printable(l.Key), printable(l.Reason))
			}
			_ = table.Flush()
		})
	})
}

// list asks for a page at a time, as a function's reply is limited.
func (c *dlqList) list(e *env, p pipeline) ([]control.DeadLetter, error) {
	const pageLetters = 10_000
	filter := c.filter()
	filter.Limit = pageLetters
	letters := []control.DeadLetter{}
	seen := map[control.DeadLetterIdentity]bool{}
	for {
		page, err := control.DeadLettersCall.On(e.ctx, p, filter)
		if err != nil || len(page) == 0 || page[len(page)-1].ID < filter.From {
			return letters, err
		}
		for _, letter := range page {
			if !seen[letter.Identity()] {
				seen[letter.Identity()] = true
				letters = append(letters, letter)
			}
		}
		filter.From = page[len(page)-1].ID + 1
	}
}

type dlqRetry struct {
	DeadLetterSelection
	Wait bool `help:"Wait until their sinks have applied them, and fail if they could not."`
}

func (c *dlqRetry) Run(e *env) error {
	return e.anywhere(func(p pipeline) error {
		result, err := control.RetryDeadLettersCall.On(e.ctx, p, c.filter())
		for i := 0; i < len(result.Resyncs) && c.Wait && err == nil; i++ {
			result.Resyncs[i], err = e.await(p, result.Resyncs[i])
		}
		if err != nil {
			return err
		}
		err = e.print(result, func(out io.Writer) {
			fmt.Fprintf(out, "Retried %d dead letters by reading their rows again.\n", result.Resolved)
			if result.Kept > 0 {
				fmt.Fprintf(out,
					"%d are kept, as capture has no such table or their sink no longer applies it; binwake dlq discard closes them.\n",
					result.Kept)
			}
			for _, progress := range result.Resyncs {
				printFailures(out, progress)
			}
		})
		failed := c.Wait && result.Kept > 0 || slices.ContainsFunc(result.Resyncs, control.ResyncProgress.Failed)
		if err == nil && failed {
			return errReported
		}
		return err
	})
}

type dlqDiscard struct{ DeadLetterSelection }

func (c *dlqDiscard) Run(e *env) error {
	return e.anywhere(func(p pipeline) error {
		result, err := control.DiscardDeadLettersCall.On(e.ctx, p, c.filter())
		if err != nil {
			return err
		}
		return e.print(result, func(out io.Writer) {
			fmt.Fprintf(out, "Discarded %d dead letters. "+
				"Their changes stay unapplied, and their records stay in the dead-letter topic.\n", result.Resolved)
		})
	})
}
