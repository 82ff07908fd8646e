package change

import (
	"slices"
	"strings"
)

// Match is what it takes to find the rows that a collation takes for equal to some values.
type Match uint8

// The matches, from the simplest.
const (
	MatchBytes Match = iota
	MatchCase        // ASCII letters in either case
	MatchCollation
)

// Spelling is the ways in which some texts could equal others that have different bytes.
type Spelling uint8

const (
	hasLower Spelling = 1 << iota
	hasUpper
	hasTrailingSpace
	hasOther // than printable ASCII
)

// SpellingOf returns a value's spelling. That of several values is the union of theirs.
func SpellingOf(v Value) (s Spelling) {
	for i := range len(v.Data) {
		switch c := v.Data[i]; {
		case 'a' <= c && c <= 'z':
			s |= hasLower
		case 'A' <= c && c <= 'Z':
			s |= hasUpper
		case c < ' ' || c > '~':
			s |= hasOther
		}
	}
	if strings.HasSuffix(v.Data, " ") {
		s |= hasTrailingSpace
	}
	if v.Kind == Bytes {
		s |= hasOther
	}
	return s
}

// AnySpelling stands for texts of which nothing is known.
const AnySpelling = hasLower | hasUpper | hasTrailingSpace | hasOther

// plainCollations tell any two printable ASCII texts apart, but for case and trailing spaces.
// Some languages' do not: to the Roman one, I is J.
var plainCollations = []string{"general_ci", "unicode_ci", "unicode_520_ci", "0900_ai_ci", "0900_as_ci", "0900_as_cs", "swedish_ci", "uca1400_ai_ci"}

// Match says how texts of a spelling have to be compared to find those that are equal in the column.
func (c *Column) Match(s Spelling) Match {
	_, rules, _ := strings.Cut(c.Collation, "_")
	plain := slices.Contains(plainCollations, rules) && slices.Contains([]string{"utf8mb4", "utf8mb3", "latin1", "ascii"}, c.Charset)
	switch {
	case c.Class() != String, rules == "0900_bin", rules == "nopad_bin", rules == "bin" && s&hasTrailingSpace == 0:
		return MatchBytes
	case !plain || s&(hasTrailingSpace|hasOther) != 0:
		return MatchCollation
	case strings.HasSuffix(rules, "_ci") && s == hasLower|hasUpper:
		return MatchCase
	}
	return MatchBytes
}
