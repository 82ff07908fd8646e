package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
)

// Sink is one target and how changes are applied to it.
type Sink struct {
	Name     string `yaml:"-"`
	Type     string `yaml:"type"`
	Database `yaml:",inline"`
	Store    `yaml:",inline"`
	Tables   Patterns `yaml:"tables"`
	// Targets maps a source table or pattern to database.table. A * there keeps that part of the name.
	Targets         map[string]string `yaml:"targets"`
	SchemaEvolution string            `yaml:"schema_evolution"`
	// OwnsRows is nil for the default: true for a table that binwake created or found empty. See sink.Ownership.
	OwnsRows       *bool    `yaml:"owns_rows"`
	Deletes        string   `yaml:"deletes"`
	SkipOperations []string `yaml:"skip_operations"`
	OnError        string   `yaml:"on_error"`
	BatchSize      int      `yaml:"batch_size"`
}

// Values of Sink.SchemaEvolution, Sink.Deletes and Sink.OnError.
const (
	EvolveBasic   = "basic"
	EvolveNone    = "none"
	EvolveFollow  = "follow"
	DeletesDelete = "delete"
	DeletesIgnore = "ignore"
	DeletesSoft   = "soft"
	OnErrorDLQ    = "dead_letter"
	OnErrorStop   = "stop"
)

// MaxBatchSize is the most that an event source mapping allows.
const MaxBatchSize = 10_000

// Target is the name that a source table has in this sink.
func (s *Sink) Target(source change.Name) change.Name {
	target, ok := closest(s.Targets, source)
	if !ok {
		return source
	}
	database, table, _ := strings.Cut(target, ".")
	return change.Name{
		Database: strings.ReplaceAll(database, "*", source.Database),
		Table:    strings.ReplaceAll(table, "*", source.Table),
	}
}

// Skips reports whether the sink leaves out changes of one kind.
func (s *Sink) Skips(op change.Op) bool {
	switch op {
	case change.Withheld:
		return true
	case change.Insert:
		return slices.Contains(s.SkipOperations, "insert")
	case change.Update:
		return slices.Contains(s.SkipOperations, "update")
	case change.Delete:
		return s.Deletes == DeletesIgnore || slices.Contains(s.SkipOperations, "delete")
	}
	return slices.Contains(s.SkipOperations, "read")
}

// SkipsTruncate reports whether the sink keeps its rows when the source's table is emptied.
func (s *Sink) SkipsTruncate() bool {
	return s.Deletes == DeletesIgnore || slices.Contains(s.SkipOperations, "truncate")
}

// sinkTypes checks, for each type of sink, the settings that only it has.
var sinkTypes = map[string]func(s *Sink, check *checker, path string){
	"mysql":      func(s *Sink, check *checker, path string) { s.Database.complete(check, path) },
	"opensearch": (*Sink).completeOpenSearch,
	"redis":      (*Sink).completeRedis,
	"s3":         (*Sink).completeS3,
}

func (s *Sink) complete(check *checker, name string) {
	s.Name = name
	path := "sinks." + name
	if checkOwn, ok := sinkTypes[s.Type]; ok {
		checkOwn(s, check, path)
		s.refuseOthersSettings(check, path)
	} else {
		check.fail(path+".type", "is missing or unknown; use "+strings.Join(slices.Sorted(maps.Keys(sinkTypes)), ", "))
	}
	if len(s.Tables) == 0 {
		s.Tables = Patterns{"*.*"}
	}
	check.pattern(path+".tables", s.Tables...)
	for _, source := range slices.Sorted(maps.Keys(s.Targets)) {
		check.pattern(path+".targets."+source, source)
		check.tableName(path+".targets."+source, s.Targets[source])
	}
	check.choice(path+".schema_evolution", &s.SchemaEvolution, EvolveBasic, EvolveNone, EvolveFollow)
	check.choice(path+".deletes", &s.Deletes, DeletesDelete, DeletesIgnore, DeletesSoft)
	check.choice(path+".on_error", &s.OnError, OnErrorDLQ, OnErrorStop)
	for i := range s.SkipOperations {
		check.choice(path+".skip_operations", &s.SkipOperations[i], "insert", "update", "delete", "read", "truncate")
	}
	if !check.has(path + ".batch_size") {
		s.BatchSize = MaxBatchSize
	}
	check.that(s.BatchSize >= 1 && s.BatchSize <= MaxBatchSize, path+".batch_size", "is out of range; use 1 to 10000")
}

// CanMatch reports whether the sink can find the rows of a cascade in a given way.
func (s *Sink) CanMatch(match change.Match) bool {
	switch s.Type {
	case "mysql":
		return true
	case "s3":
		return match == change.MatchBytes
	}
	return match <= change.MatchCase
}
