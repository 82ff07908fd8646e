package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/kafka/event"
)

type tailCommand struct {
	Table         string `arg:"" help:"The table, as DB.TABLE, or one topic of an outbox's events."`
	Sink          string `help:"Print the records as this sink gets them." placeholder:"NAME"`
	FromBeginning bool   `help:"Start at the oldest record, and not at the next new one."`
	Max           uint   `help:"Stop after this many records." placeholder:"N" short:"n"`
	Event         bool   `help:"Print the records as one Lambda event, for sam local invoke, when the command ends."`
}

func (tailCommand) Help() string {
	return `It prints offset | key | value, and joins no consumer group. For an outbox it prints the events
of all its topics, each after the topic's name.

Examples:

	binwake tail shop.orders --from-beginning --max 10
	binwake tail shop.orders --event --max 3 > event.json`
}

type tailedRecord struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Key       string `json:"key"`
	Value     string `json:"value"`
	// These are set where Key or Value is not UTF-8, and so cannot be exact.
	KeyBase64   []byte            `json:"key_base64,omitempty"`
	ValueBase64 []byte            `json:"value_base64,omitempty"`
	Tombstone   bool              `json:"tombstone,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
}

func newTailedRecord(record event.Record) tailedRecord {
	unlessText := func(data []byte) []byte {
		if utf8.Valid(data) {
			return nil
		}
		return data
	}
	tailed := tailedRecord{
		Topic: record.Topic, Partition: record.Partition, Offset: record.Offset,
		Key: string(record.Key), KeyBase64: unlessText(record.Key),
		Value: string(record.Value), ValueBase64: unlessText(record.Value),
		Tombstone: record.Value == nil, Headers: map[string]string{},
	}
	for _, header := range record.Headers {
		tailed.Headers[header.Key] = string(header.Value)
	}
	return tailed
}

func (c *tailCommand) Run(e *env) error {
	return e.anywhere(func(p pipeline) error {
		// With no `binwake run`, nothing more can come, and holding its broker would keep it from starting.
		// An event ends with the records that there are, unless it waits for a number of them.
		follow := !p.broker.Borrowed && (!c.Event || !c.FromBeginning || c.Max > 0)
		next := control.PageRequest{
			Tail: control.Tail{
				Table: c.Table, Sink: c.Sink, FromBeginning: c.FromBeginning, Follow: follow, ForSinks: c.Event,
			},
		}
		if c.Event {
			return c.printEvent(e, p, next)
		}
		return c.read(e, p, next, func(record event.Record, routed bool) error { return c.print(e, record, routed) })
	})
}

func (c *tailCommand) read(
	e *env, p pipeline, next control.PageRequest, visit func(record event.Record, routed bool) error,
) error {
	for visited := uint(0); ; {
		page, err := control.PageCall.On(e.ctx, p, next)
		if e.ctx.Err() != nil {
			return nil
		}
		if err != nil || page.Last {
			return err
		}
		for _, record := range page.Records {
			visited++
			if err := visit(record, page.Routed); err != nil || visited == c.Max {
				return err
			}
		}
		next.From = page.Next
	}
}

var errEventFull = errors.New("the event is full")

// printEvent gathers records until there are enough, the event is full or the user interrupts.
func (c *tailCommand) printEvent(e *env, p pipeline, next control.PageRequest) error {
	batch := event.Event{Source: event.SelfManaged, BootstrapServers: "localhost:9092"}
	size := 0
	err := c.read(e, p, next, func(record event.Record, _ bool) error {
		size += record.EncodedSize()
		if size > event.MaxSize {
			return errEventFull
		}
		batch.Records = append(batch.Records, record)
		return nil
	})
	if errors.Is(err, errEventFull) {
		e.log.Warn("the event is as large as Lambda allows, and leaves out the later records",
			"records", len(batch.Records))
	} else if err != nil {
		return err
	}
	slices.SortStableFunc(batch.Records, func(a, b event.Record) int { return cmp.Compare(a.Partition, b.Partition) })
	_, err = e.stdout.Write(append(batch.Append(nil), '\n'))
	return err
}

func (c *tailCommand) print(e *env, record event.Record, routed bool) error {
	if e.flags.JSON {
		return json.NewEncoder(e.stdout).Encode(newTailedRecord(record))
	}
	show := func(data []byte) string {
		if data == nil {
			return "null"
		}
		return printable(string(data))
	}
	line := fmt.Sprintf("%d | %s | %s", record.Offset, show(record.Key), show(record.Value))
	if routed {
		line = record.Topic + " | " + line
	}
	_, err := fmt.Fprintln(e.stdout, line)
	return err
}
