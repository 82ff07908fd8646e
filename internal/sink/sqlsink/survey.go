package sqlsink

import (
	"context"
	"crypto/sha256"

	"github.com/binwake/binwake/internal/sink"
)

// Survey implements sink.Surveyor.
func (s *Sink) Survey(ctx context.Context, routes []sink.Route, inspect bool) ([]sink.Report, error) {
	runs := make([]*Run, len(routes))
	for i, route := range routes {
		runs[i] = s.newGlance(route)
	}
	stored, err := s.dialect.LoadAll(ctx, runs)
	if s.faultOf(err) == Missing {
		stored = make([]Stored, len(runs))
	} else if err != nil {
		return nil, runs[0].explainRefusal(ctx, err)
	}
	reports := make([]sink.Report, len(runs))
	for i, r := range runs {
		r.State, reports[i].Err = s.parseSurveyed(r.ID, stored[i].State)
		if reports[i].Err == nil {
			r.adopt(stored[i])
			reports[i].Status, reports[i].Err = r.fullStatus(ctx)
		}
	}
	if !inspect {
		return reports, nil
	}
	// After an error every table stays doubtful, and Inspect tells whose error it is.
	verdicts, _ := s.dialect.Screen(ctx, runs)
	for i, verdict := range verdicts {
		reports[i].Table = verdict
	}
	return reports, nil
}

// parsedState is a State, and the digest of the bytes that gave it.
type parsedState struct {
	digest [sha256.Size]byte
	state  State
}

// parseSurveyed parses only a State that has changed since the last survey. Surveys share the result, and only read it.
func (s *Sink) parseSurveyed(id uint64, stored []byte) (State, error) {
	if stored == nil {
		return State{}, nil
	}
	digest := sha256.Sum256(stored)
	if last, ok := s.surveyed.Load(id); ok && last.(*parsedState).digest == digest {
		return last.(*parsedState).state, nil
	}
	state, err := parseState(stored)
	if err == nil {
		s.surveyed.Store(id, &parsedState{digest, state})
	}
	return state, err
}
