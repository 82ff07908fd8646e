package postgres

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

const identityAlways = "always"

// hasArbiter reports whether ON CONFLICT can name the key. It refuses one that any deferrable index has.
func (p *plan) hasArbiter() bool {
	onKey := slices.DeleteFunc(slices.Clone(p.table.Indexes), func(x change.Index) bool { return !isOn(x, p.KeyNames) })
	return len(onKey) > 0 && all(onKey, func(x change.Index) bool { return !x.Deferrable })
}

// isOn reports whether an index is unique on just some columns, in any order.
func isOn(x change.Index, columns []string) bool {
	return x.IsUnique() && slices.Equal(slices.Sorted(slices.Values(x.Columns())), slices.Sorted(slices.Values(columns)))
}

// planStatements writes the SQL, whose parameters are one array for each column. Each value is cast to its type
// without a length, as a cast would cut a value that the column refuses.
func (p *plan) planStatements(softDeletes, onlyInserts bool) {
	var columns []*change.Column
	for _, f := range p.written {
		columns = append(columns, f.target)
	}
	if softDeletes {
		columns = append(columns, p.table.Column(sqlsink.DeletedColumn))
	}
	var names, arrays, values, matches, renumbered, assigned, excluded []string
	for i, c := range columns {
		name := sqltext.Ident(c.Name)
		value := fmt.Sprintf("u.c%d::%s", i, c.Native.Cast)
		names = append(names, name)
		arrays = append(arrays, fmt.Sprintf("unnest($%d) c%d", i+1, i))
		values = append(values, value)
		switch inKey := slices.Contains(p.KeyNames, c.Name); {
		case inKey && isLoose(c):
			matches = append(matches, equal(c, value), spelledAlike(c, value))
		case inKey:
			matches = append(matches, equal(c, value))
		case c.Native.Identity == identityAlways:
			renumbered = append(renumbered, "t."+name+" <> "+value)
		default:
			assigned = append(assigned, name+" = "+value)
			excluded = append(excluded, name+" = excluded."+name)
		}
	}
	rows := "(SELECT " + strings.Join(arrays, ", ") + ") u"
	if p.replaceable != "" {
		matches = append(matches, p.replaceable)
	}
	match := strings.Join(matches, " AND ")
	add := func(format string, args ...any) {
		p.statements = append(p.statements, "/* binwake */ "+fmt.Sprintf(format, args...))
	}
	// No UPDATE can give such an identity another value.
	if len(renumbered) > 0 {
		add("DELETE FROM %s USING %s WHERE %s AND (%s)", from(p.table), rows, match, strings.Join(renumbered, " OR "))
	}
	insert := fmt.Sprintf("INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s",
		sqltext.Table(p.table.Name), strings.Join(names, ", "), strings.Join(values, ", "), rows)
	if onlyInserts {
		add("%s", insert)
		return
	}
	if p.hasArbiter() {
		add("%s ON CONFLICT (%s) DO %s", insert, sqltext.Idents(p.KeyNames), p.conflictAction(excluded))
		return
	}
	if len(assigned) > 0 {
		add("UPDATE %s SET %s FROM %s WHERE %s", from(p.table), strings.Join(assigned, ", "), rows, match)
	}
	add("%s WHERE NOT EXISTS (SELECT FROM %s WHERE %s)", insert, from(p.table), match)
}

// conflictAction updates a row, unless that has another spelling of the key. Such a row waits for its own delete.
func (p *plan) conflictAction(assignments []string) string {
	var guards []string
	for _, f := range p.key {
		if name := sqltext.Ident(f.target.Name); isLoose(f.target) && f.target.Native.Generated == "" {
			guards = append(guards, spelledAlike(f.target, "excluded."+name))
			assignments = append(assignments, name+" = excluded."+name)
		}
	}
	if len(assignments) == 0 {
		return "NOTHING"
	}
	if p.replaceable != "" {
		guards = append(guards, p.replaceable)
	}
	p.guarded = len(guards) > 0
	return "UPDATE SET " + strings.Join(assignments, ", ") + " WHERE " + cmp.Or(strings.Join(guards, " AND "), "TRUE")
}
