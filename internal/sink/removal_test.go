package sink

import (
	"slices"
	"strconv"
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
)

func TestWhichLeftRowsMakeTheTargetDiffer(t *testing.T) {
	var (
		owner     = Ownership{Role: Owner}
		tracked   = Ownership{Role: Guest, Tracked: true}
		untracked = Ownership{Role: Guest}

		sweep    = change.Marker{Action: change.Sweep}
		truncate = change.Marker{Action: change.Truncate}
		cascade  = change.Marker{Action: change.Sweep, Prune: change.PruneOwned, Scope: &change.Scope{}}

		written    = RemovalResult{Written: true}
		unclaimed  = RemovalResult{Unclaimed: true}
		referenced = RemovalResult{ReferencedBy: "shop.notes"}

		extra    = &Divergence{Kind: problem.ExtraRows}
		own      = &Divergence{Kind: problem.ExtraRows, Written: true}
		unsorted = &Divergence{Kind: problem.ExtraRows, Unsorted: true}
		lost     = &Divergence{Kind: problem.RecordsLost}
	)
	for name, c := range map[string]struct {
		ownership     Ownership
		marker        change.Marker
		left          RemovalResult
		earlier, want *Divergence
	}{
		"none":                          {owner, sweep, RemovalResult{Removed: 3}, lost, nil},
		"any, for an owner":             {owner, sweep, unclaimed, nil, extra},
		"a guest's own":                 {tracked, sweep, written, nil, own},
		"the target's own":              {tracked, truncate, unclaimed, lost, nil},
		"unknown, with no delete lost":  {untracked, sweep, unclaimed, nil, nil},
		"unknown, after a loss":         {untracked, sweep, unclaimed, lost, unsorted},
		"unknown, after a truncate":     {untracked, truncate, unclaimed, nil, unsorted},
		"unknown since before tracking": {tracked, sweep, unclaimed, unsorted, unsorted},
		"referenced":                    {owner, sweep, referenced, nil, &Divergence{Kind: problem.Referenced}},
		"referenced, in a cascade":      {owner, cascade, referenced, nil, &Divergence{Kind: problem.Referenced}},
		"unknown, in a cascade":         {untracked, cascade, unclaimed, nil, unsorted},
		"the target's, in a cascade":    {tracked, cascade, unclaimed, nil, nil},
	} {
		s := TargetState{Diverged: c.earlier}
		c.marker.Version = 7
		s.FinishRemoval(c.ownership, &c.marker, "copy", 6, c.left)
		got := s.Diverged
		if got == nil || c.want == nil {
			if got != c.want {
				t.Errorf("%s: the divergence is %+v, want %+v", name, got, c.want)
			}
			continue
		}
		alike := got.Kind == c.want.Kind && got.Written == c.want.Written && got.Unsorted == c.want.Unsorted
		if !alike || !got.Extra || got.Through != 7 {
			t.Errorf("%s: the divergence is %+v, want %+v with extra rows through version 7", name, got, c.want)
		}
	}
}

func TestOnlyAWholeTablesResyncCures(t *testing.T) {
	s := TargetState{
		Diverged: &Divergence{Kind: problem.RecordsLost, Through: 5},
		Held:     Holds{"(1)": {Version: 5}, "(2)": {Version: 6}},
		Accepted: Accepted{OverwriteUntil: 6},
	}
	marker := &change.Marker{Action: change.Sweep, Version: 7, Scope: &change.Scope{}}
	s.FinishRemoval(Ownership{}, marker, "copy", 6, RemovalResult{})
	if s.Diverged == nil || len(s.Held) != 2 || s.Accepted.OverwriteUntil != 6 {
		t.Errorf("a scope's resync leaves %+v", s)
	}
	marker.Scope = nil
	s.FinishRemoval(Ownership{}, marker, "copy", 6, RemovalResult{})
	if s.Diverged != nil || len(s.Held) != 1 || s.Held["(2)"].Version != 6 || s.Accepted.OverwriteUntil != 0 {
		t.Errorf("the whole table's resync leaves %+v", s)
	}
}

func TestACompactedResyncProvesNothingOfTheRowsThatItLeft(t *testing.T) {
	lost := &Divergence{Kind: problem.RecordsLost, Through: 2}
	s := TargetState{Diverged: lost, CompactedThrough: 6}
	sweep := &change.Marker{Action: change.Sweep, Version: 7}
	s.FinishRemoval(Ownership{Role: Owner}, sweep, "copy", 6, RemovalResult{Unclaimed: true})
	if s.Diverged != lost {
		t.Errorf("the divergence is %+v, want the earlier one", s.Diverged)
	}
}

func TestTheResultsOfTheLastOrdersAreKept(t *testing.T) {
	var s TargetState
	s.TakeRole(Owner)
	prune := func(id, sinkName string, removed int64) {
		marker := &change.Marker{Action: change.Sweep, Orders: []change.Order{{ID: id, Sink: sinkName, Token: s.Token}}}
		s.FinishRemoval(s.Ownership(&config.Sink{}), marker, "copy", 1, RemovalResult{Removed: removed})
	}
	prune("first", "copy", 2)
	prune("first", "copy", 3)
	prune("second", "another", 4)
	if !slices.Equal(s.OrderResults, []OrderResult{{"first", 5}}) {
		t.Errorf("the results are %v", s.OrderResults)
	}
	for i := range maxOrderResults {
		prune(strconv.Itoa(i), "copy", 1)
	}
	if len(s.OrderResults) != maxOrderResults || s.OrderResults[0].ID != "0" {
		t.Errorf("the results are %v", s.OrderResults)
	}
}
