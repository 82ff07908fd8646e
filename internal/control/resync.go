package control

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/request"
)

// Resync says what to read again.
type Resync struct {
	Table string `json:"table"`
	// Keys limits it to some rows. Each is the key's values, separated by commas as in CSV.
	Keys  []string `json:"keys,omitempty"`
	Prune bool     `json:"prune,omitempty"`
	// Sink, if set, is the only one that applies it. It prunes even if it does not own its rows.
	Sink string `json:"sink,omitempty"`
	// KeepOwn limits a prune to the rows that the sink wrote.
	KeepOwn bool `json:"keep_own,omitempty"`
}

// resyncPlan is a Resync that was checked.
type resyncPlan struct {
	table *checkpoint.Table
	keys  []change.Row
	sinks []*observation
}

func (c *Control) planResync(ctx context.Context, r Resync) (plan resyncPlan, err error) {
	if err := c.needSource("resync"); err != nil {
		return plan, err
	}
	if r.KeepOwn && !r.Prune {
		return plan, usageErrorf("--keep-own limits a prune; add --prune, or leave it out")
	}
	plan.table, plan.sinks, err = c.observeTable(ctx, r.Table, r.Sink)
	if err != nil {
		return plan, err
	}
	t := plan.table
	if t.Definition == nil || !t.Captured {
		return plan, fmt.Errorf("%s was dropped on the source or is no longer captured, so there is nothing to read",
			t.Name)
	}
	if len(r.Keys) > 0 && len(t.Definition.Key) == 0 {
		return plan, usageErrorf("%s has no key; resync it whole", t.Name)
	}
	plan.keys = make([]change.Row, len(r.Keys))
	for i, text := range r.Keys {
		plan.keys[i], err = c.parseKey(t.Definition, text)
		if err != nil {
			return plan, usageErrorf("--key %s: %v", text, err)
		}
	}
	return plan, nil
}

// Resync asks capture to read a table again.
func (c *Control) Resync(ctx context.Context, r Resync) (ResyncProgress, error) {
	plan, err := c.planResync(ctx, r)
	if err != nil {
		return ResyncProgress{}, err
	}
	ask := request.Resync{ID: rand.Text()}
	if r.Sink != "" {
		ask.SinksOnly = true
		ask.Sinks = change.Sinks{r.Sink}
	}
	return c.startResync(ctx, plan, r, ask)
}

// startResync completes a request with its orders, and sends it.
func (c *Control) startResync(
	ctx context.Context, plan resyncPlan, r Resync, ask request.Resync,
) (progress ResyncProgress, err error) {
	progress = ResyncProgress{Table: plan.table.Name, Sinks: []Outcome{}, Whole: len(plan.keys) == 0}
	progress.Order = cmp.Or(ask.ID, rand.Text())
	progress.Keys, err = c.publishedKeys(ctx, plan.sinks, plan.keys[:min(len(plan.keys), maxScopeTuples)])
	if err != nil {
		return progress, err
	}
	// Every order is decided before a token is written, so that a prune which one sink refuses changes nothing.
	var orders []*change.Order
	streamAfter := map[string]int64{} // by view
	for _, o := range plan.sinks {
		order, outcome, err := c.orderFor(o, r)
		if err != nil {
			return progress, err
		}
		orders = append(orders, order)
		progress.Sinks = append(progress.Sinks, outcome)
		// Such a sink would skip the rows, unless they come in a stream that is newer than the one it knows.
		if view := o.table.Sink; o.outOfOrder() {
			streamAfter[view] = max(streamAfter[view], o.bookkeeping.Stream, o.table.Topic.Stream)
		}
	}
	for i, order := range orders {
		if order == nil {
			continue
		}
		order.ID = progress.Order
		order.Token, err = c.tokenOf(ctx, plan.sinks[i])
		if err != nil {
			return progress, err
		}
		ask.Orders = append(ask.Orders, *order)
	}
	progress.DeadLettersEnd, err = c.DeadLettersEnd(ctx)
	if err != nil {
		return progress, err
	}
	progress.SinksOnly = ask.SinksOnly
	for _, t := range readFor(plan.table, plan.sinks, ask.SinksOnly) {
		ask.StreamAfter = streamAfter[t.Sink]
		progress.Request, err = c.requestResync(ctx, t, plan.keys, ask)
		if err != nil {
			break
		}
	}
	return progress, err
}
