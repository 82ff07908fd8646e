package local

import (
	"testing"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/kafka/board"
)

func TestOnlyNewsForAMappingHasTheStateRead(t *testing.T) {
	known := checkpoint.Table{Name: change.Name{Table: "t"}, Captured: true, Topic: checkpoint.Topic{Name: "t", ID: "1"}}
	for name, c := range map[string]struct {
		edit  func(*checkpoint.Table)
		looks int
	}{
		"an ALTER":           {func(t *checkpoint.Table) { t.Definition = &change.Table{} }, 0},
		"a new table":        {func(t *checkpoint.Table) { t.Name.Table = "u" }, 1},
		"a topic made again": {func(t *checkpoint.Table) { t.Topic.ID = "2" }, 1},
		"doubtful hiding":    {func(t *checkpoint.Table) { t.HidingUnclear = true }, 1},
	} {
		r := &runner{changed: make(chan struct{}, 1)}
		r.seen.Store(&map[change.Name]outline{known.Name: outlineOf(&known)})
		changed := known
		c.edit(&changed)
		r.nudge([]*checkpoint.Table{&changed})
		if len(r.changed) != c.looks {
			t.Errorf("%s brings %d looks, want %d", name, len(r.changed), c.looks)
		}
	}
}

func TestNoTableKeepsItsMappingUntilCaptureHasTakenUpWhatIsHidden(t *testing.T) {
	name := change.Name{Database: "shop", Table: "t"}
	table := &checkpoint.Table{Name: name, Captured: true, Topic: checkpoint.Topic{Name: "t"}, Marker: &change.Marker{}}
	state := &checkpoint.State{Tables: map[change.Name]*checkpoint.Table{name: table}}
	cfg := &config.Config{HidingDigest: "new", Sinks: map[string]*config.Sink{"dev": {Name: "dev", Tables: config.Patterns{"*.*"}}}}
	cfg.Source.Tables = config.Patterns{"*.*"}
	r := &runner{name: "dev", control: &control.Control{Config: cfg}}
	for settled, want := range map[string]int{"": 0, "old": 0, "new": 1} {
		state.Schema.Hiding = settled
		if got := len(r.tablesToApply(state, &board.Notes{})); got != want {
			t.Errorf("with capture at %q, %d tables are applied, want %d", settled, got, want)
		}
	}
}
