package config

import (
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
)

// variable matches ${NAME}, ${NAME:-default} and the escaped $${NAME}. Its groups are NAME and :-default.
var variable = regexp.MustCompile(`\$?\$\{([A-Za-z_]\w*)(:-[^}]*)?\}`)

// expand replaces ${NAME} and ${NAME:-default}, and turns $${NAME} into ${NAME}. It runs on parsed
// values, so a password needs no YAML quoting; in a URL's login it needs no percent-encoding either.
// It also returns the variables that are not set and have no default.
func expand(text string) (expanded string, unset []string) {
	loginStart := strings.Index(text, "://")
	loginEnd := strings.LastIndex(text, "@")
	var out strings.Builder
	done := 0
	for _, at := range variable.FindAllStringSubmatchIndex(text, -1) {
		start, end := at[0], at[1]
		name := text[at[2]:at[3]]
		hasDefault := at[4] >= 0
		value, set := os.LookupEnv(name)
		switch {
		case text[start+1] == '$':
			value = text[start+1 : end]
		case value == "" && hasDefault:
			value = text[at[4]+len(":-") : at[5]]
		case !set:
			unset = append(unset, name)
		case loginStart >= 0 && loginStart < start && start < loginEnd:
			value = url.User(value).String()
		}
		out.WriteString(text[done:start] + value)
		done = end
	}
	return out.String() + text[done:], unset
}

// VariablesIn names the variables that a text uses.
func VariablesIn(text string) (names []string) {
	for _, match := range variable.FindAllStringSubmatch(text, -1) {
		if match[0][1] != '$' {
			names = append(names, match[1])
		}
	}
	return names
}

// longestExpansion bounds the length of a text with its variables, without building it.
func longestExpansion(text string) int {
	length := len(text)
	if strings.Contains(text, "${") {
		for _, match := range variable.FindAllStringSubmatch(text, -1) {
			length += len(os.Getenv(match[1]))
		}
	}
	return length
}

// Pin expands a setting's variables now, and returns text that gives that value wherever it is read.
func Pin(text string) string {
	value, _ := expand(text)
	return Escape(value)
}

// Escape returns the text of a setting whose value is the given one, whatever the environment has.
func Escape(value string) string { return variable.ReplaceAllString(value, "$$$0") }

// HasVariable reports whether a setting takes some of its value from the environment, and has no default written in it.
func HasVariable(text string) bool {
	found := variable.FindAllStringSubmatch(text, -1)
	escapedOrDefaulted := func(match []string) bool { return match[0][1] == '$' || len(match[2]) > len(":-") }
	return len(found) > 0 && !slices.ContainsFunc(found, escapedOrDefaulted)
}
