package web

import (
	"slices"
	"time"

	"github.com/binwake/binwake/internal/control"
)

const historySpan = 15 * time.Minute

// point is a value at one time. It is nil where that is unknown.
type point struct {
	Time  time.Time `json:"time"`
	Value *int64    `json:"value"`
}

func (p point) sameValue(o point) bool {
	return p.Value == nil && o.Value == nil || p.Value != nil && o.Value != nil && *p.Value == *o.Value
}

// exceeds takes an unknown value for the least.
func (p point) exceeds(o point) bool {
	return p.Value != nil && (o.Value == nil || *p.Value > *o.Value)
}

// series is the points of the last historySpan, and the one before them.
type series []point

// add moves the last point instead if that only repeats the one before, or follows it closely.
// So a quiet table takes two points. A peak stays, as the page tells the greatest value.
func (s series) add(p point, spacing time.Duration) series {
	if n := len(s); n >= 2 {
		level := s[n-2].sameValue(s[n-1]) && s[n-1].sameValue(p)
		crowded := p.Time.Sub(s[n-2].Time) < spacing && s[n-1].Value != nil
		peak := s[n-1].exceeds(s[n-2]) && s[n-1].exceeds(p)
		if level || crowded && !peak {
			s = s[:n-1]
		}
	}
	for len(s) >= 2 && p.Time.Sub(s[1].Time) > historySpan {
		s = s[1:]
	}
	return append(s, p)
}

// route is one table in one sink.
type route struct{ table, sink string }

// track is a route's lag, and how many records it had applied at the last look at everything.
type track struct {
	lag     series
	applied *int64
}

// history is the lag of the pipeline and of each route, and the records a second that all sinks apply.
type history struct {
	lag, rate series
	routes    map[route]*track
	counted   time.Time
}

// addPicture also forgets the routes that have gone.
func (h *history) addPicture(p *picture, now time.Time) {
	routes := map[route]*track{}
	lag := new(int64(0))
	var applied int64
	for _, table := range p.status.Tables {
		for _, sink := range table.Sinks {
			key := route{table.Table, sink.Sink}
			own := h.routes[key]
			if own == nil {
				own = &track{}
			}
			routes[key] = own
			lag = addLag(lag, sink)
			applied += own.count(sink)
		}
	}
	h.routes = routes
	pace := p.pace()
	for _, r := range p.rows {
		h.addTable(&r.TableStatus, now, pace)
	}
	h.lag = h.lag.add(point{now, lag}, pace)
	if !h.counted.IsZero() {
		h.rate = h.rate.add(point{now, new(int64(float64(applied)/now.Sub(h.counted).Seconds() + 0.5))}, pace)
	}
	h.counted = now
}

// count returns how many records the sink has applied since the last count.
func (t *track) count(sink control.SinkStatus) (records int64) {
	if sink.LagRecords == nil {
		return 0 // its count is unknown too
	}
	if t.applied != nil {
		records = max(0, sink.Applied-*t.applied)
	}
	t.applied = new(sink.Applied)
	return records
}

// addLag is nil once any part of the sum is unknown.
func addLag(sum *int64, sink control.SinkStatus) *int64 {
	if sum == nil || sink.LagRecords == nil {
		return nil
	}
	return new(*sum + *sink.LagRecords)
}

// addTable passes over a status that is nil.
func (h *history) addTable(table *control.TableStatus, now time.Time, spacing time.Duration) {
	if table == nil {
		return
	}
	for _, sink := range table.Sinks {
		if own := h.routes[route{table.Table, sink.Sink}]; own != nil {
			own.lag = own.lag.add(point{now, sink.LagRecords}, spacing)
		}
	}
}

// addGap notes a look that has failed.
func (h *history) addGap(now time.Time) {
	unknown := point{Time: now}
	h.lag = h.lag.add(unknown, 0)
	h.rate = h.rate.add(unknown, 0)
	for _, own := range h.routes {
		own.lag = own.lag.add(unknown, 0)
	}
}

// totals returns copies of the whole pipeline's series.
func (m *monitor) totals() (lag, rate series) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return append(series{}, m.history.lag...), append(series{}, m.history.rate...)
}

// lagOf returns a copy of a route's series.
func (m *monitor) lagOf(key route) series {
	m.mu.Lock()
	defer m.mu.Unlock()
	if own := m.history.routes[key]; own != nil {
		return slices.Clone(own.lag)
	}
	return series{}
}
