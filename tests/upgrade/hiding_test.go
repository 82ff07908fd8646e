//go:build upgrade

package upgrade

import (
	"fmt"
	"testing"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/stores"
)

func TestANewSinkGetsNothingThatTheReleasePublishedBeforeItWasHidden(t *testing.T) {
	t.Parallel()
	const always = "'{db}.always': {exclude_columns: [pw]}"
	p := newPipeline(t, rig.Options{YAML: "tables: {" + always + "}"}, stores.MySQL)
	p.From.Exec(`CREATE TABLE always (id INT PRIMARY KEY, pw TEXT); INSERT INTO always VALUES (1, 'secret');
		CREATE TABLE later (id INT PRIMARY KEY, ssn TEXT); INSERT INTO later VALUES (1, 'secret')`)
	p.Start().To.Await("SELECT * FROM later", "1 secret")
	p.awaitState("always", inStep)
	p.YAML = "tables: {" + always + ", '{db}.later': {exclude_columns: [ssn]}}"
	p.Restart().To.Await("SELECT * FROM later", "1")
	p.Stop()

	// Under basic, the column would stay with what it was given.
	p.Sinks += fmt.Sprintf("dev: {type: mysql, url: %q, targets: {'{db}.*': '{db}_dev.*'}}", p.Target.URL("root"))
	p.Configure()
	p.upgrade()
	p.awaitExitCode(0)
	dev := rig.Use(t, p.Target, p.Name+"_dev")
	dev.Await("SELECT * FROM later", "1")
	dev.Await("SELECT * FROM always", "1")
	if resyncs := p.AwaitHealthy().Tables[0].Resyncs; resyncs != 0 {
		t.Errorf("a table that was hidden from its first record on was read %d more times", resyncs)
	}
}
