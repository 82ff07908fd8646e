// Package template writes the SAM template that deploys a configuration.
//
// The template holds no secret, gives each program only its own settings and each role only what its
// program calls, and creates a topic before its mapping. The same input gives the same bytes.
// A user's text stays text in it. What would pass one of AWS's limits is refused, with the way out.
package template

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/binwake/binwake/internal/aws/iam"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka"
)

//go:embed template.yaml.tmpl
var layout string

// Options says what a template deploys.
type Options struct {
	Config *config.Config
	// Text is the file that Config was read from.
	Text   []byte
	Tables []Table
	// Only limits the tables that get functions. It is empty for all.
	Only config.Patterns
	// SinksOnly leaves out capture and the control function, which another stack has.
	SinksOnly bool
	Code      Code
}

// Table is a captured table.
type Table struct {
	change.Name
	// Topic is empty unless capture has named it already.
	Topic string `json:"topic"`
	// Native is the topic that sinks read, where Topic is in another tool's format.
	Native string `json:"native,omitempty"`
	// Views lists the sinks for which capture is known to publish topics of their own.
	Views []string `json:"views,omitempty"`
}

// SinkTopic is the topic that the table's functions read, unless their sink has a view.
func (t Table) SinkTopic() string { return cmp.Or(t.Native, t.Topic) }

// stack is what the layout prints.
type stack struct {
	*config.Config
	SinksOnly bool
	Names     kafka.Names
	Auth      string
	// Capture and Control are nil in a stack that lacks them.
	Capture, Control *program
	// Programs is all of the programs, and Secrets the parameters that name their secrets.
	Programs []*program
	Secrets  []parameter
	Bucket   string // for Fn::Sub, as is Prefix
	Prefix   string
	Captured []Table
	Topics   []Table
	Routes   []route
	Roles    []*role
	// keptViews holds the sinks for which the stack's capture publishes topics of their own.
	keptViews map[string]bool
}

type parameter struct{ Name, Description, Default string }

func newStack(o Options) *stack {
	return &stack{Config: o.Config, SinksOnly: o.SinksOnly, Names: kafka.NamesOf(o.Config)}
}

// Generate returns the template. Its errors are *config.Error.
func Generate(o Options) ([]byte, error) {
	s := newStack(o)
	root, err := config.Document("the configuration", o.Text)
	if err != nil {
		return nil, err
	}
	file := settings{root}
	s.Auth = s.Kafka.Auth
	if s.MSK() && file.clone().section("kafka").find("auth") < 0 {
		s.Auth = config.AuthIAM
	}
	s.Bucket = ownBucket
	if place, ok := strings.CutPrefix(s.LargeRecords.Location, "s3://"); ok {
		s.Bucket, s.Prefix, _ = strings.Cut(iam.Literal(place), "/")
	}
	s.addRoutes(o)
	if err := s.check(); err != nil {
		return nil, err
	}
	s.addFunctions()
	if err := s.addPrograms(file); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	functions := template.FuncMap{
		"quote": strconv.Quote, "indent": indent, "sub": sub, "join": strings.Join, "seconds": seconds,
		"folder": o.Code.folder, "build": o.Code.build,
	}
	if err := template.Must(template.New("").Funcs(functions).Parse(layout)).Execute(&out, s); err != nil {
		return nil, err
	}
	if bytes.Contains(out.Bytes(), []byte("{{resolve:")) {
		return nil, refuse("a name or setting holds {{resolve:, which CloudFormation would replace; leave it out")
	}
	if err := s.checkLimits(out.Bytes()); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

func refuse(format string, args ...any) error {
	return &config.Error{Message: fmt.Sprintf(format, args...)}
}

// MSK, Provisioned and the rest are for the layout.
func (s *stack) MSK() bool         { return s.Deploy.Cluster == config.ClusterMSK }
func (s *stack) Provisioned() bool { return s.Deploy.Polling == config.PollProvisioned }
func (s *stack) MemoryMiB() int64  { return int64(s.Deploy.Memory) >> 20 }
func (s *stack) HasCapture() bool  { return !s.SinksOnly && hasSource(s.Config) }
func (s *stack) OwnBucket() bool   { return s.Bucket == ownBucket }

// HasSource says that status can judge the pipeline. Without a source, each function has alarms of its own.
func (s *stack) HasSource() bool { return hasSource(s.Config) }

// HasDatabases says that a program may connect to RDS, so that the stack has a place for its authorities.
func (s *stack) HasDatabases() bool {
	return slices.ContainsFunc(s.Programs, func(p *program) bool { return p.Databases })
}

// LargeRecordDays outlasts the records that point into the bucket. It is 0 if a topic keeps them for ever.
func (s *stack) LargeRecordDays() int64 {
	all := []config.TopicSettings{s.Kafka.TopicSettings}
	for _, t := range s.Tables {
		all = append(all, t.Topic)
	}
	var longest config.Duration
	for _, topic := range all {
		if topic.CleanupPolicy == "compact" {
			return 0
		}
		longest = max(longest, topic.Retention)
	}
	return 2*int64(time.Duration(longest)/(24*time.Hour)) + 2
}

// HealthURL is empty if capture serves no HTTP.
func (s *stack) HealthURL() string {
	_, port, err := net.SplitHostPort(cmp.Or(s.HTTP.Address, config.DefaultHTTPAddress))
	if err != nil || port == "0" {
		return ""
	}
	return "http://127.0.0.1:" + port + "/healthz"
}

// AccessType is Lambda's name for the kind of credentials in a Kafka secret, if there are any.
func (s *stack) AccessType() string {
	return map[string]string{
		config.AuthPlain:       "BASIC_AUTH",
		config.AuthSCRAM512:    "SASL_SCRAM_512_AUTH",
		config.AuthSCRAM256:    "SASL_SCRAM_256_AUTH",
		config.AuthCertificate: "CLIENT_CERTIFICATE_TLS_AUTH",
	}[s.Auth]
}

// PrivateCA says that the brokers' certificates are signed by the authority in KafkaCASecret.
func (s *stack) PrivateCA() bool { return !s.MSK() && s.Kafka.CAFile+s.Kafka.CASecret != "" }

func seconds(d config.Duration) int64 { return int64(time.Duration(d) / time.Second) }

func indent(depth int, text string) string {
	margin := strings.Repeat(" ", depth)
	return margin + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+margin)
}

// sub is the YAML for a value that may refer to parameters.
func sub(text string) string {
	if strings.Contains(text, "${") {
		return "!Sub " + strconv.Quote(text)
	}
	return strconv.Quote(text)
}
