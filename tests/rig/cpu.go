package rig

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/binwake/binwake/tests/server"
)

// CPU is the time that a process and its children have used, in milliseconds, from Linux's /proc.
func CPU(pid int) (total float64) {
	children, _ := exec.Command("pgrep", "-P", fmt.Sprint(pid)).Output() // it fails if there are none
	for _, member := range append(strings.Fields(string(children)), fmt.Sprint(pid)) {
		stat, err := os.ReadFile("/proc/" + member + "/stat")
		if err != nil {
			continue // it has ended, and now counts for its parent
		}
		// As a user and in the kernel, by itself and by the children that have ended.
		for _, field := range strings.Fields(string(stat))[13:17] {
			hundredths, _ := strconv.ParseFloat(field, 64)
			total += 10 * hundredths
		}
	}
	return total
}

// CPUOfHost is CPU for a server.
func CPUOfHost(b *testing.B, host server.Host) float64 {
	process, ok := host.(interface{ PID() int })
	if !ok {
		b.Fatal("this benchmark cannot read the CPU time of a server in a container; run it without Docker")
	}
	return CPU(process.PID())
}
