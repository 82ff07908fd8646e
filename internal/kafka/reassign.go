package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka/placement"
	"github.com/binwake/binwake/internal/problem"
)

const mayAlter = "check that binwake may describe and alter the cluster; under IAM, those are " +
	"kafka-cluster:DescribeCluster and kafka-cluster:AlterCluster"

// Move is a partition that is to have other replicas, or another leader. That is the first of To.
type Move struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Leader    int32   `json:"leader"`
	From      []int32 `json:"from"`
	To        []int32 `json:"to"`
}

// OwnTopics lists the topics that a pipeline keeps for itself on Kafka.
func (c *Cluster) OwnTopics() []string {
	return []string{c.StateTopic(), c.ControlTopic(), c.DeadLetterTopic(), c.BoardTopic(), c.CutoffsTopic()}
}

// PlanMoves plans for those of some topics that exist. Each is given with its replication, or 0 for that of a new topic.
func (a *Admin) PlanMoves(ctx context.Context, replication map[string]int16) ([]Move, error) {
	switch {
	case a.cluster.Embedded():
		return nil, config.Mistake("move to Kafka for more", "the embedded broker is one broker, so there is nothing to reassign")
	case a.cluster.settings.Serverless():
		return nil, &config.Error{Message: "MSK Serverless places partitions itself, so there is nothing to reassign"}
	}
	var names []string
	for name := range replication {
		names = append(names, name)
	}
	layout, err := a.sortedMetadata(ctx, names)
	if err != nil {
		return nil, err
	}
	racks := placement.Racks{}
	for _, broker := range layout.Brokers {
		racks[broker.NodeID] = *cmp.Or(broker.Rack, new(""))
	}
	var topics []placement.Topic
	for _, found := range layout.Topics {
		topic, err := placementOf(found, racks, replication[*found.Topic])
		if err != nil {
			return nil, err
		}
		topics = append(topics, topic)
	}
	// The replicas of a partition that is being moved are its old and its new ones.
	moving, err := a.moving(ctx, layout.Topics)
	if err != nil {
		return nil, err
	}
	if moving > 0 {
		return nil, problem.Errorf("run the command again once they have arrived", "%d partitions are being reassigned", moving)
	}
	moves := []Move{}
	for i, partitions := range placement.Plan(racks, topics) {
		for j, to := range partitions {
			now := layout.Topics[i].Partitions[j]
			if !slices.Equal(now.Replicas, to) || now.Leader != to[0] {
				moves = append(moves, Move{*layout.Topics[i].Topic, now.Partition, now.Leader, now.Replicas, to})
			}
		}
	}
	return moves, nil
}

// sortedMetadata has an order, so that the same layout gives the same plan.
func (a *Admin) sortedMetadata(ctx context.Context, topics []string) (*kmsg.MetadataResponse, error) {
	layout, err := a.metadata(ctx, topics)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(layout.Topics, func(a, b kmsg.MetadataResponseTopic) int { return cmp.Compare(*a.Topic, *b.Topic) })
	for _, topic := range layout.Topics {
		slices.SortFunc(topic.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int {
			return cmp.Compare(a.Partition, b.Partition)
		})
	}
	return layout, nil
}

func placementOf(found kmsg.MetadataResponseTopic, racks placement.Racks, replication int16) (placement.Topic, error) {
	topic := placement.Topic{Replication: cmp.Or(int(replication), min(usualReplication, len(racks)))}
	if topic.Replication > len(racks) {
		return topic, config.Mistake("lower it, or start more brokers",
			"replication is %d for topic %s, and there are %d brokers", replication, *found.Topic, len(racks))
	}
	for _, partition := range found.Partitions {
		for _, broker := range partition.Replicas {
			if _, up := racks[broker]; !up {
				return topic, problem.Errorf("start it, or replace it with kafka-reassign-partitions.sh",
					"broker %d holds a replica of topic %s, and is down", broker, *found.Topic)
			}
		}
		topic.Replicas = append(topic.Replicas, partition.Replicas)
	}
	return topic, nil
}

// moving counts the partitions of some topics that are being reassigned.
func (a *Admin) moving(ctx context.Context, topics []kmsg.MetadataResponseTopic) (int, error) {
	var all kadm.TopicsSet
	for _, topic := range topics {
		for _, partition := range topic.Partitions {
			all.Add(*topic.Topic, partition.Partition)
		}
	}
	if len(all) == 0 {
		return 0, nil
	}
	listed, err := a.ListPartitionReassignments(ctx, all)
	if err != nil {
		return 0, problem.Errorf(mayAlter, "listing reassignments: %w", err)
	}
	return len(listed.Sorted()), nil
}

// StartMoves has the brokers begin to copy the partitions. They go on whether or not anyone waits.
func (a *Admin) StartMoves(ctx context.Context, moves []Move) error {
	var request kadm.AlterPartitionAssignmentsReq
	for _, move := range moves {
		if !slices.Equal(move.From, move.To) {
			request.Assign(move.Topic, move.Partition, move.To)
		}
	}
	if len(request) == 0 {
		return nil
	}
	responses, err := a.AlterPartitionAssignments(ctx, request)
	if err != nil {
		return problem.Errorf(mayAlter, "reassigning partitions: %w", err)
	}
	for _, response := range responses.Sorted() {
		if response.Err != nil {
			return fmt.Errorf("reassigning partition %d of %s: %w",
				response.Partition, response.Topic, explained(response.Err, response.ErrMessage))
		}
	}
	return nil
}

// FinishMoves elects the leaders of the partitions that have arrived, and counts the moves that are not yet complete.
func (a *Admin) FinishMoves(ctx context.Context, moves []Move) (left int, _ error) {
	var names []string
	for _, move := range moves {
		names = append(names, move.Topic)
	}
	layout, err := a.sortedMetadata(ctx, slices.Compact(names))
	if err != nil {
		return 0, err
	}
	partitions := map[string][]kmsg.MetadataResponseTopicPartition{}
	for _, topic := range layout.Topics {
		partitions[*topic.Topic] = topic.Partitions
	}
	var arrived kadm.TopicsSet
	for _, move := range moves {
		if int(move.Partition) >= len(partitions[move.Topic]) {
			return 0, fmt.Errorf("topic %s was deleted meanwhile; run the command again", move.Topic)
		}
		now := partitions[move.Topic][move.Partition]
		inSync := slices.Equal(now.Replicas, move.To) && len(now.ISR) == len(move.To)
		if inSync && now.Leader == move.To[0] {
			continue
		}
		left++
		if inSync {
			arrived.Add(move.Topic, move.Partition)
		}
	}
	return left, a.electPreferred(ctx, arrived)
}

func (a *Admin) electPreferred(ctx context.Context, partitions kadm.TopicsSet) error {
	if len(partitions) == 0 { // that would stand for all of the cluster's
		return nil
	}
	results, err := a.ElectLeaders(ctx, kadm.ElectPreferredReplica, partitions)
	for _, topic := range results {
		for _, result := range topic {
			if !errors.Is(result.Err, kerr.ElectionNotNeeded) && !errors.Is(result.Err, kerr.PreferredLeaderNotAvailable) {
				err = cmp.Or(err, result.Err)
			}
		}
	}
	if err != nil {
		return problem.Errorf(mayAlter, "electing leaders: %w", err)
	}
	return nil
}
