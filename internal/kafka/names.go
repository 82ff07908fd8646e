package kafka

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
)

// Names derives the names of one pipeline's topics and groups.
type Names struct {
	Pipeline string
	// DeadLetters is the name that the configuration gives the dead-letter topic, if it gives one.
	DeadLetters string
}

// NamesOf returns a configuration's.
func NamesOf(cfg *config.Config) Names {
	return Names{Pipeline: cfg.Name, DeadLetters: cfg.Kafka.DeadLetterTopic}
}

const ownPrefix = config.OwnTopicPrefix

func (n Names) own(what string) string { return ownPrefix + n.Pipeline + "." + what }

// IsOwnTopic reports whether a name is among those that some pipeline keeps for itself.
func IsOwnTopic(topic string) bool { return strings.HasPrefix(topic, ownPrefix) }

// StateTopic holds capture's state.
func (n Names) StateTopic() string { return n.own("state") }

// ControlTopic carries requests.
func (n Names) ControlTopic() string { return n.own("control") }

// DeadLetterTopic keeps the records that a sink could not apply.
func (n Names) DeadLetterTopic() string { return cmp.Or(n.DeadLetters, n.own("dead-letters")) }

// CutoffsTopic tells functions which records are older than the hiding. The embedded broker has none.
func (n Names) CutoffsTopic() string { return n.own("cutoffs") }

// BoardTopic holds the latest failure and audit result of each table in each sink. The embedded broker has none.
func (n Names) BoardTopic() string { return n.own("board") }

// CaptureID is both the group that elects capture's leader and its transactional id.
func (n Names) CaptureID() string { return n.own("capture") }

// GroupPrefix starts the name of each of a sink's consumer groups. No name holds a colon.
func (n Names) GroupPrefix(sink string) string { return "binwake:" + n.Pipeline + ":" + sink + ":" }

// Group is the consumer group in which a sink reads a table, and its key in the sink's bookkeeping.
func (n Names) Group(sink string, table change.Name) string {
	const maxLength = 200 // of an event source mapping's group
	if name := n.GroupPrefix(sink) + table.Table; table.Database == "" && len(name) <= maxLength {
		return name // a plain topic's name needs no change
	}
	return legal(n.GroupPrefix(sink), table, maxLength, false)
}

// Topic is {name}.{database}.{table}. A name with characters that Kafka forbids, or one that is
// taken, ends in a digest of the exact name. Kafka takes "." and "_" for the same, so a_b.c and a.b_c collide.
func (n Names) Topic(table change.Name, taken Taken) string {
	return freeTopic(n.Pipeline+".", table, taken)
}

// NativePrefix starts the name of each NativeTopic. A consumer's pattern for {name}.* does not match it.
func (n Names) NativePrefix() string { return n.own("native.") }

// NativeTopic is what binwake's sinks read of a table whose other topic is in another tool's format.
func (n Names) NativeTopic(table change.Name, taken Taken) string {
	return freeTopic(n.NativePrefix(), table, taken)
}

func freeTopic(prefix string, table change.Name, taken Taken) string {
	const maxLength = 249
	topic := legal(prefix, table, maxLength, false)
	return legal(prefix, table, maxLength, len(taken[fold(topic)]) > 0)
}

// Taken is the names of topics that are in use, each as often as it is used. It may be nil.
type Taken map[string][]string

// NewTaken returns a Taken with some names.
func NewTaken(topics ...string) Taken {
	taken := Taken{}
	for _, topic := range topics {
		taken.Add(topic)
	}
	return taken
}

// fold spells alike the names that collide: in Kafka, or on a broker whose file names ignore case.
func fold(topic string) string { return strings.ToLower(strings.ReplaceAll(topic, ".", "_")) }

// Add notes one more use of a name.
func (t Taken) Add(topic string) { t[fold(topic)] = append(t[fold(topic)], topic) }

// Remove takes back one use of a name.
func (t Taken) Remove(topic string) {
	alike := t[fold(topic)]
	if at := slices.Index(alike, topic); at >= 0 {
		t[fold(topic)] = slices.Delete(alike, at, at+1)
	}
}

// Uses counts those of exactly this name.
func (t Taken) Uses(topic string) (count int) {
	for _, other := range t[fold(topic)] {
		if other == topic {
			count++
		}
	}
	return count
}

var forbidden = regexp.MustCompile(`[^A-Za-z0-9_-]`)

func legal(prefix string, table change.Name, maxLength int, taken bool) string {
	name := prefix + forbidden.ReplaceAllString(table.Database, "_") + "." + forbidden.ReplaceAllString(table.Table, "_")
	if !taken && len(name) <= maxLength && !forbidden.MatchString(table.Database+table.Table) {
		return name
	}
	digest := sha256.Sum256([]byte(table.Database + "\x00" + table.Table))
	suffix := fmt.Sprintf("-%x", digest[:5])
	return name[:min(len(name), maxLength-len(suffix))] + suffix
}
