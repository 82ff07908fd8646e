package capture

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/kafka"
)

var errDeposed = errors.New("this instance is no longer the leader")

// lead waits until this instance holds the control topic's partition in capture's consumer group.
// The context that it returns ends when it no longer does. The group only decides who should
// write: what stops a deposed leader is the producer fencing of the next one.
func (s *Service) lead(ctx context.Context) (_ context.Context, resign func(), err error) {
	if err := s.ensureOwnTopics(ctx); err != nil || s.Cluster.Embedded() {
		return ctx, func() {}, err // the embedded broker's lock on the data directory admits one process
	}
	leading, depose := context.WithCancelCause(ctx)
	elected := make(chan struct{})
	elect := sync.OnceFunc(func() { close(elected) })
	lose := func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
		if len(lost) > 0 {
			depose(errDeposed)
		}
	}
	client, err := s.Cluster.Client(
		kgo.ConsumerGroup(s.Cluster.CaptureID()), kgo.ConsumeTopics(s.Cluster.ControlTopic()),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()), kgo.DisableAutoCommit(),
		kgo.Balancers(kgo.CooperativeStickyBalancer()), // the leader stays when a standby joins
		kgo.SessionTimeout(7*time.Second), kgo.HeartbeatInterval(time.Second), kgo.RebalanceTimeout(10*time.Second),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
			if len(assigned) > 0 {
				elect()
			}
		}),
		kgo.OnPartitionsRevoked(lose), kgo.OnPartitionsLost(lose),
	)
	if err != nil {
		depose(err)
		return nil, nil, err
	}
	resign = func() {
		depose(nil)
		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		if client.LeaveGroupContext(leaving) == nil {
			client.Close()
		} else {
			go client.Close() // it would wait out its retries for a broker that is gone
		}
	}
	notice := time.AfterFunc(5*time.Second, func() { s.Log.Info("standing by: another capture leads, or has just ended") })
	defer notice.Stop()
	select {
	case <-elected:
		s.Log.Info("this capture is the leader")
		return leading, resign, nil
	case <-leading.Done():
		resign()
		return nil, nil, context.Cause(leading)
	}
}

func (s *Service) ensureOwnTopics(ctx context.Context) error {
	client, err := s.Cluster.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	return kafka.Patiently(ctx, s.Log, 30*time.Second, s.Cluster.Admin(client).EnsureOwnTopics)
}
