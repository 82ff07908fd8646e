//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

// flat is the most that peak memory may grow with ten times the work. Holding it would take several times as much.
const flat = 1.5

// BenchmarkMemory holds binwake's peak memory for one transaction of five million rows against that
// for a tenth of it. In the large one, first the target and then the broker stand still for a while.
// It fails if memory does not stay flat.
func BenchmarkMemory(b *testing.B) { newArena(b, newMySQL(b)).hugeTransaction() }

func (a *arena) hugeTransaction() {
	const columns = "id INT PRIMARY KEY, n INT"
	b, r, narrow := a.b, &report{}, shape{name: "narrow", columns: columns, postgres: columns, names: []string{"id", "n"}}
	full := 50_000 * rig.Count(b, "BINWAKE_BENCH_PERCENT", 100)
	var peaks []float64
	for _, rows := range []int{full / 10, full} {
		m := a.newMatch(narrow, 1)
		p := m.open(ours, mode{sink: true})
		m.from.Exec("INSERT INTO t0 SELECT n, n FROM " + a.engine.numbers(rows) + " ORDER BY n")
		m.firstRecord(p.topic(), p.start)
		if rows == full {
			for _, slow := range []server.Host{a.engine.targetHost(), a.kafka} {
				rig.Must(b, slow.Freeze(b.Context()))
				time.Sleep(8 * time.Second) // the fault's length
				rig.Must(b, slow.Thaw(b.Context()))
			}
		}
		p.arrival([]transaction{{ids: []int{rows}}})
		peak := p.stop()
		peaks = append(peaks, peak)
		r.add(memory, narrow, fmt.Sprint(rows, " rows"), peak)
		p.check()
		m.end()
	}
	r.print(b)
	if growth := peaks[1] / peaks[0]; growth > flat {
		b.Fatalf("ten times the rows took %.2f times the memory, and may take %.1f times", growth, flat)
	}
}
