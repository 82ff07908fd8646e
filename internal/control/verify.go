package control

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/checkpoint"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/dbconn"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/transform"
	"github.com/binwake/binwake/internal/verify"
)

const (
	// stepTime is how long one call of Verify goes on starting new work.
	stepTime = time.Second
	// stretchRows is how many rows one checksum covers.
	stretchRows = 10_000
	// maxSuspects is how many differences gather before they are looked at again.
	maxSuspects = 5000
	// maxNamed is how many differences a verdict lists. All are counted, and repaired.
	maxNamed = 100
	// maxRounds is how often a row that keeps changing is looked at.
	maxRounds = 5
	// stuckLimit is how long a verification waits for a pipeline that reports a problem.
	stuckLimit   = 20 * time.Second
	lookInterval = 50 * time.Millisecond
)

// Verify says what to verify. Empty fields select all.
type Verify struct {
	Table  string `json:"table,omitempty"`
	Sink   string `json:"sink,omitempty"`
	Repair bool   `json:"repair,omitempty"`
	// RowsPerSecond limits the reading; 0 does not.
	RowsPerSecond int `json:"rows_per_second,omitempty"`
}

// Verdict is the outcome for one table in one sink.
type Verdict struct {
	Table string `json:"table"`
	Sink  string `json:"sink"`
	// Skipped is why the table was not compared.
	Skipped string   `json:"skipped,omitempty"`
	Key     []string `json:"key,omitempty"`
	Rows    int64    `json:"rows"`
	Changed int      `json:"changed"`
	Missing int      `json:"missing"`
	Extra   int      `json:"extra"`
	// Repaired counts those that were seen to be equal after a repair.
	Repaired int `json:"repaired"`
	// Unsettled counts the rows that the pipeline rewrote each time that they were looked at.
	Unsettled   int                 `json:"unsettled"`
	Differences []verify.Difference `json:"differences"`
	Note        string              `json:"note,omitempty"`
}

// Remaining counts the rows that still differ.
func (v *Verdict) Remaining() int { return v.Changed + v.Missing + v.Extra - v.Repaired }

// Verification is a Verify under way. It is passed to Control.Verify until it is Done.
type Verification struct {
	Verify
	Done bool `json:"done"`
	// Verdicts are those that are complete.
	Verdicts []Verdict `json:"verdicts"`
	// Current is the comparison in hand.
	Current *Comparison `json:"current,omitempty"`
}

// Comparison is how far one table in one sink has got.
//
// A row that differs is a suspect. It is reported only if it differs in the same way twice, each
// time after the sink has caught up, and its topic has had no record for it since before the first
// of those waits. The source's row then stood still, and the sink had been given all of its changes.
type Comparison struct {
	Verdict
	Estimate int64 `json:"estimate"`
	// Shape identifies the definition and the topic. If they change, the comparison starts again.
	Shape    string     `json:"shape"`
	After    change.Row `json:"after,omitempty"`
	Scanned  bool       `json:"scanned,omitempty"`
	Suspects []Suspect  `json:"suspects,omitempty"`
	Wait     *CatchUp   `json:"wait,omitempty"`
	// Ends are the topic's offsets from before this wait, and EarlierEnds from before the last one.
	Ends        []int64   `json:"ends,omitempty"`
	EarlierEnds []int64   `json:"earlier_ends,omitempty"`
	StuckSince  time.Time `json:"stuck_since,omitzero"`
}

// Suspect is a row that has differed at each look so far.
type Suspect struct {
	verify.Difference
	Rounds int `json:"rounds,omitempty"`
	// Mending says that it was reported, and a repair requested.
	Mending bool `json:"mending,omitempty"`
}

// VerifyCall is Control.Verify.
var VerifyCall = Expose("verify", (*Control).Verify)

// Verify takes a verification a step further, which takes about a second.
func (c *Control) Verify(ctx context.Context, v Verification) (Verification, error) {
	if v.Verdicts == nil {
		v.Verdicts = []Verdict{}
	}
	for began := time.Now(); time.Since(began) < stepTime; {
		state, err := c.State(ctx)
		if err != nil {
			return v, err
		}
		t, sinkName, err := c.nextToVerify(state, &v)
		if v.Done = t == nil && err == nil; t == nil {
			v.Current = nil
			return v, err
		}
		step := &verifyStep{Control: c, Verify: v.Verify, state: state, table: t, sink: sinkName}
		finished, err := step.take(ctx, v.Current)
		if err != nil {
			return v, fmt.Errorf("verifying %s in sink %s: %w", t.Name, sinkName, dbconn.Scrub(err))
		}
		if v.Current = step.Comparison; finished {
			v.Verdicts, v.Current = append(v.Verdicts, step.Verdict), nil
		}
	}
	return v, nil
}

// nextToVerify returns the first selected table and sink without a verdict.
func (c *Control) nextToVerify(state *checkpoint.State, v *Verification) (*checkpoint.Table, string, error) {
	tables, sinks := state.Published(), c.Config.SinkNames()
	if v.Table != "" {
		t, err := FindTable(state, v.Table)
		if err != nil {
			return nil, "", err
		}
		tables = []*checkpoint.Table{t}
	} else if state.Log == nil {
		return nil, "", errors.New("capture has not run yet, so there is nothing to verify; start it with binwake run")
	}
	if v.Sink != "" {
		if _, err := c.Config.Sink(v.Sink); err != nil {
			return nil, "", err
		}
		sinks = []string{v.Sink}
	}
	judged := map[[2]string]bool{}
	for _, verdict := range v.Verdicts {
		judged[[2]string{verdict.Table, verdict.Sink}] = true
	}
	for _, t := range tables {
		for _, name := range sinks {
			if t.Captured && t.Definition != nil && c.Config.Sinks[name].Tables.Match(t.Name) && !judged[[2]string{t.Name.String(), name}] {
				return t, name, nil
			}
		}
	}
	if len(v.Verdicts) == 0 {
		return nil, "", &config.Error{Message: "none of the chosen sinks copies a chosen table; binwake status lists the tables and their sinks"}
	}
	return nil, "", nil
}

// verifyStep is one piece of a comparison's work.
type verifyStep struct {
	*Control
	*Comparison
	Verify Verify
	state  *checkpoint.State
	table  *checkpoint.Table
	sink   string
	pair   *verify.Pair
}

func (s *verifyStep) take(ctx context.Context, current *Comparison) (finished bool, err error) {
	definition, _ := json.Marshal(s.table.Definition)
	shape := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(definition, s.sink, s.table.Topic.Stream)))
	fresh := current == nil || current.Shape != shape || !current.fits(s.table.Definition)
	if s.Comparison = current; fresh {
		s.Comparison = &Comparison{Shape: shape, Verdict: Verdict{
			Table: s.table.Name.String(), Sink: s.sink, Key: s.table.Definition.Key, Differences: []verify.Difference{},
		}}
	}
	if s.Skipped = s.whyNot(); s.Skipped != "" {
		return true, nil
	}
	if err := s.prepare(); err != nil {
		return false, err
	}
	switch {
	case fresh:
		s.begin(ctx)
		return false, nil
	case s.Wait != nil:
		return false, s.outlastDDL(ctx, s.await(ctx))
	case len(s.Suspects) >= maxSuspects || len(s.Suspects) > 0 && s.Scanned:
		return false, s.beginWait(ctx)
	case !s.Scanned:
		return false, s.outlastDDL(ctx, s.scan(ctx))
	}
	return true, nil
}

// fits reports whether each key has the table's columns. A comparison comes back from a caller.
func (c *Comparison) fits(table *change.Table) bool {
	misfit := func(s Suspect) bool { return len(s.Key) != len(table.Key) }
	return (c.After == nil || len(c.After) == len(table.Key)) && !slices.ContainsFunc(c.Suspects, misfit)
}

func (s *verifyStep) whyNot() string {
	settings := s.Config.Sinks[s.sink]
	switch _, compares := s.Sinks[s.sink].(sink.Comparer); {
	case !compares:
		return "a sink of type " + settings.Type + " keeps no current rows"
	case len(s.table.Definition.Key) == 0:
		return "the table has no key"
	case settings.Skips(change.Insert) || settings.Skips(change.Update) || settings.Skips(change.Read):
		return "skip_operations keeps the target from equalling the source"
	}
	return ""
}

func (s *verifyStep) prepare() error {
	name, settings := s.table.Name, s.Config.Sinks[s.sink]
	own := s.Config.Table(name)
	plan, err := transform.New(s.table.Definition, own)
	if err != nil {
		return err
	}
	sharesTarget := func(t *checkpoint.Table) bool {
		return t.Name != name && t.Definition != nil && settings.Target(t.Name) == settings.Target(name)
	}
	s.pair = &verify.Pair{
		Source: s.source, Charsets: s.charsets, Table: s.table.Definition, Plan: plan,
		Target: s.Sinks[s.sink].(sink.Comparer), Route: s.Route(s.sink, s.table),
		// Any setting but these may change values or leave out rows.
		Verbatim: reflect.DeepEqual(own, config.Table{Key: own.Key, IncludeColumns: own.IncludeColumns, ExcludeColumns: own.ExcludeColumns, Topic: own.Topic}),
		KeepsExtras: !settings.Owns(true) || settings.Skips(change.Delete) || settings.SkipsTruncate() ||
			slices.ContainsFunc(TablesOf(s.state, settings), sharesTarget),
	}
	if s.pair.KeepsExtras {
		s.Note = "extra rows were not looked for, as the sink's settings let the target have them"
	}
	return nil
}

// begin waits for a snapshot or a backlog, through which nearly every row would be a suspect.
func (s *verifyStep) begin(ctx context.Context) {
	_ = s.source.QueryRowContext(ctx, "SELECT table_rows FROM information_schema.tables WHERE table_schema = ? AND table_name = ?",
		s.table.Name.Database, s.table.Name.Table).Scan(&s.Estimate) // only for showing progress
	// A failing sink is compared as it stands.
	if reached, failure := s.reachedBy(ctx, s.sink, s.table, GoalOf(s.table)); failure == "" && (!reached || len(s.table.Progress.Jobs) > 0) {
		s.Wait = &CatchUp{}
	}
}

func (s *verifyStep) scan(ctx context.Context) error {
	began, rows := time.Now(), stretchRows
	if s.Verify.RowsPerSecond > 0 {
		rows = min(rows, s.Verify.RowsPerSecond)
	}
	stretch, err := s.pair.After(ctx, s.After, rows)
	var extras []verify.Difference
	if err == nil && stretch.Through == nil {
		extras, err = s.pair.Extras(ctx)
	}
	if err != nil {
		return err
	}
	s.After, s.Scanned, s.Rows, s.StuckSince = stretch.Through, stretch.Through == nil, s.Rows+int64(stretch.Rows), time.Time{}
	for _, d := range slices.Concat(stretch.Differences, extras) {
		s.Suspects = append(s.Suspects, Suspect{Difference: d})
	}
	if s.Verify.RowsPerSecond > 0 {
		return pause(ctx, time.Duration(stretch.Rows)*time.Second/time.Duration(s.Verify.RowsPerSecond)-time.Since(began))
	}
	return nil
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *verifyStep) beginWait(ctx context.Context) (err error) {
	s.Wait, s.EarlierEnds = &CatchUp{}, s.Ends
	if s.Ends, err = s.ends(ctx, s.table.Topic.Name); err != nil {
		return err
	}
	s.Wait.Head, err = s.head(ctx)
	return err
}

func (s *verifyStep) await(ctx context.Context) error {
	done, problem := s.caughtUp(ctx, s.state, s.table, s.sink, s.Wait)
	switch {
	case done:
		return s.lookAgain(ctx)
	case problem != nil:
		return s.endure(ctx, fmt.Errorf("the sink is not catching up, so lag cannot be told from drift: %w", problem))
	}
	s.StuckSince = time.Time{}
	return pause(ctx, lookInterval)
}

// endure returns a problem only once it has lasted.
func (s *verifyStep) endure(ctx context.Context, problem error) error {
	if s.StuckSince.IsZero() {
		s.StuckSince = time.Now()
	} else if time.Since(s.StuckSince) > stuckLimit {
		return problem
	}
	return pause(ctx, lookInterval)
}

// outlastDDL gives capture time to bring the definition of a table that was just changed.
func (s *verifyStep) outlastDDL(ctx context.Context, err error) error {
	if dbconn.IsMissing(err) || dbconn.Is(err, dbconn.ErrUnknownColumn) {
		return s.endure(ctx, fmt.Errorf("%w; the table has changed, and capture has not followed: see binwake status", err))
	}
	return err
}

// lookAgain clears, reports or keeps each suspect, now that the sink has caught up.
func (s *verifyStep) lookAgain(ctx context.Context) error {
	keys := make([]change.Row, len(s.Suspects))
	for i, suspect := range s.Suspects {
		keys[i] = suspect.Key
	}
	differing, err := s.pair.Again(ctx, keys)
	var touched map[string]bool
	if err == nil && len(differing) > 0 && s.Suspects[0].Rounds > 0 {
		touched, err = s.touched(ctx, s.table.Topic, s.pair.Plan.Table, s.EarlierEnds, keys)
	}
	if err != nil {
		return err
	}
	var kept []Suspect
	var proven []verify.Difference
	for _, suspect := range s.Suspects {
		id := suspect.Key.Identity()
		now, differs := differing[id]
		steady := touched != nil && suspect.Rounds > 0 && !touched[id] && now.Kind == suspect.Kind && slices.Equal(now.Columns, suspect.Columns)
		switch {
		case !differs && suspect.Mending:
			s.Repaired++
		case !differs, suspect.Mending && (steady || suspect.Rounds+1 >= maxRounds):
		case steady:
			proven = append(proven, now)
		case suspect.Rounds+1 >= maxRounds:
			s.Unsettled++
		default:
			kept = append(kept, Suspect{Difference: now, Rounds: suspect.Rounds + 1, Mending: suspect.Mending})
		}
	}
	s.Suspects, s.Wait, s.StuckSince = kept, nil, time.Time{}
	s.report(proven)
	nextRequest, err := s.repair(ctx, proven)
	if err != nil || len(s.Suspects) == 0 {
		return err
	}
	err = s.beginWait(ctx)
	s.Wait.NextRequest = nextRequest
	return err
}

func (s *verifyStep) report(proven []verify.Difference) {
	for _, d := range proven {
		switch d.Kind {
		case verify.Changed:
			s.Changed++
		case verify.Missing:
			s.Missing++
		case verify.Extra:
			s.Extra++
		}
	}
	s.Differences = append(s.Differences, proven[:min(len(proven), max(0, maxNamed-len(s.Differences)))]...)
}

// repair has capture read the rows again, and returns the offset that follows its last request.
func (s *verifyStep) repair(ctx context.Context, proven []verify.Difference) (nextRequest int64, err error) {
	if !s.Verify.Repair || len(proven) == 0 {
		return 0, nil
	}
	owns := true
	if target, ok := s.pair.Target.(sink.SpanComparer); ok {
		if owns, err = target.Owns(ctx, s.pair.Route); err != nil {
			return 0, err
		}
	}
	// Extra rows go first, as they may hold unique values that the others need.
	for _, prune := range []bool{true, false} {
		var keys []change.Row
		for _, d := range proven {
			if extra := d.Kind == verify.Extra; extra && !owns {
				s.Note = "extra rows are kept, as they may be the target's own; set owns_rows: true to have them deleted"
			} else if extra == prune {
				keys, s.Suspects = append(keys, d.Key), append(s.Suspects, Suspect{Difference: d, Mending: true})
			}
		}
		if len(keys) > 0 {
			ticket, err := s.Reread(ctx, s.table, keys, prune)
			if nextRequest = ticket.Request + 1; err != nil {
				return 0, err
			}
		}
	}
	return nextRequest, nil
}
