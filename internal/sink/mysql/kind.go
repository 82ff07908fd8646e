package mysql

import (
	"github.com/binwake/binwake/internal/aws/iam"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/budget"
)

// Kind is the sink of type mysql.
var Kind = sink.Kind{
	Type:     "mysql",
	New:      func() sink.Settings { return new(Settings) },
	Can:      config.Abilities{Evolve: true, OwnRows: true, SoftDelete: true, PlainTopics: config.AsRows, Match: change.MatchCollation},
	CheckURL: dbconn.CheckURL,
}

// Settings is the keys that only this type of sink has.
type Settings struct {
	config.Database  `yaml:",inline"`
	config.TableMode `yaml:",inline"`
}

// Complete implements sink.Settings.
func (s *Settings) Complete(check *config.Checker) { dbconn.Engine.Complete(check, &s.Database) }

// Access implements sink.Settings. The target is reached through the VPC, so its secret is all that a role needs.
func (s *Settings) Access() iam.Access { return iam.Access{Server: s.Server, AddressInSecret: true} }

// RecordMultiple implements handler.Weigher.
func (*Settings) RecordMultiple() budget.Multiple { return budget.Lean }
