package sqlsink

import (
	"testing"

	"github.com/binwake/binwake/internal/sink"
)

// Histories hold positions for good, so neither their form nor the digest in them may change.
func TestAPositionKeepsItsForm(t *testing.T) {
	r := &Run{group: sink.Group{Pipeline: "shop", Table: "shop.orders"}}
	r.State.Stream = 1767225600000
	at := position{lineage: r.lineage(), version: 4, offset: 42, change: 38}
	const want = "697148219078.0000000004.000000000000042.000000000000038"
	if at.String() != want || parsePosition(want) != at {
		t.Errorf("%+v is stored as %s, and %s is read as %+v", at, at, want, parsePosition(want))
	}
}
