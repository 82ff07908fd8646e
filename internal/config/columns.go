package config

import (
	"regexp"
	"slices"
	"strings"
)

// Columns selects columns by name, or by a regular expression between slashes that matches the
// whole name. Neither minds case, as the source does not.
type Columns []string

// Match reports whether one of the entries selects a column.
func (c Columns) Match(column string) bool {
	return slices.ContainsFunc(c, func(entry string) bool {
		if !IsExpression(entry) {
			return strings.EqualFold(entry, column)
		}
		expression, err := columnExpression(entry)
		return err == nil && expression.MatchString(column)
	})
}

// IsExpression reports whether an entry is a regular expression, written as /EXPRESSION/.
func IsExpression(entry string) bool {
	return len(entry) > 2 && strings.HasPrefix(entry, "/") && strings.HasSuffix(entry, "/")
}

func columnExpression(entry string) (*regexp.Regexp, error) {
	return regexp.Compile(`(?is)^(?:` + entry[1:len(entry)-1] + `)$`)
}
