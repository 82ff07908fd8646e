package config

import (
	"fmt"
	"reflect"

	"github.com/binwake/binwake/internal/config/smallfile"
)

// Load reads a configuration file. Paths in it are relative to its folder.
func Load(path string, kinds Kinds) (*Config, error) {
	text, err := smallfile.Read(path)
	if err != nil {
		return nil, &Error{fmt.Sprintf("%v; name the configuration with --config FILE", err)}
	}
	return Parse(path, text, kinds)
}

// Parse reads a configuration from text. Its origin names it in messages.
func Parse(origin string, text []byte, kinds Kinds) (*Config, error) {
	return newChecker(origin, kinds).parse(text)
}

// ParseForSink is Parse for a sink's function, which needs no source and links only its own kind.
// Of a source or a sink of another kind it reads the keys that all kinds share, and leaves Settings nil.
func ParseForSink(origin string, text []byte, kinds Kinds) (*Config, error) {
	check := newChecker(origin, kinds)
	check.forSink = true
	return check.parse(text)
}

// parse takes three steps: it holds the YAML against the structs, decodes it, and checks the values.
func (c *Checker) parse(text []byte) (*Config, error) {
	root, err := Document(c.origin, text)
	if err != nil {
		return nil, err
	}
	c.walk(root, reflect.TypeFor[Config](), "")
	if err := c.err(); err != nil {
		return nil, err
	}
	c.digestSettings(root, "")
	splitLongMappings(root)
	config := &Config{secrets: c.secrets, digests: c.digests}
	if !c.decode(config) {
		return nil, c.err()
	}
	config.complete(c)
	if err := c.err(); err != nil {
		return nil, err
	}
	return config, nil
}
