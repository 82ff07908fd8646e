package cli

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/binwake/binwake/internal/control"
)

type topicsReassign struct {
	Table string `arg:"" help:"Only this table's, as DB.TABLE." optional:""`
	Apply bool   `help:"Carry the plan out, and wait until it is complete."`
}

func (c *topicsReassign) Run(e *env) error {
	return e.anywhere(func(p pipeline) error {
		r, err := control.ReassignCall.On(e.ctx, p, control.Reassignment{Table: c.Table, Apply: c.Apply})
		for logged := time.Now(); err == nil && c.Apply && !r.Done; {
			if time.Since(logged) > 10*time.Second {
				logged = time.Now()
				e.log.Info("the brokers are copying partitions", "left", r.Left, "of", len(r.Moves))
			}
			err = e.pause()
			if err == nil {
				r, err = control.ReassignCall.On(e.ctx, p, r)
			}
		}
		if err != nil {
			return err
		}
		return e.print(r, func(out io.Writer) { printReassignment(out, r) })
	})
}

func printReassignment(out io.Writer, r control.Reassignment) {
	if len(r.Moves) == 0 {
		fmt.Fprintln(out, "Every topic has its replicas, and they are spread as evenly as they can be.")
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TOPIC\tPARTITION\tREPLICAS\tLEADER")
	for _, move := range r.Moves {
		fmt.Fprintf(table, "%s\t%d\t%v -> %v\t%d -> %d\n", move.Topic, move.Partition, move.From, move.To, move.Leader, move.To[0])
	}
	_ = table.Flush()
	if r.Apply {
		fmt.Fprintf(out, "\n%d partitions were reassigned.\n", len(r.Moves))
	} else {
		fmt.Fprintln(out, "\nNothing was changed. To carry this out, add --apply.")
	}
}
