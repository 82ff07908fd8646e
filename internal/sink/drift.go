package sink

// Drift is a reason to think that rows differ, as every sink's bookkeeping stores it.
// A resync that opens after version Through cures it.
type Drift struct {
	Reason  string `json:"reason"`
	Through int64  `json:"through"`
	// Extra says that the target is known to have rows which only pruning removes.
	Extra bool `json:"extra,omitempty"`
}

// After returns the drift with what it takes to cure an earlier one too, if there is one.
func (d Drift) After(earlier *Drift) *Drift {
	if earlier != nil {
		d.Through, d.Extra = max(d.Through, earlier.Through), d.Extra || earlier.Extra
	}
	return &d
}
