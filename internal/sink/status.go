package sink

import (
	"fmt"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
)

// Status is what a sink's bookkeeping says of one table.
type Status struct {
	Sink  string
	Table change.Name
	TargetState
	Ownership Ownership
	Pruning   Pruning
	// Altered lists the columns that the target's accepted triggers set.
	Altered []string
	// Untracked lists the target's other writers that cannot tell which rows they wrote.
	Untracked []Writer

	Stream  int64
	Version int64
	Cursors map[int32]Cursor
	Dropped bool
	// Definition is that of the last marker that ran, and Generation the one that the store has been told of.
	// Only a ledger gives them.
	Definition *change.Table
	Generation int64
	// Resyncing says that a mark has run, and its sweep has not.
	Resyncing bool
	// LastProgress is when a marker that takes several invocations last got further.
	LastProgress time.Time
	// Parked counts the rows that wait for a slower partition's marker, and Blocked those that wait for a unique value.
	Parked, Blocked int64
	// Draining counts the parked rows that are about to be tried. The cursors have passed them, though they are not applied.
	Draining int64
	// BlockedKeys shows the first few of the blocked rows.
	BlockedKeys []string
}

// Pruning is what a sink can do with an order to prune.
type Pruning int

// The ways to prune. Only a sink that is written with the SDK has another than the first.
const (
	PrunesCounted Pruning = iota
	PrunesUncounted
	CannotPrune
)

// Problems lists the differences that the bookkeeping knows of.
func (s *Status) Problems() []problem.Problem {
	d := s.Diverged
	if s.Dropped {
		if d == nil || !d.Extra {
			return nil
		}
		kept := problem.New(problem.DroppedTable, "the source dropped the table, and the target kept rows of it", s.deleteByHand())
		return []problem.Problem{*kept}
	}
	found := s.Held.problems(s.Table, s.Sink, s.ResyncCommand())
	if d != nil {
		found = append(found, *s.explain(d))
	}
	return found
}

func (s *Status) explain(d *Divergence) *problem.Problem {
	switch {
	case d.Kind == problem.Referenced:
		return problem.New(d.Kind, d.Reason, unreferCure+", then "+s.ResyncCommand())
	case d.Kind != problem.ExtraRows:
		return problem.New(d.Kind, d.Reason, s.ResyncCommand())
	case s.Pruning == CannotPrune:
		return problem.New(d.Kind, d.Reason, s.deleteByHand())
	case s.Ownership.Owned() == AllRows, d.Written && !d.Unsorted:
		p := problem.New(d.Kind, d.Reason, s.ResyncCommand())
		return p.Or("to keep them, run " + AcceptCommand(s.Table, s.Sink))
	case len(s.Untracked) > 0:
		return s.Shared(d.Reason)
	}
	return problem.New(problem.UnsortedRows, d.Reason+", and it cannot tell whether it wrote them",
		"if they are the target's own, run "+AcceptCommand(s.Table, s.Sink),
	).Or("if none of them is, run " + PruneCommand(s.Table, s.Sink))
}

func (s *Status) deleteByHand() string {
	return "delete them on the target unless they are wanted, then " + AcceptCommand(s.Table, s.Sink)
}

// Shared is why the target cannot be pruned while it has writers that cannot tell their rows. A
// resync has each of them note its own.
func (s *Status) Shared(reason string) *problem.Problem {
	var names, steps []string
	for _, w := range s.Untracked {
		names = append(names, w.Name)
		steps = append(steps, w.Resync)
	}
	steps = append(steps, PruneCommand(s.Table, s.Sink))
	if s.Ownership.Setting != nil && !*s.Ownership.Setting || s.Role == Guest && s.Ownership.Setting == nil {
		steps[len(steps)-1] = s.ResyncCommand()
	}
	reason += ", and any of them may be a row of " + strings.Join(names, " or ")
	p := problem.New(problem.SharedTarget, reason, strings.Join(steps, ", then "))
	if retire := s.Untracked[0].Retire; retire != "" {
		p.Alternative = retire + ", then " + steps[len(steps)-1]
	}
	return p
}

// ResyncCommand reads the table again, and deletes the rows that the sink answers for and the source lacks.
func (s *Status) ResyncCommand() string {
	switch {
	case s.Pruning == CannotPrune:
	case s.Ownership.Owned() == AllRows:
		return PruneCommand(s.Table, s.Sink)
	case s.Ownership.Tracked:
		return PruneCommand(s.Table, s.Sink) + " --keep-own"
	}
	return Command("resync", s.Table, s.Sink)
}

// Writer is another source table or pipeline that writes to a target.
type Writer struct {
	Name string
	// Resync is the step that has it read its table again, and Retire the one that removes its bookkeeping.
	Resync, Retire string
}

// Finding is a problem that a look at the target shows.
type Finding struct {
	problem.Problem
	// Subject is what `binwake accept` records to accept it. It is empty if the problem cannot be accepted.
	Subject string
	// Warning says that it may be meant so.
	Warning bool
}

// NoKey is the problem of a table whose rows a sink cannot tell apart.
func NoKey(table change.Name) Finding {
	return Finding{Problem: *problem.New(problem.NoKey,
		fmt.Sprintf("table %s has no primary key and no NOT NULL unique key, so this sink refuses its rows", table),
		"add a primary key on the source",
	).Or(fmt.Sprintf("name the columns in tables.%s.key, then start again or deploy", table))}
}

// Command is a command about one table in one sink, quoted so that it can be pasted into a shell.
func Command(verb string, table change.Name, sinkName string) string {
	command := "binwake " + verb + " " + ShellWord(table.String())
	if sinkName == "" {
		return command
	}
	return command + " --sink " + sinkName
}

// AcceptCommand is the command that accepts a table's known differences.
func AcceptCommand(table change.Name, sinkName string) string {
	return Command("accept", table, sinkName)
}

// PruneCommand is the command that deletes the rows which the source lacks.
func PruneCommand(table change.Name, sinkName string) string {
	return "binwake resync " + ShellWord(table.String()) + " --prune --sink " + sinkName
}

// ShellWord quotes a name for a command that a person will paste into a shell.
func ShellWord(name string) string { return shellescape.Quote(name) }

// Unreachable is the problem of a target that could not be asked.
func Unreachable(err error) *problem.Problem {
	return problem.Of(err, problem.TargetUnreachable, "check that the target's server is running, and that the sink's url is right")
}
