// Package migrate turns the configurations of Debezium, Maxwell and Canal into binwake's.
//
// Every setting in a file is either carried over or listed in a note. Passwords are never copied:
// the result names a variable in their place.
package migrate

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/binwake/binwake/internal/config"
)

// File is one file to import.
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
	// Problem is why the configuration does not load as it stands, if it does not.
	Problem string `json:"problem,omitempty"`
}

// Note concerns one setting. It never holds the setting's value.
type Note struct {
	File    string `json:"file"`
	Setting string `json:"setting"`
	Text    string `json:"text"`
}

func (n Note) String() string { return fmt.Sprintf("%s: %s %s", n.File, n.Setting, n.Text) }

// document is binwake.yaml as it is printed, without what is left at its default.
type document struct {
	Name   string  `yaml:"name"`
	Source *source `yaml:"source,omitempty"`
	Kafka  struct {
		Brokers     []string `yaml:"brokers,omitempty,flow"`
		Partitions  int      `yaml:"partitions,omitempty"`
		Replication int      `yaml:"replication,omitempty"`
	} `yaml:"kafka,omitempty"`
	Format    string `yaml:"format"`
	Topic     string `yaml:"topic,omitempty"`
	Partition struct {
		By              string   `yaml:"by,omitempty"`
		Columns         []string `yaml:"columns,omitempty,flow"`
		Fallback        string   `yaml:"fallback,omitempty"`
		Hash            string   `yaml:"hash,omitempty"`
		WithoutDatabase bool     `yaml:"without_database,omitempty"`
	} `yaml:"partition,omitempty"`
	Debezium debeziumOptions `yaml:"debezium,omitempty"`
	Maxwell  struct {
		Key      string   `yaml:"key,omitempty"`
		Include  []string `yaml:"include,omitempty,flow"`
		Omit     []string `yaml:"omit,omitempty,flow"`
		DDL      bool     `yaml:"ddl,omitempty"`
		DDLTopic string   `yaml:"ddl_topic,omitempty"`
	} `yaml:"maxwell,omitempty"`
	Output struct {
		Type  string `yaml:"type,omitempty"`
		URL   string `yaml:"url,omitempty"`
		Mode  string `yaml:"mode,omitempty"`
		Key   string `yaml:"key,omitempty"`
		Field string `yaml:"field,omitempty"`
	} `yaml:"output,omitempty"`
	Tables map[string]*table `yaml:"tables,omitempty"`
	Sinks  map[string]*sink  `yaml:"sinks,omitempty"`

	rules []rule
}

type source struct {
	URL           string   `yaml:"url"`
	TLS           *bool    `yaml:"tls,omitempty"`
	Tables        []string `yaml:"tables,flow"`
	ExcludeTables []string `yaml:"exclude_tables,omitempty,flow"`
	Snapshot      string   `yaml:"snapshot,omitempty"`
	OnBinlogLoss  string   `yaml:"on_binlog_loss,omitempty"`
	Start         struct {
		Position string `yaml:"position,omitempty"`
		GTIDs    string `yaml:"gtids,omitempty"`
		Maxwell  struct {
			Database string `yaml:"database"`
			ClientID string `yaml:"client_id"`
		} `yaml:"maxwell,omitempty,flow"`
	} `yaml:"start,omitempty"`
	SignalTable string `yaml:"signal_table,omitempty"`
}

type table struct {
	Key            []string    `yaml:"key,omitempty,flow"`
	IncludeColumns []string    `yaml:"include_columns,omitempty,flow"`
	ExcludeColumns []string    `yaml:"exclude_columns,omitempty,flow"`
	Transforms     []transform `yaml:"transforms,omitempty"`
}

// transform is config.Transform with a mask whose key can be printed, since it is a variable's name.
type transform struct {
	Mask    *mask             `yaml:"mask,omitempty,flow"`
	Rename  map[string]string `yaml:"rename,omitempty,flow"`
	Drop    []string          `yaml:"drop,omitempty,flow"`
	Cast    map[string]string `yaml:"cast,omitempty,flow"`
	Add     map[string]string `yaml:"add,omitempty,flow"`
	Header  map[string]string `yaml:"header,omitempty,flow"`
	Filter  string            `yaml:"filter,omitempty"`
	Route   *config.Route     `yaml:"route,omitempty,flow"`
	Flatten *config.Flatten   `yaml:"flatten,omitempty,flow"`
	Outbox  *config.Outbox    `yaml:"outbox,omitempty,flow"`
}

type mask struct {
	Columns []string `yaml:"columns"`
	Value   *string  `yaml:"value,omitempty"`
	HashKey string   `yaml:"hash_key,omitempty"`
}

// rule is settings for the tables that match a pattern.
type rule struct {
	pattern string
	table
}

// Import converts one source and any number of sinks. Its errors are *config.Error.
func Import(files []File) (*Result, error) {
	var all []*settings
	for _, file := range files {
		s, err := read(file)
		if err != nil {
			return nil, &config.Error{Message: file.Name + ": " + err.Error()}
		}
		all = append(all, s)
	}
	d := &document{Sinks: map[string]*sink{}}
	// A sink's topics name tables through the source's prefix, so the source goes first.
	all = slices.Concat(slices.DeleteFunc(slices.Clone(all), (*settings).isSink), slices.DeleteFunc(all, func(s *settings) bool { return !s.isSink() }))
	for i, s := range all {
		convert, err := s.converter()
		if err == nil && i > 0 && !s.isSink() {
			err = fmt.Errorf("it is a second source, after %s; import each source, with its sinks, into a file of its own", all[0].file)
		}
		if err == nil {
			err = convert(d, s)
		}
		if err != nil {
			return nil, &config.Error{Message: s.file + ": " + err.Error()}
		}
	}
	d.mergeRules()
	return d.result(all)
}

// mergeRules gives each pattern all the rules that cover it, since a table takes its settings from one entry only.
func (d *document) mergeRules() {
	d.Tables = map[string]*table{}
	for _, a := range d.rules {
		for _, b := range d.rules {
			if both, ok := intersect(a.pattern, b.pattern); ok {
				d.Tables[both] = &table{}
			}
		}
	}
	for pattern, t := range d.Tables {
		for _, r := range d.rules {
			if covers(r.pattern, pattern) {
				t.Key, t.Transforms = append(t.Key, r.Key...), append(t.Transforms, r.Transforms...)
				t.IncludeColumns, t.ExcludeColumns = append(t.IncludeColumns, r.IncludeColumns...), append(t.ExcludeColumns, r.ExcludeColumns...)
			}
		}
	}
}

var variable = regexp.MustCompile(`\$\{(\w+)\}`)

func (d *document) result(all []*settings) (*Result, error) {
	var body bytes.Buffer
	encoder := yaml.NewEncoder(&body)
	encoder.SetIndent(2)
	if err := encoder.Encode(d); err != nil {
		return nil, err
	}
	r, variables := &Result{Notes: []Note{}}, map[string]bool{}
	for _, match := range variable.FindAllStringSubmatch(body.String(), -1) {
		variables[match[1]] = true
	}
	if r.Variables = slices.AppendSeq([]string{}, maps.Keys(variables)); len(r.Variables) > 0 {
		slices.Sort(r.Variables)
		r.YAML = "# Export " + strings.Join(r.Variables, ", ") + " before you run this.\n"
	}
	for _, s := range all {
		r.Notes = append(r.Notes, s.finish()...)
	}
	for _, note := range r.Notes {
		r.YAML += "# " + strings.Join(strings.Fields(note.String()), " ") + "\n"
	}
	r.YAML += body.String()
	// The stand-in is long enough for a key, and fits a port.
	if _, err := config.Parse("the result", []byte(variable.ReplaceAllString(r.YAML, "0000000000000001"))); err != nil {
		r.Problem = err.Error()
	}
	return r, nil
}

// login writes a URL, with a variable in place of the password if there is one.
func login(scheme, user, password, passwordVariable, host, port string) string {
	if !variable.MatchString(user) {
		user = url.User(user).String()
	}
	if password != "" {
		user += ":" + cmp.Or(variable.FindString(password), "${"+passwordVariable+"}")
	}
	if user != "" {
		user += "@"
	}
	return scheme + "://" + user + net.JoinHostPort(host, port)
}
