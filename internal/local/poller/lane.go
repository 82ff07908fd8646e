package poller

import (
	"context"
	"slices"
	"sync"
	"time"
)

// lane bounds how many invocations run at once. Those that wait go by their rank, and then in turn.
type lane struct {
	width int

	mu      sync.Mutex
	running int
	waiting []turn
	// rushEnd is when the lane returns to its own width and order.
	rushEnd time.Time
}

type turn struct {
	rank  int
	start chan struct{}
}

// enter waits for a place, unless ctx ends first. The function that gives it up may be called again.
func (l *lane) enter(ctx context.Context, rank int) (leave func(), entered bool) {
	own := turn{rank, make(chan struct{})}
	l.mu.Lock()
	at := len(l.waiting)
	for at > 0 && l.waiting[at-1].rank > rank {
		at--
	}
	l.waiting = slices.Insert(l.waiting, at, own)
	l.admit()
	l.mu.Unlock()
	select {
	case <-own.start:
		return sync.OnceFunc(l.leave), true
	case <-ctx.Done():
		l.withdraw(own)
		return nil, false
	}
}

// withdraw gives up a turn, which may have come meanwhile.
func (l *lane) withdraw(own turn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at := slices.Index(l.waiting, own); at >= 0 {
		l.waiting = slices.Delete(l.waiting, at, at+1)
		return
	}
	l.running--
	l.admit()
}

func (l *lane) leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running--
	l.admit()
}

// rush is for when a table was found locked. Those that wait may well be too, and each takes a second to find
// out. So for a while many are tried at once, and a newcomer does not have to wait for them.
func (l *lane) rush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rushEnd = time.Now().Add(rushTime)
	l.admit()
}

func (l *lane) admit() {
	rushing := time.Now().Before(l.rushEnd)
	width := l.width
	if rushing {
		width = rushConcurrency
	}
	for ; l.running < width && len(l.waiting) > 0; l.running++ {
		if last := len(l.waiting) - 1; rushing {
			close(l.waiting[last].start)
			l.waiting = l.waiting[:last]
		} else {
			close(l.waiting[0].start)
			l.waiting = l.waiting[1:]
		}
	}
}
