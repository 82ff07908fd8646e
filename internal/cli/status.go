package cli

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/sink"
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
			status.Healthy, status.Capture.State = false, "stopped"
			status.Capture.Problem = &sink.Divergence{Reason: "binwake run is not running", Cure: "start it"}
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
	fmt.Fprint(out, "\n\n")
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TABLE\tSINK\tSTATE\tLAG\tBEHIND\tRATE\tPARKED\tDEAD LETTERS\tRESYNCS\tSNAPSHOT")
	for _, t := range status.Tables {
		snapshot := "-"
		if t.Snapshot != nil {
			snapshot = fmt.Sprintf("%d of about %d rows (%s)", t.Snapshot.Rows, t.Snapshot.Estimate, printable(t.Snapshot.Reason))
		}
		if len(t.Sinks) == 0 {
			fmt.Fprintf(table, "%s\t-\t-\t-\t-\t%.1f/s\t-\t-\t%d\t%s\n", printable(t.Table), t.Rate, t.Resyncs, snapshot)
		}
		for _, s := range t.Sinks {
			fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%.1fs\t%.1f/s\t%d\t%d\t%d\t%s\n",
				printable(t.Table), s.Sink, s.State, s.LagRecords, s.LagSeconds, t.Rate, s.Parked, s.DeadLetters, t.Resyncs, snapshot)
		}
	}
	_ = table.Flush()
	printProblem(out, "capture", status.Capture.Problem)
	for _, warning := range status.Warnings {
		printProblem(out, "warning", &warning)
	}
	for _, t := range status.Tables {
		printProblem(out, t.Table, t.Problem)
		for _, s := range t.Sinks {
			for _, problem := range s.Problems {
				printProblem(out, t.Table+" in "+s.Sink, &problem)
			}
		}
	}
}

func printProblem(out io.Writer, where string, problem *sink.Divergence) {
	if problem != nil {
		fmt.Fprintf(out, "\n%s: %s\n  cure: %s\n", printable(where), printable(problem.Reason), printable(problem.Cure))
	}
}
