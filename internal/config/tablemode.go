package config

import "fmt"

// TableMode is the keys of a sink that writes to tables, whose settings embed it. They are not among the keys that
// all sinks share, as other types have a mode of their own.
type TableMode struct {
	Mode        string `yaml:"mode"`
	Connections int    `yaml:"connections"`
}

const (
	defaultConnections = 2
	// maxConnections gives each 500 records of the largest batch, or more.
	maxConnections = 16
)

func (m *TableMode) tableMode() *TableMode { return m }

func (c *Config) completeTableModes(check *Checker) {
	for _, name := range c.SinkNames() {
		s := c.Sinks[name]
		settings, hasMode := s.Settings.(interface{ tableMode() *TableMode })
		if !hasMode {
			continue
		}
		check, m := check.In("sinks."+name), settings.tableMode()
		s.completeHistory(check, &m.Mode, c.Sourceless())
		if !check.Has("connections") {
			m.Connections = defaultConnections
		}
		check.That(m.Connections >= 1 && m.Connections <= maxConnections, "connections",
			fmt.Sprint("is out of range; use 1 to ", maxConnections))
		s.Connections = m.Connections
	}
}
