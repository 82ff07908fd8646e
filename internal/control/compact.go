package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/sink"
)

// maxCompactionReads is how often a compaction has its table read, if what happens meanwhile spoils the reads.
const maxCompactionReads = 3

// The calls of binwake compact.
var (
	PlanCompactionCall = Expose("plan_compaction", (*Control).PlanCompaction)
	CompactCall        = Expose("compact", (*Control).Compact)
)

// Compact says what to compact.
type Compact struct {
	Sink string `json:"sink"`
	// Table is empty for all of the sink's tables.
	Table string `json:"table,omitempty"`
}

// Compaction is one table's under way. It is passed to Control.Compact until its Files are done.
//
// It waits until capture has published all that the source has done, so that no later record holds a row
// which was deleted by now. Then it has the table read again, and the sink drop all that it logged before.
type Compaction struct {
	Compact
	Wait       *CatchUp        `json:"wait,omitempty"`
	StuckSince time.Time       `json:"stuck_since,omitzero"`
	Resync     *ResyncProgress `json:"resync,omitempty"`
	Reads      int             `json:"reads,omitempty"`
	// Logged says that the sink has applied that read.
	Logged bool            `json:"logged,omitempty"`
	Files  sink.Compaction `json:"files"`
}

// PlanCompaction returns a compaction for each of the chosen tables, and changes nothing.
func (c *Control) PlanCompaction(ctx context.Context, r Compact) ([]Compaction, error) {
	if _, err := c.compactor(r.Sink); err != nil {
		return nil, err
	}
	state, err := c.State(ctx)
	if err != nil {
		return nil, err
	}
	tables, err := selectTables(state, r.Table)
	if err != nil {
		return nil, err
	}
	var plan []Compaction
	for _, o := range c.newObservations(r.Sink, tables...) {
		plan = append(plan, Compaction{Compact: Compact{Sink: r.Sink, Table: o.Table.String()}})
	}
	switch {
	case len(plan) > 0:
		return plan, nil
	case r.Table != "":
		return nil, notApplied(r.Sink, tables[0].Name)
	}
	return nil, fmt.Errorf("sink %s has no tables yet; binwake status lists the tables and their sinks", r.Sink)
}

func (c *Control) compactor(sinkName string) (sink.Compactor, error) {
	settings, err := c.Config.Sink(sinkName)
	if err != nil {
		return nil, err
	}
	target, keepsLog := c.Sinks[sinkName].(sink.Compactor)
	switch {
	case !keepsLog:
		return nil, usageErrorf("sink %s has type %s, which keeps no log to compact; name one that does",
			sinkName, settings.Type)
	case sink.KeepsOldRows(settings):
		return nil, usageErrorf("sink %s is set to hold other rows than the source's, and a compaction would lose "+
			"them; to compact it all the same, take out its deletes and skip_operations, and start again", sinkName)
	}
	return target, nil
}

// Compact takes a compaction a step further. Until it is Logged, a step is only a look.
func (c *Control) Compact(ctx context.Context, job Compaction) (Compaction, error) {
	if err := c.needSource("compact"); err != nil {
		return job, err
	}
	target, err := c.compactor(job.Sink)
	if err != nil {
		return job, err
	}
	state, err := c.State(ctx)
	if err != nil {
		return job, err
	}
	t, err := findTable(state, job.Table)
	if err != nil {
		return job, err
	}
	all := c.newObservations(job.Sink, t)
	switch {
	case len(all) == 0:
		err = notApplied(job.Sink, t.Name)
	case job.Logged:
		err = job.restartAfter(target.Compact(ctx, all[0].route, &job.Files))
	case job.Resync != nil && t.Definition != nil:
		err = c.followCompactionRead(ctx, &job)
	default:
		err = c.beginCompactionRead(ctx, state, all[0], &job)
	}
	return job, err
}

// restartAfter goes back as far as a Compactor's error asks for, and passes on any other.
func (job *Compaction) restartAfter(err error) error {
	switch {
	case errors.Is(err, sink.ErrOvertaken):
	case !errors.Is(err, sink.ErrNotLogged):
		return err
	case job.Reads >= maxCompactionReads:
		return fmt.Errorf("%w; cure what binwake status shows, then run this again", err)
	default:
		job.Wait = nil
		job.Resync = nil
		job.Logged = false
	}
	job.Files.Horizon = sink.StreamVersion{}
	job.Files.Cursor = ""
	job.Files.Foreign = 0
	return nil
}

func (c *Control) beginCompactionRead(
	ctx context.Context, state *checkpoint.State, o *observation, job *Compaction,
) (err error) {
	if err := c.checkCompactable(state, o); err != nil {
		return err
	}
	if job.Wait == nil {
		job.Wait, err = c.newCatchUp(ctx)
		return err
	}
	// A table that was dropped cannot be read, and the drop has ended its rows.
	dropped := o.table.Definition == nil
	applied, blocker, err := c.caughtUp(ctx, state, o, job.Wait)
	goal := job.Wait.Goal
	switch {
	case err != nil:
		return err
	case dropped && applied:
		job.Logged = true
		job.Files.After = sink.StreamVersion{Stream: o.goal().Stream, Version: o.goal().Version - 1}
	case !dropped && goal != nil:
		job.Files.After = sink.StreamVersion{Stream: goal.Stream, Version: goal.Version}
		job.Resync = new(ResyncProgress)
		*job.Resync, err = c.Resync(ctx, Resync{Table: job.Table, Sink: job.Sink})
	case blocker == nil:
		job.StuckSince = time.Time{}
		return nil
	case job.StuckSince.IsZero():
		job.StuckSince = time.Now()
		return nil
	case time.Since(job.StuckSince) > stuckLimit:
		return fmt.Errorf("the pipeline is stuck: %w", blocker)
	default:
		return nil
	}
	job.Reads++
	job.StuckSince = time.Time{}
	return err
}

// checkCompactable refuses a table whose log has rows that no read of it would bring.
func (c *Control) checkCompactable(state *checkpoint.State, o *observation) error {
	if o.table.Topic.Format != "" {
		return errors.New("the sink reads another tool's records of the table, so no read of the source can replace them")
	}
	settings := c.Config.Sinks[o.Sink]
	tables := TablesOf(state, settings)
	at := slices.IndexFunc(tables, func(t *checkpoint.Table) bool {
		return t.Name != o.Table && t.Definition != nil && settings.Target(t.Name) == settings.Target(o.Table)
	})
	if at >= 0 {
		return fmt.Errorf("%s goes to the same place, and would lose its rows; give each its own with the sink's targets",
			tables[at].Name)
	}
	place := c.Sinks[o.Sink].(sink.Compactor).Place(o.route)
	for _, other := range c.newObservations("", state.Tables[o.Table]) {
		log, keepsLog := c.Sinks[other.Sink].(sink.Compactor)
		if keepsLog && other.Sink != o.Sink && log.Place(other.route) == place {
			return fmt.Errorf("sink %s writes to the same place, and would lose its files; give each its own url", other.Sink)
		}
	}
	return nil
}

func (c *Control) followCompactionRead(ctx context.Context, job *Compaction) (err error) {
	*job.Resync, err = c.FollowResync(ctx, *job.Resync)
	if err != nil || !job.Resync.Done {
		return err
	}
	filter := DeadLetterFilter{Sink: job.Sink, Table: job.Table, From: job.Resync.DeadLettersEnd, Limit: 1}
	letters, err := c.DeadLetters(ctx, filter)
	if len(letters) > 0 {
		return errors.New("some rows could not be logged again, so the older files were kept; binwake dlq list says why")
	}
	job.Logged = err == nil
	return err
}
