//go:build verifybench

// Package verifybench measures binwake verify.
package verifybench

import (
	"testing"
	"time"

	"github.com/binwake/binwake/tests/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// BenchmarkVerify holds `binwake verify` of an unchanged table against that table's snapshot.
func BenchmarkVerify(b *testing.B) {
	rows := rig.Count(b, "BINWAKE_ROWS", 1_000_000)
	p := rig.New(b, rig.Options{Embedded: true})
	p.From.Exec(`CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(255) NOT NULL UNIQUE, display_name VARCHAR(100), full_name VARCHAR(200),
			title VARCHAR(100), dept VARCHAR(100), status VARCHAR(20) NOT NULL DEFAULT 'active',
			created_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP, updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP);
		INSERT INTO users (id, email, display_name, full_name, title, dept)
			SELECT n, CONCAT('user', n, '@example.com'), CONCAT('user', n), CONCAT('Example User ', n), 'Engineer', 'Data' FROM ` + rig.Numbers(rows) + " ORDER BY n")
	p.Start()
	began := time.Now()
	for p.To.Text("SELECT MAX(id) = ? FROM users", rows) != "1" && p.Process.Running() { // it may take longer than rig.Patience
		time.Sleep(50 * time.Millisecond)
	}
	snapshot := time.Since(began)
	p.AwaitHealthy()
	for b.Loop() {
		rig.Contains(b, p.Run("verify"), "equal")
	}
	verify := b.Elapsed() / time.Duration(b.N)
	b.ReportMetric(snapshot.Seconds(), "snapshot-s")
	b.ReportMetric(verify.Seconds(), "verify-s")
	b.ReportMetric(verify.Seconds()/snapshot.Seconds(), "ratio")
}
