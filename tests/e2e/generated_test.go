package e2e

import (
	"testing"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

const (
	generatedTable = "CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL, next INT AS (id + 1) STORED, hour INT AS (HOUR(at)) STORED)"
	zonedRow       = "SET time_zone = '+05:00'; INSERT INTO t (id, at) VALUES (2, '2022-05-06 07:00:00')"
	stillGenerated = "SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND generation_expression <> ''"
)

func TestATargetComputesOnlyWhatItGetsRight(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Evolution: "basic", YAML: rig.NoAudit})
	p.From.Exec(generatedTable + "; INSERT INTO t (id) VALUES (1)")
	p.Start().From.Session().Exec(zonedRow + "; ALTER TABLE t MODIFY next INT AS (id + 10) STORED")
	p.AwaitEqual()
	p.To.Expect(stillGenerated, "next")
}

func TestUnderNoneRowsWaitForAColumnThatTheTargetGetsWrong(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Evolution: "none", YAML: rig.NoAudit})
	p.From.Exec(generatedTable)
	p.To.Create(generatedTable)
	p.Start().From.Session().Exec(zonedRow)
	cure := p.AwaitKind(problem.NarrowColumn, "generates other values than the source has in hour").Cure
	p.To.Expect("SELECT COUNT(*) FROM t", "0")
	p.Follow(cure)
	p.AwaitEqual()
}
