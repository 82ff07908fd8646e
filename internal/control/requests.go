package control

import (
	"context"
	"slices"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/kafka/request"
	"github.com/binwake/binwake/internal/problem"
)

// send writes a request to the control topic, and returns its offset.
func (c *Control) send(ctx context.Context, r request.Request) (int64, error) {
	if err := c.needSource("a resync"); err != nil && (r.Resync != nil || r.Cancel != nil) {
		return 0, err
	}
	if r.Resync != nil || r.Cancel != nil || r.Accept != nil {
		if err := c.checkCaptureIsCurrent(ctx); err != nil {
			return 0, err
		}
	}
	return request.Send(ctx, c.client, c.Cluster.ControlTopic(), r)
}

// checkCaptureIsCurrent fails if capture is of an older release, which would pass over a request without a word.
func (c *Control) checkCaptureIsCurrent(ctx context.Context) error {
	if c.captureIsCurrent.Load() {
		return nil
	}
	state, err := c.State(ctx)
	if err != nil {
		return err
	}
	if state.Log != nil && state.Log.Format < checkpoint.Format {
		return problem.Errorf("upgrade capture and let it start, then try again",
			"capture last ran in an older release, which cannot read this command's requests")
	}
	c.captureIsCurrent.Store(true)
	return nil
}

// requests returns what the control topic holds from an offset on.
func (c *Control) requests(ctx context.Context, from int64) (all []request.Request, err error) {
	selection := kafka.Selection{Topic: c.Cluster.ControlTopic(), From: []int64{from}}
	for record, err := range c.Cluster.ReadToEnd(ctx, selection) {
		if err != nil {
			return nil, err
		}
		all = append(all, request.Decode(record))
	}
	return all, nil
}

// maxScopeTuples keeps a request, and the job that it becomes, small.
const maxScopeTuples = 2000

// requestResync sends a request for some keys of a table, or for all of it if there are none.
// It returns the last request's offset.
func (c *Control) requestResync(
	ctx context.Context, t *checkpoint.Table, keys []change.Row, ask request.Resync,
) (offset int64, err error) {
	ask.Table = t.Name
	ask.View = t.Sink
	if len(keys) == 0 {
		return c.send(ctx, request.Request{Resync: &ask})
	}
	for some := range slices.Chunk(keys, maxScopeTuples) {
		ask.Scope = &change.Scope{Columns: t.Definition.Key, Values: some}
		offset, err = c.send(ctx, request.Request{Resync: &ask})
		if err != nil {
			break
		}
	}
	return offset, err
}
