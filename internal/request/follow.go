package request

import (
	"context"

	"github.com/binwake/binwake/internal/kafka"
)

// Follower reads the control topic as it grows.
type Follower struct {
	// C yields each request in order.
	C <-chan Request
	// Close stops reading.
	Close func()
}

// Follow starts at an offset. The client reconnects by itself for as long as it takes.
func Follow(ctx context.Context, cluster *kafka.Cluster, from int64) (*Follower, error) {
	client, err := cluster.Follow(cluster.ControlTopic(), from)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	requests, ended := make(chan Request), make(chan struct{})
	go func() {
		defer close(ended)
		for ctx.Err() == nil {
			for record := range client.PollFetches(ctx).RecordsAll() {
				select {
				case requests <- Decode(record):
				case <-ctx.Done():
				}
			}
		}
	}()
	return &Follower{C: requests, Close: func() {
		cancel()
		<-ended
		client.Close()
	}}, nil
}
