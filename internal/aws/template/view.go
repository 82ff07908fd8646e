package template

import "slices"

// hasView reports whether a sink reads topics of its own. It goes on doing so once its hide is removed,
// which only the stack's capture can tell.
func (s *stack) hasView(sink string) bool {
	return s.Sinks[sink].Hides() || s.keptViews[sink]
}

// topicOf returns the topic from which a sink reads a table.
func (s *stack) topicOf(sink string, t Table) string {
	if s.hasView(sink) {
		return s.Names.ViewTopic(sink, t.SinkTopic())
	}
	return t.SinkTopic()
}

// SharedSinksOf lists the sinks that read a table from its SinkTopic.
func (s *stack) SharedSinksOf(t Table) []string { return slices.DeleteFunc(s.SinksOf(t), s.hasView) }

// ViewRoutes lists the routes that have topics of their own.
func (s *stack) ViewRoutes() []route {
	return slices.DeleteFunc(slices.Clone(s.Routes), func(r route) bool { return !s.hasView(r.Sink.Name) })
}

// topicsOfOthers lists those of a table's native topics that are not for a sink.
func (s *stack) topicsOfOthers(sink string, t Table) (topics []string) {
	if s.hasView(sink) || !s.Sinks[sink].Tables.Match(t.Name) {
		topics = append(topics, t.SinkTopic())
	}
	for _, other := range s.SinksOf(t) {
		if other != sink && s.hasView(other) {
			topics = append(topics, s.topicOf(other, t))
		}
	}
	return topics
}
