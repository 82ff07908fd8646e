package postgres

import (
	"context"
	"regexp"
	"strings"
)

// A default and a domain's check may call any function, and run with the rights of whoever writes to the target. Some
// of the server's run SQL, read its files or change its settings. Whoever can alter one table of the source must not
// gain those. Generated columns and indexes need no such care, as the server admits only immutable functions there.

// effectsQuery looks among some names for a volatile function of the server or of an extension, but for those that
// only make up a value.
const effectsQuery = `/* binwake */ SELECT EXISTS (
	SELECT FROM pg_proc p JOIN pg_language l ON l.oid = prolang
	WHERE lower(proname) = ANY ($1::text[]) AND provolatile = 'v' AND 'internal'::regtype <> ALL (proargtypes)
		AND (lanname IN ('internal', 'c') OR pronamespace = 'pg_catalog'::regnamespace)
		AND proname !~ '^(nextval|clock_timestamp|timeofday|gen_salt|(gen_)?random.*|uuid.*)$')`

var word = regexp.MustCompile(`\w+`)

// isInert reports whether SQL from the source names no function that acts on the server.
func (s *session) isInert(ctx context.Context, sql string) (bool, error) {
	withoutStrings := quotedText.ReplaceAllStringFunc(sql, func(quoted string) string {
		if strings.HasPrefix(quoted, `"`) {
			return quoted
		}
		return " "
	})
	var acts bool
	err := s.db.QueryRow(ctx, effectsQuery, word.FindAllString(strings.ToLower(withoutStrings), -1)).Scan(&acts)
	return !acts, err
}
