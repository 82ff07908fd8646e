package postgres

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/problem"
)

// renderer writes the parts of a definition as DDL. A definition comes from the topic, so each
// part is quoted or checked; the first that is neither sets err.
type renderer struct{ err error }

const (
	namePattern = `(?:[a-z_][a-z0-9_]*|"(?:[^"]|"")+")`
	typeWords   = `(?: (?:varying|precision|with|without|time|zone|year|month|day|hour|minute|second|to))*`
)

var (
	qualifiedName = regexp.MustCompile(`^` + namePattern + `(?:\.` + namePattern + `)?$`)
	typeName      = regexp.MustCompile(`^` + namePattern + `(?:\.` + namePattern + `)?` + typeWords +
		`(?:\([\w,-]+\))?` + typeWords + `(?:\[\])?$`)
	// quotedText matches a string or a name. In an E string a backslash escapes the next character.
	quotedText = regexp.MustCompile(`(?s)"[^"]*"|\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'`)
)

func (w *renderer) check(holds bool, part string) {
	if !holds && w.err == nil {
		w.err = errors.New("the definition holds a malformed " + part)
	}
}

func (w *renderer) name(text string) string {
	w.check(qualifiedName.MatchString(text), "name")
	return text
}

func (w *renderer) typeName(text string) string {
	w.check(typeName.MatchString(text), "type")
	return text
}

// clause admits SQL that cannot end the parentheses or the statement around it.
func (w *renderer) clause(text string) string {
	bare := quotedText.ReplaceAllString(text, " ")
	depth := 0
	for _, c := range bare {
		switch c {
		case '(':
			depth++
		case ')':
			depth--
		}
		w.check(depth >= 0, "expression")
	}
	w.check(depth == 0 && !strings.ContainsAny(bare, `;$'"\`) && !strings.Contains(bare, "--") &&
		!strings.Contains(bare, "/*"), "expression")
	return text
}

func (w *renderer) expression(text string) string { return "(" + w.clause(text) + ")" }

// systemColumns are those that every table has already.
var systemColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

func (w *renderer) columnName(name string) string {
	switch {
	case w.err != nil:
	case slices.Contains(systemColumns, name):
		w.err = misfit(problem.MissingColumn, "give it another with the transform rename",
			"the name of column "+name+" is one that PostgreSQL keeps for itself")
	case len(name) > sqltext.MaxName:
		w.err = misfit(problem.MissingColumn, "give it a shorter one with the transform rename",
			fmt.Sprintf("the name of column %s has more than the %d bytes that PostgreSQL keeps", name, sqltext.MaxName))
	}
	return sqltext.Ident(name)
}

func (w *renderer) columnType(c *change.Column) string {
	if c.Native.Collation == "" {
		return w.typeName(c.Native.Declared)
	}
	return w.typeName(c.Native.Declared) + " COLLATE " + w.name(c.Native.Collation)
}

// column declares what gives a column its values. Its default comes apart, as the target may refuse that.
func (w *renderer) column(c *change.Column) string {
	sql := w.columnName(c.Name) + " " + w.columnType(c)
	if c.Native.Generated != "" {
		sql += " GENERATED ALWAYS AS " + w.expression(c.Native.Generated) + " STORED"
	}
	return sql
}

func alterTable(table change.Name, clause string) string {
	return "ALTER TABLE " + sqltext.Table(table) + " " + clause
}

func alterColumn(table change.Name, column, clause string) string {
	return alterTable(table, "ALTER COLUMN "+sqltext.Ident(column)+" "+clause)
}

// createTable makes only the columns.
func (w *renderer) createTable(t *change.Table) string {
	var items []string
	for i := range t.Columns {
		c := &t.Columns[i]
		if c.Nullable {
			items = append(items, w.column(c))
		} else {
			items = append(items, w.column(c)+" NOT NULL")
		}
	}
	return "CREATE TABLE " + sqltext.Table(t.Name) + " (" + strings.Join(items, ", ") + ")"
}

// createIndex leaves the name to the server if the index has none.
func (w *renderer) createIndex(table change.Name, index change.Index) string {
	name := ""
	if index.Name != "" {
		name = sqltext.Ident(index.Name) + " "
	}
	if isConstraint(index) {
		clause := "ADD "
		if name != "" {
			clause += "CONSTRAINT " + name
		}
		if index.Kind == change.Primary {
			clause += "PRIMARY KEY (" + sqltext.Idents(index.Columns()) + ")"
		} else {
			clause += "UNIQUE (" + sqltext.Idents(index.Columns()) + ")"
		}
		if index.Deferrable {
			clause += " DEFERRABLE"
		}
		return alterTable(table, clause)
	}
	parts := make([]string, len(index.Parts))
	for i, part := range index.Parts {
		parts[i] = sqltext.Ident(part.Column)
		if part.Column == "" {
			parts[i] = w.expression(part.Expression)
		}
		if part.Descending {
			parts[i] += " DESC"
		}
	}
	start := "CREATE INDEX "
	if index.IsUnique() {
		start = "CREATE UNIQUE INDEX "
	}
	return start + name + "ON " + sqltext.Table(table) + " (" + strings.Join(parts, ", ") + ")"
}

// isConstraint reports whether an index can be declared as one, which takes only columns in their own order.
func isConstraint(index change.Index) bool {
	isPlain := func(part change.IndexPart) bool { return part.Column != "" && !part.Descending }
	return index.Kind == change.Primary || index.Kind == change.Unique && all(index.Parts, isPlain)
}

// dropIndex works for an index whether or not a constraint has made it.
func dropIndex(table change.Name, name string) []string {
	return []string{
		alterTable(table, "DROP CONSTRAINT IF EXISTS "+sqltext.Ident(name)),
		"DROP INDEX IF EXISTS " + sqltext.Table(change.Name{Database: table.Database, Table: name}),
	}
}

// retype changes a column's type. The values that the new type cannot take by themselves go through their text.
func (w *renderer) retype(table change.Name, have, want *change.Column) string {
	clause := "TYPE " + w.columnType(want)
	switch name := sqltext.Ident(have.Name); {
	case have.Native.Type == "bit" && want.Native.Type == "bit" && bitLength(want) > bitLength(have):
		// MySQL's bits are a number, so the new ones go in front.
		clause += fmt.Sprintf(" USING lpad(%s::text, %d, '0')::%s", name, bitLength(want), want.Native.Declared)
	case have.Native.Type != want.Native.Type && !widens(have, want), hasUnlikeType(have, want):
		clause += " USING " + name + "::text::" + w.typeName(want.Native.Cast)
	}
	return alterColumn(table, have.Name, clause)
}
