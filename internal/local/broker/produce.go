package broker

import (
	"cmp"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/time/rate"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/kafka/space"
	"github.com/binwake/binwake/internal/local/store"
)

// maxBatchBytes is Kafka's default for message.max.bytes.
const maxBatchBytes = 1048588

// appender stores what is produced. A batch for which there is no room gets an error on which clients try again.
type appender struct {
	store   *store.Store
	dataDir string
	names   kafka.Names
	limit   int // of a batch, where its topic sets none
	log     *slog.Logger
	warning rate.Sometimes

	mu        sync.Mutex
	producers map[*store.Partition]*producers
}

func newAppender(cfg *config.Config, records *store.Store, log *slog.Logger) *appender {
	return &appender{
		store: records, dataDir: cfg.DataDir, names: kafka.NamesOf(cfg), log: log,
		limit:   max(maxBatchBytes, int(cfg.LargestMessage())),
		warning: rate.Sometimes{Interval: time.Minute}, producers: map[*store.Partition]*producers{},
	}
}

// arrival is a batch of a request, and the place for its answer.
type arrival struct {
	store.Entry
	producer *producer // nil unless it is idempotent
	answer   *kmsg.ProduceResponseTopicPartition
}

// produce writes a request's batches in one transaction.
func (a *appender) produce(request *kmsg.ProduceRequest) kmsg.Response {
	a.mu.Lock()
	defer a.mu.Unlock()
	response := &kmsg.ProduceResponse{Version: request.Version}
	var arrivals []arrival
	seen := map[*store.Partition]bool{}
	for _, topic := range request.Topics {
		answers := make([]kmsg.ProduceResponseTopicPartition, len(topic.Partitions))
		response.Topics = append(response.Topics, kmsg.ProduceResponseTopic{Topic: topic.Topic, Partitions: answers})
		for i, sent := range topic.Partitions {
			answers[i] = kmsg.ProduceResponseTopicPartition{Partition: sent.Partition, BaseOffset: -1, LogAppendTime: -1}
			next := arrival{answer: &answers[i]}
			next.Partition = a.store.Partition(topic.Topic, sent.Partition)
			refusal := a.check(&next, sent.Records)
			switch {
			case refusal != nil:
				next.answer.ErrorCode = refusal.Code
			case seen[next.Partition]:
				next.answer.ErrorCode = kerr.InvalidRequest.Code
			case next.answer.BaseOffset < 0:
				seen[next.Partition] = true
				arrivals = append(arrivals, next)
			}
		}
	}
	a.append(a.thoseThatFit(arrivals))
	return response
}

// check reads an arrival's batch. If that was stored before, the answer gets its offset.
func (a *appender) check(next *arrival, raw []byte) (refusal *kerr.Error) {
	const transactional, control = 0x10, 0x20
	if next.Partition == nil {
		return kerr.UnknownTopicOrPartition
	}
	next.answer.LogStartOffset = next.Partition.Start()
	batch, err := store.ParseBatch(raw)
	switch {
	case err != nil:
		return kerr.CorruptMessage
	case batch.Size() > a.limitOf(next.Partition.Topic):
		return kerr.MessageTooLarge
	case batch.Attributes&(transactional|control) != 0 || batch.NumRecords != batch.LastOffsetDelta+1:
		return kerr.InvalidRecord
	}
	next.Batch = batch
	if batch.ProducerID < 0 {
		return nil
	}
	if a.producers[next.Partition] == nil {
		a.producers[next.Partition] = &producers{}
	}
	next.producer = a.producers[next.Partition].of(batch)
	next.answer.BaseOffset, refusal = next.producer.check(batch)
	return refusal
}

func (a *appender) limitOf(name string) (limit int) {
	if topic := a.store.Topic(name); topic != nil {
		limit, _ = strconv.Atoi(topic.Configs["max.message.bytes"])
	}
	return cmp.Or(limit, a.limit)
}

// thoseThatFit refuses the others. Requests and dead letters may use the last of the disk, as a sink or a
// person may need them to make room.
func (a *appender) thoseThatFit(arrivals []arrival) (fitting []arrival) {
	disk, err := space.DiskOf(a.dataDir)
	size := 0
	for _, next := range arrivals {
		topic := next.Partition.Topic
		urgent := topic == a.names.ControlTopic() || topic == a.names.DeadLetterTopic()
		if err != nil || urgent || disk.Takes(size+next.Batch.Size()) {
			size += next.Batch.Size()
			fitting = append(fitting, next)
			continue
		}
		next.answer.ErrorCode = kerr.KafkaStorageError.Code
		a.warning.Do(func() { a.log.Warn("the disk of data_dir is full; records wait for room", "data_dir", a.dataDir) })
	}
	return fitting
}

func (a *appender) append(arrivals []arrival) {
	var entries []store.Entry
	for _, next := range arrivals {
		next.Batch.MoveTo(next.Partition.End())
		entries = append(entries, next.Entry)
	}
	if len(entries) == 0 {
		return
	}
	err := a.store.Append(entries...)
	if err != nil {
		a.warning.Do(func() { a.log.Warn("records wait until data_dir can be written", "error", err) })
	}
	for _, next := range arrivals {
		if err != nil {
			next.answer.ErrorCode = kerr.KafkaStorageError.Code
			continue
		}
		next.answer.BaseOffset = next.Batch.FirstOffset
		if next.producer != nil {
			next.producer.stored(next.Batch)
		}
	}
}
