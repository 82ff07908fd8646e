package sqlsink

import (
	"cmp"
	"fmt"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// This file is what the dialects' implementations of sink.Examiner share.

// Failure is a finding that keeps rows from being written.
func Failure(reason, cure string) sink.Finding {
	return sink.Finding{Problem: *problem.New("", reason, cure)}
}

// Warning is a finding that may be meant so.
func Warning(reason, cure string) sink.Finding {
	found := Failure(reason, cure)
	found.Warning = true
	return found
}

// Unfillable is the finding of a target's column that needs a value, and that the source lacks.
func Unfillable(table change.Name, column string) sink.Finding {
	const reason = "table %s has the NOT NULL column %s, which the source lacks, so no row can be inserted"
	return Failure(fmt.Sprintf(reason, table, column), "on the target, give the column a default or let it be NULL")
}

// ExamineEach adds the findings on each table to some others, up to the first error.
func ExamineEach(
	findings []sink.Finding, tables []*change.Table, examine func(*change.Table) ([]sink.Finding, error),
) ([]sink.Finding, error) {
	for _, table := range tables {
		found, err := examine(table)
		findings = append(findings, found...)
		if err != nil {
			return findings, err
		}
	}
	return findings, nil
}

// Refusal is the finding of a source's table, or of the target's, that does not suit the sink's mode.
func (r *Run) Refusal(source, have *change.Table, wrongMode func(*change.Table) *problem.Problem) []sink.Finding {
	r.State.Definition = source
	p := cmp.Or(r.ClashingColumn(source), wrongMode(have))
	if p == nil {
		return nil
	}
	p.Reason = "table " + r.Target.String() + ": " + p.Reason
	return []sink.Finding{{Problem: *p}}
}
