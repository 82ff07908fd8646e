package config

import (
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
)

// Patterns select tables as database.table. The first dot divides the two, and * matches within a name.
// A pattern between slashes is a regular expression that matches the whole of database.table.
type Patterns []string

// Match reports whether one of the patterns selects a table.
func (p Patterns) Match(name change.Name) bool {
	return slices.ContainsFunc(p, func(pattern string) bool { return MatchTable(pattern, name) })
}

// MatchDatabase reports whether one of the patterns could select a table of a database.
func (p Patterns) MatchDatabase(database string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		if IsExpression(pattern) {
			return tableExpression(pattern).couldStartWith(database + ".")
		}
		part, _, _ := strings.Cut(pattern, ".")
		return glob(part, database)
	})
}

// Overlap reports whether one of the patterns and another could select the same table.
// In doubt, as between two expressions, it says that they could.
func (p Patterns) Overlap(other string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		switch {
		case IsExpression(pattern):
			return reaches(pattern, other)
		case IsExpression(other):
			return reaches(other, pattern)
		}
		database, table, _ := strings.Cut(pattern, ".")
		otherDatabase, otherTable, _ := strings.Cut(other, ".")
		return overlap(database, otherDatabase) && overlap(table, otherTable)
	})
}

// reaches reports whether an expression could select a table of another pattern.
func reaches(expression, other string) bool {
	if name, ok := ExactTable(other); ok {
		return MatchTable(expression, name)
	}
	start, _, _ := strings.Cut(other, "*")
	return IsExpression(other) || tableExpression(expression).couldStartWith(start)
}

// ExactTable returns the table that a pattern spells out, unless it has a * or is an expression.
func ExactTable(pattern string) (change.Name, bool) {
	database, table, ok := strings.Cut(pattern, ".")
	return change.Name{Database: database, Table: table}, ok && !strings.Contains(pattern, "*") && !IsExpression(pattern)
}

// overlap reports whether some name matches both globs. Where each has a *, only their ends decide.
func overlap(a, b string) bool {
	if !strings.Contains(a, "*") || !strings.Contains(b, "*") {
		return glob(a, b) || glob(b, a)
	}
	piecesA, piecesB := strings.Split(a, "*"), strings.Split(b, "*")
	startA, endA := piecesA[0], piecesA[len(piecesA)-1]
	startB, endB := piecesB[0], piecesB[len(piecesB)-1]
	return (strings.HasPrefix(startA, startB) || strings.HasPrefix(startB, startA)) &&
		(strings.HasSuffix(endA, endB) || strings.HasSuffix(endB, endA))
}

// CheckPattern fails for an expression that does not compile. It is for a command's arguments.
func CheckPattern(pattern string) error {
	if !IsExpression(pattern) {
		return nil
	}
	if err := tableExpression(pattern).err; err != nil {
		return Mistake("correct it", "%s is not a regular expression in Go's syntax (%v)", pattern, err)
	}
	return nil
}

// MatchTable reports whether one pattern selects a table.
func MatchTable(pattern string, name change.Name) bool {
	if IsExpression(pattern) {
		return tableExpression(pattern).matches(name.Database + "." + name.Table)
	}
	// The last character tells most entries of a long list from the name.
	if end := len(pattern) - 1; end >= 0 && name.Table != "" && pattern[end] != '*' {
		if pattern[end] != name.Table[len(name.Table)-1] {
			return false
		}
	}
	database, table, _ := strings.Cut(pattern, ".")
	return glob(database, name.Database) && glob(table, name.Table)
}

// glob is path.Match with * as its only special character, since names may hold the others.
func glob(pattern, name string) bool {
	if !strings.Contains(pattern, "*") {
		return pattern == name
	}
	pieces := strings.Split(pattern, "*")
	name, ok := strings.CutPrefix(name, pieces[0])
	for _, piece := range pieces[1 : len(pieces)-1] {
		if ok {
			_, name, ok = strings.Cut(name, piece)
		}
	}
	return ok && strings.HasSuffix(name, pieces[len(pieces)-1])
}

// closest returns the entry under a table's exact name, else under the longest pattern that matches it.
func closest[T any](entries map[string]T, name change.Name) (T, bool) {
	if entry, ok := entries[name.String()]; ok {
		return entry, true
	}
	best := ""
	for pattern := range entries {
		if MatchTable(pattern, name) && (len(pattern) > len(best) || len(pattern) == len(best) && pattern < best) {
			best = pattern
		}
	}
	entry, ok := entries[best]
	return entry, ok
}
