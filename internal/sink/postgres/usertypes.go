package postgres

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/problem"
)

// quotedName is a type's name with both of its parts in quotes.
func quotedName(t change.UserType) string {
	name := strings.TrimPrefix(strings.TrimPrefix(t.Name, sqltext.Ident(t.Schema)+"."), t.Schema+".")
	if !strings.HasPrefix(name, `"`) {
		name = sqltext.Ident(name)
	}
	return sqltext.Ident(t.Schema) + "." + name
}

// typesOf lists the types that a table needs, each after those that it needs itself. Nil has none.
func typesOf(table *change.Table) (types []change.UserType) {
	for i := 0; table != nil && i < len(table.Columns); i++ {
		for _, t := range table.Columns[i].Native.Types {
			if findType(types, t.Name) == nil {
				types = append(types, t)
			}
		}
	}
	return types
}

func findType(types []change.UserType, name string) *change.UserType {
	if at := slices.IndexFunc(types, func(t change.UserType) bool { return t.Name == name }); at >= 0 {
		return &types[at]
	}
	return nil
}

// defineTypes creates or extends the types of a definition, which keep their schemas. Each statement commits by
// itself, as a new label cannot be used before that. The definition was another before, which may be nil.
func (s *session) defineTypes(ctx context.Context, have, was, want *change.Table) error {
	existing, earlier := typesOf(have), typesOf(was)
	needed := slices.DeleteFunc(typesOf(want), func(t change.UserType) bool {
		known := findType(existing, t.Name)
		return known != nil && slices.Equal(known.Labels, t.Labels) && slices.Equal(known.Fields, t.Fields)
	})
	if len(needed) == 0 {
		return nil
	}
	return s.serially(ctx, func() error {
		for _, t := range needed {
			err := s.defineType(ctx, findType(earlier, t.Name), t)
			if isRefusal(err) || dbconn.Is(err, "58P01") { // an extension's file is missing
				return problem.Errorf("create or change it on the target", "type %s: %w", t.Name, dbconn.Scrub(err))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *session) defineType(ctx context.Context, was *change.UserType, want change.UserType) error {
	const query = `SELECT ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder),
		ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped
			ORDER BY attnum)
		FROM pg_type t WHERE oid = to_regtype($1)`
	var w renderer
	if w.name(want.Name); w.err != nil {
		return w.err
	}
	var labels, fields []string
	err := s.db.QueryRow(ctx, query, want.Name).Scan(&labels, &fields)
	if errors.Is(err, pgx.ErrNoRows) {
		return s.createType(ctx, want)
	}
	if err != nil {
		return err
	}
	if was == nil || s.cfg.SchemaEvolution != config.EvolveFollow {
		was = &change.UserType{}
	}
	statements := slices.Concat(followLabels(labels, was, want), w.followFields(fields, was, want))
	if w.err != nil {
		return w.err
	}
	return s.ddl(ctx, statements...)
}

func (s *session) createType(ctx context.Context, t change.UserType) error {
	var w renderer
	statement := w.createType(t)
	if w.err != nil {
		return w.err
	}
	if err := s.createSchema(ctx, t.Schema); err != nil {
		return err
	}
	options := domainOptions.FindStringIndex(t.Definition)
	if t.Kind != change.DomainType || options == nil {
		return s.ddl(ctx, statement)
	}
	inert, err := s.isInert(ctx, t.Definition[options[0]:])
	if err != nil {
		return err
	}
	if inert {
		// The target may lack a function that a domain's default or checks use.
		if err := s.ddl(ctx, statement); !isRefusal(err) {
			return err
		}
	}
	t.Definition = t.Definition[:options[0]]
	return s.createType(ctx, t)
}

var domainOptions = regexp.MustCompile(` (COLLATE|DEFAULT|CONSTRAINT) `)

func (w *renderer) createType(t change.UserType) string {
	var items []string
	switch t.Kind {
	case change.EnumType:
		for _, label := range t.Labels {
			items = append(items, sqltext.String(label))
		}
		return "CREATE TYPE " + w.name(t.Name) + " AS ENUM (" + strings.Join(items, ", ") + ")"
	case change.CompositeType:
		for _, f := range t.Fields {
			items = append(items, w.typeField(f))
		}
		return "CREATE TYPE " + w.name(t.Name) + " AS (" + strings.Join(items, ", ") + ")"
	case change.DomainType:
		return "CREATE DOMAIN " + w.name(t.Name) + " AS " + w.clause(t.Definition)
	case change.RangeType:
		return "CREATE TYPE " + w.name(t.Name) + " AS RANGE " + w.expression(t.Definition)
	}
	return "CREATE EXTENSION " + sqltext.Ident(t.Definition) + " SCHEMA " + sqltext.Ident(t.Schema)
}

func (w *renderer) typeField(f change.TypeField) string {
	declared, collation, _ := strings.Cut(f.Declared, " COLLATE ")
	return w.column(&change.Column{Name: f.Name, Native: change.Native{Declared: declared, Collation: collation}})
}

// renamesIn returns what has another name in the same place of a list, and has yet to get it on the target.
func renamesIn(have, was, want []string) (renames []change.Rename) {
	for i := 0; len(was) == len(want) && i < len(was); i++ {
		if !slices.Contains(want, was[i]) && slices.Contains(have, was[i]) && !slices.Contains(have, want[i]) {
			renames = append(renames, change.Rename{From: was[i], To: want[i]})
			have[slices.Index(have, was[i])] = want[i]
		}
	}
	return renames
}

// followLabels renames and adds an enum's labels. The server can neither drop nor move one.
func followLabels(have []string, was *change.UserType, want change.UserType) (statements []string) {
	alter := "ALTER TYPE " + want.Name
	for _, r := range renamesIn(have, was.Labels, want.Labels) {
		statements = append(statements, alter+" RENAME VALUE "+sqltext.String(r.From)+" TO "+sqltext.String(r.To))
	}
	for i, label := range want.Labels {
		add := alter + " ADD VALUE " + sqltext.String(label)
		switch {
		case slices.Contains(have, label):
		case i > 0:
			statements = append(statements, add+" AFTER "+sqltext.String(want.Labels[i-1]))
		case len(have) > 0:
			statements = append(statements, add+" BEFORE "+sqltext.String(have[0]))
		default:
			statements = append(statements, add)
		}
	}
	return statements
}

// followFields renames, drops and adds a composite's fields. Their types cannot change while a table uses it.
func (w *renderer) followFields(have []string, was *change.UserType, want change.UserType) (statements []string) {
	names := func(t change.UserType) (list []string) {
		for _, f := range t.Fields {
			list = append(list, f.Name)
		}
		return list
	}
	alter := "ALTER TYPE " + want.Name
	if slices.EqualFunc(was.Fields, want.Fields, func(a, b change.TypeField) bool { return a.Declared == b.Declared }) {
		for _, r := range renamesIn(have, names(*was), names(want)) {
			statements = append(statements, alter+" RENAME ATTRIBUTE "+sqltext.Ident(r.From)+" TO "+sqltext.Ident(r.To))
		}
	}
	for _, name := range names(*was) {
		if slices.Contains(have, name) && !slices.Contains(names(want), name) {
			statements = append(statements, alter+" DROP ATTRIBUTE "+sqltext.Ident(name))
			have = slices.DeleteFunc(have, func(field string) bool { return field == name })
		}
	}
	// A new field comes last, so it is of use only if those before it are in their places.
	if len(have) < len(want.Fields) && slices.Equal(have, names(want)[:len(have)]) {
		for _, f := range want.Fields[len(have):] {
			statements = append(statements, alter+" ADD ATTRIBUTE "+w.typeField(f))
		}
	}
	return statements
}
