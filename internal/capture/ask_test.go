package capture

import (
	"log/slog"
	"slices"
	"testing"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/request"
)

func askingEngine() (*engine, *table) {
	e := &engine{Service: &Service{Log: slog.New(slog.DiscardHandler)}, advanced: map[*table]struct{}{}}
	return e, &table{Table: &checkpoint.Table{}}
}

func (e *engine) ask(t *table, id string, sinks ...string) {
	job := &checkpoint.Job{Sinks: sinks, Orders: []change.Order{{ID: id}}}
	e.takeAsk(t, job, id)
	e.enqueueRequested(t, job)
}

func TestASecondAskStartsTheReadAgainUntilThatHasCostAWholeRead(t *testing.T) {
	e, table := askingEngine()
	e.ask(table, "first", "a")
	job := table.Progress.Jobs[0]
	read := func() { job.Open, job.Rows, job.Estimate, job.Cursor = true, 60, 100, change.Row{{}} }
	read()
	e.ask(table, "second", "b")
	if len(table.Progress.Jobs) != 1 || job.Open || job.Cursor != nil || len(job.Orders) != 2 || !slices.Equal(job.Sinks, []string{"a", "b"}) {
		t.Fatalf("the job is %+v", job)
	}
	read()
	e.ask(table, "third")
	if len(table.Progress.Jobs) != 2 || !job.Open || len(job.Orders) != 2 {
		t.Fatalf("the job is %+v, one of %d", job, len(table.Progress.Jobs))
	}
}

func TestACancelTakesOrdersAndLeavesTheReadsThatOthersNeed(t *testing.T) {
	e, table := askingEngine()
	cancel := func(sink string) { e.cancelAsks(table, &request.Cancel{ID: "cancel", Sink: sink}) }
	e.ask(table, "first", "a")
	e.ask(table, "second", "b")
	cancel("a")
	if jobs := table.Progress.Jobs; len(jobs) != 1 || len(jobs[0].Orders) != 1 || jobs[0].Orders[0].ID != "second" {
		t.Fatalf("the jobs are %+v", jobs)
	}
	e.enqueue(table, wholeTable("the table was swapped"))
	cancel("")
	if jobs := table.Progress.Jobs; len(jobs) != 1 || len(jobs[0].Orders) != 0 || jobs[0].Sinks != nil || jobs[0].Prune != change.PruneOwned {
		t.Fatalf("the jobs are %+v", jobs)
	}
}
