package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Log is a look at a topic that another program writes. Its records have no stamps, so only the brokers can
// tell which of them were committed, and what stood between two of them.
type Log struct {
	admin *Admin
	topic kmsg.MetadataResponseTopic
	// starts and ends hold each partition's first offset, and the one after its last.
	starts, ends []int64
}

const (
	fetchBytes = 1 << 20
	// verdictWait is how long one call waits for a transaction to end.
	verdictWait     = 10 * time.Second
	verdictInterval = 25 * time.Millisecond
)

// ErrOpenTransaction says that a producer has neither committed nor aborted some records.
var ErrOpenTransaction = errors.New("the records wait for a producer's transaction to end")

// OpenLog returns nil if there is no such topic.
func (a *Admin) OpenLog(ctx context.Context, topic string) (*Log, error) {
	response, err := a.metadata(ctx, []string{topic})
	if err != nil || len(response.Topics) == 0 {
		return nil, err
	}
	listed := a.ListOffsets(ctx, []string{topic}, Earliest, Latest)
	if listed[0][topic] == nil {
		return nil, fmt.Errorf("listing the offsets of %s: Kafka does not answer for every partition", topic)
	}
	return &Log{admin: a, topic: response.Topics[0], starts: listed[0][topic], ends: listed[1][topic]}, nil
}

// Start is the first offset that retention has left in a partition.
func (l *Log) Start(partition int32) int64 {
	if int(partition) >= len(l.starts) {
		return 0
	}
	return l.starts[partition]
}

// Has reports whether an offset lies between a partition's start and its end.
func (l *Log) Has(partition int32, offset int64) bool {
	return int(partition) < len(l.ends) && l.starts[partition] <= offset && offset < l.ends[partition]
}

// Committed lists the committed records from one offset through another, once their transactions have ended.
// Through is the last of the offsets behind them that only end a transaction, or else last.
func (l *Log) Committed(ctx context.Context, partition int32, first, last int64) (offsets []int64, through int64, _ error) {
	through = last
	next := max(first, l.Start(partition))
	for deadline := time.Now().Add(verdictWait); ; {
		records, after, err := l.fetch(ctx, partition, next)
		if err != nil {
			return nil, 0, err
		}
		for _, record := range records {
			switch isControl := record.Attrs.IsControl(); {
			case record.Offset <= last && !isControl:
				offsets = append(offsets, record.Offset)
			case record.Offset <= last:
			case record.Offset == through+1 && isControl:
				through++
			default:
				return offsets, through, nil
			}
		}
		switch {
		case after > next:
			next = after
		case after > last:
			return offsets, through, nil
		case time.Now().After(deadline):
			return nil, 0, ErrOpenTransaction
		default:
			time.Sleep(verdictInterval)
		}
	}
}

// Holds reports whether a committed record that passes a test stands from one offset up to, but without, another.
func (l *Log) Holds(ctx context.Context, partition int32, from, to int64, test func(key, value []byte) bool) (bool, error) {
	for next := max(from, l.Start(partition)); next < to && l.Has(partition, next); {
		records, after, err := l.fetch(ctx, partition, next)
		if err != nil || after == next {
			return false, err
		}
		for _, record := range records {
			if record.Offset < to && !record.Attrs.IsControl() && test(record.Key, record.Value) {
				return true, nil
			}
		}
		next = after
	}
	return false, nil
}

// fetch returns some committed records and ends of transactions, and the offset at which to go on. It does not wait.
func (l *Log) fetch(ctx context.Context, partition int32, from int64) ([]*kgo.Record, int64, error) {
	name := *l.topic.Topic
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition = partition
	wanted.FetchOffset = from
	wanted.PartitionMaxBytes = fetchBytes
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = 1 // read_committed
	request.MaxBytes = fetchBytes
	request.Topics = []kmsg.FetchRequestTopic{
		{Topic: name, TopicID: l.topic.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}},
	}
	response, err := request.RequestWith(ctx, retrying{l.admin.client.Broker(l.leaderOf(partition))})
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err == nil && (len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1) {
		err = errors.New("the broker has answered for other partitions")
	}
	if err != nil {
		return nil, 0, fmt.Errorf("reading %s: %w", name, err)
	}
	options := kgo.ProcessFetchPartitionOpts{
		Topic: name, Partition: partition, Offset: from, IsolationLevel: kgo.ReadCommitted(), KeepControlRecords: true,
	}
	fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], decompressor, nil)
	if fetched.Err != nil {
		return nil, 0, fmt.Errorf("reading %s: %w", name, fetched.Err)
	}
	return fetched.Records, next, nil
}

var decompressor = kgo.DefaultDecompressor()

func (l *Log) leaderOf(partition int32) int {
	for _, p := range l.topic.Partitions {
		if p.Partition == partition {
			return int(p.Leader)
		}
	}
	return -1
}

// retrying asks a broker again if the connection had died while it was idle.
type retrying struct{ broker *kgo.Broker }

func (r retrying) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	return r.broker.RetriableRequest(ctx, request)
}

// TopicNames lists the topics that the client may see.
func (a *Admin) TopicNames(ctx context.Context) (names []string, _ error) {
	response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, a.client)
	if err != nil {
		return nil, fmt.Errorf("listing topics: %w", err)
	}
	for _, topic := range response.Topics {
		names = append(names, *topic.Topic)
	}
	return names, nil
}
