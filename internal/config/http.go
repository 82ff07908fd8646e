package config

// HTTP is the server for health checks, metrics and the web page.
type HTTP struct{}

func (*HTTP) complete(*checker) {}
