package config

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Store is the settings of the sinks that are not SQL databases.
type Store struct {
	// Index is the template of an OpenSearch index's name.
	Index string `yaml:"index"`
	Auth  string `yaml:"auth"`
	// Endpoint is an S3 server other than AWS's.
	Endpoint   string `yaml:"endpoint"`
	FileFormat string `yaml:"file_format"`
	// Key is the template of a Redis key.
	Key    string   `yaml:"key"`
	Mode   string   `yaml:"mode"`
	Expiry Duration `yaml:"expiry"`
}

// Values of Store.Auth, Store.FileFormat and Store.Mode.
const (
	AuthBasic      = "basic"
	AuthSigV4      = "sigv4"
	FileParquet    = "parquet"
	FileJSONLines  = "jsonl"
	ModeValue      = "value"
	ModeInvalidate = "invalidate"
)

// settingTypes lists the types of sink that have a setting, for those that not all have.
var settingTypes = map[string][]string{
	"index": {"opensearch"}, "auth": {"opensearch"},
	"endpoint": {"s3"}, "file_format": {"s3"},
	"key": {"redis"}, "mode": {"redis"}, "expiry": {"redis"},
	"tls": {"mysql"}, "secret": {"mysql", "opensearch", "redis"}, "ca_file": {"mysql", "opensearch", "redis"},
	"schema_evolution": {"mysql", "opensearch"}, "owns_rows": {"mysql", "opensearch", "redis"},
}

func (s *Sink) refuseOthersSettings(check *checker, path string) {
	for _, key := range slices.Sorted(maps.Keys(settingTypes)) {
		check.that(!check.has(path+"."+key) || slices.Contains(settingTypes[key], s.Type), path+"."+key,
			"is only for sinks of type "+strings.Join(settingTypes[key], ", ")+"; remove it")
	}
	check.that(s.Type == "mysql" || !strings.EqualFold(s.Deletes, DeletesSoft), path+".deletes", "can be soft only in a sink of type mysql; use delete or ignore")
}

func (s *Sink) completeOpenSearch(check *checker, path string) {
	u := check.url(path+".url", string(s.URL), "https://user:password@host:9200", "http", "https")
	check.choice(path+".auth", &s.Auth, AuthBasic, AuthSigV4)
	check.that(s.Auth != AuthSigV4 || u.User == nil && s.Secret == "", path+".auth", "is sigv4, and the sink has a login too; remove one of them")
	s.completeLogin(check, path, u, "https")
	s.Index = cmp.Or(s.Index, "{database}.{table}")
	check.template(path+".index", s.Index, "{database}", "{table}")
}

var redisDatabase = regexp.MustCompile(`^/?\d{0,9}$`)

func (s *Sink) completeRedis(check *checker, path string) {
	u := check.url(path+".url", string(s.URL), "redis://user:password@host:6379/0, or rediss://… for TLS", "redis", "rediss")
	check.that(redisDatabase.MatchString(u.Path), path+".url", "goes on after the port; put only a database's number there")
	s.completeLogin(check, path, u, "rediss")
	s.Key = cmp.Or(s.Key, "{database}:{table}:{key}")
	check.template(path+".key", s.Key, "{database}", "{table}", "{key}")
	check.that(strings.Count(s.Key, "{key}") == 1 && !strings.HasPrefix(s.Key, "{key}"), path+".key",
		`needs {key} once, after a prefix that sets the table's keys apart; write it like "{database}:{table}:{key}"`)
	check.that(!strings.HasPrefix(s.Key, "_binwake:"), path+".key", "starts with _binwake:, which is for bookkeeping; choose another prefix")
	check.choice(path+".mode", &s.Mode, ModeValue, ModeInvalidate)
	check.that(s.Expiry == 0 || s.Mode != ModeInvalidate, path+".expiry", "has no effect when mode is invalidate, which stores no values; remove it")
	check.that(s.Expiry == 0 || time.Duration(s.Expiry) >= time.Millisecond, path+".expiry", "is below Redis's resolution; use 1ms or more")
}

// completeLogin is for the stores whose URL says, by its scheme, whether to use TLS.
func (s *Sink) completeLogin(check *checker, path string, u *url.URL, secure string) {
	check.that(s.Secret == "" || u.User == nil, path+".url", "has a login, and secret names another; remove one of them")
	check.that(s.CAFile == "" || u.Scheme == secure || u.Scheme == "", path+".ca_file", "has no use without TLS; start the url with "+secure+"://")
	check.files(&s.CAFile)
}

func (s *Sink) completeS3(check *checker, path string) {
	u := check.url(path+".url", string(s.URL), "s3://bucket/prefix", "s3")
	check.that(u.User == nil && u.Port() == "", path+".url", "has a login or a port; name the server in endpoint, and pass credentials as the AWS SDK expects them")
	if s.Endpoint != "" {
		check.url(path+".endpoint", s.Endpoint, "https://host:9000", "http", "https")
	}
	check.choice(path+".file_format", &s.FileFormat, FileParquet, FileJSONLines)
}

// url checks a URL, and never repeats it. It returns an empty one in place of a wrong one.
func (c *checker) url(path, text, form string, schemes ...string) *url.URL {
	u, err := url.Parse(text)
	switch {
	case text == "":
		c.fail(path, "is missing; write it as "+form)
	case err != nil || strings.Contains(u.Path, "@") || u.RawQuery+u.Fragment != "":
		c.fail(path, "is not a URL without options; write it as "+form+", and percent-encode a password or pass it as ${VARIABLE}")
	case !slices.Contains(schemes, u.Scheme) || u.Hostname() == "":
		c.fail(path, "has the wrong scheme or no host; write it as "+form)
	default:
		return u
	}
	return &url.URL{}
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

func (c *checker) template(path, text string, known ...string) {
	for _, found := range placeholder.FindAllString(text, -1) {
		c.that(slices.Contains(known, found), path, "has the unknown placeholder "+found+"; use "+strings.Join(known, ", "))
	}
}
