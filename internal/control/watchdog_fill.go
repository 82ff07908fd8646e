package control

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/request"
	"github.com/binwake/binwake/internal/sink"
)

// filling is what the watchdog remembers of a place's fills.
type filling struct {
	// goal is how far the sink has to get before it is sure that no read in the topic will do.
	goal *Goal
	// asked is when the last was asked for, and definition the table's at that time. Each ALTER may need a read of its own.
	asked      time.Time
	definition *change.Table
}

// fillTables asks for the fills that are due, with one read for all of a topic's sinks.
func (w *watchdog) fillTables(ctx context.Context, state *checkpoint.State, all []*observation) error {
	needy := map[*checkpoint.Table][]*observation{}
	for _, o := range all {
		if (o.needsFill() || o.nearsGap()) && !o.paused() && !readsAllFor(o.table, o.Sink) {
			needy[o.table] = append(needy[o.table], o)
		} else {
			w.places[o.Place].fill.goal = nil
		}
	}
	if len(needy) == 0 {
		return nil
	}
	// One of those may be for this very fill, from before a restart.
	unread, err := w.hasUnreadRequests(ctx, state)
	if unread || err != nil {
		return err
	}
	for _, sinks := range needy {
		if slices.ContainsFunc(sinks, w.isDue) {
			err = errors.Join(err, w.fill(ctx, sinks))
		}
	}
	return err
}

// nearsGap reports whether a sink has yet to find that the records where it would go on are gone.
func (o *observation) nearsGap() bool {
	if !o.fills || o.table.Definition == nil || !o.lagging() {
		return false
	}
	for index, p := range o.partitions {
		// On Kafka, the offset after a sink's last record may only end a transaction.
		if next := o.cursor(index).Next; p.start > next+min(next, 1) {
			return true
		}
	}
	return false
}

// isDue reports whether a sink still needs a fill after all that the topic had for it.
func (w *watchdog) isDue(o *observation) bool {
	memory := &w.places[o.Place].fill
	if memory.goal == nil {
		memory.goal = o.goal()
	}
	rests := time.Since(memory.asked) < w.stallLimit() && change.Same(memory.definition, o.table.Definition)
	return o.needsFill() && o.drained(memory.goal) && !rests
}

// fill asks for one read for some of a table's sinks. It leaves out those that cannot be told of it, or would gain nothing.
func (w *watchdog) fill(ctx context.Context, sinks []*observation) (err error) {
	t := sinks[0].table
	ask := request.Resync{SinksOnly: true}
	var late []string
	w.inspect(ctx, sinks)
	for _, o := range sinks {
		if o.err != nil {
			continue
		}
		w.places[o.Place].fill = filling{asked: time.Now(), definition: t.Definition}
		if o.expired() != nil || o.nearsGap() {
			if w.cannotBeFilled(o) {
				continue
			}
			orders, failure := w.fillOrders(ctx, o)
			if failure != nil {
				err = errors.Join(err, failure)
				continue
			}
			ask.Orders = append(ask.Orders, orders...)
			late = append(late, o.Sink)
		}
		ask.Sinks = append(ask.Sinks, o.Sink)
		w.log.Info("reading a table again, as a target lacks its older rows or values", "table", o.Table.String(), "sink", o.Sink)
	}
	if len(ask.Sinks) == 0 {
		return err
	}
	if len(late) > 0 {
		ask.Reason = "the topic no longer has what sink " + strings.Join(late, " and ") + " lacks"
	}
	_, failure := w.requestResync(ctx, t, nil, ask)
	return errors.Join(err, failure)
}

// excuseLateStart takes back the loss that a sink has noted of the records from before its first.
func (w *watchdog) excuseLateStart(ctx context.Context, o *observation) error {
	d := o.bookkeeping.Diverged
	if d == nil || !isLoss(d.Kind) || d.Extra || !o.hasVersion(o.goal()) { // on its way there, it may note more
		return nil
	}
	return w.Sinks[o.Sink].Amend(ctx, o.route, func(state *sink.TargetState) {
		if state.Diverged != nil && state.Diverged.Noted == d.Noted {
			state.Diverged = nil
		}
	})
}

// fillOrders has a sink delete the rows whose deletes it has missed: those that it wrote, and any in a table that it owns.
func (w *watchdog) fillOrders(ctx context.Context, o *observation) ([]change.Order, error) {
	if d := o.bookkeeping.Diverged; d != nil && d.Extra {
		return nil, nil // the operator has yet to say whether those rows are wanted
	}
	if w.Config.Sinks[o.Sink].SkipsTruncate() {
		return nil, nil // the rows that it was told to keep look like those whose deletes it has missed
	}
	token, err := w.tokenOf(ctx, o)
	if err != nil {
		return nil, err
	}
	orders := []change.Order{{ID: rand.Text(), Sink: o.Sink, Token: token, Named: true, KeepOwn: true}}
	// Rows that a sink finds at its first meeting stay, as they do after a first snapshot.
	gap := o.expired()
	isNew := o.bookkeeping.Stream == 0 || gap != nil && gap.Offset == 0
	if isNew && o.bookkeeping.Role != sink.Owner && o.bookkeeping.Ownership.Setting != nil {
		return orders, nil
	}
	return append(orders, change.Order{ID: rand.Text(), Sink: o.Sink, Token: token}), nil
}
