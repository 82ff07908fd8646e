package config

import "cmp"

// TableMode is the key mode of a sink that writes to tables, whose settings embed it. It is not among the keys that
// all sinks share, as other types have a mode of their own.
type TableMode struct {
	Mode        string `yaml:"mode"`
	Connections int    `yaml:"connections"`
}

// Values of TableMode.Mode.
const (
	ModeCurrent = "current"
	ModeHistory = "history"
)

func (m *TableMode) tableMode() *TableMode { return m }

// completeHistory sets Sink.History, and refuses the settings under which a history would not be true.
func (c *Config) completeHistory(check *Checker) {
	for _, name := range c.SinkNames() {
		s := c.Sinks[name]
		settings, hasMode := s.Settings.(interface{ tableMode() *TableMode })
		if !hasMode {
			continue
		}
		check := check.In("sinks." + name)
		s.Connections = cmp.Or(settings.tableMode().Connections, 4)
		mode := &settings.tableMode().Mode
		check.Choice("mode", mode, ModeCurrent, ModeHistory)
		s.History = *mode == ModeHistory
		if !s.History {
			continue
		}
		check.That(s.Deletes == DeletesDelete, "deletes",
			"contradicts mode: history, where a delete ends a version and removes no row; remove it")
		check.That(len(s.SkipOperations) == 0, "skip_operations",
			"contradicts mode: history, which needs every change; remove it")
		check.That(s.OwnsRows == nil || *s.OwnsRows, "owns_rows",
			"cannot be false under mode: history, whose tables hold only the source's versions; remove it")
		check.That(!c.Sourceless(), "mode",
			"cannot be history over another tool's records, in which a repeated change looks like a new one; "+
				"let binwake capture the source, or remove it")
	}
}
