package config

import (
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
)

// Patterns select tables as database.table. The first dot divides the two, and * matches within a name.
type Patterns []string

// Match reports whether one of the patterns selects a table.
func (p Patterns) Match(name change.Name) bool {
	return slices.ContainsFunc(p, func(pattern string) bool { return matches(pattern, name) })
}

// MatchDatabase reports whether one of the patterns could select a table of a database.
func (p Patterns) MatchDatabase(database string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		part, _, _ := strings.Cut(pattern, ".")
		return glob(part, database)
	})
}

// Overlap reports whether one of the patterns and another could select the same table.
func (p Patterns) Overlap(other string) bool {
	otherDatabase, otherTable, _ := strings.Cut(other, ".")
	return slices.ContainsFunc(p, func(pattern string) bool {
		database, table, _ := strings.Cut(pattern, ".")
		return overlap(database, otherDatabase) && overlap(table, otherTable)
	})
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

func matches(pattern string, name change.Name) bool {
	database, table, _ := strings.Cut(pattern, ".")
	return glob(database, name.Database) && glob(table, name.Table)
}

// glob is path.Match with * as its only special character, since names may hold the others.
func glob(pattern, name string) bool {
	pieces := strings.Split(pattern, "*")
	if len(pieces) == 1 {
		return pattern == name
	}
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
		if matches(pattern, name) && (len(pattern) > len(best) || len(pattern) == len(best) && pattern < best) {
			best = pattern
		}
	}
	entry, ok := entries[best]
	return entry, ok
}
