package template

import (
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/binwake/binwake/internal/config"
)

// The template's parameters that name a secret. Each sink has one too.
const (
	sourceSecret    = "SourceSecret"
	kafkaSecret     = "KafkaSecret"
	kafkaCASecret   = "KafkaCASecret"
	variablesSecret = "VariablesSecret"
)

const (
	ownBucket = "${LargeRecordsBucket}"
	// maxConfig leaves room in a function's 4 KB of environment for the brokers and the other variables.
	maxConfig = 3200
	arnLength = 110
)

// deployConfig turns the user's file into the one that is deployed, with parameters in place of
// addresses and credentials. It edits the YAML, so that it need not know every setting.
func (s *stack) deployConfig(text []byte) error {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return err
	}
	root := settings{flatten(document.Content[0])}
	root.remove("data_dir")
	var late []func() // parameters go in after the user's text is made literal
	set := func(in settings, key, value string) {
		in.remove(key)
		late = append(late, func() { in.set(key, value) })
	}
	useSecret := func(in settings, key string, p parameter) {
		if !strings.HasPrefix(p.Default, "arn:") {
			p.Default = ""
		}
		s.Secrets = append(s.Secrets, p)
		set(in, key, "${"+p.Name+"}")
	}
	useLogin := func(in settings, name, whose string, database config.Database) {
		if in.remove("ca_file"); database.Secret == "" {
			in.remove("url")
		}
		useSecret(in, "secret", parameter{name, "The ARN of the secret with " + whose + " login.", database.Secret})
	}

	if hasSource(s.Config) {
		useLogin(root.section("source"), sourceSecret, "the source's", s.Source.Database)
	}
	for _, name := range s.SinkNames() {
		for _, secret := range s.secretsOf(s.Sinks[name]) {
			useLogin(root.section("sinks").section(name), secret, "sink "+name+"'s", s.Sinks[name].Database)
		}
	}
	brokers := root.section("kafka")
	if s.Auth = s.Kafka.Auth; s.MSK() && brokers.find("auth") < 0 {
		s.Auth = config.AuthIAM
		set(brokers, "auth", s.Auth)
	}
	brokers.remove("username", "password", "cert_file", "key_file", "ca_file", "ca_secret")
	set(brokers, "brokers", brokerList)
	if s.AccessType() != "" {
		useSecret(brokers, "secret", parameter{kafkaSecret, "The ARN of the secret with Kafka's credentials.", s.Kafka.Secret})
	}
	if s.PrivateCA() {
		useSecret(brokers, "ca_secret", parameter{kafkaCASecret, "The ARN of the secret whose certificate signed the brokers'.", s.Kafka.CASecret})
	}
	if place, ok := strings.CutPrefix(s.LargeRecords.Location, "s3://"); ok {
		s.Bucket, s.Prefix, _ = strings.Cut(literal(place), "/")
	} else {
		s.Bucket = ownBucket
		set(root.section("large_records"), "location", "s3://"+ownBucket)
	}

	if err := s.pin(root.Node, nil); err != nil {
		return err
	}
	for _, step := range late {
		step()
	}
	if s.Variables {
		s.Secrets = append(s.Secrets, parameter{Name: variablesSecret, Description: "The ARN of the secret whose keys are the configuration's secret variables."})
	}
	return s.encode(root.Node)
}

// brokerList stands for a list whose entries Fn::Sub fills in.
const brokerList = "KafkaBrokers, as a list"

func (s *stack) encode(root *yaml.Node) error {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(root); err != nil {
		return err
	}
	s.Text = strings.Replace(out.String(), "brokers: "+brokerList, "brokers: [${KafkaBrokers}]", 1)
	if size := len(s.Text) + arnLength*len(s.Secrets); size > maxConfig {
		return refuse("the configuration takes about %d bytes, and a function's environment has room for %d; "+
			`write tables as patterns such as "shop.*", or divide it into pipelines with names of their own`, size, maxConfig)
	}
	return nil
}

// secretsOf lists the parameter with a sink's secret, if it has one.
func (s *stack) secretsOf(sink *config.Sink) []string {
	if !kinds[sink.Type].login && sink.Secret == "" {
		return nil
	}
	id := logicalID(sink.Name)
	if slices.ContainsFunc(s.SinkNames(), func(other string) bool { return other != sink.Name && logicalID(other) == id }) {
		id += digest(sink.Name)
	}
	return []string{id + "SinkSecret"}
}

// pin fixes each value, except that a secret one has to be a variable, which is filled in on AWS.
func (s *stack) pin(node *yaml.Node, path []string) error {
	for i, inner := range node.Content {
		at := path
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			inner.Value = literal(inner.Value)
			continue
		} else if node.Kind == yaml.MappingNode {
			at = append(slices.Clip(path), node.Content[i-1].Value)
		}
		if err := s.pin(inner, at); err != nil {
			return err
		}
	}
	switch {
	case node.Kind != yaml.ScalarNode || node.Tag == "!!null":
		return nil
	case !config.IsSecret(path...) || path[len(path)-1] == "url" && isAddress(config.Pin(node.Value)):
		node.Value = config.Pin(node.Value)
	case config.HasVariable(node.Value) && (path[len(path)-1] != "url" || !hasLiteralPassword(node.Value)):
		s.Variables = true
	default:
		return refuse("%s is secret, and would be in the template; write it as ${NAME} with no default, and it is read from the secret in %s",
			strings.Join(path, "."), variablesSecret)
	}
	node.Value = literal(node.Value)
	return nil
}

// isAddress reports whether a URL has nothing in it that could be a credential.
func isAddress(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.User == nil && u.RawQuery == ""
}

func hasLiteralPassword(text string) bool {
	at := strings.LastIndex(text, "@")
	return at > 0 && text[at-1] != '}'
}
