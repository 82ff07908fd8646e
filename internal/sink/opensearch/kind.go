package opensearch

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/binwake/binwake/internal/aws/iam"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/budget"
)

// Kind is the sink of type opensearch.
var Kind = sink.Kind{
	Type: "opensearch",
	New:  func() sink.Settings { return new(Settings) },
	Can:  config.Abilities{Evolve: true, OwnRows: true, PlainTopics: config.AsDocuments, Match: change.MatchCase},
}

// ElasticsearchKind is the sink of type elasticsearch. The sink finds out by itself what its server lacks.
var ElasticsearchKind = sink.Kind{Type: "elasticsearch", New: Kind.New, Can: Kind.Can}

// Settings is the keys that only these types of sink have.
type Settings struct {
	config.Server `yaml:",inline"`
	// Index is the template of an index's name.
	Index string `yaml:"index"`
	Auth  string `yaml:"auth"`
	// APIKey is in the encoded form that Elasticsearch returns.
	APIKey config.Secret `yaml:"api_key"`
	// Routing is the column whose value chooses a document's shard.
	Routing string `yaml:"routing"`
	// Pipeline is the ingest pipeline that each document goes through.
	Pipeline string `yaml:"pipeline"`
}

// Values of Settings.Auth.
const (
	authBasic  = "basic"
	authSigV4  = "sigv4"
	authAPIKey = "api_key"
)

// Complete implements sink.Settings.
func (s *Settings) Complete(check *config.Checker) {
	u := check.URL("url", string(s.URL), "https://user:password@host:9200", "http", "https")
	if s.APIKey != "" {
		s.Auth = cmp.Or(s.Auth, authAPIKey)
	}
	check.Choice("auth", &s.Auth, authBasic, authSigV4, authAPIKey)
	hasLogin := u.User != nil || s.Secret != ""
	check.That(s.APIKey == "" || s.Auth == authAPIKey && !hasLogin, "api_key",
		"is set, and the sink has another way to log in too; remove one of them")
	check.That(s.Auth != authAPIKey || s.APIKey != "" || hasLogin, "auth",
		"is api_key, and the sink has none; set api_key or secret")
	check.That(s.Auth != authSigV4 || !hasLogin, "auth", "is sigv4, and the sink has a login too; remove one of them")
	s.CompleteLogin(check, u, "https")
	if check.Has("topics") {
		s.Index = cmp.Or(s.Index, "{table}")
	}
	s.Index = cmp.Or(s.Index, "{database}.{table}")
	check.Template("index", s.Index, "{database}", "{table}")
}

// domainHost matches the endpoints that Amazon gives a domain. Its group is the domain's name.
var domainHost = regexp.MustCompile(`^(?:search|vpc)-([a-z0-9-]+)-[a-z0-9]+\.[a-z0-9-]+\.(?:es|aos)\.`)

// Access implements sink.Settings. Signed requests may reach the sink's own indexes and the bookkeeping.
func (s *Settings) Access() iam.Access {
	u, err := url.Parse(string(s.URL))
	if err != nil || s.Auth != authSigV4 {
		return iam.Access{Server: s.Server}
	}
	domain := "*" // a custom endpoint does not say
	if match := domainHost.FindStringSubmatch(u.Hostname()); match != nil {
		domain = match[1]
	}
	root := iam.ARN("es", "domain/"+domain) + "/"
	pattern := strings.NewReplacer("{database}", "*", "{table}", "*").Replace(legal(s.Index))
	indexes := root + iam.Literal(pattern)
	// A reindex makes an index and two aliases, whose names start with the table's.
	beside := indexes + madeInfix + "*"
	states := root + stateIndex
	return iam.Access{Server: s.Server, Policy: []iam.Statement{
		iam.Allow("es", "ESHttpGet ESHttpPut ESHttpPost", indexes, indexes+"/*", beside, states, states+"/*"),
		iam.Allow("es", "ESHttpPost ESHttpDelete", root+"_search/scroll", states+"/_doc/*"),
		iam.Allow("es", "ESHttpPost", root+"_aliases", root+"_index_template/_simulate_index/*"),
	}}
}

// RecordMultiple implements handler.Weigher.
func (*Settings) RecordMultiple() budget.Multiple { return budget.Lean }
