package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/mysql/sqltext"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// assignment finds the column in a trigger's `SET NEW.column =`, with or without backquotes.
var assignment = regexp.MustCompile("(?i)(?:\\bSET\\s|,)\\s*NEW\\.(?:`([^`]+)`|([^\\s=:]+))\\s*:?=")

func (s *session) Triggers(ctx context.Context) (triggers []sqlsink.Trigger, err error) {
	rows, err := dbconn.Texts(ctx, s.db, `SELECT trigger_name, action_statement FROM information_schema.triggers
		WHERE event_object_schema = ? AND event_object_table = ?`, s.target.Database, s.target.Table)
	for _, row := range rows {
		name := change.Name{Database: s.target.Database, Table: row[0]}
		t := sqlsink.Trigger{Name: row[0], Body: row[1], DropStatement: "DROP TRIGGER " + sqltext.Table(name)}
		for _, match := range assignment.FindAllStringSubmatch(t.Body, -1) {
			t.Sets = append(t.Sets, match[1]+match[2])
		}
		triggers = append(triggers, t)
	}
	return triggers, err
}

// Children leaves out the tables that binwake copies: the source keeps those consistent, and its cascades reach them.
func (s *session) Children(ctx context.Context) (children []sqlsink.Child, err error) {
	tables, err := s.referrers(ctx)
	if err != nil {
		return nil, err
	}
	copied, err := s.copied(ctx, tables, "NOT "+sqlsink.IsDropped)
	if err != nil {
		return nil, err
	}
	for _, name := range tables {
		if slices.Contains(copied, name) {
			continue
		}
		table, err := s.readTable(ctx, name)
		if err != nil {
			return nil, err
		}
		for i := 0; table != nil && i < len(table.ForeignKeys); i++ {
			if key := table.ForeignKeys[i]; key.Parent == s.server.Load().Fold(s.target) {
				children = append(children, sqlsink.Child{ForeignKey: key, Table: name})
			}
		}
	}
	return children, nil
}

// referrers lists the tables that have a foreign key to the target.
func (s *session) referrers(ctx context.Context) (tables []change.Name, err error) {
	rows, err := dbconn.Texts(ctx, s.db, `SELECT DISTINCT constraint_schema, table_name
		FROM information_schema.referential_constraints WHERE unique_constraint_schema = ? AND referenced_table_name = ?`,
		s.target.Database, s.target.Table)
	for _, row := range rows {
		tables = append(tables, change.Name{Database: row[0], Table: row[1]})
	}
	return tables, err
}

// copied returns those of some tables that are the session's target, or that of a route which meets a condition.
func (s *session) copied(ctx context.Context, tables []change.Name, condition string) ([]change.Name, error) {
	if len(tables) == 0 {
		return nil, nil
	}
	names := make([]string, len(tables))
	for i, table := range tables {
		names[i] = sqltext.String(table.String())
	}
	query := "SELECT target FROM " + routesTable + " WHERE target IN (" + strings.Join(names, ",") + ") AND " + condition
	rows, err := dbconn.Texts(ctx, s.db, query)
	return slices.DeleteFunc(slices.Clone(tables), func(table change.Name) bool {
		return table != s.target && !slices.ContainsFunc(rows, func(row []string) bool { return row[0] == table.String() })
	}), err
}

// joinChild joins a child's table with the target's rows that meet a condition.
func (s *session) joinChild(child sqlsink.Child, condition string) string {
	table := sqltext.Table(child.Table)
	equal := make([]string, len(child.Columns))
	for i, name := range child.Columns {
		equal[i] = fmt.Sprintf("%s.%s = _binwake_parent.%s", table, sqltext.Ident(name), sqltext.Ident(child.ParentColumns[i]))
	}
	return fmt.Sprintf("(SELECT %s FROM %s WHERE %s) _binwake_parent JOIN %s ON %s",
		sqltext.Idents(child.ParentColumns), sqltext.Table(s.target), condition, table, strings.Join(equal, " AND "))
}

func (w writer) ChangesReferenced(ctx context.Context, child sqlsink.Child, records []*sink.Record) (bool, error) {
	if all(child.ParentColumns, w.inKey) { // no upsert changes those
		return false, nil
	}
	var match sqltext.Match
	var positions []int
	for at, column := range w.columns {
		if column != nil && caseless.Contains(child.ParentColumns, column.Name) {
			match.Columns = append(match.Columns, column)
			positions = append(positions, at)
		}
	}
	if len(positions) == 0 {
		return false, nil
	}
	changing := make([]string, len(records))
	for i, record := range records {
		key, err := w.condition(records[i : i+1])
		if err != nil {
			return false, err
		}
		values := record.Row.Values.Pick(positions)
		for j := range values {
			values[j], _ = record.ReadValue(match.Columns[j], values[j]) // writing it rejects a value at fault
		}
		same, err := match.AppendAny(nil, []change.Row{values})
		if err != nil {
			return false, badRowError{err}
		}
		changing[i] = fmt.Sprintf("%s AND (%s) IS NOT TRUE", key, same)
	}
	return w.exists(ctx, w.joinChild(child, strings.Join(changing, " OR ")))
}
