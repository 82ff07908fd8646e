package sink

import (
	"context"
	"testing"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/event"
)

func TestARowForOthersMattersOnlyIfItMayHaveReplacedAnUnreadChange(t *testing.T) {
	compacted := &Batch{Missed: func(context.Context, int64, *event.Record) (bool, error) { return false, nil }}
	for name, c := range map[string]struct {
		offset   int64
		written  time.Duration
		unfilled bool
	}{
		"nothing was compacted":        {10, 0, false},
		"it follows a gap":             {12, -time.Hour, true},
		"it was written after the gap": {12, time.Hour, false},
	} {
		p, r := progressAt10(), recordAt(0, c.offset)
		r.Op, r.Sinks, r.Stamp.Compacted = change.Withheld, change.Sinks{"other"}, true
		r.Raw.Timestamp = time.Now().Add(c.written).UnixMilli()
		pass(t, p, compacted, r)
		if got := p.Diverged != nil && p.Diverged.Unfilled; got != c.unfilled {
			t.Errorf("%s: the divergence is %+v", name, p.Diverged)
		}
	}
}
