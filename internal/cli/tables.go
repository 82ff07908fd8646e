package cli

import (
	"errors"
	"io"

	"github.com/binwake/binwake/internal/control"
)

// isOneTable reports whether a command's arguments name one table, whatever tables there are.
func isOneTable(arguments []string) bool {
	return len(arguments) == 1 && !control.IsPattern(arguments[0])
}

// selectTables returns the tables that a command's arguments stand for.
func (e *env) selectTables(p pipeline, selection control.Selection) ([]string, error) {
	if isOneTable(selection.Tables) {
		return selection.Tables, nil
	}
	return control.SelectCall.On(e.ctx, p, selection)
}

// forEach goes on past a failure, and returns the results of the rest. It tells an error that comes again only once.
func forEach[A, R any](e *env, arguments []A, work func(A) (R, error)) (results []R, failures error) {
	told := map[string]bool{}
	for _, argument := range arguments {
		result, err := work(argument)
		switch {
		case err == nil:
			results = append(results, result)
		case !told[err.Error()]:
			told[err.Error()] = true
			failures = errors.Join(failures, err)
		}
		if err != nil && e.ctx.Err() != nil {
			break
		}
	}
	return results, failures
}

// tableResults is the JSON of a command that was given a pattern or several tables.
type tableResults[R any] struct {
	Tables []R `json:"tables"`
}

// printEach prints each table's result. The arguments decide the JSON's form, so a script can count on it.
func printEach[R any](e *env, arguments []string, results []R, text func(io.Writer, R)) error {
	all := func(out io.Writer) {
		for _, result := range results {
			text(out, result)
		}
	}
	switch {
	case len(results) == 0:
		return nil
	case isOneTable(arguments):
		return e.print(results[0], all)
	}
	return e.print(tableResults[R]{results}, all)
}
