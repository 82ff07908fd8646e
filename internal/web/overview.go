package web

import (
	"net/http"
	"time"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/source"
)

// overview is what every view of the page needs. Its size does not grow with the tables.
type overview struct {
	Name string `json:"name"`
	// Now lets the page tell ages by this machine's clock.
	Now time.Time `json:"now"`
	// Doubt is why the summary may be out of date.
	Doubt     string `json:"doubt,omitempty"`
	ReadOnly  bool   `json:"read_only"`
	HasSource bool   `json:"has_source"`
	CanPause  bool   `json:"can_pause"`
	// Summary is nil until the first look has ended.
	Summary *summary `json:"summary"`
	Lag     series   `json:"lag"`
	Rate    series   `json:"rate"`
	Jobs    []job    `json:"jobs"`
}

// summary is a picture in a few figures.
type summary struct {
	Health string    `json:"health"`
	Taken  time.Time `json:"taken"`
	// FirstTaken is when this process first looked. A problem that it saw then may be older.
	FirstTaken  time.Time             `json:"first_taken"`
	Looks       int                   `json:"looks"`
	PaceSeconds float64               `json:"pace_seconds"`
	Capture     control.CaptureStatus `json:"capture"`
	Slot        *source.Retention     `json:"slot,omitempty"`
	Troubles    []*trouble            `json:"troubles"`
	// States counts the tables by their worst state.
	States      tally          `json:"states"`
	Sinks       []*sinkSummary `json:"sinks"`
	Audit       auditSummary   `json:"audit"`
	DeadLetters int            `json:"dead_letters"`
}

// Values of summary.Health.
const (
	needsAttention = "needs attention"
	hasWarnings    = "has warnings"
	partlyPaused   = "partly paused"
	healthy        = "healthy"
)

type sinkSummary struct {
	Name   string `json:"name"`
	Type   string `json:"type"`
	States tally  `json:"states"`
	// Lag is nil if that of any table is unknown.
	Lag    *int64 `json:"lag_records"`
	Paused int    `json:"paused"`
}

type auditSummary struct {
	Off             bool    `json:"off"`
	Repairs         bool    `json:"repairs"`
	IntervalSeconds float64 `json:"interval_seconds"`
	// Copies counts each table in each sink, but for those that NotCompared counts.
	// Proven counts those of them that were proven equal and have no problem now.
	NotCompared int       `json:"not_compared"`
	Copies      int       `json:"copies"`
	Proven      int       `json:"proven"`
	OldestProof time.Time `json:"oldest_proof,omitzero"`
}

func (s *site) overview(r *http.Request) (overview, error) {
	if r.URL.Query().Has("fresh") {
		s.monitor.outdate(everything)
	}
	picture, doubt := s.monitor.view(r.Context(), everything)
	cfg := s.Control().Config
	view := overview{
		Name: cfg.Name, Now: time.Now(), Doubt: doubt,
		ReadOnly: s.guard.roleOf(r) < operator, HasSource: !cfg.Sourceless(), CanPause: s.Restart != nil,
		Jobs: s.jobs.list(),
	}
	view.Lag, view.Rate = s.monitor.totals()
	if picture.status != nil {
		view.Summary = summarize(picture, cfg)
	}
	return view, nil
}

func summarize(p *picture, cfg *config.Config) *summary {
	sum := &summary{
		Taken: p.taken, FirstTaken: p.firstTaken, Looks: p.looks, PaceSeconds: p.pace().Seconds(),
		Capture: p.status.Capture, Slot: p.status.Slot, Troubles: troublesOf(p), States: tally{}, Sinks: []*sinkSummary{},
		Audit: auditSummary{
			Off: cfg.Audit.Off, Repairs: cfg.Audit.Repair, IntervalSeconds: time.Duration(cfg.Audit.Interval).Seconds(),
		},
	}
	sinks := map[string]*sinkSummary{}
	for _, name := range cfg.SinkNames() {
		sinks[name] = &sinkSummary{Name: name, Type: cfg.Sinks[name].Type, States: tally{}, Lag: new(int64(0))}
		sum.Sinks = append(sum.Sinks, sinks[name])
	}
	for _, r := range p.rows {
		sum.States.add(stateOf(r.TableStatus))
		for _, sink := range r.Sinks {
			sum.DeadLetters += sink.DeadLetters
			sum.Audit.add(sink)
			if own := sinks[sink.Sink]; own != nil { // a reload may have removed it
				own.add(sink)
			}
		}
	}
	sum.Health = sum.health()
	return sum
}

func (s *sinkSummary) add(sink control.SinkStatus) {
	s.States.add(sink.State)
	s.Lag = addLag(s.Lag, sink)
	if !sink.PausedSince.IsZero() {
		s.Paused++
	}
}

func (a *auditSummary) add(sink control.SinkStatus) {
	if sink.NotCompared != "" {
		a.NotCompared++
		return
	}
	a.Copies++
	if !isProven(sink) {
		return
	}
	if a.Proven == 0 || sink.ProvenEqual.Before(a.OldestProof) {
		a.OldestProof = sink.ProvenEqual
	}
	a.Proven++
}

func isProven(sink control.SinkStatus) bool {
	return !sink.ProvenEqual.IsZero() && len(sink.Problems) == 0 && sink.State != control.Diverged
}

func (s *summary) health() string {
	if len(s.Troubles) > 0 && s.Troubles[0].Harmless {
		return hasWarnings
	}
	if len(s.Troubles) > 0 {
		return needsAttention
	}
	for _, sink := range s.Sinks {
		if sink.Paused > 0 {
			return partlyPaused
		}
	}
	return healthy
}
