package web

import (
	"context"
	"fmt"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/problem"
)

// maxListedDifferences is how many rows a comparison names. It counts all of them.
const maxListedDifferences = 10_000

// verify is for a repair too.
func (w worker) verify(ctx context.Context) (result, error) {
	var lettersEnd int64
	err := w.step(func(c *control.Control) (err error) {
		lettersEnd, err = c.DeadLettersEnd(ctx)
		return err
	})
	v := control.Verification{
		Verify: control.Verify{Table: w.Table, Sink: w.Sink, Repair: w.Action == repair, Named: maxListedDifferences},
	}
	for err == nil && !v.Done {
		err = w.step(func(c *control.Control) (err error) {
			v, err = c.Verify(ctx, v)
			return err
		})
		if v.Current != nil {
			w.report(comparisonProgress(v.Current))
		}
	}
	ended := verdictOf(v)
	for _, each := range v.Results {
		if v.Repair && each.Remaining() > 0 {
			w.explain(ctx, &ended, w.Table, each.Sink, lettersEnd)
			w.addProblems(ctx, &ended, each.Sink)
		}
	}
	return ended, err
}

func comparisonProgress(c *control.Comparison) progress {
	text := fmt.Sprintf("%s: %d rows compared", c.Sink, c.Rows)
	if c.Wait != nil {
		text += ", waiting for the sink to catch up"
	}
	return progress{Text: text, Done: c.Rows, Total: max(c.Estimate, c.Rows+1)}
}

// verdictOf calls a verification done only if it has proven a copy equal, and every copy that is meant to be.
func verdictOf(v control.Verification) result {
	var ended result
	proven, unproven := false, false
	for _, each := range v.Results {
		ended.tell(each.Sink, each.Summary())
		if v.Repair && each.Differing() > 0 {
			ended.tell(each.Sink, fmt.Sprintf("repaired %d of %d", each.Repaired, each.Differing()))
		}
		for _, remark := range each.Remarks() {
			ended.tell(each.Sink, remark)
		}
		ended.differing += each.Remaining()
		if !v.Repair {
			for _, d := range each.Differences[:min(len(each.Differences), maxListedDifferences-len(ended.differences))] {
				ended.differences = append(ended.differences, fmt.Sprintf("%s: %s %s", each.Sink, d.Kind, each.Describe(d)))
			}
		}
		equal := each.Equal() && each.Unrecorded == ""
		proven = proven || equal
		unproven = unproven || !equal && !each.Exempt
	}
	switch {
	case ended.differing > 0 && v.Repair:
		ended.state = jobFailed
	case ended.differing > 0:
		ended.state = jobDiffers
	case unproven || !proven:
		ended.state = jobUnproven
	default:
		ended.state = jobDone
	}
	return ended
}

// addProblems adds what else the status has against the table in a sink, which may be why a repair has failed.
func (w worker) addProblems(ctx context.Context, ended *result, sinkName string) {
	said := len(ended.lines)
	if table, _ := w.control().TableStatus(ctx, w.Table); table != nil {
		for _, sink := range table.Sinks {
			for _, found := range sink.Problems {
				if sink.Sink == sinkName && found.Kind != problem.RowsDiffer {
					ended.tell(sinkName, found.Error())
				}
			}
		}
	}
	if len(ended.lines) == said {
		ended.tell(sinkName, "the other rows were read again and still differ; a trigger, a column's type or another "+
			"writer on the target may be changing them")
	}
}
