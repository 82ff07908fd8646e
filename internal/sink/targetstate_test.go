package sink

import (
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
)

func TestAnOrderIsForOneSinksBookkeepingUntilItsReplay(t *testing.T) {
	var s Progress
	s.TakeRole(Guest)
	sweep := &change.Marker{Action: change.Sweep, Orders: []change.Order{{Sink: "dev", Token: s.Token, Named: true}}}
	reach := func(s *Progress, name string) Reach { return s.Reach(s.Ownership(&config.Sink{}), sweep, name) }
	var later Progress
	later.TakeRole(Guest)
	if reach(&s, "dev") != AllRows || reach(&s, "renamed") != NoRows || reach(&later, "dev") != NoRows {
		t.Error("the order has to reach its own sink, and no other")
	}
	s.Rewind(map[int32]int64{0: 0})
	if reach(&s, "dev") != NoRows {
		t.Error("a replay obeys the order again")
	}
}

func TestAResyncCuresOnlyWhatWasLostBeforeIt(t *testing.T) {
	for mark, cured := range map[int64]bool{4: false, 5: false, 6: true} {
		var s TargetState
		s.Diverge(Divergence{Kind: problem.RecordsLost, Through: 5})
		s.FinishRemoval(Ownership{Role: Owner}, &change.Marker{Action: change.Sweep, Version: 7}, "dev", mark, RemovalResult{})
		if (s.Diverged == nil) != cured {
			t.Errorf("a resync from version %d leaves %+v", mark, s.Diverged)
		}
	}
}

func TestAProofClearsOnlyWhatItCovers(t *testing.T) {
	for name, c := range map[string]struct {
		Divergence
		tracked  bool
		searched Reach
		cleared  bool
	}{
		"a loss, all rows searched":     {Divergence{Kind: problem.RecordsLost}, false, AllRows, true},
		"a loss, written rows searched": {Divergence{Kind: problem.RecordsLost}, true, WrittenRows, true},
		"a loss, written rows unknown":  {Divergence{Kind: problem.RecordsLost}, false, WrittenRows, false},
		"rows of an unknown writer":     {Divergence{Kind: problem.ExtraRows, Extra: true, Unsorted: true}, true, WrittenRows, false},
		"a halted sink":                 {Divergence{Kind: problem.OutOfOrder}, true, AllRows, false},
	} {
		s := TargetState{Diverged: &c.Divergence, Held: Holds{"(1)": {Kind: problem.KeyCollision}}}
		s.ClearVerified(Ownership{Tracked: c.tracked}, c.searched)
		if (s.Diverged == nil) != c.cleared || len(s.Held) != 1 {
			t.Errorf("%s: the proof leaves %+v", name, s)
		}
	}
}
