package migrate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/shlex"
	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	texts "golang.org/x/text/transform"
)

// settings is one file's keys and values. Taking a setting removes it, so that what is left can be listed.
type settings struct {
	file   string
	values map[string]string
	notes  []Note
	err    error // the first value that made no sense
}

var (
	commandLine  = regexp.MustCompile(`(?m)^[^#=\n]*(^|\s)--[a-z]`)
	trailingNote = regexp.MustCompile(`\s+#(\s.*)?$`)
	provider     = regexp.MustCompile(`\$\{env:(\w+)\}`)
	settingName  = regexp.MustCompile(`^[\w.$-]+$`)
)

func read(file File) (*settings, error) {
	text, _, err := texts.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), file.Text)
	if err != nil {
		return nil, err
	}
	s := &settings{file: file.Name}
	switch text = bytes.TrimSpace(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))); {
	case bytes.HasPrefix(text, []byte("{")):
		s.values, err = readJSON(text)
	case commandLine.Match(text):
		s.values, err = readCommandLine(string(text))
	default:
		s.values, err = s.readProperties(text)
	}
	clean := map[string]string{}
	for key, value := range s.values {
		clean[strings.TrimSpace(key)] = provider.ReplaceAllString(strings.TrimSpace(value), "$${$1}")
	}
	s.values = clean
	return s, err
}

// readJSON takes a connector as the REST API does, with its config or as its config alone.
func readJSON(text []byte) (map[string]string, error) {
	var members map[string]json.RawMessage
	err := json.Unmarshal(text, &members)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d is not JSON (%w); remove any comment or trailing comma", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
	}
	if inner, ok := members["config"]; ok {
		members = map[string]json.RawMessage{"name": members["name"]}
		err = json.Unmarshal(inner, &members)
	}
	values := map[string]string{}
	for key, raw := range members {
		value := string(raw)
		_ = json.Unmarshal(raw, &value) // a number or boolean stays as it is written
		if value != "null" {
			values[key] = value
		}
	}
	return values, err
}

func readCommandLine(text string) (map[string]string, error) {
	words, err := shlex.Split(strings.ReplaceAll(text, "\\\n", " "))
	if err != nil {
		return nil, fmt.Errorf("the command line has an open quote (%w); close it", err)
	}
	// What comes before Maxwell's name is for docker or java.
	start := 0
	for i, word := range words {
		if !strings.HasPrefix(word, "-") && path.Base(word) == "maxwell" && (i == 0 || !strings.HasPrefix(words[i-1], "--") || strings.Contains(word, "/")) {
			start = i + 1
		}
	}
	values, last := map[string]string{}, ""
	for _, word := range words[start:] {
		if option, ok := strings.CutPrefix(word, "--"); ok {
			key, value, given := strings.Cut(option, "=")
			if values[key], last = value, ""; !given {
				values[key], last = "true", key
			}
		} else if last != "" {
			values[last], last = word, ""
		} else if len(values) > 0 {
			return nil, errors.New("the command line has a word that belongs to no option; quote values that hold spaces")
		}
	}
	return values, nil
}

func (s *settings) readProperties(text []byte) (map[string]string, error) {
	p, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes(text)
	if err != nil {
		return nil, fmt.Errorf("%w; correct that line", err)
	}
	values := p.Map()
	for i, key := range p.Keys() {
		if !settingName.MatchString(key) { // and it may be the rest of a password
			return nil, fmt.Errorf("setting number %d has no name; write each on a line of its own as key=value, and start comments with #", i+1)
		}
		if value := trailingNote.ReplaceAllString(" "+strings.TrimSpace(values[key]), ""); value != " "+strings.TrimSpace(values[key]) {
			values[key] = value
			s.note(key, "has a # note after its value, which was left out; Java reads it as part of the value")
		}
	}
	return values, nil
}

func (s *settings) note(key, text string) { s.notes = append(s.notes, Note{s.file, key, text}) }

// leave notes that a setting was not carried over.
func (s *settings) leave(key, why string) {
	delete(s.values, key)
	s.note(key, "was not carried over: "+why)
}

// take returns the first of the keys that has a value, and removes them all.
func (s *settings) take(keys ...string) (value string) {
	for _, key := range slices.Backward(keys) {
		if s.values[key] != "" {
			value = s.values[key]
		}
		delete(s.values, key)
	}
	if strings.Contains(variable.ReplaceAllString(value, ""), "${file:") {
		s.note(keys[0], "comes from a config provider; put its value in the result")
	}
	return value
}

func (s *settings) fail(key, problem string) {
	if s.err == nil {
		s.err = errors.New(key + " " + problem)
	}
}

// need takes a setting without which there is no result.
func (s *settings) need(keys ...string) string {
	value := s.take(keys...)
	if value == "" {
		s.fail(keys[0], "is missing; add it")
	}
	return value
}

func (s *settings) flag(key string, otherwise bool) bool {
	value := strings.ToLower(s.take(key))
	if value != "" && value != "true" && value != "false" {
		s.fail(key, "is neither true nor false; write one of them, without quotes or a note")
	}
	return value == "true" || value == "" && otherwise
}

func (s *settings) number(key string) int {
	value := s.take(key)
	n, err := strconv.Atoi(value)
	if err != nil && value != "" {
		s.fail(key, "is not a whole number; write digits only")
	}
	return max(n, 0)
}

// choice takes a setting whose value is among those given, and leaves any other.
func (s *settings) choice(key string, known ...string) string {
	value := strings.ToLower(s.take(key))
	if value != "" && !slices.Contains(known, value) {
		s.leave(key, "binwake knows only "+strings.Join(known, ", "))
		return ""
	}
	return value
}

func split(text, separator string) (list []string) {
	for item := range strings.SplitSeq(text, separator) {
		if item = strings.TrimSpace(item); item != "" {
			list = append(list, item)
		}
	}
	return list
}

func (s *settings) list(keys ...string) []string { return split(s.take(keys...), ",") }

func (s *settings) keys() []string { return slices.Sorted(maps.Keys(s.values)) }

// needless matches the settings of machinery that binwake has no counterpart of, and needs none.
var needless = regexp.MustCompile(`^(tasks\.max|database\.server\.id|(database|schema)\.history\..*|offset\..*|replica_server_id|gtid_mode|log_level|` +
	`snapshot\.locking\.mode|database\.allowPublicKeyRetrieval|quote\.identifiers|canal\.instance\.(tsdb\..*|mysql\.slaveId|gtidon|connectionCharset))$`)

// finish returns the notes, with one for each setting that nothing took.
func (s *settings) finish() []Note {
	for _, key := range s.keys() {
		if needless.MatchString(key) {
			s.leave(key, "binwake does not need it")
		} else if s.values[key] != "" {
			s.leave(key, "binwake has no such setting")
		}
	}
	return s.notes
}

func (s *settings) isSink() bool {
	return strings.HasSuffix(s.values["connector.class"], "SinkConnector")
}

// converter tells the tool by its settings.
func (s *settings) converter() (func(*document, *settings) error, error) {
	has := func(prefixes ...string) bool {
		return slices.ContainsFunc(s.keys(), func(key string) bool {
			return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		})
	}
	switch class := s.values["connector.class"]; {
	case strings.HasSuffix(class, "MySqlConnector"), strings.HasSuffix(class, "MariaDbConnector"):
		return (*document).debeziumSource, nil
	case strings.HasSuffix(class, "JdbcSinkConnector"):
		return (*document).jdbcSink, nil
	case strings.HasSuffix(strings.ToLower(class), "searchsinkconnector"):
		return (*document).searchSink, nil
	case class != "":
		return nil, errors.New("connector.class is not Debezium's MySQL source, or a JDBC or Elasticsearch sink; import only those")
	case has("canal."):
		return (*document).canal, nil
	case has("host", "user", "producer", "replication_host", "config"):
		return (*document).maxwell, nil
	}
	return nil, errors.New("it has no connector.class, canal.* setting or Maxwell option; give a connector's JSON or properties, Maxwell's config.properties or command line, or Canal's instance.properties")
}
