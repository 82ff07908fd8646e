package mysql

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/mysql/sqltext"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// deletedLiteral is what that column holds. Debezium's users have it as text.
func deletedLiteral(have *change.Table, deleted bool) string {
	literal := strconv.FormatBool(deleted)
	if column := caseless.Column(have, sqlsink.DeletedColumn); column != nil && column.Type == change.String {
		return sqltext.String(literal)
	}
	return literal
}

func (s *session) softDeletes(have *change.Table) bool {
	return s.cfg.Deletes == config.DeletesSoft && caseless.Column(have, sqlsink.DeletedColumn) != nil
}

// alive is the condition for rows that are not soft-deleted, or for current versions.
func (s *session) alive(have *change.Table) string {
	if s.cfg.History {
		return sqlsink.IsCurrent
	}
	if !s.softDeletes(have) {
		return "TRUE"
	}
	return "NOT (" + sqlsink.DeletedColumn + " <=> " + deletedLiteral(have, true) + ")"
}

// keyedRows is the sqlsink.Rows: those that meet a condition on their keys.
type keyedRows struct {
	*session
	have      *change.Table
	key       []string
	condition string
}

func (r keyedRows) from() string { return " FROM " + sqltext.Table(r.target) + r.where() }

func (r keyedRows) where() string { return " WHERE " + r.ifCurrent(r.condition) }

// ifCurrent keeps a condition from selecting a history's earlier versions.
func (s *session) ifCurrent(condition string) string {
	if !s.cfg.History {
		return condition
	}
	return "(" + condition + ") AND " + sqlsink.IsCurrent
}

func (r keyedRows) Exist(ctx context.Context) (bool, error) {
	return r.exists(ctx, sqltext.Table(r.target)+" WHERE "+r.condition)
}

func (r keyedRows) Remove(ctx context.Context) (int64, error) {
	if r.cfg.History {
		return r.affected(ctx, "/* binwake */ UPDATE "+sqltext.Table(r.target)+" SET "+r.run.Ending.Assignments()+r.where())
	}
	if r.cfg.Deletes != config.DeletesSoft {
		return r.affected(ctx, r.deletion())
	}
	assignments := sqlsink.DeletedColumn + " = " + deletedLiteral(r.have, true) + keepTimes(r.have, sqlsink.DeletedColumn)
	return r.affected(ctx, "/* binwake */ UPDATE "+sqltext.Table(r.target)+" SET "+assignments+" WHERE "+r.condition)
}

// keepTimes is what to add to the assignment of one column, so that no other takes the target's time.
func keepTimes(have *change.Table, assigned string) (assignments string) {
	for i := range have.Columns {
		if c := &have.Columns[i]; c.Native.OnUpdateNow && !caseless.Equal(c.Name, assigned) {
			assignments += ", " + sqltext.Ident(c.Name) + " = " + sqltext.Ident(c.Name)
		}
	}
	return assignments
}

func (r keyedRows) Delete(ctx context.Context) error {
	_, err := r.affected(ctx, r.deletion())
	return err
}

// deletion asks for an index. The server would scan a table that it takes for small, and then wait for each row
// that someone has locked, such as another slice. To a server before MySQL 8.0.20 the hint is a comment.
func (r keyedRows) deletion() string {
	if strings.Contains(r.target.Table, "*/") { // which would end the comment
		return "/* binwake */ DELETE" + r.from()
	}
	return "/* binwake */ DELETE /*+ INDEX(" + sqltext.Ident(r.target.Table) + ") */" + r.from()
}

func (r keyedRows) Claim(ctx context.Context) error {
	_, err := r.affected(ctx, fmt.Sprintf("REPLACE INTO %s SELECT %d, %s, %d%s",
		claimsTable, r.run.TargetID(), r.rowHash(r.have, r.key), r.run.WriterID(), r.from()))
	return err
}

func (r keyedRows) Unclaim(ctx context.Context) error {
	_, err := r.affected(ctx, fmt.Sprintf(
		"DELETE %s FROM (SELECT %s AS gone%s) doomed STRAIGHT_JOIN %[1]s ON target_id = %[4]d AND key_hash = gone",
		claimsTable, r.rowHash(r.have, r.key), r.from(), r.run.TargetID()))
	return err
}

func (r keyedRows) CountOwn(ctx context.Context) (count int, err error) {
	query := fmt.Sprintf("/* binwake */ SELECT COUNT(*) FROM %s WHERE (%s) AND %s",
		sqltext.Table(r.target), r.condition, r.isOwn(r.have, r.key))
	err = r.db.QueryRowContext(ctx, query).Scan(&count)
	return count, err
}

func (r keyedRows) NoteSeen(ctx context.Context) error {
	_, err := r.affected(ctx, fmt.Sprintf("INSERT IGNORE INTO %s SELECT %d, %s%s",
		seenTable, r.run.ID, r.rowHash(r.have, r.key), r.from()))
	return err
}

func (r keyedRows) Referenced(ctx context.Context, child sqlsink.Child) (bool, error) {
	return r.exists(ctx, r.joinChild(child, r.condition))
}

func (r keyedRows) Cascade(ctx context.Context, child sqlsink.Child) (allowed bool, err error) {
	joined := r.joinChild(child, r.condition)
	statement := "DELETE " + sqltext.Table(child.Table) + " FROM " + joined
	if child.OnDelete == change.SetNull {
		nulls := make([]string, len(child.Columns))
		for i, name := range child.Columns {
			nulls[i] = sqltext.Table(child.Table) + "." + sqltext.Ident(name) + " = NULL"
		}
		statement = "UPDATE " + joined + " SET " + strings.Join(nulls, ", ")
	}
	// With the checks on, the server carries the action on to the child's own children.
	if err := r.exec(ctx, "SET foreign_key_checks = 1"); err != nil {
		return false, err
	}
	failure := r.exec(ctx, "/* binwake */ "+statement)
	if err := r.exec(ctx, "SET foreign_key_checks = 0"); err != nil {
		return false, err
	}
	if isRowError(failure) || dbconn.IsDenied(failure) {
		return false, nil
	}
	return failure == nil, failure
}
