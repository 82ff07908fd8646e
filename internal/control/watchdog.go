package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/board"
	"github.com/binwake/binwake/internal/kafka/request"
	"github.com/binwake/binwake/internal/problem"
)

const (
	watchdogInterval = 2 * time.Second
	watchdogShare    = 0.01
)

// watchdog notices what takes more than one look: a sink that stands still, a table that a sink
// needs filled, and a collision that has passed. It asks a target about an idle table only
// once in each stall_limit.
type watchdog struct {
	*Control
	log     *slog.Logger
	places  map[board.Place]*watched
	cutoffs *board.Board
}

// watched is what the watchdog remembers of a place.
type watched struct {
	// settled is the goal at which the sink was last seen with nothing left to do.
	settled string
	// observed is when the target was last asked.
	observed   time.Time
	fill       filling
	standstill standstill
	// held identifies the holds that were last tried again, retried is when, and retryAfter how long until the next try.
	held       string
	retried    time.Time
	retryAfter time.Duration
}

func newWatchdog(c *Control, log *slog.Logger) *watchdog {
	return &watchdog{Control: c, log: log, places: map[board.Place]*watched{}, cutoffs: board.OpenCutoffs(c.Cluster)}
}

func (w *watchdog) run(ctx context.Context) {
	defer w.cutoffs.Close()
	limit := w.stallLimit()
	interval := min(watchdogInterval, limit/8)
	for rest, logged := interval, ""; sleep(ctx, rest) == nil; {
		began := time.Now()
		err := w.check(ctx)
		// A silent target must not keep the watchdog from the others for long.
		rest = max(interval, min(restAfter(time.Since(began), watchdogShare), limit/4))
		if err != nil && ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			w.log.Warn("looking for stalled sinks failed; retrying", "error", err)
		}
	}
}

func (w *watchdog) check(ctx context.Context) error {
	state, err := w.State(ctx)
	if err != nil {
		return err
	}
	if err := w.postCutoffs(ctx, state); err != nil {
		return err
	}
	var moving []*observation
	for _, o := range w.newObservations("", state.Published()...) {
		if w.places[o.Place] == nil {
			w.places[o.Place] = &watched{}
		}
		memory := w.places[o.Place]
		// An idle table is looked at now and then too, as a replay gives a sink work without a new record.
		if memory.settled != fmt.Sprint(o.goal()) || time.Since(memory.observed) > w.stallLimit() {
			memory.settled = ""
			memory.observed = time.Now()
			moving = append(moving, o)
		}
	}
	if len(moving) == 0 {
		return nil
	}
	notes, err := w.observe(ctx, moving)
	if err != nil {
		return err
	}
	w.noteQueues(moving)
	err = w.postQueues(ctx, moving)
	for _, o := range moving {
		err = errors.Join(err, w.checkPlace(ctx, o, w.places[o.Place]))
	}
	err = errors.Join(err, w.fillTables(ctx, state, moving))
	// So that the next status has few dead letters left to count.
	_, countErr := w.countDeadLetters(ctx, notes.DeadLetters)
	return errors.Join(err, countErr)
}

// checkPlace takes down the notes that no longer hold, and deals with what the sink cannot do by itself.
func (w *watchdog) checkPlace(ctx context.Context, o *observation, memory *watched) (err error) {
	for _, note := range o.notes.Notes {
		recovered := note.Failure != nil && !o.stillFails(note.Failure)
		moved := note.Stall != nil && o.err == nil && (note.Stall.Point != o.progressToken() || memory.standstill.queued)
		if recovered || moved || o.paused() && (note.Stall != nil || note.Failure != nil) {
			err = errors.Join(err, w.Board.Remove(ctx, note))
		}
	}
	if o.paused() {
		return err
	}
	if o.bookkeeping.Held.Has(problem.KeyCollision) && o.table.Definition != nil {
		err = errors.Join(err, w.retryCollisions(ctx, o, memory))
	}
	if o.beginsLate() {
		err = errors.Join(err, w.excuseLateStart(ctx, o))
	}
	if o.lagging() {
		return errors.Join(err, w.noteStall(ctx, o, memory))
	}
	if err == nil && o.drained(o.goal()) && !o.needsFill() && !o.bookkeeping.Held.Has(problem.KeyCollision) {
		memory.settled = fmt.Sprint(o.goal())
	}
	return err
}

// retryCollisions has the held keys read again, less and less often. A row that moves from one table
// of a shared target to another collides only until the first table's delete has arrived.
func (w *watchdog) retryCollisions(ctx context.Context, o *observation, memory *watched) error {
	const longest = 10 * time.Minute
	if held := o.bookkeeping.Fingerprint(); held != memory.held {
		memory.held = held
		memory.retryAfter = watchdogInterval
	}
	if time.Since(memory.retried) < memory.retryAfter || len(o.table.Progress.Jobs) > 0 {
		return nil
	}
	memory.retried = time.Now()
	memory.retryAfter = min(2*memory.retryAfter, longest)
	var keys []change.Row
	for _, hold := range o.bookkeeping.Held {
		if key := w.parseRecordKey([]byte(hold.Key), cmp.Or(o.table.Marker.Table, o.table.Definition)); key != nil {
			keys = append(keys, key)
		}
	}
	keys, err := w.sourceKeys(ctx, o, keys)
	if err != nil || len(keys) == 0 {
		return err
	}
	_, err = w.requestResync(ctx, o.table, keys, request.Resync{SinksOnly: true})
	return err
}

// postCutoffs copies the tables' cutoffs to where functions find them, as those may not read capture's state.
func (w *watchdog) postCutoffs(ctx context.Context, state *checkpoint.State) error {
	if w.Cluster.Embedded() {
		return nil
	}
	cutoffs := cutoffsOf(state)
	note := board.Note{Cutoffs: cutoffs}
	posted, err := w.cutoffs.Get(ctx, note)
	needless := posted.Cutoffs == nil && cutoffs.Hiding == "" && cutoffs.Views == nil
	if err != nil || needless || reflect.DeepEqual(posted.Cutoffs, cutoffs) {
		return err
	}
	return w.cutoffs.Post(ctx, note)
}

func cutoffsOf(state *checkpoint.State) *board.Cutoffs {
	cutoffs := &board.Cutoffs{Hiding: state.Schema.Hiding}
	for _, t := range state.Sorted(func(t *checkpoint.Table) bool { return t.Cutoff.Stream != 0 || t.HidingUnclear }) {
		cutoffs.Tables = append(cutoffs.Tables,
			board.TableCutoff{Table: t.Name, Cutoff: t.Cutoff, HidingUnclear: t.HidingUnclear})
	}
	for sink, view := range state.Views {
		if cutoffs.Views == nil {
			cutoffs.Views = map[string]*board.Cutoffs{}
		}
		cutoffs.Views[sink] = cutoffsOf(view)
	}
	return cutoffs
}
