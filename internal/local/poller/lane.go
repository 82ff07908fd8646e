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
	heavy   int // those of them that are not light
	waiting []turn
	// rushEnd is when the lane returns to its own width and order.
	rushEnd time.Time
}

type turn struct {
	rank int
	// light says that it takes little memory and CPU, and so may go beyond the lane's width.
	light bool
	start chan struct{}
}

// enter waits for a place, unless ctx ends first. The function that gives it up may be called again.
func (l *lane) enter(ctx context.Context, own turn) (leave func(), entered bool) {
	own.start = make(chan struct{})
	l.mu.Lock()
	at := len(l.waiting)
	for at > 0 && l.waiting[at-1].rank > own.rank {
		at--
	}
	l.waiting = slices.Insert(l.waiting, at, own)
	l.admit()
	l.mu.Unlock()
	select {
	case <-own.start:
		return sync.OnceFunc(func() { l.withdraw(own) }), true
	case <-ctx.Done():
		l.withdraw(own)
		return nil, false
	}
}

// withdraw gives up a turn, whether or not it has come.
func (l *lane) withdraw(own turn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-own.start:
		l.count(own, -1)
		l.admit()
	default:
		l.waiting = slices.DeleteFunc(l.waiting, func(other turn) bool { return other == own })
	}
}

func (l *lane) count(t turn, by int) {
	l.running += by
	if !t.light {
		l.heavy += by
	}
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
	for at := l.next(); at >= 0; at = l.next() {
		close(l.waiting[at].start)
		l.count(l.waiting[at], 1)
		l.waiting = slices.Delete(l.waiting, at, at+1)
	}
}

// next is the place of the turn that may start now, or -1.
func (l *lane) next() int {
	switch {
	case time.Now().Before(l.rushEnd) && l.running < rushConcurrency:
		return len(l.waiting) - 1
	case l.running >= lightConcurrency:
		return -1
	}
	return slices.IndexFunc(l.waiting, func(t turn) bool { return t.light || l.heavy < l.width })
}
