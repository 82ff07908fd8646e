package web

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/binwake/binwake/internal/control"
)

const (
	// freshFor is how long /status and the metrics reuse a look, however many ask.
	freshFor = time.Second
	// idleInterval is the least rest between two looks that nobody has asked for.
	idleInterval = 15 * time.Second
	lookLimit    = 30 * time.Second
	// lookPerTable is about what each table adds to the time of a look.
	lookPerTable = 250 * time.Microsecond
	// pageWait is how long the page's request waits for a look. It is then answered from the last one.
	pageWait = 400 * time.Millisecond
)

// everything stands in place of a table's name, for the whole pipeline.
const everything = ""

// look is the last status that was taken of one table, or of everything.
type look struct {
	began, ended time.Time
	err          error
	// control has the configuration under which it was taken.
	control *control.Control
	// outdated is when something was last done that an earlier look does not show.
	outdated time.Time
	// next is closed when the look that is under way ends. It is nil while there is none.
	next chan struct{}
}

// monitor takes the looks that all viewers share, so that the servers' load does not depend on their number.
type monitor struct {
	control func() *control.Control
	crew    *crew

	mu      sync.Mutex
	looks   map[string]*look
	picture *picture
	history history
}

func newMonitor(ctl func() *control.Control, crew *crew) *monitor {
	return &monitor{control: ctl, crew: crew, looks: map[string]*look{}, picture: &picture{}}
}

// run keeps the history going while nobody asks, with at most a fiftieth of the time. That holds for
// the first look too, which among thousands of tables would otherwise slow the start.
func (m *monitor) run(ctx context.Context) {
	var expected time.Duration
	if state, err := m.control().State(ctx); err == nil {
		expected = lookPerTable * time.Duration(len(state.Tables))
	}
	for rest := restFor(expected); ; {
		select {
		case <-time.After(rest):
		case <-ctx.Done():
			return
		}
		_ = m.refresh(ctx, everything, rest) // a failure leaves a gap, and whoever asks next is told
		rest = restFor(m.lastDuration())
	}
}

func (m *monitor) lastDuration() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	last := m.lookAt(everything)
	return last.ended.Sub(last.began)
}

func restFor(look time.Duration) time.Duration { return max(idleInterval, 50*look) }

// status returns a fresh one, which must not be modified.
func (m *monitor) status(ctx context.Context) (*control.Status, error) {
	if err := m.refresh(ctx, everything, freshFor); err != nil {
		return nil, err
	}
	return m.current().status, nil
}

// view returns the picture for a page that shows a table, or everything. It does not wait for a slow server.
// Doubt is why the picture may be out of date, or empty.
func (m *monitor) view(ctx context.Context, table string) (_ *picture, doubt string) {
	pace := leastPace
	if table == everything {
		pace = m.current().pace()
	}
	ctx, cancel := context.WithTimeout(ctx, pageWait)
	defer cancel()
	_ = m.refresh(ctx, table, pace) // the look keeps its error
	m.mu.Lock()
	defer m.mu.Unlock()
	switch last := m.looks[table]; {
	case last.err != nil:
		doubt = "its status cannot be read: " + last.err.Error()
	case m.picture.isOverdue(table, pace):
		doubt = "a new status is being taken, and the servers have yet to answer"
	}
	return m.picture, doubt
}

func (m *monitor) current() *picture {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.picture
}

// outdate has the next refresh take a new look.
func (m *monitor) outdate(table string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lookAt(table).outdated = time.Now()
}

// refresh returns the error of a look that is recent enough, and waits for one if need be.
func (m *monitor) refresh(ctx context.Context, table string, maxAge time.Duration) error {
	for oldest := time.Now().Add(-maxAge); ; {
		next, err := m.ensure(table, oldest)
		if next == nil {
			return err
		}
		select {
		case <-next:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// ensure returns what to wait for, unless the last look will do.
func (m *monitor) ensure(table string, oldest time.Time) (next <-chan struct{}, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	last := m.lookAt(table)
	if last.ended.After(oldest) && last.began.After(last.outdated) && last.control == m.control() {
		return nil, last.err
	}
	if last.next == nil {
		last.next = make(chan struct{})
		m.crew.start(func(ctx context.Context) { m.take(ctx, table) })
	}
	return last.next, nil
}

func (m *monitor) lookAt(table string) *look {
	if m.looks[table] == nil {
		m.looks[table] = &look{}
	}
	return m.looks[table]
}

// take asks the servers, and brings the picture and the history up to date.
func (m *monitor) take(ctx context.Context, table string) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, lookLimit)
	defer cancel()
	var whole *control.Status
	var one *control.TableStatus
	var used *control.Control
	err := outlastReloads(m.control, func(ctl *control.Control) (err error) {
		used = ctl
		if table == everything {
			whole, err = ctl.Status(ctx)
		} else {
			one, err = ctl.TableStatus(ctx, table)
		}
		return err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("there is no answer from Kafka")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case err != nil:
		m.history.addGap(time.Now())
	case table == everything:
		m.picture = m.picture.withStatus(whole, began)
		m.history.addPicture(m.picture, time.Now())
	default:
		m.picture = m.picture.withTable(table, one, began)
		m.history.addTable(one, time.Now(), leastPace)
	}
	last := m.looks[table]
	close(last.next)
	*last = look{began: began, ended: time.Now(), err: err, control: used, outdated: last.outdated}
}

// outlastReloads does some work again if it failed and a reload has closed its connections meanwhile.
func outlastReloads(current func() *control.Control, work func(*control.Control) error) error {
	for {
		ctl := current()
		if err := work(ctl); err == nil || current() == ctl {
			return err
		}
	}
}
