package template

import (
	"strings"
)

// checkApart refuses what no policy can keep from a sink: data that is not for it, in a place that it has to read.
func (s *stack) checkApart() error {
	for _, r := range s.Routes {
		for _, other := range s.Captured {
			// Another tool's topics are as they are.
			if hasSource(s.Config) && other.Topic == r.SinkTopic() && other.Name != r.Name {
				return refuse("tables %s and %s would share topic %s, so sink %s could read both; "+
					"put {database} and {table} in topic, or change the route",
					r.Name, other.Name, other.Topic, r.Sink.Name)
			}
		}
	}
	for _, name := range s.SinkNames() {
		objects := sinkAccess(s.Sinks[name]).Objects
		large := strings.TrimSuffix(s.LargeRecords.Location, "/") + "/"
		if objects != "" && (strings.HasPrefix(objects, large) || strings.HasPrefix(large, objects)) {
			return refuse("sink %s writes to %s, which overlaps large_records.location, where every sink may read; "+
				"give each a prefix of its own", name, objects)
		}
	}
	return nil
}
