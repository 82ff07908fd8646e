//go:build chaos

package chaos

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

const (
	// cureTime is how long a cure has to take effect before it is carried out again.
	cureTime = 20 * time.Second
	// maxCures allows for DDL on the source that overtakes a cure.
	maxCures = 3
)

// passing are the problems whose cause a fault has removed by the time that it returns, and those
// that a busy machine causes under a short stall_limit. They have to go by themselves.
var passing = []problem.Kind{problem.TargetReadOnly, problem.TargetDenied, problem.TargetUnreachable, problem.SinkFailing, problem.Stalled, problem.NoReader}

// cure carries out the first cure of each place, and returns what is wrong, or "" if status is green.
func (o *operator) cure(status control.Status) string {
	o.t.Helper()
	if status.Healthy {
		return ""
	}
	all := problemsOf(status)
	for at, problems := range all {
		p := problems[0]
		name := fmt.Sprint(at, p.Cure)
		earlier := o.cured[name]
		if slices.Contains(passing, p.Kind) || outdated(p) || len(earlier) > 0 && time.Since(earlier[len(earlier)-1]) < cureTime {
			continue
		}
		if len(earlier) == maxCures {
			o.t.Fatalf("%v still has a problem whose cure was carried out %d times: %v", at, maxCures, &p)
		}
		o.t.Logf("  %v %s: %v", at, p.Kind, &p)
		o.carryOut(o.Pipeline, at, p)
		o.cured[name] = append(earlier, time.Now())
		o.totals.add("cures", 0)
		if len(earlier) > 0 {
			o.totals.add("cures repeated", 0)
		}
	}
	return fmt.Sprintf("status says %v %v %v", all, status.Capture.Problem, status.Warnings)
}

// outdated reports whether a problem is only the sink's last error about a table that does not fit.
// While it does not, status gives the statement that mends it instead, so this one has to pass.
func outdated(p problem.Problem) bool {
	misfit := p.Kind == problem.MissingTable || p.Kind == problem.MissingColumn
	return misfit && !strings.HasPrefix(p.Cure, "on the target: ")
}

// carryOut pastes each step of a cure. A step in words fails the test, unless a fault knows what it means.
func (o *operator) carryOut(pipeline *rig.Pipeline, at place, p problem.Problem) {
	o.t.Helper()
	for step := range strings.SplitSeq(p.Cure, ", then ") {
		_, command, isCommand := strings.Cut(step, "binwake ")
		statement, isSQL := strings.CutPrefix(step, "on the target: ")
		switch {
		case isSQL:
			_, err := o.Target.DB.ExecContext(o.t.Context(), statement)
			if err != nil {
				o.t.Logf("  the statement failed: %v", err)
				o.totals.add("cures that failed", 0)
			}
		case isCommand:
			result := pipeline.Try(strings.Fields(command)...)
			if result.Code != 0 {
				o.t.Logf("  the command ended with %d: %.600s%.600s", result.Code, result.Stdout, result.Stderr)
				o.totals.add("cures that failed", 0)
			}
		case step == "delete its rows on the target unless they are wanted":
			o.root.Exec("DROP TABLE IF EXISTS " + o.copies[at.sink].Name + "." + at.table)
		case step == "change or delete those other rows":
			// They are stale copies of the source's, so the resync that follows does just that.
		default:
			o.t.Fatalf("nothing here calls for the step %q of %s: %v", step, p.Kind, &p)
		}
	}
}
