package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/sink"
)

type verifyCommand struct {
	Table         []string `arg:"" help:"Only these tables, each as DB.TABLE or a pattern." optional:""`
	Sink          string   `help:"Only this sink."`
	Repair        bool     `help:"Have capture read the differing rows again, and check that this mends them."`
	RowsPerSecond uint32   `help:"Read no faster than this." placeholder:"N"`
}

func (verifyCommand) Help() string {
	return `Writes may go on meanwhile: lag is never reported as a difference. ` +
		`It exits with 1 if rows differ at the end, or if a table that should be equal could not be proven so.

Examples:

	binwake verify
	binwake verify 'shop.*' crm.users --sink dev
	binwake verify shop.orders --repair --rows-per-second 50000`
}

type verifyResult struct {
	Equal  bool                   `json:"equal"`
	Tables []control.VerifyResult `json:"tables"`
}

func (c *verifyCommand) Run(e *env) error {
	return e.anywhere(func(p pipeline) error {
		results, err := c.verifyAll(e, p)
		if err != nil {
			return err
		}
		result := verifyResult{Equal: true, Tables: results}
		passed, compared := true, false
		for _, table := range results {
			result.Equal = result.Equal && table.Equal()
			passed = passed && (table.Sound() || table.Exempt)
			compared = compared || !table.Exempt
		}
		if err := e.print(result, func(out io.Writer) { c.print(out, results) }); err != nil || passed && compared {
			return err
		}
		return errReported
	})
}

func (c *verifyCommand) verifyAll(e *env, p pipeline) (all []control.VerifyResult, _ error) {
	if len(c.Table) == 0 {
		return c.verify(e, p, "")
	}
	tables, err := e.selectTables(p, control.Selection{Tables: c.Table, Sink: c.Sink, Applied: true})
	if err != nil {
		return nil, err
	}
	for _, table := range tables {
		results, err := c.verify(e, p, table)
		if err != nil {
			return nil, err
		}
		all = append(all, results...)
	}
	return all, nil
}

func (c *verifyCommand) verify(e *env, p pipeline, table string) (_ []control.VerifyResult, err error) {
	v := control.Verification{
		Verify: control.Verify{Table: table, Sink: c.Sink, Repair: c.Repair, RowsPerSecond: int(c.RowsPerSecond)},
	}
	display := e.display()
	logged := time.Now()
	finished := 0
	var shown [2]string // the table and the sink that have a line of progress
	for !v.Done {
		v, err = control.VerifyCall.On(e.ctx, p, v)
		if err != nil {
			return nil, err
		}
		// Only a table that took a while has a line of progress to end.
		for _, table := range v.Results[finished:] {
			if shown == [2]string{table.Table, table.Sink} {
				display.Rows(nameOf(table.Table), table.Rows, table.Rows, true)
			}
		}
		finished = len(v.Results)
		switch current := v.Current; {
		case current == nil:
		case current.Wait == nil:
			shown = [2]string{current.Table, current.Sink}
			display.Rows(nameOf(current.Table), current.Rows, current.Estimate, false)
		case p.broker.Borrowed && !current.StuckSince.IsZero():
			return nil, errors.New("binwake run is not running, so lag cannot be told from drift; start it")
		case time.Since(logged) > 10*time.Second:
			logged = time.Now()
			e.log.Info("waiting for the sink to catch up",
				"table", current.Table, "sink", current.Sink, "rows_in_doubt", len(current.Mismatches))
		}
	}
	return v.Results, nil
}

func nameOf(text string) change.Name {
	database, table, _ := strings.Cut(text, ".")
	return change.Name{Database: database, Table: table}
}

func (c *verifyCommand) print(out io.Writer, results []control.VerifyResult) {
	for _, v := range results {
		fmt.Fprintf(out, "%s in %s: %s\n", printable(v.Table), v.Sink, v.Summary())
		for _, d := range v.Differences {
			fmt.Fprintf(out, "  %-8s %s\n", d.Kind, printable(v.Describe(d)))
		}
		found := v.Differing()
		if more := found - len(v.Differences); more > 0 {
			fmt.Fprintf(out, "  and %d more\n", more)
		}
		for _, remark := range v.Remarks() {
			fmt.Fprintf(out, "  %s\n", printable(remark))
		}
		switch {
		case found > 0 && !c.Repair:
			fmt.Fprintf(out, "  cure: %s --repair\n", printable(sink.Command("verify", nameOf(v.Table), v.Sink)))
		case v.Remaining() > 0:
			fmt.Fprintf(out,
				"  repaired %d of %d; binwake status may say why the others still differ\n", v.Repaired, found)
		case found > 0:
			fmt.Fprintf(out, "  repaired %d of %d\n", v.Repaired, found)
		}
	}
}
