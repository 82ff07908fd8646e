//go:build chaos

package chaos

import (
	"fmt"
	"syscall"

	"github.com/binwake/binwake/tests/rig"
)

// untilDone runs a command until it succeeds, as binwake or a server may still be starting after an earlier fault.
func (c chaos) untilDone(args ...string) {
	c.Eventually(func() string {
		if result := c.Try(args...); result.Code != 0 {
			return fmt.Sprintf("binwake %s: %s", args, result.Stderr)
		}
		return ""
	})
}

// reload changes a setting of capture's, and at times one of the sink's. A kill may fall into it.
func (c chaos) reload() string {
	c.untilDone("reload", "--dry-run") // a process that has only just started would die of SIGHUP
	c.SourceYAML = fmt.Sprintf("cascade_memory: %dm", 1+c.random.IntN(1000))
	if c.random.IntN(2) == 0 {
		c.SinkYAML = fmt.Sprint("batch_size: ", rig.Pick(c.random, 7, 100, 10_000))
	}
	c.Configure()
	if c.random.IntN(3) > 0 {
		c.untilDone("reload")
		return "reload"
	}
	rig.Must(c.t, syscall.Kill(c.Process.PID(), syscall.SIGHUP))
	c.Status() // about as long as a reload takes
	c.Kill()
	c.Launch()
	return "kill binwake after SIGHUP"
}

// pause has the sink or a table stand still, at times over a kill, and fails if that table changes meanwhile.
func (c chaos) pause() string {
	what := rig.Pick(c.random, []string{"copy"}, []string{"copy", "{db}.users"})
	c.untilDone(append([]string{"pause"}, what...)...)
	before := c.appliedToUsers()
	name := "pause"
	if c.random.IntN(2) == 0 {
		c.Kill()
		c.Start()
		name = "kill binwake in a pause"
	}
	if after := c.appliedToUsers(); after != before {
		c.t.Errorf("%s: the paused table went from %d records to %d", name, before, after)
	}
	c.untilDone("resume", "copy")
	return name
}

// appliedToUsers counts the records that the sink has applied to that table.
func (c chaos) appliedToUsers() (applied int64) {
	c.Eventually(func() string {
		for _, table := range c.Status().Tables {
			if table.Table == c.Name+".users" && table.Sinks[0].LagRecords != nil {
				applied = table.Sinks[0].Applied
				return ""
			}
		}
		return "status cannot count what the sink has applied to users"
	})
	return applied
}
