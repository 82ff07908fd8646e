package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

func TestStatusWarnsBeforeRetentionOvertakesAReader(t *testing.T) {
	t.Parallel()

	p := rig.New(t, rig.Options{Embedded: true})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY)")
	p.Start().AwaitEqual()
	p.To.Exec("RENAME TABLE t TO away")
	p.From.Exec("INSERT INTO t SELECT n FROM " + rig.Numbers(120))
	p.Eventually(func() string {
		status := p.Status()
		table, sink := status.Tables[0], status.Tables[0].Sinks[0]
		if sink.LagRecords == nil || *sink.LagRecords != 120 || sink.LagSeconds == nil || *sink.LagSeconds < 1 || table.Rate == 0 || len(status.Warnings) > 0 {
			return fmt.Sprintf("status is %+v", status)
		}
		return ""
	})
	rig.Contains(t, strings.Join(strings.Fields(p.Run("topics")), " "), fmt.Sprintf("%s.%[1]s.t 1 1 binwake:%[1]s:copy:%[1]s.t 12", p.Name))

	// Only the commands read this, so nothing trims the topic.
	p.YAML = "tables: {\"{db}.t\": {topic: {retention: 2s}}}"
	p.Configure()
	p.AwaitProblem("behind on {db}.t, and the topic keeps records for only 2s", "raise kafka.retention")
	p.To.Exec("RENAME TABLE away TO t")
	p.AwaitEqual()
}

func TestStatusWarnsBeforeTheBinlogIsPurged(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Source: rig.Own(t, rig.StartSource, "--loose-binlog-expire-logs-seconds=8")})
	if p.Source.Version < 80000 {
		t.Skip("this server counts its retention in days")
	}
	p.Start().AwaitHealthy()
	p.Stop()
	p.AwaitProblem("the source keeps its binlog for only 8s")
}
