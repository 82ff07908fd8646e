package cli

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/binwake/binwake/internal/control"
)

const pollInterval = 150 * time.Millisecond

type resyncCommand struct {
	Table string   `arg:"" help:"The table, as DB.TABLE."`
	Prune bool     `help:"Also delete the target's rows that the source does not have."`
	Wait  bool     `help:"Wait until every sink has applied it."`
	Key   []string `help:"Read only the row with this key; repeat it for more. Separate a composite key's values with commas, and give binary ones as base64." placeholder:"VALUE" sep:"none"`
}

func (resyncCommand) Help() string {
	return `The stream goes on meanwhile, and the source is not locked.

Examples:

	binwake resync shop.orders --prune --wait
	binwake resync shop.order_lines --key 7,1 --key 7,2`
}

func (c *resyncCommand) Run(e *env) error {
	return e.anywhere(func(p pipeline) error {
		ticket, err := control.ResyncCall.On(e.ctx, p, control.Resync{Table: c.Table, Keys: c.Key, Prune: c.Prune})
		if err == nil && c.Wait {
			ticket, err = e.await(p, ticket)
		}
		if err != nil {
			return err
		}
		return e.print(ticket, func(out io.Writer) {
			if ticket.Done {
				fmt.Fprintf(out, "%s was read again, and every sink has applied it.\n", printable(c.Table))
			} else {
				fmt.Fprintf(out, "%s will be read again; binwake status shows its progress.\n", printable(c.Table))
			}
		})
	})
}

// await follows a resync to its end, and says what it waits for when that is not the work itself.
func (e *env) await(p pipeline, ticket control.Ticket) (_ control.Ticket, err error) {
	if p.broker.Borrowed {
		return ticket, errors.New("binwake run is not running; the request is kept, and will be carried out when you start it")
	}
	display, shown, said := e.display(), false, time.Time{}
	for {
		if ticket, err = control.FollowCall.On(e.ctx, p, ticket); err != nil {
			return ticket, err
		}
		if shown = shown || ticket.Rows > 0; shown && (ticket.Goal == nil || ticket.Done) {
			display.Rows(ticket.Table, ticket.Rows, ticket.Estimate, ticket.Done)
		}
		if ticket.Done {
			return ticket, nil
		}
		if ticket.Waiting != "" && time.Since(said) > 10*time.Second {
			said = time.Now()
			e.log.Warn("the resync is waiting", "reason", ticket.Waiting)
		}
		if err := e.pause(); err != nil {
			return ticket, err
		}
	}
}

func (e *env) pause() error {
	interval := pollInterval
	if e.flags.Stack != "" {
		interval = time.Second // each look is an invocation
	}
	select {
	case <-time.After(interval):
		return nil
	case <-e.ctx.Done():
		return errors.New("stopped waiting; the request still stands")
	}
}
