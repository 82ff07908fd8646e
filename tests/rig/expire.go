package rig

import (
	"encoding/json"
	"slices"

	"github.com/binwake/binwake/internal/control"
)

// Topics runs `binwake topics`.
func (p *Pipeline) Topics() (topics []control.Topic) {
	p.t.Helper()
	Must(p.t, json.Unmarshal([]byte(p.Run("topics", "--json")), &topics))
	return topics
}

// Expire has retention take every record from the embedded broker of a pipeline that is in step, and stops that.
func (p *Pipeline) Expire() {
	p.t.Helper()
	usual := p.KafkaYAML
	p.KafkaYAML += "\nretention: 1s"
	p.Restart().Eventually(func() string {
		for _, topic := range p.Topics() {
			if !slices.Equal(topic.Starts, topic.Ends) {
				return topic.Name + " still has records"
			}
		}
		return ""
	})
	p.Stop()
	p.KafkaYAML = usual
	p.Configure()
}

// AwaitFilled is AwaitHealthy, and fails the test if status has a problem meanwhile in one of some sinks.
func (p *Pipeline) AwaitFilled(sinks ...string) (status control.Status) {
	p.t.Helper()
	p.Eventually(func() (waiting string) {
		status = p.Status()
		for _, table := range status.Tables {
			for _, sink := range table.Sinks {
				if !slices.Contains(sinks, sink.Sink) || sink.State == control.InStep {
					continue
				}
				if sink.State != control.CatchingUp {
					p.t.Fatalf("%s is %s in %s: %+v", table.Table, sink.State, sink.Sink, sink.Problems)
				}
				waiting = table.Table + " is catching up in " + sink.Sink
			}
		}
		return waiting
	})
	return status
}
