package control

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/checkpoint"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/format/native"
	"github.com/binwake/binwake/internal/request"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sqltext"
)

// maxScopeTuples keeps a request, and the job that it becomes, small.
const maxScopeTuples = 2000

// Resync says what to read again.
type Resync struct {
	Table string `json:"table"`
	// Keys limits it to some rows. Each is the key's values, separated by commas as in CSV.
	Keys  []string `json:"keys,omitempty"`
	Prune bool     `json:"prune,omitempty"`
}

// Ticket is how far a resync has got. Follow brings it up to date.
type Ticket struct {
	Table change.Name `json:"table"`
	// Request is its offset in the control topic.
	Request  int64 `json:"request"`
	Rows     int64 `json:"rows"`
	Estimate int64 `json:"estimate"`
	// Goal is set once capture has published it all.
	Goal *Goal `json:"goal,omitempty"`
	// Done says that every sink has applied it.
	Done bool `json:"done"`
	// Waiting says what it waits for, if that is something other than the work itself.
	Waiting string `json:"waiting,omitempty"`
}

// Goal is a point in a table's topic.
type Goal struct {
	Stream    int64   `json:"stream"`
	Version   int64   `json:"version"`
	Sequences []int64 `json:"sequences"`
	// Offsets stand in for sequences on a topic that has none. They are the topic's ends when the goal was first checked.
	Offsets []int64 `json:"offsets,omitempty"`
}

// GoalOf is the point up to which capture has published a table.
func GoalOf(t *checkpoint.Table) *Goal {
	switch {
	case t.Topic.Format != "":
		return &Goal{}
	case t.Topic.Compacted:
		return &Goal{Stream: t.Topic.Stream, Version: t.Marker.Version}
	}
	return &Goal{Stream: t.Topic.Stream, Version: t.Marker.Version, Sequences: t.Progress.Sequences}
}

// sequenced reports whether a sink's bookkeeping counts a table's records. Otherwise its consumer group has to tell.
func sequenced(t *checkpoint.Table) bool { return t.Topic.Format == "" && !t.Topic.Compacted }

// Resync asks capture to read a table again.
func (c *Control) Resync(ctx context.Context, r Resync) (Ticket, error) {
	state, err := c.State(ctx)
	if err != nil {
		return Ticket{}, err
	}
	t, err := FindTable(state, r.Table)
	if err != nil {
		return Ticket{}, err
	}
	if t.Definition == nil || !t.Captured {
		return Ticket{}, fmt.Errorf("%s was dropped on the source or is no longer captured, so there is nothing to read", t.Name)
	}
	if len(r.Keys) > 0 && len(t.Definition.Key) == 0 {
		return Ticket{}, &config.Error{Message: t.Name.String() + " has no key; resync it whole"}
	}
	keys := make([]change.Row, len(r.Keys))
	for i, text := range r.Keys {
		if keys[i], err = parseKey(t.Definition, text); err != nil {
			return Ticket{}, &config.Error{Message: fmt.Sprintf("--key %s: %v", text, err)}
		}
	}
	return c.Reread(ctx, t, keys, r.Prune)
}

// Reread asks capture to read some keys of a table again, or all of it if there are none.
func (c *Control) Reread(ctx context.Context, t *checkpoint.Table, keys []change.Row, prune bool) (ticket Ticket, err error) {
	scopes := []*change.Scope{nil}
	if len(keys) > 0 {
		scopes = nil
	}
	for some := range slices.Chunk(keys, maxScopeTuples) {
		scopes = append(scopes, &change.Scope{Columns: t.Definition.Key, Values: some})
	}
	ticket.Table = t.Name
	for i := 0; i < len(scopes) && err == nil; i++ {
		ticket.Request, err = c.send(ctx, request.Request{Resync: &request.Resync{Table: t.Name, Scope: scopes[i]}})
	}
	return ticket, err
}

func parseKey(table *change.Table, text string) (change.Row, error) {
	fields := []string{text}
	if len(table.Key) > 1 {
		if fields, _ = csv.NewReader(strings.NewReader(text)).Read(); len(fields) != len(table.Key) {
			return nil, fmt.Errorf("the key is (%s); give that many values, separated by commas", strings.Join(table.Key, ", "))
		}
	}
	key := make(change.Row, len(fields))
	for i, field := range fields {
		switch table.Column(table.Key[i]).Class() {
		case change.Integer, change.Float, change.Double, change.Bit, change.Year:
			key[i] = change.NumberValue(strings.TrimSpace(field))
		default:
			key[i] = change.TextValue(field)
		}
	}
	return exactKey(table, key)
}

// exactKey reads a key as a record spells it, and checks that each value suits its column.
func exactKey(table *change.Table, key change.Row) (_ change.Row, err error) {
	for i := range key {
		column := table.Column(table.Key[i])
		if key[i], err = native.ReadValue(column, key[i]); err != nil {
			return nil, err
		}
		_, notSQL := sqltext.AppendValue(nil, column, key[i])
		if _, notJSON := key[i].MarshalJSON(); notSQL != nil || notJSON != nil {
			return nil, errors.New("column " + column.Name + " needs a plain number")
		}
	}
	return key, nil
}

// Follow looks once at how far a resync has got.
func (c *Control) Follow(ctx context.Context, ticket Ticket) (Ticket, error) {
	state, err := c.State(ctx)
	if err != nil {
		return ticket, err
	}
	t := state.Tables[ticket.Table]
	if t == nil || state.Log == nil {
		return ticket, fmt.Errorf("capture no longer knows %s; see binwake status", ticket.Table)
	}
	if ticket.Waiting = ""; ticket.Goal == nil {
		if problem := captureStatus(state).Problem; problem != nil {
			ticket.Waiting = problem.Reason
		}
		busy := state.Log.NextRequest <= ticket.Request
		for _, job := range t.Progress.Jobs {
			if job.Open && job.Scope == nil {
				ticket.Rows, ticket.Estimate = job.Rows, job.Estimate
			}
			// Jobs that capture adds by itself may never end; a request is never told to wait.
			busy = busy || job.NotBefore.IsZero() || job.Scope == nil && job.Prune == change.PruneAlways
		}
		if ticket.Waiting += t.Progress.Problem; busy {
			return ticket, nil
		}
		ticket.Goal = GoalOf(t)
	}
	ticket.Done, ticket.Waiting = c.Reached(ctx, t, ticket.Goal)
	return ticket, nil
}

// Reached reports whether every sink of a table has applied it up to a goal, and what is wrong with one that has not.
func (c *Control) Reached(ctx context.Context, t *checkpoint.Table, goal *Goal) (reached bool, problem string) {
	for _, name := range c.Config.SinkNames() {
		if !c.Config.Sinks[name].Tables.Match(t.Name) {
			continue
		}
		if reached, problem := c.reachedBy(ctx, name, t, goal); !reached {
			return false, problem
		}
	}
	return true, ""
}

func (c *Control) reachedBy(ctx context.Context, sinkName string, t *checkpoint.Table, goal *Goal) (reached bool, problem string) {
	route := c.Route(sinkName, t)
	book, err := c.Sinks[sinkName].Status(ctx, route)
	behind := lag(goal, book)
	if err == nil && !sequenced(t) {
		behind, _, err = c.groupLag(ctx, route, goal)
	}
	switch {
	case err != nil:
		return false, err.Error()
	case book.Stream > goal.Stream && goal.Stream != 0:
	case book.Stream < goal.Stream || book.Version < goal.Version || behind > 0:
		return false, book.LastError
	}
	return true, ""
}

// groupLag counts the offsets up to a goal that a consumer group has yet to commit, and reports whether it has committed any.
func (c *Control) groupLag(ctx context.Context, route sink.Route, goal *Goal) (records int64, begun bool, err error) {
	if goal.Offsets == nil {
		if goal.Offsets, err = c.ends(ctx, route.Topic); err != nil {
			return 0, false, err
		}
	}
	starts, startErr := c.admin.ListStartOffsets(ctx, route.Topic)
	committed, err := c.admin.FetchOffsets(ctx, route.Group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		err = nil
	}
	if err := errors.Join(err, startErr, starts.Error()); err != nil {
		return 0, false, fmt.Errorf("reading the offsets of group %s: %w", route.Group, err)
	}
	for partition, end := range goal.Offsets {
		p := int32(partition)
		records += c.between(max(committed[route.Topic][p].At, starts[route.Topic][p].Offset), end)
	}
	return records, len(committed) > 0, nil
}

// between counts the offsets from one up to a partition's end. On Kafka, the last of them only ends a transaction.
func (c *Control) between(offset, end int64) int64 {
	if !c.Cluster.Embedded() {
		end--
	}
	return max(0, end-offset)
}
