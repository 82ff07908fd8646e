package template

import (
	"regexp"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
)

// maxListed is how many topics a policy names before it turns to wildcards. A role's policy has room for about 50.
const maxListed = 20

// tableTopic is one topic of a table.
type tableTopic struct {
	change.Name
	topic string
}

// cut returns how much of a topic's name a wildcard has to keep.
type cut func(tableTopic) int

func wholeName(t tableTopic) int { return len(t.topic) }

func beforeTable(t tableTopic) int { return startOf(t.Table, t.topic) }

func beforeDatabase(t tableTopic) int { return startOf(t.Database, t.topic[:beforeTable(t)]) }

var separator = regexp.MustCompile(`[^A-Za-z0-9]`)

// startOf returns where a name last follows a separator in a topic. If it never does, that is the topic's end,
// so that no wildcard reaches the topics of the cluster's other users.
func startOf(name, topic string) int {
	at := strings.LastIndex(separator.ReplaceAllString(topic, "_"), "_"+separator.ReplaceAllString(name, "_"))
	if at < 0 || name == "" { // a plain topic has no database
		return len(topic)
	}
	return at + 1
}

// cover returns names and wildcards that match the topics, and none of the foreign ones. It takes the first
// of the cuts that gives a short list, or else the last.
func cover(topics []tableTopic, foreign []string, cuts ...cut) (patterns []string) {
	for _, keep := range cuts {
		patterns = nil
		for _, t := range topics {
			patterns = append(patterns, widest(t.topic, keep(t), foreign))
		}
		slices.Sort(patterns)
		patterns = slices.Compact(patterns)
		if len(patterns) <= maxListed {
			break
		}
	}
	return patterns
}

// widest returns the shortest wildcard that keeps some of a topic's name and matches no foreign topic,
// or else the name itself.
func widest(topic string, keep int, foreign []string) string {
	for length := keep; length < len(topic); length++ {
		if !slices.ContainsFunc(foreign, func(other string) bool { return strings.HasPrefix(other, topic[:length]) }) {
			return topic[:length] + "*"
		}
	}
	return topic
}
