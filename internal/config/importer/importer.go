// Package importer turns the configurations of Debezium, Maxwell and Canal into binwake's.
//
// The result never publishes more than the original did, nor protects less. So a setting is carried
// over, or is known to be harmless, or fails the import. Passwords are never copied: the result
// names a variable in their place. It is then made as short as it can be with the same meaning.
package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/binwake/binwake/internal/config"
)

// File is one file to import. The extension of its name says what syntax it has.
type File struct {
	Name string
	Text []byte
}

// Result is a configuration, and what its user has to know.
type Result struct {
	YAML string `json:"yaml"`
	// Variables lists what the configuration takes from the environment.
	Variables []string `json:"variables"`
	Notes     []Note   `json:"notes"`
}

// Note concerns a setting. It never holds a password.
type Note struct {
	File    string `json:"file"`
	Setting string `json:"setting"`
	Text    string `json:"text"`
}

func (n Note) String() string { return fmt.Sprintf("%s: %s %s", n.File, n.Setting, n.Text) }

// Import converts one source and any number of sinks. Its errors are *config.Error, and name every
// setting that stands in the way.
func Import(files []File) (*Result, error) {
	p, notes, err := convert(files)
	if err != nil {
		return nil, err
	}
	for _, k := range p.drafts {
		p.shorten(k)
	}
	return p.result(notes)
}

// convert spells everything out.
func convert(files []File) (*pipeline, []Note, error) {
	var sources, sinks []*settings
	for _, file := range files {
		s, err := read(file)
		if err != nil {
			return nil, nil, &config.Error{Message: file.Name + ": " + err.Error()}
		}
		if s.tool.sink {
			sinks = append(sinks, s)
		} else {
			sources = append(sources, s)
		}
	}
	if len(sources) > 1 {
		return nil, nil, &config.Error{Message: fmt.Sprintf("%s is a second source, after %s; "+
			"import each source, with its sinks, into a file of its own. "+
			"Join Canal's two files into one, with instance.properties last", sources[1].file, sources[0].file)}
	}
	p := &pipeline{document: document{Sinks: map[string]*sink{}}}
	var notes []Note
	var refusals []string
	// A sink's topics name tables through the source's prefix and routes, so the source goes first.
	for _, s := range slices.Concat(sources, sinks) {
		s.tool.convert(p, s)
		if !s.tool.sink {
			p.writeTables(s)
		}
		s.finish()
		notes = append(notes, s.notes...)
		for _, refusal := range s.refusals {
			refusals = append(refusals, refusal.String())
		}
	}
	if len(refusals) > 0 {
		return nil, nil, &config.Error{Message: "nothing was imported, as the result could differ from the original. " +
			"Change these in a copy of the file, and import that:\n" + strings.Join(refusals, "\n")}
	}
	return p, notes, nil
}

var variable = regexp.MustCompile(`\$\{(\w+)\}`)

func (d *document) result(notes []Note) (*Result, error) {
	var root yaml.Node
	if err := root.Encode(d); err != nil {
		return nil, err
	}
	whole, err := loadResult(&root)
	if err != nil {
		return nil, &config.Error{Message: "nothing was imported, as the result would not load. " +
			"Change what stands for these in the original:\n" + err.Error()}
	}
	removeDefaults(&root, whole)
	body, err := encode(&root)
	if err != nil {
		return nil, err
	}
	r := &Result{Variables: []string{}, Notes: append([]Note{}, notes...)}
	for _, match := range variable.FindAllStringSubmatch(body, -1) {
		r.Variables = append(r.Variables, match[1])
	}
	slices.Sort(r.Variables)
	r.Variables = slices.Compact(r.Variables)
	if len(r.Variables) > 0 {
		r.YAML = "# Export " + strings.Join(r.Variables, ", ") + " before you run this.\n"
	}
	for _, note := range notes {
		r.YAML += "# " + strings.Join(strings.Fields(note.String()), " ") + "\n"
	}
	r.YAML += body
	return r, nil
}
