package config

import (
	"reflect"
	"slices"
	"strings"
)

// Deploy is how the pipeline runs on AWS.
type Deploy struct {
	Cluster string `yaml:"cluster"`
	Polling string `yaml:"polling"`
	// MaxPollers bounds each mapping under provisioned polling.
	MaxPollers int `yaml:"max_pollers"`
	// Memory is each sink function's.
	Memory Size `yaml:"memory"`
}

// Values of Deploy.Cluster and Deploy.Polling.
const (
	ClusterMSK         = "msk"
	ClusterSelfManaged = "self_managed"
	PollOnDemand       = "on_demand"
	PollProvisioned    = "provisioned"
)

func (d *Deploy) complete(check *checker, c *Config) {
	c.Kafka.KafkaSecurity.complete(check)
	check.choice("deploy.cluster", &d.Cluster, ClusterMSK, ClusterSelfManaged)
	check.choice("deploy.polling", &d.Polling, PollOnDemand, PollProvisioned)
	if !check.has("deploy.max_pollers") {
		d.MaxPollers = 2
	}
	if !check.has("deploy.memory") {
		d.Memory = 512 << 20
	}
	check.that(d.MaxPollers >= 1 && d.MaxPollers <= 2000, "deploy.max_pollers", "is out of range; use 1 to 2000")
	check.that(d.Memory >= 128<<20 && d.Memory <= 10<<30, "deploy.memory", "is out of range; use 128m to 10g")
	if scheme, rest, isURL := strings.Cut(c.LargeRecords.Location, "://"); isURL {
		check.that(scheme == "s3" && rest != "" && rest[0] != '/', "large_records.location", "is neither a folder nor in S3; write it as s3://bucket/prefix")
	}
}

// KafkaSecurity is how clients prove who they are to the brokers.
type KafkaSecurity struct {
	Auth string `yaml:"auth"`
	// TLS is on unless there is no authentication and no CA.
	TLS      bool   `yaml:"tls"`
	CAFile   string `yaml:"ca_file"`
	Username string `yaml:"username"`
	Password Secret `yaml:"password"`
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
	// Secret and CASecret stand in for the above. They are in Secrets Manager, in the form that Lambda's pollers read.
	Secret   string `yaml:"secret"`
	CASecret string `yaml:"ca_secret"`
}

// Values of KafkaSecurity.Auth.
const (
	AuthNone        = "none"
	AuthIAM         = "iam"
	AuthSCRAM512    = "scram-sha-512"
	AuthSCRAM256    = "scram-sha-256"
	AuthCertificate = "certificate"
)

func (k *KafkaSecurity) complete(check *checker) {
	check.choice("kafka.auth", &k.Auth, AuthNone, AuthIAM, AuthSCRAM512, AuthSCRAM256, AuthCertificate)
	needsTLS := k.Auth == AuthIAM || k.Auth == AuthCertificate || k.CAFile+k.CASecret != ""
	if !check.has("kafka.tls") {
		k.TLS = needsTLS || k.Auth != AuthNone
	}
	check.that(k.TLS || !needsTLS, "kafka.tls", "is off, but a CA or this kind of auth needs it; remove the setting")
	login, pair := k.Username != "" || k.Password != "", k.CertFile+k.KeyFile != ""
	switch k.Auth {
	case AuthSCRAM512, AuthSCRAM256:
		check.that(k.Secret != "" && !login || k.Secret == "" && k.Username != "" && k.Password != "", "kafka.auth", "needs a login; set either username and password, or secret")
	case AuthCertificate:
		check.that(k.Secret != "" && !pair || k.Secret == "" && k.CertFile != "" && k.KeyFile != "", "kafka.auth", "needs a certificate; set either cert_file and key_file, or secret")
	default:
		check.that(!login && !pair && k.Secret == "", "kafka.auth", "does not use the credentials beside it; remove them, or set it to scram-sha-512, scram-sha-256 or certificate")
	}
	check.files(&k.CAFile, &k.CertFile, &k.KeyFile)
}

// files resolves the paths that are set.
func (c *checker) files(paths ...*string) {
	for _, path := range paths {
		if *path != "" {
			*path = c.path(*path, "")
		}
	}
}

// IsSecret reports whether the setting under a path of keys is a Secret.
func IsSecret(path ...string) bool {
	t := reflect.TypeFor[Config]()
	for _, key := range path {
		if t.Kind() == reflect.Map {
			t = t.Elem()
		} else if t = fieldsOf(t)[key]; t == nil {
			return false
		}
		for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
			t = t.Elem()
		}
	}
	return t == reflect.TypeFor[Secret]()
}

// Pin expands a setting's variables now, and returns text that gives that value wherever it is read.
func Pin(text string) string {
	return variable.ReplaceAllString(new(checker).expand(text, ""), "$$$0")
}

// HasVariable reports whether a setting takes some of its value from the environment, and has no default written in it.
func HasVariable(text string) bool {
	found := variable.FindAllStringSubmatch(text, -1)
	return len(found) > 0 && !slices.ContainsFunc(found, func(match []string) bool { return match[0][1] == '$' || len(match[2]) > len(":-") })
}
