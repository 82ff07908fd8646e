package postgres

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/postgres/dbconn"
	"github.com/binwake/binwake/internal/postgres/sqltext"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

// deletedText is what the column of `deletes: soft` holds. Debezium's users have it as text.
func deletedText(have *change.Table, deleted bool) string {
	if have.Column(sqlsink.DeletedColumn).Type.IsNumeric() {
		return digitOf(change.BoolValue(deleted))
	}
	return strconv.FormatBool(deleted)
}

func (s *session) softDeletes(have *change.Table) bool {
	return s.cfg.Deletes == config.DeletesSoft && have.Column(sqlsink.DeletedColumn) != nil
}

// alive is the condition for rows that are not soft-deleted, or for current versions.
func (s *session) alive(have *change.Table) string {
	if s.cfg.History {
		return "t." + sqlsink.IsCurrent
	}
	if !s.softDeletes(have) {
		return "TRUE"
	}
	return "t." + sqlsink.DeletedColumn + " IS DISTINCT FROM " + sqltext.String(deletedText(have, true))
}

// keyedRows is the sqlsink.Rows: those that meet a condition on their keys.
type keyedRows struct {
	*session
	have      *change.Table
	key       []string
	condition string
}

func (r keyedRows) from() string { return " FROM " + from(r.have) + r.where() }

func (r keyedRows) where() string { return " WHERE " + r.ifCurrent(r.condition) }

// ifCurrent keeps a condition from selecting a history's earlier versions.
func (s *session) ifCurrent(condition string) string {
	if !s.cfg.History {
		return condition
	}
	return condition + " AND t." + sqlsink.IsCurrent
}

func (r keyedRows) Exist(ctx context.Context) (bool, error) {
	return r.exists(ctx, from(r.have)+" WHERE "+r.condition)
}

func (r keyedRows) Remove(ctx context.Context) (int64, error) {
	if r.cfg.History {
		return r.affected(ctx, "/* binwake */ UPDATE "+from(r.have)+" SET "+r.run.Ending.Assignments()+r.where())
	}
	if r.cfg.Deletes != config.DeletesSoft {
		return r.affected(ctx, "/* binwake */ DELETE"+r.from())
	}
	if !r.softDeletes(r.have) {
		return 0, errNoDeletedColumn
	}
	return r.affected(ctx, fmt.Sprintf("/* binwake */ UPDATE %s SET %s = %s WHERE %s",
		from(r.have), sqlsink.DeletedColumn, sqltext.String(deletedText(r.have, true)), r.condition))
}

func (r keyedRows) Delete(ctx context.Context) error {
	return r.exec(ctx, "/* binwake */ DELETE"+r.from())
}

func (r keyedRows) Claim(ctx context.Context) error {
	return r.exec(ctx, fmt.Sprintf(`INSERT INTO %s AS c SELECT DISTINCT %d, %s, %d%s
		ON CONFLICT (target_id, key_hash) DO UPDATE SET writer_id = %[4]d WHERE c.writer_id <> %[4]d`,
		claimsTable, r.run.TargetID(), rowHash(r.key), r.run.WriterID(), r.from()))
}

func (r keyedRows) Unclaim(ctx context.Context) error {
	return r.exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE target_id = %d AND key_hash = ANY (ARRAY(SELECT %s%s))",
		claimsTable, r.run.TargetID(), rowHash(r.key), r.from()))
}

func (r keyedRows) CountOwn(ctx context.Context) (count int, err error) {
	query := fmt.Sprintf("/* binwake */ SELECT count(*)%s AND %s = %d", r.from(), r.claimant(r.key), r.run.WriterID())
	err = r.db.QueryRow(ctx, query, unprepared).Scan(&count)
	return count, err
}

func (r keyedRows) NoteSeen(ctx context.Context) error {
	return r.exec(ctx, fmt.Sprintf("INSERT INTO %s SELECT %d, %s%s ON CONFLICT DO NOTHING",
		seenTable, r.run.ID, rowHash(r.key), r.from()))
}

// children is the condition for the rows of a child, called c, that refer to them.
func (r keyedRows) children(child sqlsink.Child) string {
	return "EXISTS (SELECT" + r.from() + " AND " + refersTo(r.have, child) + ")"
}

func (r keyedRows) Referenced(ctx context.Context, child sqlsink.Child) (bool, error) {
	return r.exists(ctx, sqltext.Table(child.Table)+" c WHERE "+r.children(child))
}

func (r keyedRows) Cascade(ctx context.Context, child sqlsink.Child) (allowed bool, err error) {
	statement := "DELETE FROM " + sqltext.Table(child.Table) + " c"
	if child.OnDelete == change.SetNull {
		nulls := make([]string, len(child.Columns))
		for i, name := range child.Columns {
			nulls[i] = sqltext.Ident(name) + " = NULL"
		}
		statement = "UPDATE " + sqltext.Table(child.Table) + " c SET " + strings.Join(nulls, ", ")
	}
	// Outside the replica's role, the server carries the action on to the child's own children.
	err = r.tentatively(ctx, func() error {
		return r.exec(ctx, "SET LOCAL session_replication_role = origin; /* binwake */ "+statement+
			" WHERE "+r.children(child)+"; SET LOCAL session_replication_role = replica")
	})
	if isRowError(err) || dbconn.IsDenied(err) {
		return false, nil
	}
	return err == nil, err
}
