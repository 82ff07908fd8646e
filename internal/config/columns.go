package config

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/binwake/binwake/internal/change"
)

// Columns selects columns by name, or by a regular expression between slashes that matches the
// whole name. Neither minds case, as the source does not.
type Columns []string

// Match reports whether one of the entries selects a column.
func (c Columns) Match(column string) bool {
	return slices.ContainsFunc(c, func(entry string) bool {
		if !IsExpression(entry) {
			return change.SameName(entry, column)
		}
		expression, err := columnExpression(entry)
		return err == nil && expression.MatchString(column)
	})
}

// IsExpression reports whether an entry is a regular expression, written as /EXPRESSION/.
func IsExpression(entry string) bool {
	return len(entry) > 2 && strings.HasPrefix(entry, "/") && strings.HasSuffix(entry, "/")
}

// Names lists the entries that are no expressions.
func (c Columns) Names() []string { return slices.DeleteFunc(slices.Clone(c), IsExpression) }

// columnExpressions holds each expression once it is compiled.
var columnExpressions sync.Map

func columnExpression(entry string) (*regexp.Regexp, error) {
	compile, _ := columnExpressions.LoadOrStore(entry, sync.OnceValues(func() (*regexp.Regexp, error) {
		return regexp.Compile(`(?is)^(?:` + entry[1:len(entry)-1] + `)$`)
	}))
	return compile.(func() (*regexp.Regexp, error))()
}

func (c Columns) check(check *checker, path string) {
	for _, entry := range c {
		if !IsExpression(entry) {
			continue
		}
		if _, err := columnExpression(entry); err != nil {
			check.fail(path, "has "+entry+", which is not a regular expression in Go's syntax ("+err.Error()+"); correct it")
		}
	}
}
