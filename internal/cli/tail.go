package cli

import (
	"encoding/json"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/control"
)

type tailCommand struct {
	Table         string `arg:"" help:"The table, as DB.TABLE."`
	FromBeginning bool   `help:"Start at the oldest record, and not at the next new one."`
	Max           uint   `help:"Stop after this many records." placeholder:"N" short:"n"`
}

func (tailCommand) Help() string {
	return `It prints offset | key | value, and joins no consumer group.

Example:

	binwake tail shop.orders --from-beginning --max 10`
}

type tailedRecord struct {
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Key       string `json:"key"`
	Value     string `json:"value"`
}

func (c *tailCommand) Run(e *env) error {
	return e.with(func(p pipeline) error {
		// With no `binwake run`, nothing more can come, and holding its broker would keep it from starting.
		tail := control.Tail{Table: c.Table, FromBeginning: c.FromBeginning, Follow: !p.broker.Borrowed}
		printed := uint(0)
		for record, err := range p.Tail(e.ctx, tail) {
			if e.ctx.Err() != nil {
				return nil
			}
			if err == nil {
				err = c.print(e, record)
			}
			if printed++; err != nil || printed == c.Max {
				return err
			}
		}
		return nil
	})
}

func (c *tailCommand) print(e *env, record *kgo.Record) error {
	if e.flags.JSON {
		return json.NewEncoder(e.stdout).Encode(tailedRecord{record.Partition, record.Offset, string(record.Key), string(record.Value)})
	}
	show := func(data []byte) string {
		if data == nil {
			return "null"
		}
		return printable(string(data))
	}
	_, err := fmt.Fprintf(e.stdout, "%d | %s | %s\n", record.Offset, show(record.Key), show(record.Value))
	return err
}
