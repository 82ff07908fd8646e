package control

import (
	"fmt"
	"strings"

	"github.com/binwake/binwake/internal/control/verify"
)

// The commands and the web page tell a result in the same words.

// Summary is the verdict.
func (v *VerifyResult) Summary() string {
	switch {
	case v.Skipped != "":
		return "not compared, as " + v.Skipped
	case v.Differing() > 0:
		return fmt.Sprintf("%d changed, %d missing and %d extra of %d rows", v.Changed, v.Missing, v.Extra, v.Rows)
	case !v.Equal():
		return fmt.Sprintf("not proven, though no difference was found in %d rows", v.Rows)
	case v.Accepted > 0:
		return fmt.Sprintf("equal but for %d accepted differences, %d rows", v.Accepted, v.Rows)
	}
	return fmt.Sprintf("equal, %d rows", v.Rows)
}

// Describe names one of its differences by the row's key.
func (v *VerifyResult) Describe(d verify.Difference) string {
	pairs := make([]string, len(d.Key))
	for i, value := range d.Key {
		pairs[i] = v.Key[i] + "=" + value.String()
	}
	text := strings.Join(pairs, ", ")
	if len(d.Columns) > 0 {
		text += " in " + strings.Join(d.Columns, ", ")
	}
	if d.Reason != "" {
		text += ": " + d.Reason
	}
	return text
}

// Remarks says what the verdict does not cover.
func (v *VerifyResult) Remarks() (remarks []string) {
	if v.Unsettled > 0 {
		remarks = append(remarks, fmt.Sprintf("%d rows changed too often to be compared", v.Unsettled))
	}
	if v.Unsorted > 0 {
		remarks = append(remarks, fmt.Sprintf(
			"%d rows that the source lacks may be the target's own; after a resync the sink can tell", v.Unsorted))
	}
	if v.Unrecorded != "" {
		remarks = append(remarks, "binwake status will not show this result: "+v.Unrecorded)
	}
	if v.Note != "" {
		remarks = append(remarks, "note: "+v.Note)
	}
	return remarks
}

// Pruning says what the sink deletes, before or after the resync is done. It is empty where no prune was asked for.
func (o Outcome) Pruning(done bool) string {
	switch {
	case o.Note != "":
		return "deletes no rows, as " + o.Note
	case o.Uncounted && done:
		return "was told to delete the rows that did not come"
	case o.Prunes && done:
		return fmt.Sprintf("deleted %d rows", o.Deleted)
	case o.Prunes:
		return "will prune"
	}
	return ""
}

// Summary says what the sink would do.
func (e Effect) Summary() string {
	switch {
	case e.Skipped != "":
		return "unknown, as " + e.Skipped
	case e.Note != "":
		return fmt.Sprintf("write %d rows that differ, and delete none, as %s", e.Written, e.Note)
	}
	return fmt.Sprintf("write %d rows that differ, and delete %d", e.Written, e.Deleted)
}

// Summary says what became of the table's resyncs.
func (r Cancellation) Summary() string {
	switch {
	case !r.Done:
		return "its resyncs will be cancelled when binwake run starts"
	case r.Needed != "" && r.Cancelled:
		return "the resync will prune nothing, but its read goes on, as the copies need it"
	case r.Needed != "":
		return fmt.Sprintf("its read cannot be cancelled, as the copies need it (%s)", r.Needed)
	case r.Cancelled:
		return "the resync was cancelled, and prunes nothing"
	}
	return "no resync is being read or waits to be"
}
