package ledger

import (
	"context"
	"slices"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// place is all that chooses where a route's rows go, given its target's Naming.
func (s *Sink) place(route sink.Route, naming string) string {
	return s.cfg.Target(route.Table).String() + " " + naming
}

// InspectPlace reports a route whose rows were written under another Naming. A sink finds that it has a new place
// only with its next record, which a quiet table may never bring.
func (s *Sink) InspectPlace(ctx context.Context, route sink.Route, naming func() string) ([]sink.Finding, error) {
	st, _, err := s.load(ctx, route)
	if err != nil || st.Place == "" || st.Place == s.place(route, naming()) || st.Dropped {
		return nil, s.named(err)
	}
	return []sink.Finding{{Problem: *problem.New(problem.RowsLost,
		"the sink's settings are not those under which the table was written, and may name another place",
		"start again or deploy with these settings, then "+sink.Command("resync", route.Table, s.cfg.Name))}}, nil
}

// takeRole settles whose the table's rows are. It reports whether the store has none of the source's.
func (r *run) takeRole(ctx context.Context, st *state) (empty bool, err error) {
	before := *st
	st.Place = r.place(r.batch.Route, r.target.Naming())
	moved := before.Place != "" && before.Place != st.Place
	if moved {
		st.TargetState = sink.TargetState{}
		st.Pause = nil
		st.Repeats = repeats{}
		st.restartLinks(st.highestVersion() + 1)
	}
	if st.Role != sink.NoRole {
		return false, nil
	}
	contents, err := r.target.Survey(ctx, r.batch.Route)
	if err != nil {
		return false, err
	}
	role := sink.InitialRole(r.cfg.OwnsRows, contents.OtherRows)
	switch {
	case role != sink.NoRole:
	case contents.Known && !moved:
		role = sink.Author
	default:
		return false, sink.OwnerUnknown(r.cfg.Name, contents.Place)
	}
	st.TakeRole(role)
	if !moved {
		return contents.Empty, nil
	}
	if st.Definition != nil && !st.Dropped {
		st.NoteUnfilled(st.highestVersion())
	}
	if contents.Unseen {
		st.recallPlaces(&before)
	}
	return contents.Empty, r.nextGeneration(ctx, r.batch.Route, st)
}

// recallPlaces allows for a new place that is the last one by another name, with its extra and accepted rows, or
// an earlier one, which has missed the deletes since.
func (st *state) recallPlaces(before *state) {
	returned := slices.Contains(st.EarlierPlaces, st.Place)
	if !slices.Contains(st.EarlierPlaces, before.Place) {
		st.EarlierPlaces = append(st.EarlierPlaces, before.Place)
	}
	st.Accepted.Kept = before.Accepted.Kept
	if st.Diverged != nil {
		st.Diverged.MayLackDeletes = returned || before.MayLackDeletes()
	}
}
