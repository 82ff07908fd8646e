package control

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/control/verify"
	"github.com/binwake/binwake/internal/kafka/board"
	"github.com/binwake/binwake/internal/kafka/request"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

const (
	// usuallyNamed is how many differences a result lists. All are counted, and repaired.
	usuallyNamed = 100
	// maxRounds is how often a row that keeps changing is looked at.
	maxRounds = 30
)

// Mismatch is a row that has differed at each look so far.
type Mismatch struct {
	verify.Difference
	// Rounds counts the rechecks that it has outlasted.
	Rounds int `json:"rounds,omitempty"`
	// Repairing says that it was reported, and a repair requested.
	Repairing bool `json:"mending,omitempty"`
}

// addMismatches takes in a chunk's differences.
func (c *comparer) addMismatches(differences []verify.Difference) {
	if len(c.Mismatches) == 0 {
		c.MismatchedSince = time.Now()
	}
	unwanted := withoutAccepted(&c.observed.bookkeeping)
	for _, d := range differences {
		switch d, matters := unwanted(d); {
		case !matters:
			c.Accepted++
		case d.Kind == verify.Extra && c.cannotTellOwnRows:
			c.Unsorted++
		default:
			c.Mismatches = append(c.Mismatches, Mismatch{Difference: d})
		}
	}
}

// withoutAccepted returns a function that takes from a difference what the operator has accepted, and
// reports whether any is left.
func withoutAccepted(status *sink.Status) func(verify.Difference) (verify.Difference, bool) {
	accepted := status.Accepted
	keys := map[string]bool{}
	columns := slices.Concat(accepted.Columns, status.Altered)
	for _, key := range accepted.Keys {
		keys[key.Identity()] = true
	}
	wanted := func(column string) bool {
		return caseless.Contains(columns, column)
	}
	return func(d verify.Difference) (verify.Difference, bool) {
		d.Columns = slices.DeleteFunc(d.Columns, wanted)
		covered := d.Kind == verify.Changed && len(d.Columns) == 0 || d.Kind == verify.Missing && accepted.Missing
		return d, !covered && !keys[d.Key.Identity()]
	}
}

// recheck clears, reports or keeps each mismatch, now that the sink has caught up.
func (c *comparer) recheck(ctx context.Context) error {
	if len(c.Mismatches) == 0 {
		c.Wait = nil
		c.StuckSince = time.Time{}
		return nil
	}
	if err := c.prepare(ctx); err != nil {
		return err
	}
	keys := make([]change.Row, len(c.Mismatches))
	for i, mismatch := range c.Mismatches {
		keys[i] = mismatch.Key
	}
	differing, err := c.pair.CompareKeys(ctx, keys)
	var changed map[string]bool
	if err == nil && len(differing) > 0 && c.Mismatches[0].Rounds > 0 {
		changed, err = c.changedKeys(ctx, c.observed.table.Topic, c.pair.Plan.Table, c.EarlierEnds, keys)
	}
	if err != nil {
		return err
	}
	proven := c.classify(differing, changed)
	c.Wait = nil
	c.StuckSince = time.Time{}
	if len(proven) > 0 && c.awaitsResync() {
		c.Fingerprint = "" // so that the next step begins again
		return errAwaitsResync
	}
	c.report(ctx, proven)
	if err := c.repair(ctx, proven); err != nil || len(c.Mismatches) == 0 {
		return err
	}
	return c.beginWait(ctx)
}

var errAwaitsResync = errors.New("its older rows lack the values of changed columns until the resync that status asks for")

// awaitsResync reports whether the audit of a log would only repeat what status says, in a note that outlasts the cure.
func (c *comparer) awaitsResync() bool {
	known := c.observed.bookkeeping.Diverged
	isAudit := c.awaitsRefill && c.candidate == nil
	_, keepsLog := c.Sinks[c.observed.Sink].(sink.Compactor)
	return isAudit && keepsLog && !c.options.Repair && known != nil && known.Kind == problem.StaleValues
}

// classify keeps the mismatches that need another look, and returns those that are proven to differ.
// Changed is nil in the first round, when the topic has not been read.
func (c *comparer) classify(
	differing map[string]verify.Difference, changed map[string]bool,
) (proven []verify.Difference) {
	var kept []Mismatch
	unwanted := withoutAccepted(&c.observed.bookkeeping)
	for _, mismatch := range c.Mismatches {
		id := mismatch.Key.Identity()
		now, differs := differing[id]
		now, matters := unwanted(now)
		differs = differs && matters && (now.Kind != verify.Extra || !c.cannotTellOwnRows)
		untouched := changed != nil && mismatch.Rounds > 0 && !changed[id]
		steady := untouched && now.Kind == mismatch.Kind && slices.Equal(now.Columns, mismatch.Columns)
		switch {
		case !differs && mismatch.Repairing:
			c.Repaired++
		case !differs: // it was lag
		case mismatch.Repairing && (steady || mismatch.Rounds+1 >= maxRounds):
			addTo(&c.Unrepaired, now)
		case steady:
			proven = append(proven, now)
		case mismatch.Rounds+1 >= maxRounds:
			c.Unsettled++
		default:
			kept = append(kept, Mismatch{Difference: now, Rounds: mismatch.Rounds + 1, Repairing: mismatch.Repairing})
		}
	}
	c.Mismatches = kept
	return proven
}

// report counts differences, and posts them at once, since the rest of a pass may take hours.
func (c *comparer) report(ctx context.Context, proven []verify.Difference) {
	if len(proven) == 0 {
		return
	}
	for _, d := range proven {
		addTo(&c.Found, d)
	}
	c.Changed = c.Found.Changed
	c.Missing = c.Found.Missing
	c.Extra = c.Found.Extra
	room := max(0, cmp.Or(c.options.Named, usuallyNamed)-len(c.Differences))
	c.Differences = append(c.Differences, proven[:min(len(proven), room)]...)
	if c.candidate == nil {
		c.noteUnrecorded(c.Board.Post(ctx, board.Note{Place: c.observed.Place, Difference: &c.Found}))
	}
}

func addTo(all *board.Difference, d verify.Difference) {
	all.Time = time.Now()
	switch d.Kind {
	case verify.Changed, verify.Refused:
		all.Changed++
		all.Keys.Add(d.Key)
		all.Columns = union(all.Columns, d.Columns...)
	case verify.Missing:
		all.Missing++
		all.Keys.Add(d.Key)
	case verify.Extra:
		all.Extra++
		all.Extras.Add(d.Key)
	}
}

// repair has capture read the rows again. Its order reaches only rows that the sink answers for.
func (c *comparer) repair(ctx context.Context, proven []verify.Difference) error {
	if !c.options.Repair {
		return nil
	}
	var extra, others []change.Row
	for _, d := range proven {
		c.Mismatches = append(c.Mismatches, Mismatch{Difference: d, Repairing: true})
		if d.Kind == verify.Extra {
			extra = append(extra, d.Key)
		} else {
			others = append(others, d.Key)
		}
	}
	o := c.observed
	// Extra rows go first, as they may hold unique values that the others need.
	if len(extra) > 0 {
		token, err := c.tokenOf(ctx, o)
		if err != nil {
			return err
		}
		order := change.Order{ID: rand.Text(), Sink: o.Sink, Token: token}
		if c.pair.Reach < sink.AllRows {
			order.Named = true
			order.KeepOwn = true
		}
		prune := request.Resync{Orders: []change.Order{order}, SinksOnly: true}
		keys := c.pair.Plan.SourceKeys(extra)
		if len(keys) < len(extra) { // only the sweep of the whole table reaches a key that the source cannot have
			keys = nil
		}
		if _, err := c.requestResync(ctx, o.table, keys, prune); err != nil {
			return err
		}
	}
	if len(others) == 0 {
		return nil
	}
	_, err := c.requestResync(ctx, o.table, c.pair.Plan.SourceKeys(others), request.Resync{SinksOnly: true})
	return err
}
