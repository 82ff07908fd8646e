package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
)

// uncleanElection lets a replica that lacks records become the leader. It is on by default on MSK.
const uncleanElection = "unclean.leader.election.enable"

// usualReplication is for a topic whose settings have none, if there are as many brokers.
const usualReplication = 3

// optionalConfigs are those that binwake sets unasked, and can do without. MSK's Express brokers take neither.
var optionalConfigs = []string{"segment.ms", uncleanElection}

// TopicInfo is what a producer needs to know of a topic.
type TopicInfo struct {
	ID         string
	Partitions int32
	Compacted  bool
	// MaxMessageBytes is 0 where the broker does not say.
	MaxMessageBytes int
}

// Admin creates and describes topics.
type Admin struct {
	*kadm.Client
	cluster *Cluster
	client  *kgo.Client
}

// Admin returns an Admin that works through a client of this cluster.
func (c *Cluster) Admin(client *kgo.Client) *Admin { return &Admin{kadm.NewClient(client), c, client} }

// EnsureOwnTopics creates the topics that are not a table's.
func (a *Admin) EnsureOwnTopics(ctx context.Context) error {
	forever := map[string]string{"retention.ms": "-1", "retention.bytes": "-1"}
	topics := map[string]map[string]string{a.cluster.ControlTopic(): forever, a.cluster.DeadLetterTopic(): forever}
	if !a.cluster.Embedded() {
		// Only closed segments are compacted, and a start reads the whole topic.
		for _, topic := range []string{a.cluster.StateTopic(), a.cluster.BoardTopic(), a.cluster.CutoffsTopic()} {
			topics[topic] = map[string]string{"cleanup.policy": "compact", "segment.ms": "600000"}
		}
	}
	for topic, settings := range topics {
		if limit := a.cluster.settings.MaxMessageBytes; limit > 0 { // the brokers' own may be too low
			settings["max.message.bytes"] = strconv.FormatInt(int64(limit), 10)
		}
		layout := config.TopicSettings{Partitions: 1, Replication: a.cluster.settings.Replication}
		if _, err := a.ensure(ctx, topic, layout, settings); err != nil {
			return err
		}
	}
	return nil
}

// EnsureTopic creates a table's topic if it is missing, and describes it.
func (a *Admin) EnsureTopic(ctx context.Context, topic string, settings config.TopicSettings) (TopicInfo, error) {
	info, err := a.ensure(ctx, topic, settings, configsOf(settings))
	if err != nil || a.cluster.Embedded() {
		return info, err
	}
	described, err := a.DescribeTopicConfigs(ctx, topic)
	for _, resource := range described {
		for _, setting := range resource.Configs {
			if setting.Key == "cleanup.policy" && strings.Contains(setting.MaybeValue(), "compact") {
				info.Compacted = true
			}
			if setting.Key == "max.message.bytes" {
				info.MaxMessageBytes, _ = strconv.Atoi(setting.MaybeValue())
			}
		}
	}
	return info, err
}

// ensure creates a topic if it is missing, and waits until the brokers have heard of it.
func (a *Admin) ensure(
	ctx context.Context, topic string, layout config.TopicSettings, settings map[string]string,
) (TopicInfo, error) {
	found, err := a.Topics(ctx, topic)
	if info, ok := found[topic]; ok || err != nil {
		return info, err
	}
	if err := a.create(ctx, topic, layout, settings); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return TopicInfo{}, problem.Errorf("create it by hand, or let binwake create topics",
			"creating topic %s: %w", topic, err)
	}
	info, err := backoff.Retry(ctx, func() (TopicInfo, error) {
		found, err := a.Topics(ctx, topic)
		if info, ok := found[topic]; ok || err != nil {
			return info, backoff.Permanent(err)
		}
		return TopicInfo{}, kerr.UnknownTopicOrPartition
	}, backoff.WithBackOff(backoff.NewConstantBackOff(20*time.Millisecond)))
	if err != nil {
		return info, fmt.Errorf("waiting for the new topic %s: %w", topic, err)
	}
	return info, nil
}

func (a *Admin) create(ctx context.Context, topic string, layout config.TopicSettings, settings map[string]string) error {
	replicas := layout.Replication
	if a.cluster.settings.Serverless() {
		replicas = -1 // its own choice
	} else if replicas == 0 {
		brokers, err := a.ListBrokers(ctx)
		if err != nil {
			return err
		}
		replicas = int16(min(usualReplication, len(brokers)))
	}
	try := func(settings map[string]string) error {
		configs := map[string]*string{}
		for key, value := range settings {
			configs[key] = &value
		}
		created, err := a.CreateTopic(ctx, layout.Partitions, replicas, configs, topic)
		return explained(err, created.ErrMessage)
	}
	wanted := map[string]string{uncleanElection: "false"}
	maps.Copy(wanted, settings)
	wanted = a.cluster.accepted(wanted)
	err := try(wanted)
	needed := maps.Clone(wanted)
	maps.DeleteFunc(needed, func(key, _ string) bool { return slices.Contains(optionalConfigs, key) })
	if isRefusedConfig(err) && len(needed) < len(wanted) {
		return try(needed)
	}
	return err
}

// isRefusedConfig reports whether an error is one of the ways in which managed clusters refuse a topic's config.
func isRefusedConfig(err error) bool {
	return errors.Is(err, kerr.InvalidRequest) || errors.Is(err, kerr.InvalidConfig) ||
		errors.Is(err, kerr.PolicyViolation)
}

// ListBrokers takes the place of kadm's, which also lists every topic.
func (a *Admin) ListBrokers(ctx context.Context) ([]kmsg.MetadataResponseBroker, error) {
	response, err := a.metadata(ctx, nil)
	if err != nil {
		return nil, err
	}
	return response.Brokers, nil
}

// Topics describes those of the topics that exist.
func (a *Admin) Topics(ctx context.Context, topics ...string) (map[string]TopicInfo, error) {
	response, err := a.metadata(ctx, topics)
	if err != nil {
		return nil, err
	}
	found := map[string]TopicInfo{}
	for _, topic := range response.Topics {
		found[*topic.Topic] = TopicInfo{
			ID: kadm.TopicID(topic.TopicID).String(), Partitions: int32(len(topic.Partitions)),
		}
	}
	return found, nil
}

// metadata leaves out the topics that do not exist. It asks a broker, as kadm would answer from a cache.
func (a *Admin) metadata(ctx context.Context, topics []string) (*kmsg.MetadataResponse, error) {
	response, err := metadataRequest(topics).RequestWith(ctx, a.client)
	if err != nil {
		return nil, fmt.Errorf("describing topics: %w", err)
	}
	response.Topics = slices.DeleteFunc(response.Topics, func(t kmsg.MetadataResponseTopic) bool {
		return t.ErrorCode == kerr.UnknownTopicOrPartition.Code
	})
	for _, topic := range response.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return nil, fmt.Errorf("describing topic %s: %w", *topic.Topic, err)
		}
	}
	return response, nil
}

func metadataRequest(topics []string) *kmsg.MetadataRequest {
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation = false
	request.Topics = []kmsg.MetadataRequestTopic{} // nil would ask for every topic
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return request
}
