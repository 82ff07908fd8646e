package control

import (
	"context"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/board"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/source"
)

// Status is the state of a whole pipeline.
type Status struct {
	// Healthy is false when something needs a person.
	Healthy bool          `json:"healthy"`
	Capture CaptureStatus `json:"capture"`
	// Slot is the log that the source keeps for the pipeline, if it is a source that does.
	Slot   *source.Retention `json:"slot,omitempty"`
	Tables []TableStatus     `json:"tables"`
	// Warnings are losses that have not happened yet, and will unless someone acts.
	Warnings []problem.Problem `json:"warnings"`
	// Unmatched lists the patterns that select no table. They leave it healthy, as their tables may be yet to come.
	Unmatched []Unmatched `json:"unmatched_patterns,omitempty"`
}

// TableStatus is the state of one table.
type TableStatus struct {
	Table   string `json:"table"`
	Topic   string `json:"topic"`
	Dropped bool   `json:"dropped,omitempty"`
	// Rate is the records a second that the topic took over the last minute.
	Rate float64 `json:"records_per_second"`
	// Snapshot is the read that is under way or next, and PendingReads counts all of them.
	Snapshot     *SnapshotStatus `json:"snapshot,omitempty"`
	PendingReads int             `json:"pending_reads"`
	// Resyncs counts the times that capture fell back on reading the source again.
	Resyncs    int64            `json:"resyncs"`
	LastResync string           `json:"last_resync,omitempty"`
	Problem    *problem.Problem `json:"problem,omitempty"`
	Sinks      []SinkStatus     `json:"sinks"`
}

// Healthy reports whether the table needs nobody.
func (t TableStatus) Healthy() bool {
	return t.Problem == nil && !slices.ContainsFunc(t.Sinks, func(s SinkStatus) bool { return len(s.Problems) > 0 })
}

// SnapshotStatus is how far a read of a table has got.
type SnapshotStatus struct {
	Reason   string `json:"reason"`
	Rows     int64  `json:"rows"`
	Estimate int64  `json:"estimate"`
	// Applied counts those of the rows that the slowest of the read's sinks has applied.
	Applied int64 `json:"applied"`
}

// SinkStatus is the state of one table in one sink.
type SinkStatus struct {
	Sink string `json:"sink"`
	// State is "in step", "catching up", "paused", "diverged" or "failing".
	State string `json:"state"`
	// PausedSince is set while it is paused, whatever its state.
	PausedSince time.Time `json:"paused_since,omitzero"`
	// LagRecords counts the records that it has yet to apply, and LagSeconds is the age of the oldest.
	// Each is nil when it cannot be known.
	LagRecords *int64   `json:"lag_records"`
	LagSeconds *float64 `json:"lag_seconds"`
	// ProvenEqual is when the last comparison began that found every row equal.
	ProvenEqual time.Time `json:"proven_equal,omitzero"`
	// NotCompared is why neither verify nor the audit can prove it, if they cannot.
	NotCompared string `json:"not_compared,omitempty"`
	// Inspected is when the sink's tables were last inspected, unless this one was for this status.
	Inspected time.Time `json:"inspected,omitzero"`
	// Applied counts the records that it has dealt with since the topic was created.
	Applied     int64             `json:"applied_records"`
	Parked      int64             `json:"parked"`
	DeadLetters int               `json:"dead_letters"`
	LastError   string            `json:"last_error,omitempty"`
	Problems    []problem.Problem `json:"problems"`
}

// Values of SinkStatus.State.
const (
	InStep     = "in step"
	CatchingUp = "catching up"
	Paused     = "paused"
	Diverged   = "diverged"
	Failing    = "failing"
)

// Status looks at capture, the topics and every target.
func (c *Control) Status(ctx context.Context) (*Status, error) {
	state, err := c.State(ctx)
	if err != nil {
		return nil, err
	}
	status, err := c.statusOf(ctx, state, state.Sorted(isListed))
	if err != nil {
		return nil, err
	}
	status.Slot = c.retention(ctx)
	status.Warnings = slices.Insert(status.Warnings, 0,
		slices.Concat(c.sourceWarnings(ctx, state), c.roomWarnings(status.Capture))...)
	status.Unmatched = unmatchedPatterns(c.Config, state)
	troubled := func(t TableStatus) bool { return !t.Healthy() }
	status.Healthy = status.Capture.Problem == nil && len(status.Warnings) == 0 &&
		!slices.ContainsFunc(status.Tables, troubled)
	return status, nil
}

// TableStatus is the part of Status that is about one table. It is nil for a table that Status leaves out.
func (c *Control) TableStatus(ctx context.Context, name string) (*TableStatus, error) {
	state, err := c.State(ctx)
	if err != nil {
		return nil, err
	}
	status, err := c.statusOf(ctx, state, listedAs(state, name))
	if err != nil || len(status.Tables) == 0 {
		return nil, err
	}
	return &status.Tables[0], nil
}

func isListed(t *checkpoint.Table) bool { return t.Captured && (t.Marker != nil || t.Held != nil) }

// listedAs returns the table that status lists under a name, if there is one.
func listedAs(state *checkpoint.State, name string) []*checkpoint.Table {
	return state.Sorted(func(t *checkpoint.Table) bool { return isListed(t) && t.Name.String() == name })
}

// statusOf fills in capture, some tables, and the warnings about those.
func (c *Control) statusOf(ctx context.Context, state *checkpoint.State, tables []*checkpoint.Table) (*Status, error) {
	// Capture is judged first, or the time that slow targets take would count as its silence.
	status := &Status{Tables: []TableStatus{}, Warnings: []problem.Problem{}}
	status.Capture = c.explainedCaptureStatus(ctx, state)
	published := slices.DeleteFunc(slices.Clone(tables), func(t *checkpoint.Table) bool { return t.Marker == nil })
	rates := make(chan map[string]float64, 1)
	go func() { rates <- c.rates(ctx, published) }()
	all := c.newObservations("", published...)
	notes, err := c.observeWith(ctx, all, func(notes *board.Notes) { c.survey(ctx, notes.Inspections, all) })
	if err != nil {
		return nil, err
	}
	if c.Config.Sourceless() {
		if err := c.Config.CheckTablesCanBeFound(); err != nil {
			return nil, err
		}
		c.findGaps(ctx, all)
		limited, cancel := context.WithTimeout(ctx, peekLimit)
		defer cancel()
		_ = c.postStandstills(limited, all) // whoever may not write to the board still gets a status
	}
	letters, err := c.countDeadLetters(ctx, notes.DeadLetters)
	if err != nil {
		return nil, err
	}
	ages := c.ages(ctx, all)
	sinks := map[change.Name][]SinkStatus{}
	appliers := map[*checkpoint.Job][]*observation{}
	for _, o := range all {
		if jobs := o.table.Progress.Jobs; len(jobs) > 0 && jobs[0].Sinks.Include(o.Sink) {
			appliers[jobs[0]] = append(appliers[jobs[0]], o)
		}
		o.unwatched = status.Capture.State == "running" && !slices.Contains(state.Schema.Sinks, o.Sink)
		own := o.status(letters.Of(o.Place), c.stallLimit())
		oldest, known := ages[o.Place]
		warnings := c.overtakenWarnings(o)
		if known && len(warnings) == 0 {
			warnings = c.retentionWarnings(o, oldest)
		}
		status.Warnings = append(status.Warnings, warnings...)
		if known && own.LagRecords != nil {
			own.LagSeconds = new(oldest.age.Round(100 * time.Millisecond).Seconds())
		}
		// The sink has all that was published, but capture is not publishing all of the table.
		if own.State == InStep && tableBlocker(o.table) != nil {
			own.State = Diverged
		}
		if o.sourceless {
			o.withoutSource(&own)
			own.NotCompared = "the pipeline has no source"
		} else if o.table.Definition != nil {
			own.NotCompared = c.whyNotCompared(o)
		}
		sinks[o.Table] = append(sinks[o.Table], own)
	}
	rateOf := <-rates
	for _, t := range tables {
		jobs := slices.Concat(t.Progress.Jobs, viewJobs(t, c.Config.SinkNames()))
		table := tableStatus(t, jobs)
		if read := table.Snapshot; read != nil {
			read.Applied = appliedRows(read.Rows, appliers[jobs[0]], (*observation).goal)
		}
		table.Rate = rateOf[t.Topic.Name]
		table.Sinks = append(table.Sinks, sinks[t.Name]...)
		if !table.Dropped || !table.Healthy() {
			status.Tables = append(status.Tables, table)
		}
	}
	return status, nil
}

// tableStatus is given the table's jobs together with those of its views.
func tableStatus(t *checkpoint.Table, jobs []*checkpoint.Job) TableStatus {
	progress := t.Progress
	status := TableStatus{
		Table: t.Name.String(), Topic: t.PublicTopic().Name, Sinks: []SinkStatus{},
		Dropped:      t.Definition == nil && t.Held == nil,
		PendingReads: len(jobs), Resyncs: progress.Resyncs, LastResync: progress.LastResync,
	}
	if len(jobs) > 0 {
		job := jobs[0]
		status.Snapshot = &SnapshotStatus{Reason: job.Reason, Rows: job.Rows, Estimate: job.Estimate}
	}
	if t.Replay != nil {
		status.PendingReads++
	}
	status.Problem = tableProblem(t)
	return status
}
