package web

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/binwake/binwake/internal/control"
)

const (
	// A status is reused for freshFor, however many ask, and taken every idleInterval if nobody does.
	freshFor     = time.Second
	idleInterval = 15 * time.Second
	historySpan  = 15 * time.Minute
	statusLimit  = 30 * time.Second
	// lookPerTable is about what each table adds to the time of a status.
	lookPerTable = 250 * time.Microsecond
)

// point is the whole pipeline at one time.
type point struct {
	Time time.Time `json:"time"`
	Lag  int64     `json:"lag_records"`
	// Rate is what the sinks have applied since the point before.
	Rate float64 `json:"records_per_second"`
}

// monitor keeps the latest status, and a history of lag and rate.
type monitor struct {
	control func() *control.Control

	mu      sync.Mutex
	status  *control.Status
	applied map[[2]string]int64 // by table and sink
	history []point
}

func newMonitor(ctl func() *control.Control) *monitor {
	return &monitor{control: ctl, applied: map[[2]string]int64{}}
}

// run keeps the history going while nobody asks, with at most a fiftieth of the time. That holds for
// the first look too, which among thousands of tables would otherwise slow the start.
func (m *monitor) run(ctx context.Context) {
	var expected time.Duration
	if state, err := m.control().State(ctx); err == nil {
		expected = lookPerTable * time.Duration(len(state.Tables))
	}
	for rest := restFor(expected); ; {
		select {
		case <-time.After(rest):
		case <-ctx.Done():
			return
		}
		began := time.Now()
		_, _, _ = m.look(ctx) // a failure leaves a gap, and whoever asks next is told
		rest = restFor(time.Since(began))
	}
}

func restFor(look time.Duration) time.Duration { return max(idleInterval, 50*look) }

// look returns a fresh status, which must not be modified, and the history up to it.
func (m *monitor) look(ctx context.Context) (*control.Status, []point, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.status == nil || time.Since(m.history[len(m.history)-1].Time) > freshFor {
		ctx, cancel := context.WithTimeout(ctx, statusLimit)
		defer cancel()
		status, err := m.control().Status(ctx)
		if err != nil {
			return nil, nil, err
		}
		m.record(status)
	}
	return m.status, slices.Clone(m.history), nil
}

// forget has the next look take a new status.
func (m *monitor) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status = nil
}

func (m *monitor) record(status *control.Status) {
	now := point{Time: time.Now()}
	var applied int64
	for _, table := range status.Tables {
		for _, sink := range table.Sinks {
			route := [2]string{table.Table, sink.Sink}
			if sink.LagRecords == nil {
				continue // its count is unknown too
			}
			now.Lag += *sink.LagRecords
			if before, ok := m.applied[route]; ok {
				applied += max(0, sink.Applied-before)
			}
			m.applied[route] = sink.Applied
		}
	}
	if len(m.history) > 0 {
		now.Rate = float64(applied) / now.Time.Sub(m.history[len(m.history)-1].Time).Seconds()
	}
	old := func(p point) bool { return time.Since(p.Time) > historySpan }
	m.status = status
	m.history = append(slices.DeleteFunc(m.history, old), now)
}
