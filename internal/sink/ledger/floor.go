package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// A store refuses an older write only while it remembers the newer one. Such a write has two sources: a
// partition that has yet to reach a new layout, and an invocation that was overtaken. While either exists,
// the ledger itself keeps a Floor for each change that the store could forget, in pages beside the state.
// Once the older writes have come, it has the store delete whatever lies below those floors.

// Floor says that a row's changes below a rank are obsolete.
type Floor struct {
	ID   string `json:"id"`
	Rank Rank   `json:"rank"`
}

// Forgetful is a Target that may forget a delete's rank: by the clock, by eviction or in a restart.
type Forgetful interface {
	// ForgetsWrites reports whether that holds for any change: rows expire, or an update can vacate a key.
	ForgetsWrites() bool
	// Enforce deletes the route's rows that are below their floors.
	Enforce(ctx context.Context, route sink.Route, floors []Floor) error
	// Release says that no write below some floors can come any more. See Row.Lasting.
	Release(ctx context.Context, route sink.Route, floors []Floor) error
	// Discard removes what StateStore.Save has stored for a route, if anything.
	Discard(ctx context.Context, route sink.Route) error
}

// floorPages numbers the pages of floors. Those from Oldest on and before Next are kept.
type floorPages struct {
	Oldest int64 `json:"oldest,omitempty"`
	Next   int64 `json:"next,omitempty"`
	// The pages from Check on and before CheckEnd have to be enforced. Round counts the reasons for that.
	Check    int64 `json:"check,omitempty"`
	CheckEnd int64 `json:"check_end,omitempty"`
	Round    int64 `json:"round,omitempty"`
}

// recheck notes that older writes have come.
func (p *floorPages) recheck() {
	if p.Oldest < p.Next {
		p.Check = p.Oldest
		p.CheckEnd = p.Next
		p.Round++
	}
}

func pageRoute(route sink.Route, page int64) sink.Route {
	route.Topic = fmt.Sprintf("%s:floors:%d", route.Topic, page) // no topic has a colon
	return route
}

// takeTicket announces the batch's rows, to a store that needs that.
func (r *run) takeTicket(st *state) {
	r.ticket = nil
	store, forgets := r.target.(Forgetful)
	if !forgets || st.Halted() {
		return
	}
	st.expireTickets()
	r.ticket = st.newTicket(r.batch.Records, store.ForgetsWrites())
	if r.ticket != nil {
		st.issue(r.ticket)
	}
}

// abandonTicket follows a failure. A request that timed out may still be on its way, so it keeps its ticket.
func (r *run) abandonTicket(ctx context.Context, failure error) {
	timeout, ok := errors.AsType[net.Error](failure)
	if r.ticket == nil || ctx.Err() != nil || ok && timeout.Timeout() {
		return
	}
	// If this fails, the ticket expires.
	_, _ = r.update(ctx, r.batch.Route, func(st *state) error {
		if st.findTicket(r.ticket.ID) != nil {
			st.handIn(r.ticket)
		}
		return nil
	})
}

// keepFloors stores a floor for each row that an older write may follow, and marks it as lasting.
// It passes over the rows that were marked before.
func (r *run) keepFloors(ctx context.Context, st *state, rows []Row) error {
	if r.ticket == nil || len(st.Tickets) == 0 {
		return nil
	}
	forgetsWrites := r.target.(Forgetful).ForgetsWrites()
	settled := st.settledLayout()
	surprised := st.hasNewRivals(r.ticket) // they may have gone again, and left no ticket by which to tell their keys
	var floors []Floor
	for i := range rows {
		row := &rows[i]
		if row.Lasting || !row.Keyed || row.Op != change.Delete && !forgetsWrites {
			continue
		}
		layout, _ := st.layoutAt(row.Version)
		if layout.From > settled || surprised || r.ticket.Rivals > 0 && st.mayBeWrittenByRival(r.ticket, row.Record) {
			row.Lasting = true
			floors = append(floors, Floor{ID: row.ID, Rank: row.Rank})
		}
	}
	return r.savePage(ctx, floors)
}

// KeepFloors is called before a marker deletes rows. It reports whether those deletes are lasting: see Row.Lasting.
func (c *Checkpoint) KeepFloors(ctx context.Context, floors []Floor) (lasting bool, _ error) {
	if !c.contested || len(floors) == 0 {
		return false, nil
	}
	if err := c.takeTicket(ctx); err != nil {
		return false, err
	}
	return true, c.run.savePage(ctx, floors)
}

// takeTicket keeps a marker's floors from being released before its deletes are written, which would then
// last for ever. The ticket names no partition, so it is nobody's rival.
func (c *Checkpoint) takeTicket(ctx context.Context) error {
	if c.ticket != nil {
		return nil
	}
	_, err := c.run.update(ctx, c.run.batch.Route, func(st *state) error {
		c.ticket = st.blankTicket()
		c.ticket.NeedsPage = st.Floors.Oldest // another invocation may have kept floors for the same deletes
		st.Tickets = append(st.Tickets, c.ticket)
		return nil
	})
	return err
}

func (c *Checkpoint) dropTicket(ctx context.Context) {
	if c.ticket == nil {
		return
	}
	// If this fails, the ticket expires.
	_, _ = c.run.update(ctx, c.run.batch.Route, func(st *state) error {
		st.dropTicket(c.ticket)
		return nil
	})
}

// hasStragglers reports whether an invocation may be writing rows from before the fences.
func (st *state) hasStragglers() bool { return slices.ContainsFunc(st.Tickets, st.isOvertaken) }

func (r *run) savePage(ctx context.Context, floors []Floor) error {
	if len(floors) == 0 {
		return nil
	}
	st, err := r.update(ctx, r.batch.Route, func(st *state) error {
		st.Floors.Next++
		return nil
	})
	if err != nil {
		return err
	}
	route := pageRoute(r.batch.Route, st.Floors.Next-1)
	page, _ := json.Marshal(map[string][]Floor{"floors": floors})
	for token := ""; ; { // a state that was deleted may have left a page under this number
		saved, err := r.Save(ctx, route, page, token)
		if err == nil && !saved {
			_, token, err = r.Load(ctx, route)
		}
		if err != nil || saved {
			return err
		}
	}
}

// nextPage returns the page of floors that is to be enforced next, if there is one, and whether it is then done with.
func (st *state) nextPage() (page int64, releases, found bool) {
	p := st.Floors
	needed := slices.ContainsFunc(st.Tickets, func(t *ticket) bool {
		return t.NeedsPage <= p.Oldest && time.Now().Before(t.Until)
	})
	if p.Oldest < p.Next && !needed && !st.awaitsLayout() {
		return p.Oldest, true, true
	}
	page = max(p.Check, p.Oldest)
	return page, false, page < p.CheckEnd
}

// settleFloors deletes what older writes have brought back, and drops the floors that none can reach any more.
func (r *run) settleFloors(ctx context.Context, st *state) error {
	store, forgets := r.target.(Forgetful)
	for page, releases, found := st.nextPage(); forgets && found; page, releases, found = st.nextPage() {
		started := time.Now()
		err := r.settlePage(ctx, store, page, releases)
		if err != nil {
			return err
		}
		round := st.Floors.Round
		st, err = r.update(ctx, r.batch.Route, func(st *state) error {
			switch {
			case releases:
				st.Floors.Oldest = max(st.Floors.Oldest, page+1)
			case st.Floors.Round == round:
				st.Floors.Check = max(st.Floors.Check, page+1)
			}
			return nil
		})
		if err == nil {
			err = sink.Yield(ctx, time.Since(started))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) settlePage(ctx context.Context, store Forgetful, number int64, releases bool) error {
	route := pageRoute(r.batch.Route, number)
	stored, _, err := r.Load(ctx, route)
	if err != nil || stored == nil { // its writer has not come as far as its rows
		return err
	}
	var page struct{ Floors []Floor }
	if json.Unmarshal(stored, &page) != nil {
		return problem.Errorf("delete it, then "+sink.Command("resync", route.Table, r.cfg.Name),
			"the bookkeeping of %s is damaged at %s", route.Table, route.Topic)
	}
	if err := store.Enforce(ctx, r.batch.Route, page.Floors); err != nil || !releases {
		return err
	}
	if err := store.Release(ctx, r.batch.Route, page.Floors); err != nil {
		return err
	}
	return store.Discard(ctx, route)
}
