package rig

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/binwake/binwake/internal/control"
)

// retryTime is longer than binwake pauses before it tries again what has failed.
const retryTime = 8 * time.Second

// AwaitIdle waits until the pipeline has done all that it will do about the source's changes so far, and
// returns its status, healthy or not. Tables that fail in the named sink are given the time for another try.
func (p *Pipeline) AwaitIdle(mayRecover string) control.Status {
	p.t.Helper()
	file, offset := BinlogEnd(p.t, p.Source)
	var last work
	for moved := time.Now(); ; {
		if !p.Process.Running() {
			p.t.Fatal("binwake run has ended")
		}
		asked := time.Now()
		status := p.Status()
		left := workLeft(status, mayRecover)
		if !isAtOrPast(status.Capture.Position, file, offset) {
			left.add(status.Capture.Problem != nil, status.Capture.Position)
		}
		if left != last {
			last, moved = left, time.Now()
		}
		still := time.Since(moved)
		if left.running == "" && (left.failing == "" || still >= retryTime) {
			return status
		}
		if still > Patience {
			p.t.Errorf("after %s, this has not moved: %s", Patience, left.running)
			return status
		}
		// A status of many tables is costly, and would slow what it waits for.
		pause := min(4*time.Since(asked), 2*time.Second)
		if left.running == "" {
			pause = retryTime - still
		}
		time.Sleep(pause)
	}
}

// work describes what a pipeline has yet to do, in words that change whenever it gets further.
type work struct{ running, failing string }

func (w *work) add(failing bool, point ...any) {
	if failing {
		w.failing += fmt.Sprintln(point...)
	} else {
		w.running += fmt.Sprintln(point...)
	}
}

func workLeft(status control.Status, mayRecover string) (left work) {
	for _, table := range status.Tables {
		for _, sink := range table.Sinks {
			reading := table.PendingReads > 0
			failing := reading && table.Problem != nil || !reading && sink.State == control.Failing
			behind := reading || sink.State == control.CatchingUp || sink.LagRecords != nil && *sink.LagRecords > 0
			if failing && sink.Sink == mayRecover || !failing && behind {
				left.add(failing, table.Table, sink.Sink, table.PendingReads, sink.Applied, sink.Parked)
			}
		}
	}
	return left
}

func isAtOrPast(position, file, offset string) bool {
	reachedFile, reachedOffset, _ := strings.Cut(position, ":")
	reached, _ := strconv.Atoi(reachedOffset)
	wanted, _ := strconv.Atoi(offset)
	return reachedFile > file || reachedFile == file && reached >= wanted
}
