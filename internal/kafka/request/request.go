// Package request defines the records of the control topic.
//
// Each reader acts on the kind that is meant for it and passes over the rest, so a later release
// may add kinds.
package request

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
)

// Format is the version of the stored form.
const Format = 2

// Request is one record of the control topic. One of its pointers is set.
type Request struct {
	Format   int       `json:"format"`
	Resync   *Resync   `json:"resync,omitempty"`
	Cancel   *Cancel   `json:"cancel,omitempty"`
	Accept   *Accept   `json:"accept,omitempty"`
	Replay   *Replay   `json:"replay,omitempty"`
	Pause    *Pause    `json:"pause,omitempty"`
	Answer   *Answer   `json:"replayed,omitempty"`
	Resolved *Resolved `json:"resolved,omitempty"`
	// Offset is the record's place in the topic.
	Offset int64 `json:"-"`
	// Err says that the record is of a newer format. The request then asks for nothing.
	Err error `json:"-"`
}

// Resync asks capture to read a table, or a part of it, again.
type Resync struct {
	Table change.Name   `json:"table"`
	Scope *change.Scope `json:"scope,omitempty"`
	// Exact says that Scope lists keys byte for byte, and asks for a delete of each that the source lacks.
	Exact bool `json:"exact,omitempty"`
	// Orders are for the sinks that are to prune.
	Orders []change.Order `json:"orders,omitempty"`
	// SinksOnly leaves the topic in another tool's format out of it.
	SinksOnly bool `json:"sinks_only,omitempty"`
	// View names the sink in whose view the table is to be read. Without it, no view gets the rows.
	View string `json:"view,omitempty"`
	// StreamAfter asks for a stream that is newer than this one, unless the table has one already.
	// A sink that is ahead of capture's state follows nothing less.
	StreamAfter int64 `json:"stream_after,omitempty"`
	// Sinks are those that apply the rows.
	Sinks change.Sinks `json:"sinks,omitempty"`
	// ID is set if an operator asked, who may also cancel it. It is that of the orders.
	ID string `json:"id,omitempty"`
	// Reason is set if binwake falls back on the read by itself, which is then counted.
	Reason string `json:"reason,omitempty"`
}

// Cancel takes back the resyncs of a table that operators asked for: all, or those for one sink.
type Cancel struct {
	ID    string      `json:"id"`
	Table change.Name `json:"table"`
	Sink  string      `json:"sink,omitempty"`
}

// Accept tells capture that someone has dealt with the events that an outbox has missed.
type Accept struct {
	Table change.Name `json:"table"`
	// Times is how often it had missed some.
	Times int64 `json:"times"`
	// Stuck says that it was waiting for an event that cannot be published.
	Stuck bool `json:"stuck,omitempty"`
}

// Replay asks a sink's poller to read tables again.
type Replay struct {
	Sink   string        `json:"sink"`
	Tables []change.Name `json:"tables"`
	From   time.Time     `json:"from,omitzero"`
}

// Pause tells a sink's runner that the board's pauses have changed.
type Pause struct {
	Sink string `json:"sink"`
}

// Sink names the sink whose runner a request is for. It is empty for any other request.
func (r Request) Sink() string {
	switch {
	case r.Replay != nil:
		return r.Replay.Sink
	case r.Pause != nil:
		return r.Pause.Sink
	}
	return ""
}

// Resolved notes that dead letters were retried or discarded. On Kafka they stay in their topic.
type Resolved struct {
	// Topic is kafka.dead_letter_topic as it was set then, since the spans are offsets in that topic.
	Topic string `json:"topic,omitempty"`
	Spans []Span `json:"spans"`
}

// Span is the offsets from Start up to, but without, End.
type Span struct {
	Start int64 `json:"start"`
	End   int64 `json:"end"`
}

// Answer notes that a sink's runner has carried out the Replay or the Pause at an offset.
type Answer struct {
	Offset int64  `json:"offset"`
	Error  string `json:"error,omitempty"`
}

// Send writes a request and returns its offset.
func Send(ctx context.Context, client *kgo.Client, topic string, request Request) (int64, error) {
	request.Format = Format
	value, err := json.Marshal(request)
	if err != nil {
		return 0, err
	}
	record, err := client.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: value}).First()
	if err != nil {
		return 0, fmt.Errorf("writing to %s: %w", topic, err)
	}
	return record.Offset, nil
}

// Decode reads a record. One that is not a request asks for nothing, and one of a newer format has Err set.
func Decode(record *kgo.Record) Request {
	var request Request
	// A member of another type is an error, but does not keep the format from being read.
	err := json.Unmarshal(record.Value, &request)
	switch {
	case request.Format > Format:
		request = Request{Err: problem.Errorf("upgrade binwake, then run the command again",
			"the request has format %d, and this binwake reads up to %d", request.Format, Format)}
	case err != nil || request.Format < 1:
		request = Request{}
	case request.Format == 1:
		request = fromFormat1(request)
	}
	request.Offset = record.Offset
	return request
}
