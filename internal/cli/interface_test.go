package cli

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/binwake/binwake/internal/config/importer"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/local"
	"github.com/binwake/binwake/tests/golden"
)

// Scripts rest on what these two files list. A line that goes or changes needs an upgrade step in CHANGELOG.md.

func TestCommandsAndFlagsKeepTheirNames(t *testing.T) {
	var lines []string
	var list func(node *kong.Node)
	list = func(node *kong.Node) {
		command := strings.TrimSpace("binwake " + node.Path())
		usage := command
		for _, argument := range node.Positional {
			usage += " " + argument.Summary()
		}
		lines = append(lines, usage)
		for _, flag := range node.Flags {
			lines = append(lines, command+" "+describeFlag(flag))
		}
		for _, child := range node.Children {
			list(child)
		}
	}
	list(kong.Must(&commands{}).Model.Node)
	slices.Sort(lines)
	golden.Check(t, "commands.txt", []byte(strings.Join(lines, "\n")+"\n"))
}

func describeFlag(flag *kong.Flag) string {
	text := "--" + flag.Name
	if !flag.IsBool() {
		text += "=VALUE"
	}
	if flag.Short != 0 {
		text += fmt.Sprintf(" short:%c", flag.Short)
	}
	if flag.Default != "" {
		text += " default:" + flag.Default
	}
	for _, variable := range flag.Envs {
		text += " env:" + variable
	}
	return text
}

func TestJSONResultsKeepTheirFields(t *testing.T) {
	var out bytes.Buffer
	for _, command := range []struct {
		name   string
		result reflect.Type
	}{
		{"accept", resultOf(control.AcceptCall)},
		{"dlq discard", resultOf(control.DiscardDeadLettersCall)},
		{"dlq list", reflect.TypeFor[[]control.DeadLetter]()},
		{"dlq retry", resultOf(control.RetryDeadLettersCall)},
		{"doctor", resultOf(control.DoctorCall)},
		{"forget", resultOf(control.ForgetCall)},
		{"import", reflect.TypeFor[importer.Result]()},
		{"init", reflect.TypeFor[initResult]()},
		{"new sink", reflect.TypeFor[newResult]()},
		{"pause", reflect.TypeFor[control.Pause]()},
		{"reload", reflect.TypeFor[local.Plan]()},
		{"replay", resultOf(control.PlanReplayCall)},
		{"resync", resultOf(control.ResyncCall)},
		{"resync --cancel", resultOf(control.CancelResyncCall)},
		{"resync --dry-run", resultOf(control.PreviewCall)},
		{"resync PATTERN", reflect.TypeFor[tableResults[control.ResyncProgress]]()},
		{"retire", resultOf(control.RetireCall)},
		{"status", resultOf(control.StatusCall)},
		{"tail", reflect.TypeFor[tailedRecord]()},
		{"topics", resultOf(control.TopicsCall)},
		{"topics reassign", resultOf(control.ReassignCall)},
		{"verify", reflect.TypeFor[verifyResult]()},
	} {
		listFields(&out, command.name+": ", command.result)
	}
	lines := slices.Sorted(strings.Lines(out.String()))
	golden.Check(t, "json.txt", []byte(strings.Join(lines, "")))
}

func resultOf[A, R any](control.Call[A, R]) reflect.Type { return reflect.TypeFor[R]() }

// listFields writes the path and the JSON type of every value within a type.
func listFields(out io.Writer, path string, t reflect.Type) {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		listFields(out, path, t.Elem())
	case kind == reflect.String, t.Implements(reflect.TypeFor[encoding.TextMarshaler]()), t == reflect.TypeFor[[]byte]():
		fmt.Fprintln(out, path, "string")
	case t.Implements(reflect.TypeFor[json.Marshaler]()):
		fmt.Fprintln(out, path, "any")
	case kind == reflect.Slice:
		listFields(out, path+"[]", t.Elem())
	case kind == reflect.Map:
		listFields(out, path+".*", t.Elem())
	case kind == reflect.Struct:
		listMembers(out, path, t)
	case kind == reflect.Bool:
		fmt.Fprintln(out, path, "boolean")
	default:
		fmt.Fprintln(out, path, "number")
	}
}

func listMembers(out io.Writer, path string, t reflect.Type) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			listFields(out, path, field.Type)
		case !field.IsExported() || name == "-":
		case name == "":
			listFields(out, path+"."+field.Name, field.Type)
		default:
			listFields(out, path+"."+name, field.Type)
		}
	}
}
