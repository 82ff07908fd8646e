//go:build upgrade

package upgrade

import (
	"maps"
	"slices"
	"testing"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/stores"
)

// A prune of the released binary names no sink.
func TestAStoredPruneDeletesNothing(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]func(*pipeline){"request": storeRequest, "markers": storeMarkers} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t, rig.Options{}, stores.MySQL, stores.Redis, stores.OpenSearch)
			p.From.Exec("CREATE TABLE things (id INT PRIMARY KEY); INSERT INTO things VALUES (1), (2)")
			p.Start()
			p.awaitEqual("things")
			p.Stop()
			p.From.Session().Exec("SET sql_log_bin = 0; DELETE FROM things WHERE id = 2")
			store(p)

			p.upgrade()
			p.awaitTable("things", "read again", func(tableStatus) bool { return len(p.sweeps("things")) == 2 })
			// This row follows the sweep in the topic's only partition.
			p.From.Exec("INSERT INTO things VALUES (3)")
			p.awaitRows("things", []stores.Row{{"id": "1"}, {"id": "2"}, {"id": "3"}})
			p.awaitState("things", diverged)
			p.awaitRows("things", []stores.Row{{"id": "1"}, {"id": "2"}, {"id": "3"}})

			for _, kind := range p.kinds {
				p.Run("resync", "{db}.things", "--prune", "--sink", kind.Name, "--wait")
			}
			p.awaitEqual("things")
		})
	}
}

// storeRequest leaves a request that capture has not read.
func storeRequest(p *pipeline) {
	p.Run("resync", "{db}.things", "--prune")
	expect(p.t, "the count of sweeps", len(p.sweeps("things")), 1)
}

// storeMarkers has capture carry out a prune while the sinks are out of the configuration.
func storeMarkers(p *pipeline) {
	sinks := p.Sinks
	p.Sinks = "{}"
	p.Configure()
	p.Start()
	p.Run("resync", "{db}.things", "--prune", "--wait")
	p.Stop()
	p.Sinks = sinks
	p.Configure()
	if prunes := slices.Collect(maps.Values(p.sweeps("things"))); !slices.Contains(prunes, "always") {
		p.t.Fatalf("the topic's sweeps have the prunes %q", prunes)
	}
	for _, kind := range p.kinds {
		if lag := p.table("things").sink(kind.Name).LagRecords; lag < 3 {
			p.t.Fatalf("%s has %d records to read, and should have a mark, a row and a sweep", kind.Name, lag)
		}
	}
}
