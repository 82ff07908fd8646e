package rig

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/tests/compare"
	"github.com/binwake/binwake/tests/server"
)

// Options says how a Pipeline differs from the usual one: one database, from the shared source to
// the shared target, through one partition, under `follow`.
type Options struct {
	Source, Target *server.MySQL
	// SourceURL names a source of another engine. The pipeline then has no Source, and no From.
	SourceURL string
	// Kafka is nil for the embedded broker, or for the shared Kafka where Docker provides one.
	Kafka *server.Kafka
	// Embedded insists on the embedded broker.
	Embedded   bool
	Partitions int
	// Tables replaces the list of captured tables, and Evolution the sink's schema_evolution.
	Tables, Evolution string
	// These add lines of YAML to the source, kafka, the sink "copy", and the top level. {db} is the database.
	SourceYAML, KafkaYAML, SinkYAML, YAML string
	// Sinks replaces the sink "copy" with these lines of YAML.
	Sinks string
}

// Pipeline is a configuration, and the `binwake run` that runs it.
type Pipeline struct {
	Options
	// Name is the pipeline's and its database's.
	Name string
	// From is that database on the source, created empty; To is the same on the target, not created.
	From, To *DB
	Dir      string
	Process  *server.Process

	t testing.TB
}

// New writes a pipeline's configuration. It does not start it.
func New(t testing.TB, options Options) *Pipeline {
	t.Helper()
	p := &Pipeline{Options: options, Name: Unique("t"), Dir: t.TempDir(), t: t}
	if p.Source == nil && p.SourceURL == "" {
		p.Source = Source(t)
	}
	if p.Target == nil && p.Sinks == "" {
		p.Target = Target(t)
	}
	if p.Kafka == nil && !p.Embedded && server.DockerAnswers() {
		p.Kafka = Kafka(t)
	}
	if p.Source != nil {
		p.From = Use(t, p.Source, p.Name).Create()
	}
	if p.Target != nil {
		p.To = Use(t, p.Target, p.Name)
	}
	p.Process = p.Program("scripts/binwake", "run")
	p.Configure()
	t.Cleanup(func() {
		if t.Failed() && p.Source != nil && p.Source.DB.Ping() != nil {
			t.Logf("the source is down:\n%s", p.Source.Output())
		}
		if t.Failed() && p.Process.Running() {
			t.Logf("status:\n%.3000s\ndead letters:\n%.2000s", inStep.ReplaceAllString(p.Try("status").Stdout, ""), p.Try("dlq", "list").Stdout)
		}
	})
	return p
}

// FromText is a pipeline with a configuration of the test's own, and so without a From or a To.
func FromText(t testing.TB, configuration string) *Pipeline {
	t.Helper()
	p := &Pipeline{Dir: t.TempDir(), t: t}
	p.Process = p.Program("scripts/binwake", "run")
	Must(t, os.WriteFile(p.ConfigFile(), []byte(configuration), 0o600))
	return p
}

// inStep matches the lines of a status that would crowd out what is wrong.
var inStep = regexp.MustCompile(`.* in step .*\n`)

// Program prepares one of the project's programs to run on the pipeline's configuration. The test
// fails if it reports a data race or shows the password, and shows its output if it fails.
func (p *Pipeline) Program(program string, args ...string) *server.Process {
	process := &server.Process{
		Dir: p.t.TempDir(), Env: []string{"TZ=America/St_Johns"},
		Argv: append(append([]string{Build(p.t, program)}, args...), "--config", p.ConfigFile()),
	}
	p.t.Cleanup(func() {
		Must(p.t, process.Kill(context.Background()))
		output, _ := os.ReadFile(process.LogFile())
		for _, bad := range []string{"DATA RACE", "panic:", "capture-secret"} {
			if at := bytes.Index(output, []byte(bad)); at >= 0 {
				p.t.Errorf("%s printed:\n%.4000s", program, output[at:])
			}
		}
		if p.t.Failed() && len(output) > 0 {
			p.t.Logf("the end of %s's output:\n%s", program, process.Output())
		}
	})
	return process
}

// ConfigFile is the path of the configuration.
func (p *Pipeline) ConfigFile() string { return filepath.Join(p.Dir, "binwake.yaml") }

var setsHTTP = regexp.MustCompile(`(?m)^http:`)

// Configure writes the configuration from the pipeline's Options.
func (p *Pipeline) Configure() {
	indent := func(depth int, lines string) string {
		return strings.ReplaceAll("\n"+lines, "\n", "\n"+strings.Repeat("  ", depth))
	}
	brokers, sinks, source := "", p.Sinks, p.SourceURL
	if p.Source != nil {
		source = p.Source.URL(CaptureLogin)
	}
	if p.Kafka != nil {
		brokers = p.Kafka.Address
	}
	if sinks == "" {
		sinks = "copy:" + indent(1, "type: mysql\nurl: "+p.Target.URL("root")+"\nschema_evolution: "+cmp.Or(p.Evolution, "follow")+"\n"+p.SinkYAML)
	}
	text := fmt.Sprintf("name: %s\nsource:%s\nkafka:%s\nsinks:%s\n%s\n", p.Name,
		indent(1, "url: "+source+"\ntables: "+cmp.Or(p.Tables, `["{db}.*"]`)+"\n"+p.SourceYAML),
		indent(1, fmt.Sprintf("brokers: [%s]\npartitions: %d\n%s", brokers, max(1, p.Partitions), p.KafkaYAML)),
		indent(1, sinks), p.YAML)
	if !setsHTTP.MatchString(p.YAML) {
		text += "http: {address: \"127.0.0.1:0\"}\n" // pipelines run side by side
	}
	Must(p.t, os.WriteFile(p.ConfigFile(), []byte(strings.ReplaceAll(text, "{db}", p.Name)), 0o600))
}

// UseBinary makes another build of binwake the one that runs commands, and `binwake run` from its next start.
func (p *Pipeline) UseBinary(path string) { p.Process.Argv[0] = path }

// Launch starts `binwake run`, and does not wait for it.
func (p *Pipeline) Launch() {
	p.t.Helper()
	Must(p.t, p.Process.Start(p.t.Context()))
}

// following is logged as capture starts, or else the sinks of a pipeline without a source.
var following = regexp.MustCompile("capture is following the |the sinks are following their topics")

func (p *Pipeline) starts() int { return len(following.FindAllStringIndex(p.Log(), -1)) }

// Start starts `binwake run`, and waits until it follows the source's log.
func (p *Pipeline) Start() *Pipeline {
	p.t.Helper()
	before := p.starts()
	p.Launch()
	p.Eventually(func() string {
		if p.starts() == before {
			return "capture has not started"
		}
		return ""
	})
	return p
}

// Stop sends SIGTERM, and fails the test unless that ends `binwake run` cleanly within 10 seconds.
func (p *Pipeline) Stop() {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), 10*time.Second)
	defer cancel()
	Must(p.t, p.Process.End(ctx, syscall.SIGTERM))
	if code := p.Process.ExitCode(); code != 0 {
		p.t.Fatalf("binwake run ended with %d on SIGTERM", code)
	}
}

// Kill sends SIGKILL.
func (p *Pipeline) Kill() {
	p.t.Helper()
	Must(p.t, p.Process.Kill(p.t.Context()))
}

// AwaitExit waits for `binwake run` to end by itself, and returns its exit code.
func (p *Pipeline) AwaitExit() int {
	p.t.Helper()
	Eventually(p.t, func() string {
		if p.Process.Running() {
			return "binwake run is still running"
		}
		return ""
	})
	return p.Process.ExitCode()
}

// Log is everything that `binwake run` has printed, in all of its runs.
func (p *Pipeline) Log() string {
	output, _ := os.ReadFile(p.Process.LogFile())
	return string(output)
}

// Eventually is the package's Eventually, which gives up if `binwake run` has failed.
func (p *Pipeline) Eventually(check func() string) {
	p.t.Helper()
	Eventually(p.t, func() string {
		p.t.Helper()
		problem := check()
		if problem != "" && p.Log() != "" && !p.Process.Running() && p.Process.ExitCode() > 0 {
			p.t.Fatalf("binwake run has ended, and %s", problem)
		}
		return problem
	})
}

// AwaitLog waits until `binwake run` has printed some text.
func (p *Pipeline) AwaitLog(text string) {
	p.t.Helper()
	p.Eventually(func() string {
		if !strings.Contains(p.Log(), text) {
			return fmt.Sprintf("the log lacks %q", text)
		}
		return ""
	})
}

// Result is how a command ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Try runs a command on the pipeline. {db} in an argument is its database.
func (p *Pipeline) Try(args ...string) Result {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience) // the test's own has ended by its cleanup
	defer cancel()
	argv := []string{"--config", p.ConfigFile()}
	for _, arg := range args {
		argv = append(argv, strings.ReplaceAll(arg, "{db}", p.Name))
	}
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(ctx, p.Process.Argv[0], argv...)
	// The race detector would otherwise wait a second at every exit.
	command.Stdout, command.Stderr, command.Env = &stdout, &stderr, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	if err := command.Run(); command.ProcessState == nil || ctx.Err() != nil {
		p.t.Fatalf("binwake %s: %v\n%s", args, err, stderr.String())
	}
	return Result{command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Run runs a command that must succeed, and returns its output.
func (p *Pipeline) Run(args ...string) string {
	p.t.Helper()
	result := p.Try(args...)
	if result.Code != 0 {
		p.t.Fatalf("binwake %s ended with %d:\n%s%s", args, result.Code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// Status runs `binwake status`, and checks that its exit code agrees with what it says.
func (p *Pipeline) Status() (status control.Status) {
	p.t.Helper()
	result := p.Try("status", "--json")
	if json.Unmarshal([]byte(result.Stdout), &status) != nil || (result.Code == 0) != status.Healthy {
		p.t.Fatalf("binwake status ended with %d:\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
	return status
}

// AwaitProblem waits until `binwake status` exits with 1 and prints each of the texts.
func (p *Pipeline) AwaitProblem(texts ...string) {
	p.t.Helper()
	p.Eventually(func() string {
		result := p.Try("status")
		for _, text := range texts {
			if result.Code != 1 || !strings.Contains(result.Stdout+result.Stderr, strings.ReplaceAll(text, "{db}", p.Name)) {
				return fmt.Sprintf("status lacks %q, or its exit code %d is not 1:\n%s%s", text, result.Code, result.Stdout, result.Stderr)
			}
		}
		return ""
	})
}

// AwaitHealthy waits until `binwake status` has nothing to report, and every table is in step.
func (p *Pipeline) AwaitHealthy() (status control.Status) {
	p.t.Helper()
	p.Eventually(func() string {
		status = p.Status()
		settled := status.Healthy
		for _, table := range status.Tables {
			settled = settled && table.PendingReads == 0
			for _, sink := range table.Sinks {
				settled = settled && sink.State == control.InStep
			}
		}
		if !settled {
			return "status is:\n" + p.Try("status").Stdout
		}
		return ""
	})
	return status
}

// Difference is the first way in which a database differs between the source and the target.
// Between different servers, only rows are compared.
func (p *Pipeline) Difference(database string) string {
	return compare.Databases(p.t.Context(), p.Source.DB, p.Target.DB, database, compare.Options{RowsOnly: p.Source.Version != p.Target.Version})
}

// AwaitEqual waits until the target's database equals the source's, and status agrees.
func (p *Pipeline) AwaitEqual() control.Status {
	p.t.Helper()
	p.Eventually(func() string { return p.Difference(p.Name) })
	status := p.AwaitHealthy()
	// A resync that was still due might have spoiled it.
	p.Eventually(func() string { return p.Difference(p.Name) })
	return status
}
