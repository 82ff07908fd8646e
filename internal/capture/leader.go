package capture

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/binwake/binwake/internal/kafka"
)

var errDeposed = errors.New("this instance is no longer the leader")

// lead waits until this instance holds the control topic's first partition in capture's consumer group.
// The context that it returns ends only when it no longer does. The group only decides who should
// write: what stops a deposed leader is the producer fencing of the next one.
func (s *Service) lead(ctx context.Context) (_ context.Context, resign func(), err error) {
	leading, depose := context.WithCancelCause(context.WithoutCancel(ctx))
	if s.Cluster.Embedded() {
		return leading, func() { depose(nil) }, nil // the broker's lock on the data directory admits one process
	}
	elected := make(chan struct{})
	elect := sync.OnceFunc(func() { close(elected) })
	hasFirst := func(partitions map[string][]int32) bool {
		return slices.Contains(partitions[s.Cluster.ControlTopic()], 0)
	}
	lose := func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
		if hasFirst(lost) {
			depose(errDeposed)
		}
	}
	client, err := s.Cluster.Client(
		kgo.ConsumerGroup(s.Cluster.CaptureID()), kgo.ConsumeTopics(s.Cluster.ControlTopic()),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()), kgo.DisableAutoCommit(),
		kgo.Balancers(firstPartitionBalancer{kgo.CooperativeStickyBalancer()}), // the leader stays when a standby joins
		kgo.SessionTimeout(7*time.Second), kgo.HeartbeatInterval(time.Second), kgo.RebalanceTimeout(10*time.Second),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
			if hasFirst(assigned) {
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
	case <-ctx.Done():
		resign()
		return nil, nil, context.Cause(ctx)
	}
}

// firstPartitionBalancer assigns only a topic's first partition. If someone has added more, an even share of them
// would take the first from the leader each time that a standby joins.
type firstPartitionBalancer struct{ kgo.GroupBalancer }

func (b firstPartitionBalancer) MemberBalancer(
	members []kmsg.JoinGroupResponseMember,
) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	balancer, topics, err := b.GroupBalancer.MemberBalancer(members)
	if err != nil {
		return nil, nil, err
	}
	return firstPartitions{balancer.(kgo.GroupMemberBalancerOrError)}, topics, nil
}

type firstPartitions struct{ kgo.GroupMemberBalancerOrError }

func (f firstPartitions) BalanceOrError(partitions map[string]int32) (kgo.IntoSyncAssignment, error) {
	first := map[string]int32{}
	for topic, count := range partitions {
		first[topic] = min(count, 1)
	}
	return f.GroupMemberBalancerOrError.BalanceOrError(first)
}

// prepareCluster creates capture's own topics, and fails if the brokers could never elect it or commit its work.
func (s *Service) prepareCluster(ctx context.Context) error {
	client, err := s.Cluster.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	admin := s.Cluster.Admin(client)
	return kafka.WithTimeout(ctx, s.Log, 30*time.Second, func(ctx context.Context) error {
		err := admin.EnsureOwnTopics(ctx)
		for _, found := range admin.CheckCoordinators(ctx) {
			err = errors.Join(err, found)
		}
		return err
	})
}
