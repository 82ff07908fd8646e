package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/binwake/binwake/internal/kafka/board"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// maxReindexes is how often a table's types may change under a reindex before that gives up.
const maxReindexes = 3

// Reindex says which table is to have a new index.
type Reindex struct {
	Sink  string `json:"sink"`
	Table string `json:"table"`
	// Into names an index that the operator has made. If it is empty, the sink makes one.
	Into string `json:"into,omitempty"`
	// Cancel gives up a reindex that was cut off, and starts none.
	Cancel bool `json:"cancel,omitempty"`
}

// Reindexing is a Reindex under way. It is passed to Control.Reindex until it is Done.
//
// The sink writes every change to both indexes before the source is read again, so the new one misses none.
// It takes over only after a comparison with the source, and until then nothing depends on it.
type Reindexing struct {
	Reindex
	// Index is the new one, and Tries counts those that were begun.
	Index string `json:"index,omitempty"`
	Tries int    `json:"tries,omitempty"`
	// Since is the first version that the new index is sure to have had all of.
	Since sink.StreamVersion `json:"since,omitzero"`
	Fill  *ResyncProgress    `json:"fill,omitempty"`
	// Carried counts the documents that were copied from the old index, as the source does not have them.
	Carried *int        `json:"carried,omitempty"`
	Proof   *Comparison `json:"proof,omitempty"`
	// Kept is the old index, if it was not deleted.
	Kept string `json:"kept,omitempty"`
	// Retry is the reads of the rows that the old index had refused.
	Retry []ResyncProgress `json:"retry,omitempty"`
	Done  bool             `json:"done"`
}

// Reindex takes a reindex a step further.
func (c *Control) Reindex(ctx context.Context, r Reindexing) (Reindexing, error) {
	if err := c.needSource("reindex"); err != nil {
		return r, err
	}
	settings, err := c.Config.Sink(r.Sink)
	if err != nil {
		return r, err
	}
	target, ok := c.Sinks[r.Sink].(sink.Reindexer)
	if !ok {
		return r, usageErrorf("sink %s is of type %s, which has no index; binwake resync reads a table again",
			r.Sink, settings.Type)
	}
	step := &reindexer{Control: c, Reindexing: &r, target: target}
	err = step.observe(ctx)
	switch {
	case err != nil:
	case r.Cancel:
		err = target.AbandonReindex(ctx, step.observed.route, "")
		r.Done = true
	case r.Fill == nil || r.Fill.Done && r.Index == "":
		err = step.begin(ctx)
	case !r.Fill.Done:
		*r.Fill, err = c.FollowResync(ctx, *r.Fill)
	case r.Carried == nil:
		err = step.carryOver(ctx)
	default:
		err = step.prove(ctx)
	}
	return r, err
}

// reindexer does one step of a reindex.
type reindexer struct {
	*Control
	*Reindexing
	target   sink.Reindexer
	state    *lineageState
	observed *observation
}

func (r *reindexer) observe(ctx context.Context) (err error) {
	r.state, err = r.lineageState(ctx)
	if err != nil {
		return err
	}
	t, err := findTable(r.state.State, r.Table)
	if err != nil {
		return err
	}
	all := r.newObservations(r.Sink, t)
	if len(all) == 0 {
		return notApplied(r.Sink, t.Name)
	}
	r.observed = all[0]
	if !r.Cancel && (t.Definition == nil || t.Marker == nil || !t.Captured) {
		return fmt.Errorf("%s was dropped on the source or is not captured, so there is nothing to read", t.Name)
	}
	return nil
}

// begin opens the new index, and only then asks for the rows.
func (r *reindexer) begin(ctx context.Context) (err error) {
	o := r.observed
	if reason := r.whyNotCompared(o); reason != "" {
		return problem.Errorf("delete the index, then "+sink.Command("resync", o.Table, o.Sink),
			"a new index could not be proven, as %s", reason)
	}
	r.Tries++
	r.Index, err = r.target.BeginReindex(ctx, o.route, o.table.Marker.Table, r.Into)
	// A resync makes the sink take on an index that was deleted or replaced. The next try then follows that.
	if err != nil && (!errors.Is(err, sink.ErrNotLive) || r.Fill != nil) {
		return err
	}
	r.readBookkeeping(ctx, o)
	if o.err != nil {
		return sink.Unreachable(o.err)
	}
	r.Since = sink.StreamVersion{Stream: o.table.Topic.Stream, Version: o.table.Marker.Version + 1}
	// The sink's own rows that the source lacks would otherwise be carried over.
	prunes := o.bookkeeping.Ownership.Owned() != sink.NoRows
	fill, err := r.Resync(ctx, Resync{Table: r.Table, Sink: r.Sink, Prune: prunes, KeepOwn: prunes})
	r.Fill = &fill
	return err
}

// carryOver copies what the source cannot bring. After a prune, that is none of the sink's documents but those that
// were accepted. The live index may have kept others, as it refused their rows.
func (r *reindexer) carryOver(ctx context.Context) (err error) {
	o := r.observed
	before := r.Since
	if slices.ContainsFunc(r.Fill.Sinks, func(outcome Outcome) bool { return outcome.Prunes }) {
		r.readBookkeeping(ctx, o)
		if o.err != nil {
			return sink.Unreachable(o.err)
		}
		before = *cmp.Or(o.bookkeeping.Accepted.Kept, &sink.StreamVersion{})
	}
	r.Carried = new(0)
	*r.Carried, err = r.target.CarryOver(ctx, o.route, r.Index, before)
	return err
}

// prove compares some more rows, and after the last has the new index take over.
func (r *reindexer) prove(ctx context.Context) error {
	comparer := &comparer{
		Control: r.Control, state: r.state, observed: r.observed, candidate: r.target.Candidate(),
		firstChunkRows: maxChunkRows, patience: stuckLimit, awaitsRefill: true,
	}
	finished, err := comparer.step(ctx, r.Proof)
	r.Proof = comparer.Comparison
	switch {
	case err != nil:
		return err
	case !finished:
		return sleep(ctx, comparer.rest)
	case r.Proof.Skipped != "" || r.Proof.Remaining() > 0:
		return errors.Join(r.disproved(), r.target.AbandonReindex(ctx, r.observed.route, r.Index))
	}
	return r.finish(ctx)
}

func (r *reindexer) disproved() error {
	proof := r.Proof
	found := proof.Skipped
	if found == "" {
		found = fmt.Sprintf("it has %d changed, %d missing and %d extra rows",
			proof.Changed, proof.Missing, proof.Extra)
	}
	if columns := proof.Found.Columns; len(columns) > 0 {
		found += ", which differ in " + strings.Join(columns, ", ")
	}
	return problem.Errorf("cure what binwake status, binwake verify and binwake dlq list show, then run this again",
		"index %s was given up and the live one stays, as %s", r.Index, found)
}

func (r *reindexer) finish(ctx context.Context) (err error) {
	o := r.observed
	r.Kept, err = r.target.FinishReindex(ctx, o.route, r.Index)
	if errors.Is(err, sink.ErrChanged) && r.Tries < maxReindexes {
		*r.Reindexing = Reindexing{Reindex: r.Reindexing.Reindex, Tries: r.Tries}
		return nil
	}
	if errors.Is(err, sink.ErrChanged) {
		return errors.Join(err, r.target.AbandonReindex(ctx, o.route, r.Index))
	}
	if err != nil {
		return err
	}
	r.Done = true
	// What comparisons found in the old index is gone with it.
	err = r.postVerified(ctx, o, func(v *board.Verified) {
		v.Covers = time.Now()
		if r.Proof.Equal() {
			v.Equal = r.Proof.Pass.Began
		}
	})
	retried, retryErr := r.RetryDeadLetters(ctx, DeadLetterFilter{Sink: o.Sink, Table: o.Table.String()})
	r.Retry = retried.Resyncs
	return errors.Join(err, r.clearDisproved(ctx), retryErr)
}

// clearDisproved takes back what the bookkeeping knew of the old index, such as the rows that it could not prune.
func (r *reindexer) clearDisproved(ctx context.Context) error {
	o := r.observed
	r.readBookkeeping(ctx, o)
	ownership := o.bookkeeping.Ownership
	// The proof has passed over the documents of others, which an owner reports.
	mayHaveExtra := *r.Carried > 0 && ownership.Reportable() == sink.AllRows
	if o.err != nil || !o.bookkeeping.Differs() || !r.Proof.Equal() || mayHaveExtra {
		return o.err
	}
	return r.Sinks[o.Sink].Amend(ctx, o.route, func(state *sink.TargetState) {
		if state.Fingerprint() == r.Proof.Pass.Divergence {
			state.ClearVerified(ownership, sink.WrittenRows)
		}
	})
}
