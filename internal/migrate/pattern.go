package migrate

import (
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/config"
)

// maxGlobs bounds what one regular expression may turn into.
const maxGlobs = 200

// globs spells a regular expression with * as the only wildcard, if that can be done. A lone dot is
// taken for a dot. Unless the expression must match whole, it may match anywhere.
func globs(expression string, whole bool) ([]string, bool) {
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, false
	}
	list := expand(tree)
	for i, glob := range list {
		if !whole {
			glob = "*" + glob + "*"
		}
		list[i] = strings.NewReplacer("*\x02", "", "\x03*", "", "\x02", "", "\x03", "").Replace(glob)
		list[i] = strings.ReplaceAll(list[i], "**", "*")
	}
	return list, len(list) > 0
}

// expand marks the start and the end of the text with two control characters.
func expand(r *syntax.Regexp) (list []string) {
	anything := func(r *syntax.Regexp) bool { return r.Op == syntax.OpAnyCharNotNL || r.Op == syntax.OpAnyChar }
	switch {
	case r.Op == syntax.OpLiteral && r.Flags&syntax.FoldCase == 0:
		return []string{string(r.Rune)}
	case r.Op == syntax.OpEmptyMatch:
		return []string{""}
	case r.Op == syntax.OpBeginText:
		return []string{"\x02"}
	case r.Op == syntax.OpEndText:
		return []string{"\x03"}
	case anything(r):
		return []string{"."}
	case (r.Op == syntax.OpStar || r.Op == syntax.OpPlus) && anything(r.Sub[0]):
		return []string{"*"}
	case r.Op == syntax.OpCharClass:
		for span := range slices.Chunk(r.Rune, 2) {
			for c := span[0]; c <= span[1] && len(list) <= maxGlobs; c++ {
				list = append(list, string(c))
			}
		}
	case r.Op == syntax.OpQuest || r.Op == syntax.OpAlternate || r.Op == syntax.OpCapture:
		for _, sub := range r.Sub {
			choices := expand(sub)
			if list = append(list, choices...); choices == nil {
				return nil
			}
		}
		if r.Op == syntax.OpQuest {
			list = append(list, "")
		}
	case r.Op == syntax.OpConcat:
		list = []string{""}
		for i := 0; i < len(r.Sub) && len(list) <= maxGlobs; i++ {
			heads, tails := list, expand(r.Sub[i])
			list = nil
			for _, head := range heads {
				for _, tail := range tails {
					list = append(list, head+tail)
				}
			}
		}
	}
	if len(list) > maxGlobs {
		return nil
	}
	return list
}

// asTable makes database.table of a glob whose star has swallowed the dot, as in shop.* for every table of shop.
func asTable(glob string) string {
	switch {
	case strings.Contains(glob, "."):
		return glob
	case strings.HasPrefix(glob, "*"):
		return "*." + glob
	}
	return glob + ".*"
}

// patterns takes a list of regular expressions. One that cannot be spelled is an error, since a
// guess could publish what was meant to stay private.
func (s *settings) patterns(keys ...string) (list []string) {
	for _, expression := range s.list(keys...) {
		some, ok := globs(expression, true)
		if list = append(list, some...); !ok {
			s.fail(keys[0], "has "+expression+", which cannot be written with * as the only wildcard; list the names, or use .*")
		}
	}
	return list
}

func (s *settings) tables(keys ...string) []string {
	list := s.patterns(keys...)
	for i := range list {
		list[i] = asTable(list[i])
	}
	return list
}

func coversName(glob, other string) bool { return config.Patterns{glob + ".*"}.MatchDatabase(other) }

func covers(pattern, other string) bool {
	both, ok := intersect(pattern, other)
	return ok && both == other
}

// intersect returns the pattern for the tables that two patterns share, where each part of one covers the other's.
func intersect(a, b string) (string, bool) {
	narrower := func(x, y string) (string, bool) {
		if coversName(x, y) {
			return y, true
		}
		return x, coversName(y, x)
	}
	databaseA, tableA, _ := strings.Cut(a, ".")
	databaseB, tableB, _ := strings.Cut(b, ".")
	database, ok := narrower(databaseA, databaseB)
	table, also := narrower(tableA, tableB)
	return database + "." + table, ok && also
}
