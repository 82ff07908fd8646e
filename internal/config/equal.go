package config

import "reflect"

// Equal reports whether two configurations mean the same, however each was written.
func (c *Config) Equal(other *Config) bool {
	meaning := func(c Config) Config {
		c.secrets = nil
		c.digests = nil
		return c
	}
	return reflect.DeepEqual(meaning(*c), meaning(*other))
}
