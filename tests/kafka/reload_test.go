//go:build kafka

package kafka

import (
	"strings"
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

func TestAReloadKeepsTheLeaderAndAPauseItsRecords(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Kafka: rig.Kafka(t), Tables: `["{db}.t"]`})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE u LIKE t; INSERT INTO t VALUES (1); INSERT INTO u VALUES (1)")
	p.Start().To.Await("SELECT * FROM t", "1")
	p.Run("pause", "copy", "{db}.t")
	p.From.Exec("DELETE FROM t")
	p.Tables = ""
	p.YAML = `tables: {"{db}.u": {transforms: [{filter: id > 0}]}}`
	p.Configure()
	rig.Contains(t, p.Run("reload"), "Reloaded.")
	p.To.Await("SELECT * FROM u", "1")
	p.To.Expect("SELECT * FROM t", "1")
	p.Run("resume", "copy")
	p.AwaitEqual()
	if elections := strings.Count(p.Log(), "this capture is the leader"); elections != 1 {
		t.Errorf("there were %d elections", elections)
	}
}
