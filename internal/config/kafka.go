package config

import (
	"net"
	"time"
)

// Kafka is the cluster that carries the records.
type Kafka struct {
	// Brokers is empty for the embedded broker.
	Brokers       []string `yaml:"brokers"`
	TopicSettings `yaml:",inline"`
	KafkaSecurity `yaml:",inline"`
}

// TopicSettings is how a table's topic is created.
type TopicSettings struct {
	Partitions int32 `yaml:"partitions"`
	// Replication is 0 for as many replicas as there are brokers, up to three.
	Replication int16    `yaml:"replication"`
	Retention   Duration `yaml:"retention"`
}

// Embedded reports whether `binwake run` holds the broker itself.
func (k *Kafka) Embedded() bool { return len(k.Brokers) == 0 }

func (k *Kafka) complete(check *checker) {
	for _, broker := range k.Brokers {
		_, _, err := net.SplitHostPort(broker)
		check.that(err == nil, "kafka.brokers", "has an entry that is not host:port; list one broker per entry, such as [b-1.example:9092]")
	}
	if !check.has("kafka.partitions") {
		k.Partitions = 1
	}
	if k.Retention == 0 {
		k.Retention = Duration(7 * 24 * time.Hour)
	}
	check.that(k.Partitions >= 1 && k.Partitions <= 1000, "kafka.partitions", "is out of range; use 1 to 1000")
	check.that(k.Replication >= 0, "kafka.replication", "is negative; use 1 or more, or leave it out")
}
