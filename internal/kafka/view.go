package kafka

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// ViewsPrefix starts the name of each topic of every sink's view.
func (n Names) ViewsPrefix() string { return n.own("sink.") }

func (n Names) viewPrefix(sink string) string { return n.ViewsPrefix() + sink + "." }

// ViewTopic is what a sink with a view reads in place of the topic that other sinks share. It has that
// one's name in its own, so that the sink's bookkeeping can stay where it was: see sink.Route.Key.
func (n Names) ViewTopic(sink, shared string) string {
	const maxLength = 249
	name := n.viewPrefix(sink) + shared
	if len(name) <= maxLength {
		return name
	}
	suffix := fmt.Sprintf("-%.5x", sha256.Sum256([]byte(shared)))
	return name[:maxLength-len(suffix)] + suffix
}

// SharedTopic undoes ViewTopic, and reports whether the topic is of the sink's view. It returns any other as it is.
func (n Names) SharedTopic(sink, topic string) (shared string, isView bool) {
	return strings.CutPrefix(topic, n.viewPrefix(sink))
}
