package connectors_test

import (
	"encoding"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/connectors"
)

// key is a key's whole path, and the kind that has it if not all do, as in "type: redis" or "mysql://".
type key struct{ path, kind string }

func TestTheReferenceListsEveryKeyAndNoOther(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	listed, existing := listedKeys(string(page)), existingKeys(connectors.All())
	for _, k := range existing {
		if !slices.Contains(listed, k) {
			t.Errorf("docs/configuration.md lacks %s %s", k.path, k.kind)
		}
	}
	for _, k := range listed {
		if !slices.Contains(existing, k) {
			t.Errorf("docs/configuration.md lists %s %s, which is no key", k.path, k.kind)
		}
	}
}

func existingKeys(kinds config.Kinds) []key {
	keys := keysOf(reflect.TypeFor[config.Config](), key{})
	for _, kind := range kinds.Sources {
		keys = append(keys, keysOf(reflect.TypeOf(kind.New()), key{"source", kind.Scheme + "://"})...)
	}
	for _, kind := range kinds.Formats {
		keys = append(keys, keysOf(reflect.TypeOf(kind.New()), key{})...)
	}
	for _, kind := range kinds.Sinks {
		keys = append(keys, keysOf(reflect.TypeOf(kind.New()), key{"sinks.<name>", "type: " + kind.Type})...)
	}
	return keys
}

func (k key) with(name string) key { return key{strings.TrimPrefix(k.path+"."+name, "."), k.kind} }

// entryNames is how the page writes the entries of the mappings that hold settings.
var entryNames = map[string]string{"sinks": "<name>", "tables": "<table>", "sinks.<name>.hide": "<table>"}

// keysOf lists the keys that take a value, in a type that is read from a section.
func keysOf(t reflect.Type, section key) (keys []key) {
	switch {
	case t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice:
		return keysOf(t.Elem(), section)
	case t.Kind() == reflect.Map && entryNames[section.path] != "":
		return keysOf(t.Elem(), section.with(entryNames[section.path]))
	case t.Kind() != reflect.Struct:
		return []key{section}
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		keys = []key{section} // it is a word or settings
	}
	for field := range t.Fields() {
		switch name, option, _ := strings.Cut(field.Tag.Get("yaml"), ","); {
		case option == "inline":
			keys = append(keys, keysOf(field.Type, section)...)
		case name != "" && name != "-":
			keys = append(keys, keysOf(field.Type, section.with(name))...)
		}
	}
	return keys
}

// listedKeys reads the first column of each table that starts with "Key". The heading above it names their sections.
func listedKeys(page string) (keys []key) {
	var sections []key
	inTable := false
	for line := range strings.Lines(page) {
		switch {
		case strings.HasPrefix(line, "##"):
			sections = sectionsOf(line)
		case strings.HasPrefix(line, "| Key |"):
			inTable = true
		case !strings.HasPrefix(line, "|"):
			inTable = false
		case inTable:
			for _, name := range codeIn(strings.Split(line, "|")[1]) {
				for _, section := range sections {
					keys = append(keys, section.with(name))
				}
			}
		}
	}
	return keys
}

// sectionsOf reads a heading, which has in code either some sections, or one section and some kinds.
func sectionsOf(heading string) (sections []key) {
	names := codeIn(heading)
	switch {
	case len(names) == 0:
		return []key{{}}
	case len(names) > 1 && strings.Contains(names[1], ":"):
		for _, kind := range names[1:] {
			sections = append(sections, key{names[0], kind})
		}
		return sections
	}
	for _, name := range names {
		sections = append(sections, key{path: name})
	}
	return sections
}

var code = regexp.MustCompile("`([^`]+)`")

func codeIn(text string) (spans []string) {
	for _, match := range code.FindAllStringSubmatch(text, -1) {
		spans = append(spans, match[1])
	}
	return spans
}
