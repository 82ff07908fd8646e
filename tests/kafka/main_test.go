//go:build kafka

// Package kafka holds the tests that need Apache Kafka: transactions, leadership and retention.
package kafka

import (
	"testing"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/workload"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestSnapshotAndStreamSurviveKills(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Kafka: rig.Kafka(t), Partitions: 6})
	writers := workload.Start(t, p.From, workload.Options{Rows: 20_000, DDL: true})
	for range 2 {
		p.Start()
		writers.AwaitMore(t, 200)
		p.Kill()
	}
	p.Start()
	writers.Stop()
	p.AwaitEqual()
	p.Stop()
}
