//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

// BenchmarkMemory holds binwake's peak memory for one transaction of five million rows against that
// for a tenth of it. In the large one, first the target and then the broker stand still for a while.
func BenchmarkMemory(b *testing.B) {
	a, r, narrow := newArena(b), &report{}, shape{name: "narrow", columns: "id INT PRIMARY KEY, n INT", names: []string{"id", "n"}}
	full := 50_000 * rig.Count(b, "BINWAKE_BENCH_PERCENT", 100)
	for _, rows := range []int{full / 10, full} {
		m := a.newMatch(narrow, 1)
		p := m.binwake(mode{sink: true})
		m.from.Exec("INSERT INTO t0 SELECT n, n FROM " + rig.Numbers(rows) + " ORDER BY n")
		m.firstRecord(p.topic(), p.start)
		if rows == full {
			for _, slow := range []server.Host{a.target, a.kafka} {
				rig.Must(b, slow.Freeze(b.Context()))
				time.Sleep(8 * time.Second) // the fault's length
				rig.Must(b, slow.Thaw(b.Context()))
			}
		}
		m.arrival([]transaction{{ids: []int{rows}}})
		r.add(memory, narrow, fmt.Sprint(rows, " rows"), p.stop())
		m.checkAndEmpty()
		m.end()
	}
	r.print(b)
}
