//go:build upgrade

package upgrade

import "fmt"

// tableStatus is the part of `binwake status --json` that both binaries print.
type tableStatus struct {
	Table        string
	Snapshot     struct{ Rows int }
	PendingReads int `json:"pending_reads"`
	Resyncs      int
	Sinks        []sinkStatus
}

type sinkStatus struct {
	Sink, State string
	LagRecords  int `json:"lag_records"`
	Parked      int
	DeadLetters int `json:"dead_letters"`
}

// Values of sinkStatus.State.
const (
	inStep   = "in step"
	diverged = "diverged"
)

// table returns a table's status, which is empty until capture has come to it.
func (p *pipeline) table(name string) tableStatus {
	p.t.Helper()
	var status struct{ Tables []tableStatus }
	p.decode(&status, "status")
	for _, table := range status.Tables {
		if table.Table == p.Name+"."+name {
			return table
		}
	}
	return tableStatus{}
}

func (s tableStatus) sink(name string) sinkStatus {
	for _, sink := range s.Sinks {
		if sink.Sink == name {
			return sink
		}
	}
	return sinkStatus{}
}

// awaitTable waits until a table's status meets a condition.
func (p *pipeline) awaitTable(name, condition string, met func(tableStatus) bool) {
	p.t.Helper()
	p.Eventually(func() string {
		if status := p.table(name); !met(status) {
			return fmt.Sprintf("%s is not %s: %+v", name, condition, status)
		}
		return ""
	})
}

// awaitState waits until capture has no read of a table left, and every sink has applied all of it and is in a state.
func (p *pipeline) awaitState(name, state string) {
	p.t.Helper()
	p.awaitTable(name, state, func(status tableStatus) bool {
		for _, kind := range p.kinds {
			if sink := status.sink(kind.Name); sink.State != state || sink.LagRecords != 0 {
				return false
			}
		}
		return status.PendingReads == 0
	})
}

// awaitExitCode waits until `binwake status` exits with a code.
func (p *pipeline) awaitExitCode(code int) {
	p.t.Helper()
	p.Eventually(func() string {
		if result := p.Try("status"); result.Code != code {
			return fmt.Sprintf("status exits with %d, want %d:\n%s%s", result.Code, code, result.Stdout, result.Stderr)
		}
		return ""
	})
}
