package importer

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// postgresModes has the words of PostgreSQL's driver. Those that prefer TLS get it, as binwake never falls back.
var postgresModes = map[string]protection{
	"disable": plain, "allow": unverified, "prefer": unverified, "require": unverified,
	"verify-ca": verified, "verify-full": verified,
}

// toPostgres takes a JDBC sink's connection, and returns the schema of its tables.
func (k *sinkDraft) toPostgres(s *settings, u *url.URL) string {
	if strings.Trim(u.Path, "/") == "" {
		s.refuse("connection.url", "names no database; write it as jdbc:postgresql://host:port/database")
	}
	k.URL = k.login(s, "postgres", u.Hostname(), cmp.Or(u.Port(), "5432")) + u.EscapedPath()
	schema := "public"
	for _, prefix := range []string{"connection.", "connection.url?"} {
		mode := s.choice(prefix+"sslmode", slices.Sorted(maps.Keys(postgresModes))...)
		if s.choice(prefix+"ssl", "true", "false") == "true" {
			mode = cmp.Or(mode, "verify-full")
		}
		k.TLS = max(k.TLS, postgresModes[mode])
		k.trust(s, prefix+"sslrootcert", k.variables)
		// It is a search path, of which the first schema gets new tables.
		first, _, _ := strings.Cut(s.take(prefix+"currentSchema"), ",")
		schema = cmp.Or(strings.TrimSpace(first), schema)
	}
	return schema
}

// foldTargets follows a connector that does not quote names, which PostgreSQL then puts in lower case.
func (k *sinkDraft) foldTargets(s *settings, confluent bool) {
	key, quotes := "quote.identifiers", false
	if confluent {
		key = "quote.sql.identifiers"
		quotes = s.choice(key, "always", "never") != "never"
	} else {
		quotes = s.flag(key, false)
	}
	if quotes {
		return
	}
	for tables, target := range k.Targets {
		k.Targets[tables] = strings.ToLower(target)
	}
	s.note(key, "is off, so the target has its names in lower case, and binwake keeps the source's; "+
		"for a name with a capital, add its table to targets or rename its column with a transform")
}
