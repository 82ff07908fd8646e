//go:build upgrade

package upgrade

import (
	"testing"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/stores"
)

// The released binary took every table under `follow` for its own.
func TestAReleasedSinkOwnsOnlyTheTablesThatItCreated(t *testing.T) {
	t.Parallel()
	const definition = " (id INT PRIMARY KEY, note VARCHAR(20))"
	p := newPipeline(t, rig.Options{}, stores.MySQL)
	p.From.Exec("CREATE TABLE found" + definition + "; CREATE TABLE created" + definition + `;
		INSERT INTO found VALUES (1, 'source'); INSERT INTO created VALUES (1, 'source')`)
	p.To.Create("CREATE TABLE found"+definition, "INSERT INTO found VALUES (100, 'own')")
	p.Start()
	p.awaitState("created", inStep)
	p.awaitTable("found", "read", func(s tableStatus) bool {
		return s.Table != "" && s.PendingReads == 0 && s.sink("mysql").State != "catching up"
	})
	p.Stop()
	p.To.Expect("SELECT id FROM found", "1; 100")

	p.upgrade()
	p.From.Exec("INSERT INTO found VALUES (2, 'no wait')")
	p.To.Await("SELECT id FROM found", "1; 2; 100")

	// The row after each TRUNCATE shows when the sink is past it.
	p.From.Exec(`TRUNCATE found; INSERT INTO found VALUES (3, 'after');
		TRUNCATE created; INSERT INTO created VALUES (3, 'after')`)
	p.To.Await("SELECT id FROM created", "3")
	p.To.Await("SELECT note FROM found WHERE id = 3", "after")
	p.To.Expect("SELECT note FROM found WHERE id = 100", "own")
	p.awaitState("created", inStep)
	p.awaitState("found", diverged)
	p.awaitExitCode(1)
}
