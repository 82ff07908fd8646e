package apply

import (
	"fmt"
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

func TestALossIsNoticedThoughTheTargetsKeyHasAnotherType(t *testing.T) {
	for _, other := range []string{"BIGINT", "DECIMAL(20, 2)"} {
		t.Run(other, func(t *testing.T) {
			onBothEngines(t, "", 1, func(t *testing.T, s *seating) {
				retype := " MODIFY id "
				if s.Config.Type == "postgres" {
					retype = " ALTER id TYPE "
				}
				s.db.Exec("ALTER TABLE " + s.Table.String() + retype + other)
				s.apply(s.setRange(1, 3, 0)...)
				s.apply(s.remove(0)) // which is the canary
				if status := s.status(); status.Differs() {
					t.Fatalf("the sink's own delete is taken for a loss: %v", s.problems())
				}
				s.db.Exec("DELETE FROM " + s.Table.String())
				s.apply(s.set(1, 7))
				rig.Contains(t, fmt.Sprint(s.problems()), "rows that the sink wrote are gone")
			})
		})
	}
}
