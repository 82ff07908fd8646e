package config

// Publishing is the form of the records, and where they go.
type Publishing struct{}

func (*Publishing) complete(*checker, *Config) {}
