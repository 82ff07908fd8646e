package doctor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka"
)

// coordinatorWait is how long new brokers may take to create the topics of their coordinators.
const coordinatorWait = 30 * time.Second

func (c *checkup) checkKafka(ctx context.Context, part *Part, cluster *kafka.Cluster) {
	cfg := c.cfg
	if cfg.Kafka.Embedded() {
		checkReplication(part, cfg, 1)
		return
	}
	if cfg.Kafka.Auth == config.AuthPlain && !cfg.Kafka.TLS {
		part.add(Warning, "remove kafka.tls, and name the brokers' port for TLS in kafka.brokers",
			"kafka.auth is plain and kafka.tls is off, so the password travels unencrypted")
	}
	if part.failed(c.unreachable) {
		return
	}
	client, err := cluster.Client()
	if part.failed(err) {
		return
	}
	defer client.Close()
	if name := cfg.Kafka.DeadLetterTopic; name != "" {
		checkDeadLetterTopic(ctx, part, cluster.Admin(client), name)
	}
	if cfg.Sourceless() {
		c.checkForeignTopics(ctx, part, cluster.Admin(client))
		return
	}
	var names []string
	var settings []config.TopicSettings
	taken := kafka.Taken{}
	add := func(table change.Name, topic string) {
		names = append(names, topic)
		settings = append(settings, cfg.TopicOf(table))
		taken.Add(topic)
	}
	for _, definition := range c.published {
		table := definition.Name
		add(table, cmp.Or(cfg.ChosenTopic(table), cluster.Topic(table, taken)))
		if cfg.HasNativeTopic(table) {
			add(table, cluster.NativeTopic(table, taken))
		}
		shared := names[len(names)-1]
		for _, name := range cfg.SinkNames() {
			if sink := cfg.Sinks[name]; sink.Hides() && sink.Tables.Match(table) {
				add(table, cluster.ViewTopic(name, shared))
			}
		}
	}
	admin := cluster.Admin(client)
	topics, brokers, err := admin.Describe(ctx, names...)
	if part.failed(err) {
		return
	}
	checkReplication(part, cfg, brokers)
	if brokers == 1 && !cfg.Kafka.Serverless() {
		part.add(Warning,
			"use three brokers for anything but a trial", "there is one broker, so records are not replicated")
	}
	for i, name := range names {
		if topic := topics[name]; topic != nil {
			checkTopic(part, name, topic, brokers)
			if pending, _ := cluster.Plan(topic, settings[i], brokers); len(pending) > 0 {
				part.add(Warning, "binwake topics apply", "topic %s has %s %s, where %s is configured",
					name, pending[0].Setting, pending[0].From, pending[0].To)
			}
		}
	}
	for _, found := range admin.AwaitCoordinators(ctx, coordinatorWait) {
		part.failed(found)
	}
	if cfg.Kafka.Serverless() { // its release and its settings are AWS's own
		return
	}
	if cfg.Kafka.Auth == config.AuthIAM && admin.OlderThan38(ctx) {
		c.reportOldRelease(part)
	}
	if cfg.Kafka.MaxMessageBytes == 0 {
		checkMessageDefault(ctx, part, admin)
	}
	// Not every user may describe these, and the others say enough then.
	own, _, _ := admin.Describe(ctx, cluster.StateTopic(), cluster.ControlTopic(), cluster.DeadLetterTopic())
	maps.Copy(topics, own)
	checkElections(part, topics)
}

// reportOldRelease only warns a pipeline that has been seen to commit.
func (c *checkup) reportOldRelease(part *Part) {
	level := Error
	if c.state.Log != nil {
		level = Warning
	}
	part.add(level, "upgrade the cluster, or set kafka.auth to scram-sha-512",
		"the brokers are older than Kafka 3.8, and under IAM AWS supports the ending of transactions only from then on")
}

// checkElections finds topics that were not created with unclean elections off, which binwake asks for.
func checkElections(part *Part, topics map[string]*kafka.Topic) {
	var unclean []string
	for name, topic := range topics {
		if topic.UncleanElection {
			unclean = append(unclean, name)
		}
	}
	if len(unclean) > 0 {
		part.add(Warning, "set unclean.leader.election.enable=false on the brokers, and on any topic that overrides it",
			"unclean.leader.election.enable is on for %d topics, such as %s, so a broker's failure can lose records",
			len(unclean), slices.Min(unclean))
	}
}

func checkReplication(part *Part, cfg *config.Config, brokers int) {
	if cfg.Kafka.Serverless() {
		return
	}
	check := func(path string, settings config.TopicSettings) {
		if int(settings.Replication) > brokers {
			part.add(Error, "lower it, or add brokers",
				"%s.replication is %d, and Kafka has %d brokers", path, settings.Replication, brokers)
		}
		if int(settings.MinInSyncReplicas) > brokers && !cfg.Kafka.Embedded() {
			part.add(Error, "lower it, or add brokers",
				"%s.min_insync_replicas is %d, and Kafka has %d brokers", path, settings.MinInSyncReplicas, brokers)
		}
	}
	check("kafka", cfg.Kafka.TopicSettings)
	for _, pattern := range slices.Sorted(maps.Keys(cfg.Tables)) {
		check("tables."+pattern+".topic", cfg.Tables[pattern].Topic)
	}
}

func checkTopic(part *Part, name string, topic *kafka.Topic, brokers int) {
	if limit, err := strconv.Atoi(topic.Configs["max.message.bytes"]); err == nil && limit < config.MinMessageBytes {
		part.add(Error, "binwake topics apply",
			"topic %s takes messages of only %d bytes, and capture sends up to 1m", name, limit)
	}
	if topic.Replication == 1 && brokers > 1 {
		part.add(Warning, "add replicas with kafka-reassign-partitions.sh",
			"topic %s has one replica, so a broker's loss takes its records along", name)
	}
	needed, _ := strconv.Atoi(topic.Configs["min.insync.replicas"])
	for partition, inSync := range topic.InSync {
		if len(inSync) < needed {
			part.add(Error, "bring its brokers back, or lower kafka.min_insync_replicas and run binwake topics apply",
				"partition %d of topic %s has %d replicas in sync, and min.insync.replicas is %d", partition, name, len(inSync), needed)
			return
		}
	}
}

// checkMessageDefault looks at the limit that new topics get. Not every user may, so a failure says nothing.
func checkMessageDefault(ctx context.Context, part *Part, admin *kafka.Admin) {
	settings, _ := admin.BrokerSettings(ctx)
	limit, err := strconv.Atoi(settings["message.max.bytes"])
	if err == nil && limit < config.MinMessageBytes {
		part.add(Error, "set kafka.max_message_bytes to 1m",
			"the brokers take messages of only %d bytes, and capture sends up to 1m", limit)
	}
}
