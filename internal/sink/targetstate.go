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
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
)

// TargetState is what a route knows of its target's rows: whose they are, what is known to differ,
// and what the operator has accepted. Unlike the rest of a Progress, commands may change it.
type TargetState struct {
	// Token is what an order to prune has to carry. A replay renews it.
	Token    string      `json:"token,omitempty"`
	Role     Role        `json:"tenure,omitempty"`
	Accepted Accepted    `json:"accepted,omitzero"`
	Diverged *Divergence `json:"diverged,omitempty"`
	Held     Holds       `json:"held,omitempty"`
	// OrderResults holds the last few orders that were carried out, for the commands that wait for them.
	OrderResults []OrderResult `json:"obeyed,omitempty"`
	// CompactedThrough is the last version in which compaction had taken records before the sink read them.
	CompactedThrough int64 `json:"thinned,omitempty"`
	// CompactedBefore is a time, in Unix milliseconds, after which no record was written that has replaced one of those.
	CompactedBefore int64 `json:"compacted_before,omitempty"`
}

// Accepted is the differences that the operator wants.
type Accepted struct {
	// Subjects are the triggers, columns and the like whose problems no longer show.
	Subjects []string `json:"subjects,omitempty"`
	// Kept is when the target's extra rows were accepted. Those that the sink wrote before then are no longer its own.
	Kept *StreamVersion `json:"kept,omitempty"`
	// OverwriteUntil lets found rows be overwritten, until a resync ends that opens at this version or later.
	OverwriteUntil int64 `json:"overwrite_until,omitempty"`
	// Keys, Columns and Missing are what comparisons pass over: some rows, some columns, and every missing row.
	Keys    []change.Row `json:"keys,omitempty"`
	Columns []string     `json:"columns,omitempty"`
	Missing bool         `json:"missing,omitempty"`
	// LostBefore holds, for each partition of another program's topic, the offset below which records may be missing.
	LostBefore map[int32]int64 `json:"lost_before,omitempty"`
}

// Edits reports whether some of the source's rows are wanted in another state.
func (a Accepted) Edits() bool { return len(a.Keys) > 0 || len(a.Columns) > 0 || a.Missing }

// StreamVersion is a version of a stream.
type StreamVersion struct {
	Stream  int64 `json:"stream"`
	Version int64 `json:"version"`
}

// Before reports whether v is the earlier.
func (v StreamVersion) Before(o StreamVersion) bool {
	return v.Stream < o.Stream || v.Stream == o.Stream && v.Version < o.Version
}

// Divergence is a reason to think that rows differ. A resync that opens after version Through cures it.
type Divergence struct {
	Kind    problem.Kind `json:"kind,omitempty"`
	Reason  string       `json:"reason"`
	Through int64        `json:"through"`
	// Noted tells it from an earlier divergence, in Unix nanoseconds.
	Noted int64 `json:"noted,omitempty"`
	// Extra says that the target has rows which the source does not. Written says that the sink wrote
	// some of them, and Unsorted that it cannot tell whether it wrote others.
	Extra    bool `json:"extra,omitempty"`
	Written  bool `json:"written,omitempty"`
	Unsorted bool `json:"unsorted,omitempty"`
	// Expired says that another program's records are gone, which only that can send again.
	Expired bool `json:"expired,omitempty"`
	// Unfilled says that the table is new on the target, so that binwake asks for the resync itself.
	Unfilled bool `json:"unfilled,omitempty"`
	// MayLackDeletes says that to write every row again may not be cure enough. It is for the sinks that cannot look.
	MayLackDeletes bool `json:"may_lack_deletes,omitempty"`
	// Gap is the first record that was found missing. If retention has taken it, binwake asks for the resync itself.
	Gap *Gap `json:"gap,omitempty"`
}

// Gap is where missing records begin.
type Gap struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
}

// TakeRole notes what the route found when it first looked at its table.
func (s *TargetState) TakeRole(role Role) {
	s.Token = cmp.Or(s.Token, rand.Text())
	s.Role = role
}

func (s *TargetState) renewToken() { s.Token = rand.Text() }

// Ownership returns the facts of ownership that the state holds, with those of the sink's settings.
func (s *TargetState) Ownership(settings *config.Sink) Ownership {
	return Ownership{
		Setting:        settings.OwnsRows,
		KeepsTruncated: settings.SkipsTruncate(),
		Role:           s.Role,
		KeepsOwn:       s.Accepted.Kept != nil,
		Overwrites:     s.Accepted.OverwriteUntil > 0,
	}
}

// Accepts reports whether the operator wants what a problem is about.
func (s *TargetState) Accepts(subject string) bool {
	return slices.Contains(s.Accepted.Subjects, subject)
}

// Diverge notes a divergence. It replaces an earlier one, and takes over what it needs to be cured.
func (s *TargetState) Diverge(d Divergence) {
	if s.Halted() {
		return
	}
	d.MayLackDeletes = d.MayLackDeletes || !d.Unfilled || s.MayLackDeletes()
	if earlier := s.Diverged; earlier != nil {
		d.Through = max(d.Through, earlier.Through)
		d.Extra = d.Extra || earlier.Extra
		d.Written = d.Written || earlier.Written
		d.Unsorted = d.Unsorted || earlier.Unsorted
		d.Unfilled = d.Unfilled || earlier.Unfilled
		d.Gap = cmp.Or(earlier.Gap, d.Gap)
		d.Expired = d.Expired || earlier.Expired
	}
	d.Noted = time.Now().UnixNano()
	s.Diverged = &d
}

// NoteUnfilled notes that the table is new on the target, and that no record will bring the source's older rows.
func (s *TargetState) NoteUnfilled(version int64) {
	s.Diverge(Divergence{
		Kind:     problem.RowsLost,
		Reason:   "the table is new on the target, and lacks the source's older rows",
		Through:  version,
		Unfilled: true,
	})
}

// MayLackDeletes reports whether the target may have rows whose deletes never reached it.
func (s *TargetState) MayLackDeletes() bool { return s.Diverged != nil && s.Diverged.MayLackDeletes }

// Differs reports whether the target is known to differ until someone acts.
func (s *TargetState) Differs() bool { return s.Diverged != nil || len(s.Held) > 0 }

// Halted reports whether the sink applies nothing more of its stream.
func (s *TargetState) Halted() bool {
	return s.Diverged != nil && s.Diverged.Kind == problem.OutOfOrder
}

// DivergedSince reports whether records may have been lost since a mark. A row that was not written
// since then may be one whose record was lost, so the sweep must not delete it. A route that is halted
// goes on losing records, so no marker that was still under way cures it.
func (s *TargetState) DivergedSince(mark int64) bool {
	return s.Halted() || s.Diverged != nil && s.Diverged.Through >= mark
}

// KeepExtraRows makes the rows that the source lacks the target's own, along with all that the sink
// wrote before a version.
func (s *TargetState) KeepExtraRows(before StreamVersion) {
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

// Fingerprint changes whenever something is noted that a comparison could clear. It is empty if nothing is.
func (s *TargetState) Fingerprint() string {
	if !s.Differs() {
		return ""
	}
	text, _ := json.Marshal(TargetState{Diverged: s.Diverged, Held: s.Held})
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// ClearVerified clears what is disproved by a comparison that found no difference, and that looked
// for extra rows within a reach.
func (s *TargetState) ClearVerified(o Ownership, searched Reach) {
	// A delete that was lost leaves a row that the sink wrote, so those have to have been searched.
	if searched != AllRows && !o.Tracked {
		return
	}
	// Two tables with equal rows under one key still collide.
	maps.DeleteFunc(s.Held, func(_ string, hold Hold) bool { return hold.Kind != problem.KeyCollision })
	d := s.Diverged
	// A comparison looks only at today's columns, so it does not see what old rows keep of a dropped one.
	if d == nil || s.Halted() || d.Unfilled && d.Kind != problem.RowsLost {
		return
	}
	if searched == AllRows || !d.Unsorted {
		s.Diverged = nil
	}
}
