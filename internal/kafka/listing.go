package kafka

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// kadm asks for the metadata of all of its topics twice for each listing of offsets, which among thousands of
// topics is most of the cost. Here one answer serves any number of listings.

// The times that ask for a partition's first offset, and for the one after its last.
const (
	Earliest int64 = -2
	Latest   int64 = -1
)

// Offsets holds an offset for each partition of each topic. It is -1 for a time after a partition's last record.
type Offsets map[string][]int64

// ListOffsets returns the topics' offsets at each of some times, which are in Unix milliseconds, in their order.
// It leaves out of all listings a topic that is missing, or that Kafka does not answer for.
func (a *Admin) ListOffsets(ctx context.Context, topics []string, times ...int64) []Offsets {
	all := make([]Offsets, len(times))
	for i := range all {
		all[i] = Offsets{}
	}
	// A partition may be between two leaders.
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		topics = a.listOffsetsOnce(ctx, topics, times, all)
		if len(topics) > 0 {
			return struct{}{}, fmt.Errorf("topic %s: %w", topics[0], kerr.LeaderNotAvailable)
		}
		return struct{}{}, nil
	}, backoff.WithBackOff(backoff.NewConstantBackOff(200*time.Millisecond)), backoff.WithMaxTries(4))
	return all
}

// listOffsetsOnce adds to the listings, and returns the topics that may be worth another try.
func (a *Admin) listOffsetsOnce(ctx context.Context, topics []string, times []int64, all []Offsets) (again []string) {
	response, err := metadataRequest(topics).RequestWith(ctx, a.client)
	if err != nil {
		return nil // the client has tried again itself
	}
	led := slices.DeleteFunc(response.Topics, func(t kmsg.MetadataResponseTopic) bool { return t.ErrorCode != 0 })
	answers := make([]map[partition]int64, len(times))
	for i, at := range times {
		answers[i] = a.askLeaders(ctx, led, at)
	}
	for _, topic := range led {
		lists := make([][]int64, len(times))
		for i, answered := range answers {
			for number := range int32(len(topic.Partitions)) {
				if offset, ok := answered[partition{*topic.Topic, number}]; ok {
					lists[i] = append(lists[i], offset)
				}
			}
		}
		if slices.ContainsFunc(lists, func(list []int64) bool { return len(list) < len(topic.Partitions) }) {
			again = append(again, *topic.Topic)
			continue
		}
		for i, list := range lists {
			all[i][*topic.Topic] = list
		}
	}
	return again
}

type partition struct {
	topic  string
	number int32
}

// askLeaders returns the offsets that the partitions' leaders give for a time.
func (a *Admin) askLeaders(ctx context.Context, topics []kmsg.MetadataResponseTopic, at int64) map[partition]int64 {
	var mu sync.Mutex
	var asking sync.WaitGroup
	offsets := map[partition]int64{}
	for leader, request := range offsetRequests(topics, at) {
		asking.Go(func() {
			response, err := request.RequestWith(ctx, a.client.Broker(int(leader)))
			if err != nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			for _, topic := range response.Topics {
				for _, p := range topic.Partitions {
					if p.ErrorCode == 0 {
						offsets[partition{topic.Topic, p.Partition}] = p.Offset
					}
				}
			}
		})
	}
	asking.Wait()
	return offsets
}

// offsetRequests returns a request for each leader.
func offsetRequests(topics []kmsg.MetadataResponseTopic, at int64) map[int32]*kmsg.ListOffsetsRequest {
	requests := map[int32]*kmsg.ListOffsetsRequest{}
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			if p.Leader < 0 {
				continue
			}
			request := requests[p.Leader]
			if request == nil {
				request = kmsg.NewPtrListOffsetsRequest()
				requests[p.Leader] = request
			}
			if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != *topic.Topic {
				request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: *topic.Topic})
			}
			own := &request.Topics[len(request.Topics)-1]
			asked := kmsg.NewListOffsetsRequestTopicPartition()
			asked.Partition = p.Partition
			asked.Timestamp = at
			own.Partitions = append(own.Partitions, asked)
		}
	}
	return requests
}
