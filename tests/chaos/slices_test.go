//go:build chaos

package chaos

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/binwake/binwake/tests/rig"
)

// TestSlices has TestChaos's faults meet a slice that has written ahead of the one before it.
func TestSlices(t *testing.T) {
	faults := rig.Count(t, "BINWAKE_SLICE_FAULTS", 10)
	if faults == 0 {
		t.Skip("no fault was asked for")
	}
	for i, connections := range []int{2, 3} {
		t.Run(fmt.Sprint(connections, " connections"), func(t *testing.T) {
			t.Parallel()
			source := rig.Own(t, rig.StartSource, "--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1")
			target, random := rig.Own(t, rig.StartTarget), rig.Random(t)
			for left := (faults + i) / 2; left > 0; left -= faultsPerRound {
				t.Run("round", func(t *testing.T) {
					options := rig.Options{Source: source, Target: target, Embedded: true, YAML: quickAudit}
					slicedRound(t, random, options, connections, min(left, faultsPerRound))
				})
			}
		})
	}
}

func slicedRound(t *testing.T, random *rand.Rand, options rig.Options, connections, faults int) {
	c := chaos{Pipeline: rig.New(t, options), t: t, random: random}
	bursts := c.startBursts(c.From.Pool(), "users")
	c.Launch()
	tally, met := map[string]int{}, 0
	for range faults {
		// A new process has forgotten that slices failed, and a reload may have changed the sink.
		c.Eventually(func() string { return c.Difference(c.Name) })
		c.SinkYAML = fmt.Sprint("connections: ", connections)
		c.restartCaughtUp()

		// A row of the target's own holds the first slice up, and the last row shows that another has gone ahead.
		holder, first := c.To.Session(), bursts.firstID()
		holder.Exec(fmt.Sprintf("SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED; BEGIN; INSERT INTO users (id) VALUES (%d), (%d)", first, first+1))
		bursts.next()
		ahead := fmt.Sprint("SELECT EXISTS (SELECT 1 FROM users WHERE id > ", first+burstRows-10, ")")
		for began := time.Now(); time.Since(began) < time.Second; time.Sleep(time.Millisecond) {
			if holder.Text(ahead) == "1" {
				met++
				break
			}
		}
		holder.Exec("ROLLBACK")
		_ = holder.Pool().Close()
		time.Sleep(time.Duration(random.IntN(10_000)) * time.Microsecond) // how far they have come when the fault does
		tally[c.strike()]++
	}
	expectUnharmed(t, c.Pipeline)
	t.Logf("equal after %d faults, of which %d met slices: %v", faults, met, tally)
	if met < faults/3 {
		t.Error("too few faults have met slices")
	}
}

// restartCaughtUp starts a process to which no record comes a second time, as such a batch is not sliced.
func (c chaos) restartCaughtUp() {
	c.untilDone("reload", "--dry-run") // a process that has only just started would not stop in good order
	c.Restart()
	c.AwaitHealthy()
}
