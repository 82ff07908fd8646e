package postgres

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// These are the conditions for the rows of pg_trigger and of pg_rewrite that this session does not silence.
const (
	unsilenced = "('A', CASE current_setting('session_replication_role') WHEN 'replica' THEN 'R' ELSE 'O' END)"
	fires      = "tgenabled::text IN " + unsilenced
	rewrites   = "ev_type <> '1' AND ev_enabled::text IN " + unsilenced // the first type is a view's
)

// triggersQuery lists the triggers, foreign keys and rules that fire in this session, on a table or its partitions.
const triggersQuery = `/* binwake */ WITH RECURSIVE tree AS (
		SELECT c.oid, relkind FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE nspname = $1 AND relname = $2
		UNION ALL
		SELECT c.oid, c.relkind FROM tree JOIN pg_inherits ON inhparent = tree.oid JOIN pg_class c ON c.oid = inhrelid
		WHERE tree.relkind = 'p'
	)
	(SELECT DISTINCT ON (tgname) 'TRIGGER', tgname, tgrelid::regclass::text, prosrc, tgconstrrelid <> 0 AND tgisinternal
		FROM tree JOIN pg_trigger ON tgrelid = tree.oid JOIN pg_proc p ON p.oid = tgfoid
		WHERE proname <> 'unique_key_recheck' AND ` + fires + `
		ORDER BY tgname, tgparentid)
	UNION ALL SELECT 'RULE', rulename, ev_class::regclass::text, pg_get_ruledef(r.oid), false
		FROM tree JOIN pg_rewrite r ON ev_class = tree.oid WHERE ` + rewrites

// assignment finds the column in a function's `NEW.column :=`, with or without quotes.
var assignment = regexp.MustCompile(`(?i)(?:;|\b(?:BEGIN|THEN|ELSE|LOOP)\s)\s*NEW\.(?:"([^"]+)"|([^\s=:]+))\s*:?=`)

const replicaCure = "on the target, as an administrator: GRANT SET ON PARAMETER session_replication_role TO the " +
	"sink's role; before PostgreSQL 15, ALTER ROLE the sink's role SET session_replication_role = replica"

// errForeignKeys keeps rows from a table whose foreign keys would be checked and would cascade, as tables arrive in
// any order and the source has cascaded already.
var errForeignKeys = problem.New(problem.TargetDenied,
	"it has foreign keys on the target, which the sink's role may not switch off", replicaCure).Or("drop them there")

func (s *session) Triggers(ctx context.Context) (triggers []sqlsink.Trigger, _ error) {
	if err := checkTableName(s.target); err != nil {
		return nil, err
	}
	var kind, name, table, body string
	var isForeignKey bool
	args, dest := []any{s.target.Database, s.target.Table}, []any{&kind, &name, &table, &body, &isForeignKey}
	err := dbconn.Each(ctx, s.db, triggersQuery, args, dest, func() error {
		if isForeignKey {
			return errForeignKeys
		}
		drop := "DROP " + kind + " " + sqltext.Ident(name) + " ON " + table
		t := sqlsink.Trigger{Name: name, Body: body, DropStatement: drop}
		for _, match := range assignment.FindAllStringSubmatch(body, -1) {
			t.Sets = append(t.Sets, match[1]+strings.ToLower(match[2]))
		}
		triggers = append(triggers, t)
		return nil
	})
	return triggers, err
}

// foreignKey is one from or to the target's table.
type foreignKey struct {
	sqlsink.Child
	// Route says that some route has the table with the key as its target, and Copied that one still copies it.
	Route, Copied bool
}

// foreignKeysQuery leaves out the action of a key that sets only some of its columns, so its parent's rows are held.
const foreignKeysQuery = `/* binwake */ SELECT k.conname, n.nspname, c.relname, pn.nspname, p.relname,
		ARRAY(SELECT attname::text FROM unnest(conkey) WITH ORDINALITY u (attnum, n) JOIN pg_attribute USING (attnum)
			WHERE attrelid = conrelid ORDER BY u.n),
		ARRAY(SELECT attname::text FROM unnest(confkey) WITH ORDINALITY u (attnum, n) JOIN pg_attribute USING (attnum)
			WHERE attrelid = confrelid ORDER BY u.n),
		CASE WHEN confdeltype = 'c' THEN 'cascade'
			WHEN confdeltype = 'n' AND to_jsonb(k) ->> 'confdelsetcols' IS NULL THEN 'set null' ELSE '' END,
		EXISTS (SELECT FROM ` + routesTable + ` WHERE target = n.nspname || '.' || c.relname COLLATE "default"),
		EXISTS (SELECT FROM ` + routesTable + ` WHERE target = n.nspname || '.' || c.relname COLLATE "default"
			AND NOT ` + sqlsink.IsDropped + `)
	FROM pg_depend d JOIN pg_constraint k ON k.oid = d.objid
		JOIN pg_class c ON c.oid = coalesce(pg_partition_root(conrelid), conrelid)
		JOIN pg_namespace n ON n.oid = c.relnamespace
		JOIN pg_class p ON p.oid = confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
	WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = to_regclass($1) AND d.classid = 'pg_constraint'::regclass
		AND contype = 'f' AND conparentid = 0`

func (s *session) foreignKeys(ctx context.Context) (keys []foreignKey, _ error) {
	var k foreignKey
	dest := []any{
		&k.Name, &k.Table.Database, &k.Table.Table, &k.Parent.Database, &k.Parent.Table, &k.Columns, &k.ParentColumns,
		&k.OnDelete, &k.Route, &k.Copied,
	}
	err := dbconn.Each(ctx, s.db, foreignKeysQuery, []any{sqltext.Table(s.target)}, dest, func() error {
		// The catalog has a row for each of a key's columns.
		if !slices.ContainsFunc(keys, func(o foreignKey) bool { return o.Table == k.Table && o.Name == k.Name }) {
			keys = append(keys, k)
		}
		k = foreignKey{}
		return nil
	})
	return keys, err
}

// Children leaves out the tables that binwake copies: the source keeps those consistent, and its cascades reach them.
func (s *session) Children(ctx context.Context) (children []sqlsink.Child, _ error) {
	keys, err := s.foreignKeys(ctx)
	for _, k := range keys {
		if k.Table != s.target && !k.Copied {
			children = append(children, k.Child)
		}
	}
	return children, err
}

// dropForeignKeys drops those on some of the table's columns, or on any if none are given. It drops only those of
// copied tables, which are copies of the source's.
func (s *session) dropForeignKeys(ctx context.Context, columns []string) error {
	keys, err := s.foreignKeys(ctx)
	if err != nil {
		return err
	}
	isTouched := func(name string) bool { return columns == nil || slices.Contains(columns, name) }
	for _, k := range keys {
		asChild := k.Table == s.target && slices.ContainsFunc(k.Columns, isTouched)
		asParent := k.Parent == s.target && k.Route && slices.ContainsFunc(k.ParentColumns, isTouched)
		if !asChild && !asParent {
			continue
		}
		if err := s.ddl(ctx, alterTable(k.Table, "DROP CONSTRAINT IF EXISTS "+sqltext.Ident(k.Name))); err != nil {
			return err
		}
	}
	return nil
}

// refersTo is the condition that a child's row, called c, refers to a row of t.
func refersTo(parent *change.Table, child sqlsink.Child) string {
	conditions := make([]string, len(child.Columns))
	for i, name := range child.Columns {
		conditions[i] = "FALSE" // if the column has just been dropped, so has the key
		if c := parent.Column(child.ParentColumns[i]); c != nil {
			conditions[i] = equal(c, "c."+sqltext.Ident(name))
		}
	}
	return strings.Join(conditions, " AND ")
}

func (w writer) ChangesReferenced(ctx context.Context, child sqlsink.Child, records []*sink.Record) (bool, error) {
	// No upsert changes the key's columns.
	changeable := slices.DeleteFunc(slices.Clone(w.written), func(f placedField) bool {
		return !slices.Contains(child.ParentColumns, f.target.Name) || slices.Contains(w.KeyNames, f.target.Name)
	})
	if len(changeable) == 0 {
		return false, nil
	}
	keys, err := w.keysOf(records)
	if err != nil {
		return false, err
	}
	var columns []change.Column
	for _, f := range changeable {
		columns = append(columns, *f.target)
	}
	referenced := "EXISTS (SELECT FROM " + sqltext.Table(child.Table) + " c WHERE " + refersTo(w.table, child) + ")"
	rows, err := w.fetch(ctx, w.table, w.key, keys, columns, referenced)
	for i, row := range rows {
		for j, have := range row {
			if want, err := changeable[j].of(records[i]); err != nil || !changeable[j].same(want, have) {
				return err == nil, err
			}
		}
	}
	return false, err
}
