package config

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Changes lists the settings in which two configurations differ, by their paths, such as "sinks.dev.url".
type Changes []string

// ChangesSince compares the settings as they are written, with their variables filled in.
// A certificate or a key that a setting names counts too, as "files" in that setting's section.
func (c *Config) ChangesSince(old *Config) Changes {
	changes := Changes{}
	for path, digest := range c.digests {
		if old.digests[path] != digest {
			changes = append(changes, path)
		}
	}
	for path := range old.digests {
		if _, kept := c.digests[path]; !kept {
			changes = append(changes, path)
		}
	}
	slices.Sort(changes)
	return changes
}

// Touch reports whether one of some settings or sections has changed.
func (c Changes) Touch(paths ...string) bool { return len(c.Without(paths...)) < len(c) }

// Without leaves out the changes to some settings or sections.
func (c Changes) Without(paths ...string) Changes {
	return slices.DeleteFunc(slices.Clone(c), func(changed string) bool {
		return slices.ContainsFunc(paths, func(path string) bool {
			return changed == path || strings.HasPrefix(changed, path+".")
		})
	})
}

// digestSettings notes a digest of each single value and each list under a node.
func (f *file) digestSettings(node *yaml.Node, path string) {
	if node.Kind == yaml.MappingNode && len(node.Content) > 0 {
		for pair := range slices.Chunk(node.Content, 2) {
			f.digestSettings(pair[1], join(path, pair[0].Value))
		}
		return
	}
	digest := sha256.New()
	digestNode(digest, node)
	f.digests[path] = string(digest.Sum(nil))
}

func digestNode(digest hash.Hash, node *yaml.Node) {
	fmt.Fprintf(digest, "%q %d ", node.Value, len(node.Content))
	for _, inner := range node.Content {
		digestNode(digest, inner)
	}
}

// digestFile notes when a file was last written. Whoever reads one that is missing reports that.
func (c *Checker) digestFile(path string) {
	if info, err := os.Stat(path); err == nil {
		c.digests[join(c.section, "files")] += fmt.Sprintln(info.Size(), info.ModTime().UnixNano())
	}
}
