// Package deadletter keeps the records that a sink could not apply.
//
// A letter is the original key, value and headers, with Kafka Connect's __connect.errors.* headers
// added, and cut if it would not fit the topic. The broker acknowledges it before the sink's batch
// commits.
package deadletter

import (
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/event"
)

// Letter is one rejected record.
type Letter struct {
	Record event.Record
	// Pipeline is set in a topic that the configuration names, which others may write to as well.
	Pipeline string
	Sink     string
	Table    change.Name
	// Malformed says that the record could not be read, as opposed to the target refusing its row.
	Malformed bool
	Reason    string
}

// The headers of a letter.
const (
	connect         = "__connect.errors."
	topicHeader     = connect + "topic"
	partitionHeader = connect + "partition"
	offsetHeader    = connect + "offset"
	sinkHeader      = connect + "connector.name"
	stageHeader     = connect + "stage"
	reasonHeader    = connect + "exception.message"
	pipelineHeader  = "binwake.pipeline"
	databaseHeader  = "binwake.database"
	tableHeader     = "binwake.table"
	cutHeader       = "binwake.cut_from" // the bytes that the record had, if it was cut
)

// Kafka Connect's names for the stages at which a record can fail.
const (
	malformedStage = "VALUE_CONVERTER"
	rejectedStage  = "TASK_PUT"
)

const (
	// maxReason keeps a server's message from pushing a letter past the topic's size limit.
	maxReason = 2000
	// maxOriginal is how much of a record a letter holds. The rest of a batch of
	// config.MinMessageBytes is for the letter's own headers.
	maxOriginal = 940 << 10
	// headerOverhead is more than Kafka takes to write a header's two lengths.
	headerOverhead = 10
)

// original copies a record, as far as it fits. Its key goes first, since a retry needs nothing else.
func original(from *event.Record) *kgo.Record {
	record := &kgo.Record{Key: from.Key[:min(len(from.Key), maxOriginal)]}
	size := len(from.Key) + len(from.Value)
	room := maxOriginal - len(record.Key)
	for _, header := range from.Headers {
		needed := len(header.Key) + len(header.Value) + headerOverhead
		size += needed
		if needed <= room {
			record.Headers = append(record.Headers, kgo.RecordHeader(header))
			room -= needed
		}
	}
	record.Value = from.Value[:min(len(from.Value), room)]
	if size > maxOriginal {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: cutHeader, Value: []byte(strconv.Itoa(size))})
	}
	return record
}

func (l *Letter) encode(topic string) *kgo.Record {
	stage, class := rejectedStage, "binwake.RejectedRow"
	if l.Malformed {
		stage = malformedStage
		class = "binwake.MalformedRecord"
	}
	record := original(&l.Record)
	record.Topic = topic
	reason := fmt.Sprintf("%.*s", maxReason, l.Reason)
	for _, pair := range [][2]string{
		{topicHeader, l.Record.Topic},
		{partitionHeader, strconv.Itoa(int(l.Record.Partition))},
		{offsetHeader, strconv.FormatInt(l.Record.Offset, 10)},
		{sinkHeader, l.Sink},
		{connect + "task.id", "0"},
		{stageHeader, stage},
		{connect + "class.name", "binwake"},
		{connect + "exception.class.name", class},
		{reasonHeader, reason},
		{connect + "exception.stacktrace", class + ": " + reason},
		{databaseHeader, l.Table.Database},
		{tableHeader, l.Table.Table},
	} {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: pair[0], Value: []byte(pair[1])})
	}
	if l.Pipeline != "" {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: pipelineHeader, Value: []byte(l.Pipeline)})
	}
	return record
}

// Decode reads a record of the dead-letter topic.
func Decode(record *kgo.Record) Letter {
	headers := map[string]string{}
	for _, header := range record.Headers {
		headers[header.Key] = string(header.Value)
	}
	partition, _ := strconv.ParseInt(headers[partitionHeader], 10, 32)
	offset, _ := strconv.ParseInt(headers[offsetHeader], 10, 64)
	return Letter{
		Record: event.Record{
			Topic: headers[topicHeader], Partition: int32(partition), Offset: offset,
			Key: record.Key, Value: record.Value,
		},
		Pipeline:  headers[pipelineHeader],
		Sink:      headers[sinkHeader],
		Table:     change.Name{Database: headers[databaseHeader], Table: headers[tableHeader]},
		Malformed: headers[stageHeader] == malformedStage,
		Reason:    headers[reasonHeader],
	}
}
