package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/mysql/sqltext"
	"github.com/binwake/binwake/internal/mysql/tabledef"
	"github.com/binwake/binwake/internal/sink"
)

// assignments is what an upsert does to the row that it meets. Each column is assigned once at most,
// as the server keeps a BLOB's or a document's incoming value where an assignment overwrites it.
func (p *plan) assignments(written []string) (list []string) {
	carrier := p.carrier(written)
	if p.needsGuard() {
		list = append(list, p.guard(carrier))
		written = slices.DeleteFunc(slices.Clone(written), func(name string) bool { return name == carrier })
	}
	for _, name := range written {
		// A column with ON UPDATE takes the target's time unless it is assigned.
		if !p.inKey(name) || caseless.Column(p.table, name).Native.OnUpdateNow {
			list = append(list, p.assignment(name))
		}
	}
	if len(list) == 0 {
		list = append(list, p.assignment(carrier))
	}
	return list
}

func (p *plan) assignment(name string) string {
	value := "VALUES(" + sqltext.Ident(name) + ")"
	switch {
	case len(caseless.Column(p.table, name).Members) > 0:
		// The server would go by the label, which may be empty or not the only one.
		value = sqltext.Unsigned(value)
	case p.holdsUTF8(name):
		// This fails the statement, and so renews the plan, if someone has changed the character set.
		value += " COLLATE utf8mb4_bin"
	}
	return sqltext.Ident(name) + "=" + value
}

// needsGuard reports whether the upsert could meet a row whose key has other bytes, or that is not the sink's.
func (p *plan) needsGuard() bool {
	confusable := func(index change.Index) bool {
		whole := func(part change.IndexPart) bool {
			return part.Prefix == 0 && p.inKey(part.Column)
		}
		return index.IsUnique() && (len(index.Parts) != len(p.KeyNames) || !all(index.Parts, whole))
	}
	isText := func(charset string) bool { return charset != "" }
	return p.replaceable != "" || slices.ContainsFunc(p.match.Charsets, isText) || slices.ContainsFunc(p.table.Indexes, confusable)
}

// carrier is the column whose assignment holds the guard: one of the key's, unless the target generates them all.
func (p *plan) carrier(written []string) string {
	return written[max(0, slices.IndexFunc(written, p.inKey))]
}

// guard is an assignment that fails with error 1242 when the duplicate is a row with another key.
// Without it, the upsert would overwrite whichever row holds one of its unique values.
//
// The inner IF fails by a subquery that returns two rows. The outer IF has the same value in both
// branches, so that the result keeps the carrier's type.
func (p *plan) guard(carrier string) string {
	var same []string
	for i, name := range p.KeyNames {
		stored, incoming := sqltext.Ident(name), "VALUES("+sqltext.Ident(name)+")"
		if p.match.Charsets[i] != "" {
			stored, incoming = sqltext.Binary(stored), sqltext.Binary(incoming)
		}
		same = append(same, stored+"<=>"+incoming)
	}
	if p.replaceable != "" {
		same = append(same, p.replaceable)
	}
	value := sqltext.Ident(carrier)
	if !p.inKey(carrier) {
		value = "VALUES(" + value + ")"
	}
	switch c := caseless.Column(p.table, carrier); {
	case len(c.Members) > 0, c.Type == change.Bit: // IF would make text of these
		value = sqltext.Unsigned(value)
	case c.Type == change.Float && c.Length > 0:
		value = fmt.Sprintf("LEAST(GREATEST(%s,-%s),%[2]s)", value, strconv.FormatFloat(tabledef.FloatLimit(c), 'e', -1, 64))
	}
	return fmt.Sprintf("%s=IF(IF(%s,1,(SELECT 1 UNION ALL SELECT 2)),%s,%[3]s)",
		sqltext.Ident(carrier), strings.Join(same, " AND "), value)
}

// claimedList is a variable with the hashes of those of an upsert's rows that are the writer's.
const claimedList = "@binwake_claimed"

// planGuard keeps an upsert from the live rows that the writer has not claimed.
func (s *session) planGuard(p *plan) {
	claimed := s.isOwn(p.table, p.KeyNames)
	// In MySQL 5.7, a subquery of ON DUPLICATE KEY UPDATE cannot refer to the row.
	if server := s.server.Load(); !server.MariaDB && server.Version < 80000 {
		p.listsClaims = true
		claimed = fmt.Sprintf("LOCATE(%s, %s) > 0", sqltext.Binary("HEX("+s.rowHash(p.table, p.KeyNames)+")"), claimedList)
	}
	p.replaceable = fmt.Sprintf("(%s OR NOT (%s))", claimed, s.alive(p.table))
}

// listClaims sets claimedList. A row that the target commits afterwards is not in it, and so fails the guard.
func (w writer) listClaims(ctx context.Context, records []*sink.Record) error {
	keys, err := w.condition(records)
	if err != nil {
		return err
	}
	hashes, err := dbconn.Texts(ctx, w.db, fmt.Sprintf("/* binwake */ SELECT HEX(%s) FROM %s WHERE (%s) AND %s",
		w.rowHash(w.table, w.KeyNames), sqltext.Table(w.target), keys, w.isOwn(w.table, w.KeyNames)))
	if err != nil {
		return err
	}
	return w.exec(ctx, "SET "+claimedList+" = _binary'"+strings.Join(slices.Concat(hashes...), ",")+"'")
}
