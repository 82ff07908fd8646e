package importer

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/connectors"
)

// The defaults are known only to the packages that have the settings. So a key is left out if the configuration
// loads as the same without it.

func encode(root *yaml.Node) (string, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(root)
	return text.String(), err
}

func loadResult(root *yaml.Node) (*config.Config, error) {
	text, err := encode(root)
	if err != nil {
		return nil, err
	}
	// The stand-in is long enough for a key, and fits a port.
	return config.Parse("the result", []byte(variable.ReplaceAllString(text, "0000000000000001")), connectors.All())
}

// occurrence is a key in a mapping.
type occurrence struct{ mapping, key *yaml.Node }

// removeDefaults takes the configuration that the whole document loads as.
func removeDefaults(root *yaml.Node, whole *config.Config) {
	tried := map[string]bool{}
	// A section that a round has emptied is tried in the next.
	for more := true; more; {
		found := map[string][]occurrence{}
		findOptional(root, nil, found)
		maps.DeleteFunc(found, func(setting string, _ []occurrence) bool { return tried[setting] })
		more = len(found) > 0
		for _, setting := range slices.Sorted(maps.Keys(found)) {
			tried[setting] = true
			restore := remove(found[setting])
			if without, err := loadResult(root); err != nil || !without.Equal(whole) {
				restore()
			}
		}
	}
}

// findOptional gathers the settings that may have a default. Those of all tables' entries go together
// if they are the same, since each try loads the whole file.
func findOptional(node *yaml.Node, path []string, found map[string][]occurrence) {
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			findOptional(item, path, found)
		}
	}
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		inner := append(slices.Clip(path), key.Value)
		if len(inner) == 2 && inner[0] == "tables" {
			inner[1] = "*"
		}
		if len(value.Content) > 0 {
			findOptional(value, inner, found)
		} else if mayHaveDefault(inner) {
			setting := strings.Join(inner, " ") + " " + value.Value
			found[setting] = append(found[setting], occurrence{node, key})
		}
	}
}

// mayHaveDefault passes over tls too, whose default depends on a host that a variable or a later edit may change.
func mayHaveDefault(path []string) bool {
	if path[0] == "tables" {
		return len(path) == 5 && (path[3] == "flatten" || path[3] == "outbox")
	}
	isByTable := len(path) > 3 && (path[2] == "targets" || path[2] == "hide")
	return !isByTable && !slices.Contains([]string{"name", "type", "url", "tls"}, path[len(path)-1])
}

func remove(keys []occurrence) (restore func()) {
	before := map[*yaml.Node][]*yaml.Node{}
	for _, o := range keys {
		before[o.mapping] = o.mapping.Content
		at := slices.Index(o.mapping.Content, o.key)
		o.mapping.Content = slices.Concat(o.mapping.Content[:at], o.mapping.Content[at+2:])
	}
	return func() {
		for mapping, content := range before {
			mapping.Content = content
		}
	}
}
