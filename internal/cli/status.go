package cli

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/source"
)

type statusCommand struct{}

func (statusCommand) Help() string {
	return `It exits with 1 when something needs a person.

Example:

	binwake status --json`
}

func (statusCommand) Run(e *env) error {
	return e.anywhere(func(p pipeline) error {
		status, err := control.StatusCall.On(e.ctx, p, control.None{})
		if err != nil {
			return err
		}
		if p.broker.Borrowed && status.Capture.Problem == nil { // it was killed moments ago
			status.Healthy = false
			status.Capture.State = "stopped"
			status.Capture.Problem = problem.New(problem.CaptureStopped, "binwake run is not running", "start it")
		}
		if err := e.print(status, func(out io.Writer) { printStatus(out, status) }); err != nil || status.Healthy {
			return err
		}
		return errReported
	})
}

func printStatus(out io.Writer, status *control.Status) {
	fmt.Fprintf(out, "capture: %s", status.Capture.State)
	if status.Capture.Position != "" {
		fmt.Fprintf(out, " at %s", status.Capture.Position)
	}
	if status.Capture.LagSeconds > 0 {
		fmt.Fprintf(out, ", %.0fs behind the source", status.Capture.LagSeconds)
	}
	fmt.Fprintln(out)
	printSlot(out, status.Slot)
	fmt.Fprintln(out)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TABLE\tSINK\tSTATE\tLAG\tBEHIND\tRATE\tPARKED\tDEAD LETTERS\tRESYNCS\tPROVEN EQUAL\tSNAPSHOT")
	for _, t := range status.Tables {
		snapshot := "-"
		if t.Snapshot != nil {
			snapshot = fmt.Sprintf("%d of about %d rows, %d applied (%s)",
				t.Snapshot.Rows, t.Snapshot.Estimate, t.Snapshot.Applied, printable(t.Snapshot.Reason))
		}
		if len(t.Sinks) == 0 {
			fmt.Fprintf(table,
				"%s\t-\t-\t-\t-\t%.1f/s\t-\t-\t%d\t-\t%s\n", printable(t.Table), t.Rate, t.Resyncs, snapshot)
		}
		for _, s := range t.Sinks {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%.1f/s\t%d\t%d\t%d\t%s\t%s\n", printable(t.Table), s.Sink, s.State,
				ifKnown("%d", s.LagRecords), ifKnown("%.1fs", s.LagSeconds), t.Rate,
				s.Parked, s.DeadLetters, t.Resyncs, ago(s.ProvenEqual), snapshot)
		}
	}
	_ = table.Flush()
	printPauses(out, status)
	printInspections(out, status)
	printProblem(out, "capture", status.Capture.Problem)
	for _, warning := range status.Warnings {
		printProblem(out, "warning", &warning)
	}
	for _, unmatched := range status.Unmatched {
		printProblem(out, "warning", unmatched.Problem())
	}
	for _, t := range status.Tables {
		printProblem(out, t.Table, t.Problem)
		for _, s := range t.Sinks {
			for _, p := range s.Problems {
				printProblem(out, t.Table+" in "+s.Sink, &p)
			}
		}
	}
}

func printSlot(out io.Writer, slot *source.Retention) {
	if slot == nil {
		return
	}
	fmt.Fprintf(out, "slot: %s holds %s of WAL", slot.Slot, config.Size(slot.Bytes))
	if slot.Limit > 0 {
		fmt.Fprintf(out, ", of at most %s", config.Size(slot.Limit))
	}
	if slot.Reason != "" {
		fmt.Fprintf(out, ": %s", printable(slot.Reason))
	}
	fmt.Fprintln(out)
}

// printPauses names each sink that has paused tables.
func printPauses(out io.Writer, status *control.Status) {
	told := map[string]bool{}
	for _, t := range status.Tables {
		for _, s := range t.Sinks {
			if !s.PausedSince.IsZero() && !told[s.Sink] {
				told[s.Sink] = true
				fmt.Fprintf(out, "\nsink %s has tables that were paused %s, and gets no change to them until: binwake resume %[1]s\n",
					s.Sink, ago(s.PausedSince))
			}
		}
	}
}

// printInspections names the sinks whose tables were not all looked at for this status.
func printInspections(out io.Writer, status *control.Status) {
	told := map[string]bool{}
	for _, t := range status.Tables {
		for _, s := range t.Sinks {
			if !s.Inspected.IsZero() && !told[s.Sink] {
				told[s.Sink] = true
				fmt.Fprintf(out, "\nsink %s has many tables; their definitions on the target were inspected %s\n",
					s.Sink, ago(s.Inspected))
			}
		}
	}
}

func ifKnown[N int64 | float64](format string, number *N) string {
	if number == nil {
		return "unknown"
	}
	return fmt.Sprintf(format, *number)
}

func ago(then time.Time) string {
	if then.IsZero() {
		return "never"
	}
	return time.Since(then).Round(time.Second).String() + " ago"
}
