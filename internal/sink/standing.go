package sink

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
)

// Standing is the part of a route's bookkeeping that is the same in every kind of sink: whose the
// rows are, what is known to differ, and what the operator has accepted.
type Standing struct {
	// Token is what an order has to carry. A replay renews it.
	Token    string   `json:"token,omitempty"`
	Tenure   Tenure   `json:"tenure,omitempty"`
	Accepted Accepted `json:"accepted,omitzero"`
	Diverged *Drift   `json:"diverged,omitempty"`
	Held     Holds    `json:"held,omitempty"`
	// Obeyed holds the last few orders that were carried out, for the commands that wait for them.
	Obeyed []Obeyed `json:"obeyed,omitempty"`
	// Thinned is the last version in which compaction had taken records before the sink read them.
	Thinned int64 `json:"thinned,omitempty"`
}

// Accepted is the differences that the operator wants.
type Accepted struct {
	// Subjects are the triggers, columns and the like whose problems no longer show.
	Subjects []string `json:"subjects,omitempty"`
	// Kept is when the target's extra rows were accepted. Those that the sink wrote before then are no longer its own.
	Kept *Moment `json:"kept,omitempty"`
	// OverwriteUntil lets rows that were found be overwritten, until a resync ends that opens at this version or later.
	OverwriteUntil int64 `json:"overwrite_until,omitempty"`
	// Keys, Columns and Missing are what comparisons pass over: some rows, some columns, and every missing row.
	Keys    []change.Row `json:"keys,omitempty"`
	Columns []string     `json:"columns,omitempty"`
	Missing bool         `json:"missing,omitempty"`
}

// Edits reports whether some of the source's rows are wanted in another state.
func (a Accepted) Edits() bool { return len(a.Keys) > 0 || len(a.Columns) > 0 || a.Missing }

// Moment is a version of a stream.
type Moment struct {
	Stream  int64 `json:"stream"`
	Version int64 `json:"version"`
}

// Before reports whether m is the earlier.
func (m Moment) Before(o Moment) bool {
	return m.Stream < o.Stream || m.Stream == o.Stream && m.Version < o.Version
}

// Obeyed is what one command's orders did.
type Obeyed struct {
	ID      string `json:"id"`
	Deleted int64  `json:"deleted"`
}

// maxObeyed is how many commands may wait for one table at once.
const maxObeyed = 8

// Drift is a reason to think that rows differ. A resync that opens after version Through cures it.
type Drift struct {
	Kind    problem.Kind `json:"kind,omitempty"`
	Reason  string       `json:"reason"`
	Through int64        `json:"through"`
	// Noted tells it from an earlier drift, in Unix nanoseconds.
	Noted int64 `json:"noted,omitempty"`
	// Extra says that the target has rows which the source does not. Written says that the sink wrote
	// some of them, and Unsorted that it may have written others.
	Extra    bool `json:"extra,omitempty"`
	Written  bool `json:"written,omitempty"`
	Unsorted bool `json:"unsorted,omitempty"`
	// Unfilled says that the table is new on the target, so that binwake asks for the resync itself.
	Unfilled bool `json:"unfilled,omitempty"`
}

// Begin notes a first meeting.
func (s *Standing) Begin(tenure Tenure) {
	s.Token, s.Tenure = cmp.Or(s.Token, rand.Text()), tenure
}

// Upgrade completes a standing that was read from bookkeeping of format 1.
func (s *Standing) Upgrade(tenure Tenure) {
	s.Token, s.Tenure = "format 1", tenure
	if d := s.Diverged; d != nil && d.Extra {
		d.Kind, d.Unsorted = problem.ExtraRows, true
	} else if d != nil {
		d.Kind = problem.RecordsLost
	}
}

// Ownership is the part of it that the standing knows.
func (s *Standing) Ownership(setting *bool) Ownership {
	return Ownership{Setting: setting, Tenure: s.Tenure, KeepsOwn: s.Accepted.Kept != nil, Overwrites: s.Accepted.OverwriteUntil > 0}
}

// Diverge notes a drift, together with what it takes to cure an earlier one.
func (s *Standing) Diverge(d Drift) {
	if s.Halted() {
		return
	}
	if earlier := s.Diverged; earlier != nil {
		d.Through = max(d.Through, earlier.Through)
		d.Extra = d.Extra || earlier.Extra
		d.Written = d.Written || earlier.Written
		d.Unsorted = d.Unsorted || earlier.Unsorted
		d.Unfilled = d.Unfilled || earlier.Unfilled
	}
	d.Noted = time.Now().UnixNano()
	s.Diverged = &d
}

// Halted reports whether the sink applies nothing more of its stream.
func (s *Standing) Halted() bool { return s.Diverged != nil && s.Diverged.Kind == problem.OutOfOrder }

// Spoils reports whether records may have been lost since a mark. A row that was not written since
// then may be one whose record was lost, so the sweep must not delete it.
func (s *Standing) Spoils(mark int64) bool { return s.Diverged != nil && s.Diverged.Through >= mark }

// EnterStream forgets what belongs to the last stream. A sink that knew one may have missed changes between the two.
func (s *Standing) EnterStream(first bool) {
	s.restart()
	if d := s.Diverged; d != nil && d.Kind == problem.OutOfOrder {
		d.Kind = problem.RecordsLost
	}
	if !first {
		s.Diverge(Drift{Kind: problem.RecordsLost, Reason: "the topic or capture's state was created again, so changes may be missing"})
	}
}

// Rewind prepares for a replay, in which no earlier order is obeyed again. One from scratch finds
// every loss again by itself, and has no way to remove extra rows.
func (s *Standing) Rewind(fromScratch bool) {
	s.Token = rand.Text()
	if !fromScratch {
		return
	}
	s.restart()
	if s.Diverged != nil && !s.Diverged.Extra {
		s.Diverged = nil
	}
}

// restart is for when versions count from 1 again.
func (s *Standing) restart() {
	s.Held, s.Thinned = nil, 0
	s.Accepted.OverwriteUntil = min(s.Accepted.OverwriteUntil, 1)
	if s.Diverged != nil {
		s.Diverged.Through = 0
	}
}

// Orders returns those of a marker's orders that are addressed to this bookkeeping.
func (s *Standing) Orders(marker *change.Marker, sinkName string) []change.Order {
	return slices.DeleteFunc(slices.Clone(marker.Orders), func(o change.Order) bool {
		return o.Sink != sinkName || o.Token != s.Token
	})
}

// Reach is the rows that a marker may delete, with the orders that it carries for this sink.
func (s *Standing) Reach(o Ownership, marker *change.Marker, sinkName string) Reach {
	reach := o.Reach(marker, nil)
	for _, order := range s.Orders(marker, sinkName) {
		reach = max(reach, o.Reach(marker, &order))
	}
	return reach
}

// Tally is what a truncate, a drop or a sweep did with the rows that the source no longer has.
type Tally struct {
	Removed int64 `json:"removed,omitempty"`
	// Written says that it left some that the sink wrote, and Unclaimed some that nobody is known to have.
	Written   bool `json:"written,omitempty"`
	Unclaimed bool `json:"unclaimed,omitempty"`
	// ReferencedBy names a table of the target's own whose foreign key kept some from being deleted.
	ReferencedBy string `json:"referenced_by,omitempty"`
}

// Conclude takes in a marker's tally. The marker dealt with the rows that were last written before version since.
func (s *Standing) Conclude(o Ownership, marker *change.Marker, sinkName string, since int64, tally Tally) {
	for _, order := range s.Orders(marker, sinkName) {
		s.obey(order.ID, tally.Removed)
	}
	if marker.Scope != nil {
		s.concludeScope(o, marker, tally)
		return
	}
	earlier := s.Diverged
	sourceLostRows := marker.Action != change.Sweep || marker.Prune == change.PruneOwned
	left := tally.Written || tally.Unclaimed
	if left && !sourceLostRows && s.Thinned >= since {
		return // compaction took records of this resync, so the rows that it did not bring prove nothing
	}
	if !s.Spoils(since) {
		s.Diverged = nil
	}
	s.Held.expire(since)
	if marker.Action == change.Sweep && since >= s.Accepted.OverwriteUntil {
		s.Accepted.OverwriteUntil = 0
	}
	// A row that nobody claims is the target's own, unless the sink may have written it and missed its delete.
	mayHaveMissed := sourceLostRows || earlier != nil
	wasUnsorted := earlier != nil && earlier.Unsorted
	unsorted := tally.Unclaimed && (wasUnsorted || mayHaveMissed && !o.Tracked)
	if tally.ReferencedBy != "" || tally.Written || unsorted || tally.Unclaimed && o.Owned() == AllRows {
		s.noteExtra(marker, tally, unsorted)
	}
}

// concludeScope reports the rows that a cascade had to leave.
func (s *Standing) concludeScope(o Ownership, marker *change.Marker, tally Tally) {
	unsorted := tally.Unclaimed && !o.Tracked && marker.Prune == change.PruneOwned
	if tally.ReferencedBy != "" || unsorted {
		s.noteExtra(marker, tally, unsorted)
	}
}

func (s *Standing) noteExtra(marker *change.Marker, tally Tally, unsorted bool) {
	d := Drift{Kind: problem.ExtraRows, Through: marker.Version, Extra: true, Written: tally.Written, Unsorted: unsorted}
	switch {
	case tally.ReferencedBy != "":
		d.Kind = problem.Referenced
		d.Reason = "rows that the source no longer has were kept, as rows of " + tally.ReferencedBy + " refer to them"
	case marker.Action == change.Sweep:
		d.Reason = "the target has rows that the source does not"
	default:
		d.Reason = "the source's table was emptied, and the target kept rows that the sink does not own"
	}
	s.Diverge(d)
}

func (s *Standing) obey(id string, deleted int64) {
	at := slices.IndexFunc(s.Obeyed, func(o Obeyed) bool { return o.ID == id })
	if at >= 0 {
		s.Obeyed[at].Deleted += deleted
		return
	}
	s.Obeyed = append(s.Obeyed, Obeyed{id, deleted})
	s.Obeyed = s.Obeyed[max(0, len(s.Obeyed)-maxObeyed):]
}

// KeepExtraRows makes the rows that the source lacks the target's own, along with all that the sink wrote before a moment.
func (s *Standing) KeepExtraRows(before Moment) {
	s.Accepted.Kept = &before
	maps.DeleteFunc(s.Held, func(_ string, hold Hold) bool { return hold.Kind == problem.Referenced })
	switch d := s.Diverged; {
	case d == nil:
	case d.Kind == problem.ExtraRows || d.Kind == problem.Referenced:
		s.Diverged = nil
	default:
		d.Extra, d.Written, d.Unsorted = false, false, false
	}
}

// Doubts changes whenever something is noted that a proof of equality could clear. It is empty if nothing is.
func (s *Standing) Doubts() string {
	if s.Diverged == nil && len(s.Held) == 0 {
		return ""
	}
	text, _ := json.Marshal(Standing{Diverged: s.Diverged, Held: s.Held})
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// Acquit clears what a comparison has covered that found no difference. It looked for extra rows within a reach.
func (s *Standing) Acquit(o Ownership, searched Reach) {
	// A delete that was lost leaves a row that the sink wrote, so those have to have been searched.
	if searched != AllRows && !o.Tracked {
		return
	}
	// Two tables with equal rows under one key still collide.
	maps.DeleteFunc(s.Held, func(_ string, hold Hold) bool { return hold.Kind != problem.KeyCollision })
	if d := s.Diverged; d != nil && !s.Halted() && (searched == AllRows || !d.Unsorted) {
		s.Diverged = nil
	}
}
