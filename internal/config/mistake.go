package config

import (
	"fmt"

	"github.com/binwake/binwake/internal/problem"
)

// Mistake returns an *Error that status shows with its cure. It is for what only the servers can
// reveal about a configuration.
func Mistake(cure, format string, args ...any) error {
	return problem.Wrap("", &Error{fmt.Sprintf(format, args...)}, cure)
}
