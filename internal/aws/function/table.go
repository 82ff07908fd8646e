package function

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/kafka/event"
)

// tableOf returns the function's one table, or else the table of an event's topic.
func tableOf(cfg *config.Config, payload []byte) (change.Name, error) {
	named := os.Getenv("BINWAKE_TABLE")
	if named != "" && cfg.ReadsPlainTopics() {
		return config.PlainTopic(named), nil
	}
	if named != "" {
		return parseTable("BINWAKE_TABLE", named)
	}
	topic, err := topicOf(payload)
	if err != nil {
		return change.Name{}, err
	}
	if cfg.ReadsPlainTopics() {
		return config.PlainTopic(topic), nil
	}
	if listed, ok := cfg.Deploy.TablesByTopic[topic]; ok {
		return parseTable("the entry of "+topic+" in deploy.tables_by_topic", listed)
	}
	// A wrong guess would pass over every record as another table's.
	shared, _ := kafka.Names{Pipeline: cfg.Name}.SharedTopic(os.Getenv("BINWAKE_SINK"), topic)
	table, ok := SpelledTable(cfg.Name, shared)
	if !ok {
		return change.Name{}, fmt.Errorf("cannot tell the table of topic %s; "+
			"run binwake template and deploy again, or set BINWAKE_TABLE", topic)
	}
	return table, nil
}

func parseTable(setting, text string) (change.Name, error) {
	database, table, ok := strings.Cut(text, ".")
	if !ok {
		return change.Name{}, fmt.Errorf("%s is not database.table; set it to the source table to apply", setting)
	}
	return change.Name{Database: database, Table: table}, nil
}

// topicOf returns the one topic of an event, as a mapping has only one.
func topicOf(payload []byte) (string, error) {
	e, err := event.Parse(payload)
	if err != nil {
		return "", err
	}
	if len(e.Records) == 0 {
		return "", errors.New("the event has no record, so it names no table; send some, or set BINWAKE_TABLE")
	}
	topic := e.Records[0].Topic
	for _, record := range e.Records {
		if record.Topic != topic {
			return "", fmt.Errorf("the event mixes topics %s and %s; send an event for each", topic, record.Topic)
		}
	}
	return topic, nil
}

// digested matches the end of a topic whose table's name had to be changed for it.
var digested = regexp.MustCompile(`-[0-9a-f]{10}$`)

// SpelledTable returns the table whose name a topic spells out, in the way that binwake names topics by default.
// A function has to be told of every other topic, in deploy.tables_by_topic.
func SpelledTable(pipeline, topic string) (change.Name, bool) {
	for _, prefix := range []string{pipeline + ".", kafka.Names{Pipeline: pipeline}.NativePrefix()} {
		rest, ok := strings.CutPrefix(topic, prefix)
		parts := strings.Split(rest, ".")
		if ok && len(parts) == 2 && !digested.MatchString(rest) {
			return change.Name{Database: parts[0], Table: parts[1]}, true
		}
	}
	return change.Name{}, false
}
