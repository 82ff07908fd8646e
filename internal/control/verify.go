package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/control/verify"
	"github.com/binwake/binwake/internal/sink"
)

// stepTime is how long one call of Verify goes on starting new work.
const stepTime = time.Second

// Verify says what to verify. Empty fields select all.
type Verify struct {
	Table  string `json:"table,omitempty"`
	Sink   string `json:"sink,omitempty"`
	Repair bool   `json:"repair,omitempty"`
	// RowsPerSecond limits the reading; 0 does not.
	RowsPerSecond int `json:"rows_per_second,omitempty"`
	// Named is how many differences a result lists, if that is not to be the usual number.
	Named int `json:"named,omitempty"`
}

// VerifyResult is the outcome for one table in one sink.
type VerifyResult struct {
	Table string `json:"table"`
	Sink  string `json:"sink"`
	// Skipped is why the table was not compared.
	Skipped string `json:"skipped,omitempty"`
	// Exempt says that the sink is not meant to hold the source's rows, so that it is never compared.
	Exempt  bool     `json:"exempt,omitempty"`
	Key     []string `json:"key,omitempty"`
	Rows    int64    `json:"rows"`
	Changed int      `json:"changed"`
	Missing int      `json:"missing"`
	Extra   int      `json:"extra"`
	// Repaired counts those that were seen to be equal after a repair.
	Repaired int `json:"repaired"`
	// Unsettled counts the rows that the pipeline rewrote each time that they were looked at.
	Unsettled int `json:"unsettled"`
	// Unsorted counts the rows that the source lacks, and of which the sink cannot tell whether it wrote them.
	Unsorted int `json:"unsorted,omitempty"`
	// Accepted counts the differences that were passed over, as the operator wants them.
	Accepted    int                 `json:"accepted,omitempty"`
	Differences []verify.Difference `json:"differences"`
	Note        string              `json:"note,omitempty"`
	// Unrecorded is why the result will not show in the status.
	Unrecorded string `json:"unrecorded,omitempty"`
}

// Differing counts the rows that were found to differ.
func (v *VerifyResult) Differing() int { return v.Changed + v.Missing + v.Extra }

// Remaining counts the rows that still differ.
func (v *VerifyResult) Remaining() int { return v.Differing() - v.Repaired }

// Sound reports whether the source's rows were all seen on the target, and no row that is known not to belong there.
func (v *VerifyResult) Sound() bool { return v.Skipped == "" && v.Remaining() == 0 && v.Unsettled == 0 }

// Equal is Sound, and also wants no extra row of which it is unknown whose it is.
func (v *VerifyResult) Equal() bool { return v.Sound() && v.Unsorted == 0 }

// Verification is a Verify under way. It is passed to Control.Verify until it is Done.
type Verification struct {
	Verify
	Done bool `json:"done"`
	// Results are those that are complete.
	Results []VerifyResult `json:"verdicts"`
	// Current is the comparison in hand.
	Current *Comparison `json:"current,omitempty"`
}

// Verify takes a verification a step further, which takes about a second.
func (c *Control) Verify(ctx context.Context, v Verification) (Verification, error) {
	if err := c.needSource("verify"); err != nil {
		return v, err
	}
	if v.Results == nil {
		v.Results = []VerifyResult{}
	}
	for began := time.Now(); time.Since(began) < stepTime; {
		state, err := c.lineageState(ctx)
		if err != nil {
			return v, err
		}
		o, err := c.nextToVerify(state.State, &v)
		v.Done = o == nil && err == nil
		if o == nil {
			v.Current = nil
			return v, err
		}
		comparer := &comparer{
			Control: c, state: state, observed: o,
			options: v.Verify, firstChunkRows: maxChunkRows, patience: stuckLimit,
		}
		finished, err := comparer.step(ctx, v.Current)
		if errors.As(err, new(sink.Incomparable)) {
			comparer.Skipped = err.Error()
			finished = true
		} else if err != nil {
			return v, fmt.Errorf("verifying %s in sink %s: %w", o.Table, o.Sink, err)
		}
		v.Current = comparer.Comparison
		if finished {
			v.Results = append(v.Results, comparer.VerifyResult)
			v.Current = nil
		}
		if err := sleep(ctx, comparer.rest); err != nil {
			return v, err
		}
	}
	return v, nil
}

// nextToVerify returns the first selected table and sink without a result.
func (c *Control) nextToVerify(state *checkpoint.State, v *Verification) (*observation, error) {
	tables, err := selectTables(state, v.Table)
	if err != nil {
		return nil, err
	}
	if state.Log == nil {
		return nil, errors.New("capture has not run yet, so there is nothing to verify; start it with binwake run")
	}
	if v.Sink != "" {
		if _, err := c.Config.Sink(v.Sink); err != nil {
			return nil, err
		}
	}
	done := map[[2]string]bool{}
	for _, result := range v.Results {
		done[[2]string{result.Table, result.Sink}] = true
	}
	for _, o := range c.newObservations(v.Sink, tables...) {
		if o.table.Definition != nil && !done[[2]string{o.Table.String(), o.Sink}] {
			return o, nil
		}
	}
	if len(v.Results) == 0 {
		return nil, usageErrorf("none of the chosen sinks copies a chosen table; binwake status lists the tables and their sinks")
	}
	return nil, nil
}
