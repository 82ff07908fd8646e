package redis

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/binwake/binwake/internal/aws/iam"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/budget"
)

// Kind is the sink of type redis.
var Kind = sink.Kind{
	Type: "redis",
	New:  func() sink.Settings { return new(Settings) },
	Can:  config.Abilities{OwnRows: true, PlainTopics: config.AsDocuments, Match: change.MatchCase},
}

// Settings is the keys that only this type of sink has.
type Settings struct {
	config.Server `yaml:",inline"`
	// Key is the template of a row's key.
	Key    string          `yaml:"key"`
	Mode   string          `yaml:"mode"`
	Expiry config.Duration `yaml:"expiry"`
}

// Values of Settings.Mode.
const (
	modeValue      = "value"
	modeHash       = "hash"
	modeInvalidate = "invalidate"
)

var databaseNumber = regexp.MustCompile(`^/?\d{0,9}$`)

// Complete implements sink.Settings.
func (s *Settings) Complete(check *config.Checker) {
	u := check.URL("url", string(s.URL), "redis://user:password@host:6379/0, or rediss://… for TLS", "redis", "rediss")
	check.That(databaseNumber.MatchString(u.Path), "url", "goes on after the port; put only a database's number there")
	s.CompleteLogin(check, u, "rediss")

	if check.Has("topics") {
		s.Key = cmp.Or(s.Key, "{table}:{key}")
		check.That(!parseTemplate(s.Key).hasColumns(), "key",
			"needs {key}, as nothing says that a topic's members are unique; name them in records.key_columns instead")
	}
	s.Key = cmp.Or(s.Key, "{database}:{table}:{key}")
	checkKey(check, s.Key)

	check.Choice("mode", &s.Mode, modeValue, modeHash, modeInvalidate)
	if s.Expiry != 0 {
		check.That(s.Mode != modeInvalidate, "expiry",
			"has no effect when mode is invalidate, which stores no values; remove it")
		check.That(time.Duration(s.Expiry) >= time.Millisecond, "expiry", "is below Redis's resolution; use 1ms or more")
	}
}

func checkKey(check *config.Checker, key string) {
	t := parseTemplate(key)
	if !t.hasColumns() { // a column beside it would add nothing, and is more likely a slip
		check.Template("key", key, "{database}", "{table}", "{key}")
	}
	isSetApart := len(t.placeholders) > 0 && t.literals[0] != ""
	check.That(isSetApart && strings.Count(key, "{key}") <= 1, "key",
		`needs {key} once, or unique columns, after a prefix that sets the table's keys apart; `+
			`write it like "{database}:{table}:{key}" or "user:{email}"`)
	for i := 1; i < len(t.placeholders) && t.hasColumns(); i++ {
		check.That(strings.Contains(t.literals[i], ":"), "key",
			"has no colon before {"+t.placeholders[i]+"}, so two rows could get one key; put one there")
	}
	check.That(!isReserved(key), "key", "starts with "+bookkeeping+", which is for bookkeeping; choose another prefix")
}

// Access implements sink.Settings. Redis is reached through the VPC, so a role needs at most its secret.
func (s *Settings) Access() iam.Access { return iam.Access{Server: s.Server} }

// RecordMultiple implements handler.Weigher.
func (*Settings) RecordMultiple() budget.Multiple { return budget.Lean }
