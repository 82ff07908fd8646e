package config

import (
	"cmp"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/binwake/binwake/internal/change"
)

// Kafka is the cluster that carries the records.
type Kafka struct {
	// Brokers is empty for the embedded broker.
	Brokers []string `yaml:"brokers"`
	// DeadLetterTopic is empty for the one that binwake names itself.
	DeadLetterTopic string `yaml:"dead_letter_topic"`

	TopicSettings `yaml:",inline"`
	KafkaSecurity `yaml:",inline"`
}

// TopicSettings is how a table's topic is set up. A zero value leaves a setting to the brokers.
type TopicSettings struct {
	Partitions int32 `yaml:"partitions"`
	// Replication is 0 for as many replicas as there are brokers, up to three.
	Replication int16    `yaml:"replication"`
	Retention   Duration `yaml:"retention"`
	// RetentionBytes is for each partition, as in Kafka.
	RetentionBytes    Size          `yaml:"retention_bytes"`
	SegmentBytes      Size          `yaml:"segment_bytes"`
	MaxMessageBytes   Size          `yaml:"max_message_bytes"`
	Compression       Compression   `yaml:"compression"`
	CleanupPolicy     CleanupPolicy `yaml:"cleanup_policy"`
	MinInSyncReplicas uint8         `yaml:"min_insync_replicas"`
}

// Compression is a topic's compression.type.
type Compression string

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Compression) UnmarshalText(text []byte) error {
	*c = Compression(text)
	return oneOf(string(text), "producer", "uncompressed", "gzip", "snappy", "lz4", "zstd")
}

// CleanupPolicy is a topic's cleanup.policy.
type CleanupPolicy string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *CleanupPolicy) UnmarshalText(text []byte) error {
	*p = CleanupPolicy(text)
	return oneOf(string(text), "delete", "compact", "compact,delete")
}

func oneOf(text string, choices ...string) error {
	if slices.Contains(choices, text) {
		return nil
	}
	return errors.New(`is not known to Kafka; use one of "` + strings.Join(choices, `", "`) + `"`)
}

// TopicOf returns the settings of a table's topic: its own, and else those under kafka.
func (c *Config) TopicOf(table change.Name) TopicSettings {
	own, all := c.Table(table).Topic, c.Kafka.TopicSettings
	return TopicSettings{
		Partitions:        cmp.Or(own.Partitions, all.Partitions),
		Replication:       cmp.Or(own.Replication, all.Replication),
		Retention:         cmp.Or(own.Retention, all.Retention),
		RetentionBytes:    cmp.Or(own.RetentionBytes, all.RetentionBytes),
		SegmentBytes:      cmp.Or(own.SegmentBytes, all.SegmentBytes),
		MaxMessageBytes:   cmp.Or(own.MaxMessageBytes, all.MaxMessageBytes),
		Compression:       cmp.Or(own.Compression, all.Compression),
		CleanupPolicy:     cmp.Or(own.CleanupPolicy, all.CleanupPolicy),
		MinInSyncReplicas: cmp.Or(own.MinInSyncReplicas, all.MinInSyncReplicas),
	}
}

// LargestMessage is the highest max_message_bytes of any topic, or 0.
func (c *Config) LargestMessage() Size {
	largest := c.Kafka.MaxMessageBytes
	for _, table := range c.Tables {
		largest = max(largest, table.Topic.MaxMessageBytes)
	}
	return largest
}

// ShortestRetention is the lowest retention of any topic.
func (c *Config) ShortestRetention() time.Duration {
	shortest := c.Kafka.Retention
	for _, table := range c.Tables {
		shortest = min(shortest, cmp.Or(table.Topic.Retention, shortest))
	}
	return time.Duration(shortest)
}

// Embedded reports whether `binwake run` holds the broker itself.
func (k *Kafka) Embedded() bool { return len(k.Brokers) == 0 }

// Serverless reports whether the brokers are MSK Serverless's.
func (k *Kafka) Serverless() bool {
	return slices.ContainsFunc(k.Brokers, func(broker string) bool { return strings.Contains(broker, ".kafka-serverless.") })
}

// MinMessageBytes is the size of the largest batch of records that capture sends.
const MinMessageBytes = 1_000_012

func (k *Kafka) complete(check *Checker) {
	for _, broker := range k.Brokers {
		_, _, err := net.SplitHostPort(broker)
		check.That(err == nil, "kafka.brokers",
			"has an entry that is not host:port; list one broker per entry, such as [b-1.example:9092]")
	}
	if !check.Has("kafka.partitions") {
		k.Partitions = 1
	}
	if k.Retention == 0 {
		k.Retention = Duration(7 * 24 * time.Hour)
	}
	k.check(check, "kafka")
	k.KafkaSecurity.complete(check)
}

func (t TopicSettings) check(check *Checker, path string) {
	check.That(t.Partitions >= 1 && t.Partitions <= 1000 || !check.Has(path+".partitions"), path+".partitions",
		"is out of range; use 1 to 1000")
	check.That(t.Replication >= 0, path+".replication", "is negative; use 1 or more, or leave it out")
	check.That(t.SegmentBytes == 0 || t.SegmentBytes >= 1<<20 && t.SegmentBytes < 2<<30, path+".segment_bytes",
		"is out of range; use 1m to 2047m")
	check.That(t.MaxMessageBytes == 0 || t.MaxMessageBytes >= MinMessageBytes && t.MaxMessageBytes < 2<<30,
		path+".max_message_bytes",
		"is out of range; use 1m to 2047m, as capture sends batches of up to 1m")
	check.That(t.Replication <= 0 || int16(t.MinInSyncReplicas) <= t.Replication, path+".min_insync_replicas",
		"is above replication, so no write could succeed; lower it")
}
