package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
)

// serverlessConfigs are those that MSK Serverless takes, of the ones that binwake sets.
var serverlessConfigs = []string{
	"cleanup.policy", "compression.type", "max.message.bytes", "retention.bytes", "retention.ms",
}

// configsOf spells settings as Kafka's topic configs.
func configsOf(s config.TopicSettings) map[string]string {
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	configs := map[string]string{
		"retention.ms":        number(time.Duration(s.Retention).Milliseconds()),
		"retention.bytes":     number(int64(s.RetentionBytes)),
		"segment.bytes":       number(int64(s.SegmentBytes)),
		"max.message.bytes":   number(int64(s.MaxMessageBytes)),
		"min.insync.replicas": number(int64(s.MinInSyncReplicas)),
		"compression.type":    string(s.Compression),
		"cleanup.policy":      string(s.CleanupPolicy),
	}
	maps.DeleteFunc(configs, func(_, value string) bool { return value == "" || value == "0" })
	return configs
}

// accepted returns those of a topic's configs that the cluster takes.
func (c *Cluster) accepted(configs map[string]string) map[string]string {
	if c.Embedded() {
		return map[string]string{"retention.ms": "-1", "retention.bytes": "-1"} // binwake trims it itself
	}
	configs = maps.Clone(configs)
	maps.DeleteFunc(configs, func(key, _ string) bool {
		return c.settings.Serverless() && !slices.Contains(serverlessConfigs, key)
	})
	return configs
}

// Topic is how a topic is laid out and set.
type Topic struct {
	Partitions  int32 `json:"partitions"`
	Replication int16 `json:"replication"`
	// Replicas holds the brokers of each partition, and InSync those of them that are up to date.
	Replicas [][]int32 `json:"replicas"`
	InSync   [][]int32 `json:"in_sync"`
	// Configs holds those of its configs that binwake can set.
	Configs map[string]string `json:"configs"`
	// UncleanElection says that the topic may lose acknowledged records when a broker fails.
	UncleanElection bool `json:"-"`
}

var shownConfigs = append([]string{"segment.bytes", "min.insync.replicas"}, serverlessConfigs...)

// Describe returns those of the topics that exist, and the number of brokers.
func (a *Admin) Describe(ctx context.Context, names ...string) (topics map[string]*Topic, brokers int, err error) {
	response, err := a.metadata(ctx, names)
	if err != nil {
		return nil, 0, err
	}
	topics = map[string]*Topic{}
	for _, found := range response.Topics {
		n := len(found.Partitions)
		topic := &Topic{
			Partitions: int32(n), Replicas: make([][]int32, n), InSync: make([][]int32, n),
			Configs: map[string]string{},
		}
		for _, p := range found.Partitions {
			topic.Replicas[p.Partition] = p.Replicas
			topic.InSync[p.Partition] = p.ISR
			topic.Replication = int16(len(p.Replicas))
		}
		topics[*found.Topic] = topic
	}
	described, err := a.DescribeTopicConfigs(ctx, slices.Collect(maps.Keys(topics))...)
	for _, resource := range described {
		err = errors.Join(err, resource.Err)
		for _, setting := range resource.Configs {
			if setting.Key == uncleanElection {
				topics[resource.Name].UncleanElection = setting.MaybeValue() == "true"
			}
			if slices.Contains(shownConfigs, setting.Key) {
				topics[resource.Name].Configs[setting.Key] = setting.MaybeValue()
			}
		}
	}
	if err != nil {
		return nil, 0, fmt.Errorf("describing topics: %w", err)
	}
	return topics, len(response.Brokers), nil
}

// serverlessRetentionBytes is what MSK Serverless keeps of a partition by default.
const serverlessRetentionBytes = 250 << 30

// Retention is how much of each partition a topic keeps. Zero bytes are no limit.
type Retention struct {
	Time  time.Duration
	Bytes config.Size
}

// Retention returns the tighter of a topic's settings and what it has on the brokers, whose defaults may
// limit it. The topic is nil if it could not be described.
func (c *Cluster) Retention(have *Topic, want config.TopicSettings) Retention {
	if c.Embedded() {
		return Retention{Time: time.Duration(want.Retention)} // binwake trims it by age alone
	}
	var configs map[string]string
	if have != nil {
		configs = have.Configs
	}
	milliseconds, _ := strconv.ParseInt(configs["retention.ms"], 10, 64)
	milliseconds = tighter(milliseconds, time.Duration(want.Retention).Milliseconds())
	bytes, err := strconv.ParseInt(configs["retention.bytes"], 10, 64)
	if err != nil && c.settings.Serverless() && want.RetentionBytes == 0 {
		bytes = serverlessRetentionBytes
	}
	return Retention{
		Time:  time.Duration(milliseconds) * time.Millisecond,
		Bytes: config.Size(tighter(bytes, int64(want.RetentionBytes))),
	}
}

// tighter returns the lower of two limits. Zero or less is no limit.
func tighter(a, b int64) int64 {
	if a > 0 && b > 0 {
		return min(a, b)
	}
	return max(a, b, 0)
}

// Adjustment is one setting of a topic that is not as configured.
type Adjustment struct {
	// Setting is "partitions" or one of Kafka's topic configs.
	Setting string `json:"setting"`
	From    string `json:"from"`
	To      string `json:"to"`
}

const partitionsSetting = "partitions"

// Plan returns what would bring a topic to its settings, and advice on what binwake cannot change.
func (c *Cluster) Plan(have *Topic, want config.TopicSettings, brokers int) (adjustments []Adjustment, advice []string) {
	advise := func(format string, args ...any) { advice = append(advice, fmt.Sprintf(format, args...)) }
	if want.Partitions > have.Partitions {
		adjustments = append(adjustments,
			Adjustment{partitionsSetting, fmt.Sprint(have.Partitions), fmt.Sprint(want.Partitions)})
	} else if want.Partitions < have.Partitions {
		advise("it has %d partitions, and Kafka cannot reduce them to %d; "+
			"set partitions to %[1]d, or delete the topic to have the table read again", have.Partitions, want.Partitions)
	}
	if c.Embedded() {
		return adjustments, advice
	}
	// Capture's batches have to fit, whatever the brokers' default is.
	limit, err := strconv.Atoi(have.Configs["max.message.bytes"])
	if err == nil && limit < config.MinMessageBytes && want.MaxMessageBytes == 0 {
		want.MaxMessageBytes = 1 << 20
	}
	configs := configsOf(want)
	accepted := c.accepted(configs)
	for _, key := range slices.Sorted(maps.Keys(configs)) {
		switch from, to := have.Configs[key], configs[key]; {
		case accepted[key] == "":
			advise("MSK Serverless does not take %s, so it is left out", key)
		case from == to:
		case key == "cleanup.policy" && c.settings.Serverless():
			advise("MSK Serverless sets cleanup.policy only when it creates a topic; " +
				"delete the topic to have it made again, and the table read again")
		case key == "min.insync.replicas" && int16(want.MinInSyncReplicas) > have.Replication:
			advise("min.insync.replicas stays at %s, as %s would stop all writes to a topic with %d replicas",
				from, to, have.Replication)
		case key == "cleanup.policy":
			advise("restart capture once cleanup.policy is changed, so that its records say whether gaps are by design")
			fallthrough
		default:
			adjustments = append(adjustments, Adjustment{key, from, to})
		}
	}
	if c.settings.Serverless() { // it places partitions itself
		return adjustments, advice
	}
	return adjustments, append(advice, placementAdvice(have, want, brokers)...)
}

func placementAdvice(have *Topic, want config.TopicSettings, brokers int) (advice []string) {
	const reassign = "; reassign its partitions with binwake topics reassign"
	if want.Replication != 0 && want.Replication != have.Replication {
		remedy := reassign
		if want.Replication < have.Replication {
			remedy = "; binwake removes no replica, so reassign its partitions with kafka-reassign-partitions.sh"
		}
		advice = append(advice,
			fmt.Sprintf("it has %d replicas, and replication is %d%s", have.Replication, want.Replication, remedy))
	}
	if partitions := int(max(have.Partitions, want.Partitions)); partitions > 1 && partitions%brokers != 0 {
		advice = append(advice, fmt.Sprintf("%d partitions do not divide evenly among %d brokers; %d would",
			partitions, brokers, (partitions/brokers+1)*brokers))
	}
	load := map[int32]int{}
	var total, most int
	for _, broker := range slices.Concat(have.Replicas...) {
		load[broker]++
		total++
		most = max(most, load[broker])
	}
	if share := (total + brokers - 1) / brokers; most > share {
		advice = append(advice, fmt.Sprintf("one broker holds %d of its %d replicas, where %d would be even%s",
			most, total, share, reassign))
	}
	return advice
}

// Adjust carries out a plan.
func (a *Admin) Adjust(ctx context.Context, topic string, adjustments []Adjustment) error {
	for _, change := range adjustments {
		if err := a.adjust(ctx, topic, change); err != nil {
			return problem.Errorf("check the value, and that binwake may alter topics",
				"setting %s of topic %s to %s: %w", change.Setting, topic, change.To, err)
		}
	}
	return nil
}

func (a *Admin) adjust(ctx context.Context, topic string, change Adjustment) error {
	if change.Setting == partitionsSetting {
		count, _ := strconv.Atoi(change.To)
		responses, err := a.UpdatePartitions(ctx, count, topic)
		return explained(errors.Join(err, responses.Error()), responses[topic].ErrMessage)
	}
	responses, err := a.AlterTopicConfigs(ctx,
		[]kadm.AlterConfig{{Op: kadm.SetConfig, Name: change.Setting, Value: &change.To}}, topic)
	for _, response := range responses {
		err = errors.Join(err, explained(response.Err, response.ErrMessage))
	}
	return err
}

// explained adds the broker's own words to an error.
func explained(err error, message string) error {
	if err == nil || message == "" {
		return err
	}
	return fmt.Errorf("%w (%s)", err, message)
}
