package rig

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/shlex"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/problem"
)

// Settings for Options.YAML. NoAudit keeps the audit from curing or finding what a test is about.
const (
	NoAudit    = "audit: off"
	QuickAudit = "audit: {interval: 1s, share: 50%}"
)

// Problems lists all that a status has for a person.
func Problems(status control.Status) (all []problem.Problem) {
	if status.Capture.Problem != nil {
		all = append(all, *status.Capture.Problem)
	}
	for _, table := range status.Tables {
		if table.Problem != nil {
			all = append(all, *table.Problem)
		}
		for _, sink := range table.Sinks {
			all = append(all, sink.Problems...)
		}
	}
	return append(all, status.Warnings...)
}

// AwaitKind waits until `binwake status` fails with a problem of a kind whose reason holds each of the texts.
func (p *Pipeline) AwaitKind(kind problem.Kind, texts ...string) (found problem.Problem) {
	p.t.Helper()
	p.Eventually(func() string {
		status := p.Status()
		for _, found = range Problems(status) {
			matches := found.Kind == kind && !status.Healthy
			for _, text := range texts {
				matches = matches && strings.Contains(found.Reason, text)
			}
			if matches {
				return ""
			}
		}
		return fmt.Sprintf("status has no %s that says %q, but %+v", kind, texts, Problems(status))
	})
	return found
}

// Manual is a step of a cure that cannot be pasted.
type Manual struct {
	says string
	do   func()
}

// ByHand is the step that holds some words.
func ByHand(says string, do func()) Manual { return Manual{says, do} }

// Follow carries out a cure as it is printed. It pastes the commands and the statements, and fails
// the test unless the other steps are the manual ones, in their order.
func (p *Pipeline) Follow(cure string, manual ...Manual) {
	p.t.Helper()
	p.t.Logf("following: %s", cure)
	for step := range strings.SplitSeq(cure, ", then ") {
		_, statement, isSQL := strings.Cut(step, "on the target: ")
		_, command, isCommand := strings.Cut(step, "binwake ")
		switch {
		case len(manual) > 0 && strings.Contains(step, manual[0].says):
			manual[0].do()
			manual = manual[1:]
		case isSQL:
			_, err := p.Target.DB.Exec(statement)
			Must(p.t, err)
		case isCommand:
			args, err := shlex.Split(command)
			Must(p.t, err)
			p.Run(args...)
		default:
			p.t.Fatalf("the step %q cannot be pasted, and the test does not expect it", step)
		}
	}
	if len(manual) > 0 {
		p.t.Fatalf("the cure does not say %q", manual[0].says)
	}
}

// Restart stops `binwake run`, and starts it with the pipeline's Options as they are now.
func (p *Pipeline) Restart() *Pipeline {
	p.t.Helper()
	p.Stop()
	p.Configure()
	return p.Start()
}

// AwaitRows waits until a query on the target gives some rows, and status has nothing to report.
func (p *Pipeline) AwaitRows(query, want string) {
	p.t.Helper()
	p.To.Await(query, want)
	p.AwaitHealthy()
	p.To.Expect(query, want)
}

// AwaitProof waits until a comparison that begins after this call has proven every table equal in
// every sink. It fails the test if status has a problem meanwhile.
func (p *Pipeline) AwaitProof() {
	p.t.Helper()
	since := time.Now()
	p.Eventually(func() string {
		status := p.Status()
		if !status.Healthy {
			p.t.Fatalf("status has %+v", Problems(status))
		}
		for _, table := range status.Tables {
			for _, sink := range table.Sinks {
				if !sink.ProvenEqual.After(since) {
					return fmt.Sprintf("%s in %s was last proven equal at %s", table.Table, sink.Sink, sink.ProvenEqual)
				}
			}
		}
		return ""
	})
}

// Paste carries out the statements and commands of some problems' cures, and says how each step ended.
// Unlike Follow, it passes over steps in words and goes on after a failure, so the caller judges by the result.
func (p *Pipeline) Paste(problems []problem.Problem) (outcomes []string) {
	var steps []string
	for _, found := range problems {
		steps = append(steps, strings.Split(found.Cure, ", then ")...)
	}
	for i, step := range steps {
		// Several cures may end in the same resync, and the last one does for all.
		if !slices.Contains(steps[i+1:], step) {
			outcomes = append(outcomes, step+": "+p.pasteStep(step))
		}
	}
	return outcomes
}

func (p *Pipeline) pasteStep(step string) string {
	_, statement, isSQL := strings.Cut(step, "on the target: ")
	_, command, isCommand := strings.Cut(step, "binwake ")
	args, err := shlex.Split(command)
	switch {
	case isSQL:
		err = p.pasteStatement(statement)
	case !isCommand:
		return "cannot be pasted"
	case err == nil:
		result := p.Try(args...)
		if result.Code != 0 {
			return fmt.Sprintf("ended with %d: %.300s", result.Code, strings.TrimSpace(result.Stdout+result.Stderr))
		}
	}
	if err != nil {
		return err.Error()
	}
	return "done"
}

// pasteStatement has a connection of its own, so that what a cure sets does not outlast it.
func (p *Pipeline) pasteStatement(statement string) error {
	db, err := p.Target.Open("")
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.Exec(statement)
	return err
}
