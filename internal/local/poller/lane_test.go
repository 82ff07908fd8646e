package poller

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
)

// target counts the invocations that wait for its locks. Its clock is that of a synctest bubble.
type target struct {
	mu            sync.Mutex
	waiting, most int
}

func (t *target) count(more int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiting += more
	t.most = max(t.most, t.waiting)
}

// table is a handler whose writes each have to wait some time for a lock.
type table struct {
	*target
	lockedFor time.Duration
	applied   atomic.Bool
}

func (t *table) Invoke(ctx context.Context, _ []byte) ([]byte, error) {
	t.count(1)
	defer t.count(-1)
	patience := 30 * time.Second
	if sink.IsHurried(ctx) {
		patience = time.Second
	}
	// A bubble runs a timer of no length on the goroutine that sets it. Two such at once crash the race detector,
	// as they share its context: https://go.dev/issue/78156.
	if t.lockedFor > 0 {
		select {
		case <-time.After(min(patience, t.lockedFor)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if t.lockedFor > patience {
		return nil, sink.Locked(change.Name{})
	}
	t.applied.Store(true)
	return nil, nil
}

// inBubble runs a test on a false clock. Its function deliver gives a handler one record, of a topic of its own.
func inBubble(t *testing.T, test func(t *testing.T, deliver func(lambda.Handler))) {
	client, err := kgo.NewClient(kgo.SeedBrokers("127.0.0.1:1")) // it only pauses topics, and never connects
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	synctest.Test(t, func(t *testing.T) {
		p := &Poller{active: &feed{client: client}, quiet: &feed{client: client}, lanes: newLanes()}
		p.room = sync.NewCond(&p.mu)
		test(t, func(handler lambda.Handler) {
			w := &worker{
				Mapping: Mapping{Handler: handler, BatchSize: 1, Log: slog.New(slog.DiscardHandler)},
				poller:  p, wake: make(chan struct{}, 1), applied: kadm.Offsets{},
			}
			p.mu.Lock()
			w.push([]*kgo.Record{{}})
			p.mu.Unlock()
			go w.run(t.Context())
			synctest.Wait()
		})
	})
}

func TestLockedTablesLetAFreeOnePass(t *testing.T) {
	for _, locked := range []int{4, 100, 1000} {
		t.Run(fmt.Sprint(locked), func(t *testing.T) {
			inBubble(t, func(t *testing.T, deliver func(lambda.Handler)) {
				shared := &target{}
				for range locked {
					deliver(&table{target: shared, lockedFor: time.Hour})
				}
				for range 60 {
					free := &table{target: shared}
					deliver(free)
					time.Sleep(1100 * time.Millisecond)
					if !free.applied.Load() {
						t.Fatal("a free table waits for more than one hurried try")
					}
				}
				shared.mu.Lock()
				defer shared.mu.Unlock()
				if shared.most > 30 || shared.waiting > 6 {
					t.Errorf("%d invocations have run at once, and %d still do", shared.most, shared.waiting)
				}
			})
		})
	}
}

func TestATableThatIsNeverFreeAtOnceIsWaitedFor(t *testing.T) {
	inBubble(t, func(t *testing.T, deliver func(lambda.Handler)) {
		busy := &table{target: &target{}, lockedFor: 10 * time.Second}
		deliver(busy)
		time.Sleep(15 * time.Second)
		if !busy.applied.Load() {
			t.Error("no try has waited long enough")
		}
	})
}

func TestATurnThatIsGivenUpTakesNoPlace(t *testing.T) {
	l := &lane{width: 1}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	leave, _ := l.enter(t.Context(), turn{})
	l.enter(ended, turn{})
	leave()
	for range 100 { // with a free place, either may come first
		if leave, entered := l.enter(ended, turn{}); entered {
			leave()
		}
	}
	if l.running != 0 || len(l.waiting) != 0 {
		t.Errorf("%d run and %d wait", l.running, len(l.waiting))
	}
}

func TestLightTurnsPassHeavyOnesThatWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &lane{width: concurrency}
		for _, light := range []bool{false, true} {
			for range 20 {
				go l.enter(t.Context(), turn{light: light})
			}
			synctest.Wait()
		}
		if l.heavy != concurrency || l.running != lightConcurrency {
			t.Errorf("%d run, and %d of them are heavy", l.running, l.heavy)
		}
	})
}

// slow is a handler that takes a second.
type slow struct{ *target }

func (s slow) Invoke(context.Context, []byte) ([]byte, error) {
	s.count(1)
	defer s.count(-1)
	time.Sleep(time.Second)
	return nil, nil
}

func TestOnlyAnEagerSinksSmallBatchesGoBeyondTheLane(t *testing.T) {
	for _, c := range []struct {
		eager      bool
		size, want int
	}{{true, 10, lightConcurrency}, {false, 10, concurrency}, {true, 100 << 10, concurrency}} {
		synctest.Test(t, func(t *testing.T) {
			p, shared := &Poller{lanes: newLanes()}, &target{}
			p.room = sync.NewCond(&p.mu)
			for range 30 {
				w := &worker{Mapping: Mapping{Handler: slow{shared}, BatchSize: 1, Eager: c.eager}, poller: p, applied: kadm.Offsets{}}
				p.mu.Lock()
				w.push([]*kgo.Record{{Value: make([]byte, c.size)}})
				p.mu.Unlock()
				go w.run(t.Context())
			}
			time.Sleep(time.Minute)
			shared.mu.Lock()
			defer shared.mu.Unlock()
			if shared.most != c.want {
				t.Errorf("%+v: %d have run at once", c, shared.most)
			}
		})
	}
}
