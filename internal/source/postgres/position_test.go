package postgres

import (
	"testing"

	"github.com/binwake/binwake/internal/source"
)

func TestAStoredPositionKeepsItsForm(t *testing.T) {
	const stored = `{"system":"7","timeline":2,"lsn":"1/A0","changes":3,"unseen":[9]}`
	at, err := placeOf(source.Position{Data: stored})
	if want := (source.Position{Text: "1/A0+3", Data: stored}); err != nil || at.position() != want {
		t.Errorf("it reads as %+v, %v", at, err)
	}
}

func TestASnapshotSeesAcrossTheWrapOfTransactionNumbers(t *testing.T) {
	s := &snapshot{next: 5, running: []uint32{1<<32 - 2}}
	for xid, want := range map[uint32]bool{1<<32 - 3: true, 1<<32 - 2: false, 4: true, 5: false, 6: false} {
		if s.sees(xid) != want {
			t.Errorf("it sees %d: %t", xid, !want)
		}
	}
}
