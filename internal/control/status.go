package control

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/checkpoint"
	"github.com/binwake/binwake/internal/sink"
)

const (
	// unreadLimit is how long a new table may wait for its first invocation.
	unreadLimit = time.Minute
	targetLimit = 8 * time.Second
)

// Status is the state of a whole pipeline.
type Status struct {
	// Healthy is false when something needs a person.
	Healthy bool          `json:"healthy"`
	Capture CaptureStatus `json:"capture"`
	Tables  []TableStatus `json:"tables"`
	// Warnings are losses that have not happened yet, and will unless someone acts.
	Warnings []sink.Divergence `json:"warnings"`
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
	Problem    *sink.Divergence `json:"problem,omitempty"`
	Sinks      []SinkStatus     `json:"sinks"`
}

// SnapshotStatus is how far a read of a table has got.
type SnapshotStatus struct {
	Reason   string `json:"reason"`
	Rows     int64  `json:"rows"`
	Estimate int64  `json:"estimate"`
}

// SinkStatus is the state of one table in one sink.
type SinkStatus struct {
	Sink string `json:"sink"`
	// State is "in step", "catching up", "diverged" or "failing".
	State      string `json:"state"`
	LagRecords int64  `json:"lag_records"`
	// LagSeconds is the age of the oldest record that it has yet to apply.
	LagSeconds float64 `json:"lag_seconds"`
	// Applied counts the records that it has dealt with since the topic was created.
	Applied     int64             `json:"applied_records"`
	Parked      int64             `json:"parked"`
	DeadLetters int               `json:"dead_letters"`
	LastError   string            `json:"last_error,omitempty"`
	Problems    []sink.Divergence `json:"problems"`
}

// Values of SinkStatus.State.
const (
	InStep     = "in step"
	CatchingUp = "catching up"
	Diverged   = "diverged"
	Failing    = "failing"
)

// StatusCall is Control.Status.
var StatusCall = ExposeQuery("status", (*Control).Status)

// Status looks at capture, the topics and every target.
func (c *Control) Status(ctx context.Context) (*Status, error) {
	// In the order in which records travel, so that what a later look lacks is really missing.
	state, err := c.State(ctx)
	if err != nil {
		return nil, err
	}
	look := &statusLook{Control: c, unreachable: map[string]error{}}
	if look.letters, err = c.countLetters(ctx); err != nil {
		return nil, err
	}
	status := &Status{Capture: captureStatus(state), Tables: []TableStatus{}, Warnings: c.binlogWarnings(ctx, state)}
	rates := c.rates(ctx, state)
	status.Healthy = status.Capture.Problem == nil
	for _, t := range state.Published() {
		if !t.Captured {
			continue
		}
		table := tableStatus(t)
		table.Rate = rates[t.Topic.Name]
		healthy := table.Problem == nil
		for _, name := range c.Config.SinkNames() {
			if c.Config.Sinks[name].Tables.Match(t.Name) {
				s := look.sinkStatus(ctx, name, t)
				table.Sinks, healthy = append(table.Sinks, s), healthy && len(s.Problems) == 0
			}
		}
		if status.Healthy = status.Healthy && healthy; !table.Dropped || !healthy {
			status.Tables = append(status.Tables, table)
		}
	}
	status.Warnings = append(status.Warnings, look.warnings...)
	status.Healthy = status.Healthy && len(status.Warnings) == 0
	return status, nil
}

// problemOf splits an error of the form "cause; remedy".
func problemOf(message, otherwise string) *sink.Divergence {
	if at := strings.LastIndex(message, "; "); at >= 0 {
		return &sink.Divergence{Reason: message[:at], Cure: message[at+2:]}
	}
	return &sink.Divergence{Reason: message, Cure: otherwise}
}

func tableStatus(t *checkpoint.Table) TableStatus {
	progress := t.Progress
	status := TableStatus{
		Table: t.Name.String(), Topic: t.PublicTopic().Name, Dropped: t.Definition == nil, Sinks: []SinkStatus{},
		PendingReads: len(progress.Jobs), Resyncs: progress.Resyncs, LastResync: progress.LastResync,
	}
	if len(progress.Jobs) > 0 {
		status.Snapshot = &SnapshotStatus{Reason: progress.Jobs[0].Reason, Rows: progress.Jobs[0].Rows, Estimate: progress.Jobs[0].Estimate}
	}
	status.Problem = tableProblem(t)
	return status
}

// statusLook is what one call of Status has learned so far.
type statusLook struct {
	*Control
	letters     map[letterOwner]int
	unreachable map[string]error // so that a silent target is waited for once
	warnings    []sink.Divergence
}

func (l *statusLook) read(ctx context.Context, name string, route sink.Route) (sink.Status, error) {
	if err := l.unreachable[name]; err != nil {
		return sink.Status{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, targetLimit)
	defer cancel()
	book, err := l.Sinks[name].Status(ctx, route)
	if ctx.Err() != nil {
		err = fmt.Errorf("sink %s does not answer; check that its server is running", name)
		l.unreachable[name] = err
	}
	return book, err
}

func (l *statusLook) sinkStatus(ctx context.Context, name string, t *checkpoint.Table) SinkStatus {
	status := SinkStatus{Sink: name, State: InStep, DeadLetters: l.letters[letterOwner{name, t.Name}], Problems: []sink.Divergence{}}
	route, goal := l.Route(name, t), GoalOf(t)
	book, err := l.read(ctx, name, route)
	if err != nil {
		book.LastError = err.Error()
	}
	if book.Stream < goal.Stream {
		book.Cursors, book.Version = nil, 0
	}
	status.LagRecords, status.Parked, status.LastError = lag(goal, book), book.Parked+book.Blocked, book.LastError
	read := book.Stream != 0
	if !sequenced(t) && err == nil {
		if status.LagRecords, read, err = l.groupLag(ctx, route, goal); err != nil {
			book.LastError, status.LastError = err.Error(), err.Error()
		}
		read = read || len(book.Cursors) > 0 || status.LagRecords == 0
	}
	for _, cursor := range book.Cursors {
		if sequenced(t) {
			status.Applied += max(0, cursor.Sequence)
		} else {
			status.Applied += cursor.Next
		}
	}
	if status.LagRecords > 0 {
		status.LagSeconds = l.age(ctx, name, t, book, status.LagRecords).Round(100 * time.Millisecond).Seconds()
	}
	status.Problems = append(status.Problems, book.Divergences...)
	busy := len(t.Progress.Jobs) > 0 || status.LagRecords > 0 || book.Version < goal.Version
	if err == nil && book.LastError == "" && (status.LagRecords > 0 && sequenced(t) || !read) {
		status.Problems = append(status.Problems, l.unread(ctx, name, t)...)
	}
	if book.Blocked > 0 && !busy && !ahead(goal, book) {
		status.Problems = append(status.Problems, sink.Divergence{
			Reason: fmt.Sprintf("%d rows are parked, as other rows on the target hold their unique values: %s", book.Blocked, strings.Join(book.BlockedKeys, " ")),
			Cure:   "change or delete those other rows, then " + sink.ResyncCommand(t.Name, false),
		})
	}
	if status.DeadLetters > 0 {
		status.Problems = append(status.Problems, sink.Divergence{
			Reason: fmt.Sprintf("%d records are in the dead-letter topic", status.DeadLetters),
			Cure:   "binwake dlq list, then binwake dlq retry or binwake dlq discard",
		})
	}
	switch {
	case book.LastError != "":
		status.State, status.Problems = Failing, append(status.Problems, *problemOf(book.LastError, "remove the cause; the sink keeps trying"))
	case len(status.Problems) > 0:
		status.State = Diverged
	case busy:
		status.State = CatchingUp
	}
	return status
}

// lag counts the records up to a goal that a sink has yet to apply.
func lag(goal *Goal, book sink.Status) (records int64) {
	for partition, sequence := range goal.Sequences {
		records += max(0, sequence-max(0, book.Cursors[int32(partition)].Sequence))
	}
	return records
}

// ahead reports whether a sink has records that capture has not yet committed, so that more may be on their way.
func ahead(goal *Goal, book sink.Status) bool {
	for partition, sequence := range goal.Sequences {
		if book.Cursors[int32(partition)].Sequence > sequence {
			return true
		}
	}
	return false
}

// unread finds out why a sink lags, where no later record will show it: the records that it lacks
// are no longer ahead of its consumer group, or nothing reads for it at all.
func (l *statusLook) unread(ctx context.Context, name string, t *checkpoint.Table) []sink.Divergence {
	route, goal := l.Route(name, t), GoalOf(t)
	starts, startErr := l.admin.ListStartOffsets(ctx, route.Topic)
	ends, endErr := l.admin.ListEndOffsets(ctx, route.Topic)
	committed, _ := l.admin.FetchOffsets(ctx, route.Group)
	book, err := l.read(ctx, name, route) // again, as it must be read after the offsets
	if err != nil || startErr != nil || endErr != nil || starts.Error() != nil || ends.Error() != nil {
		return nil
	}
	if book.Stream == 0 && len(committed) == 0 {
		if time.Since(time.UnixMilli(t.Topic.Stream)) < unreadLimit {
			return nil
		}
		return []sink.Divergence{{
			Reason: "nothing reads this table for the sink: it needs an event source mapping",
			Cure:   "on AWS, run binwake template and deploy again; on one machine, start binwake run",
		}}
	}
	for partition, sequence := range goal.Sequences {
		p := int32(partition)
		lacks := book.Stream < goal.Stream || book.Cursors[p].Sequence < sequence && book.Cursors[p].Sequence != sink.UnknownSequence
		if lacks && sequence > 0 && l.between(max(committed[route.Topic][p].At, starts[route.Topic][p].Offset), ends[route.Topic][p].Offset) == 0 {
			return []sink.Divergence{{
				Reason: "records are missing: they expired before this sink read them, or the target was restored from a backup",
				Cure:   sink.ResyncCommand(t.Name, l.Config.Sinks[name].Owns(false)),
			}}
		}
	}
	return nil
}

type letterOwner struct {
	sink  string
	table change.Name
}
