// Package sqltext writes names and text as PostgreSQL's SQL.
//
// Whatever it is given stays data, under either value of standard_conforming_strings.
package sqltext

import (
	"strings"

	"github.com/binwake/binwake/internal/change"
)

// MaxName is the most bytes that a name has. The server cuts a longer one, with no error.
const MaxName = 63

// The protocol ends a statement at a NUL, which no name or text can have anyway. In its place goes a byte that is
// not UTF-8, so that the server refuses the statement.
var (
	identEscapes  = strings.NewReplacer(`"`, `""`, "\x00", "\xff")
	stringEscapes = strings.NewReplacer(`'`, `''`, `\`, `\\`, "\x00", "\xff")
)

// Ident quotes a name.
func Ident(name string) string { return `"` + identEscapes.Replace(name) + `"` }

// Idents quotes names and joins them with commas.
func Idents(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = Ident(name)
	}
	return strings.Join(quoted, ",")
}

// Table quotes a table's name, whose Database is its schema.
func Table(name change.Name) string { return Ident(name.Database) + "." + Ident(name.Table) }

// String quotes text.
func String(text string) string {
	if strings.Contains(text, `\`) {
		return "E'" + stringEscapes.Replace(text) + "'"
	}
	return "'" + stringEscapes.Replace(text) + "'"
}
