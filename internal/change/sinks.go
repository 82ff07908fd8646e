package change

import "slices"

// Sinks names the sinks that a read of the source is for. If it is empty, the read is for all.
type Sinks []string

// Include reports whether the read is for a sink.
func (s Sinks) Include(sink string) bool { return len(s) == 0 || slices.Contains(s, sink) }

// Union returns the sinks of a read that takes the place of two.
func (s Sinks) Union(other Sinks) Sinks {
	if len(s) == 0 || len(other) == 0 {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(s, other))))
}
