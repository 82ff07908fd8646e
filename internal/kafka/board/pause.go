package board

import "time"

// Pause is an operator's word on whether a sink applies a table. One without a table is for all of the sink's
// tables that have none of their own, and for those that come later.
type Pause struct {
	// Since is when the pause began. It is zero for a table that was resumed in a sink that stays paused.
	Since time.Time `json:"since,omitzero"`
}

// PausedSince is when a place was paused, or zero if it is not.
func (all *Notes) PausedSince(place Place) time.Time {
	for _, ruling := range []Place{place, {Sink: place.Sink}} {
		if pause := all.Places[ruling].Pause; pause != nil {
			return pause.Since
		}
	}
	return time.Time{}
}

// Paused reports whether a place is paused.
func (all *Notes) Paused(place Place) bool { return !all.PausedSince(place).IsZero() }
