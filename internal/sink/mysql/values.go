package mysql

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/format"
	"github.com/binwake/binwake/internal/mysql/sqltext"
	"github.com/binwake/binwake/internal/mysql/tabledef"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// longText is the length from which text is sent as a binary string, where the column stores those
// very bytes. The server is spared counting its characters, a fifth of its work on rows of 1 KB.
const longText = 64

func (p *plan) holdsUTF8(name string) bool {
	column := caseless.Column(p.table, name)
	return column.Type == change.String && column.Native.Charset == "utf8mb4" && !p.inKey(name)
}

// appendRow appends a record's row, and reports whether strict mode would refuse an ENUM's error value in it.
// A statement's first row is all text, so that a row which fails among others has a plain try by itself.
// Long values go to staged, if there is one.
func (p *plan) appendRow(sql []byte, record *sink.Record, first bool, staged *stage) (_ []byte, lax bool, err error) {
	separator := byte('(')
	for i, column := range p.columns {
		if column == nil {
			continue
		}
		v, err := record.ReadValue(column, record.Row.Values[i])
		if err != nil {
			return sql, false, err
		}
		if isForeign(column) {
			v, err = fromForeign(p.targets[i], column, v)
			if err != nil {
				return sql, false, err
			}
		} else if len(column.Members) > 0 {
			v = asLabel(caseless.Column(p.table, p.RowNames[i]), column, v)
		}
		sql = append(sql, separator)
		switch {
		case staged != nil && canStage(column, v) && (!p.takesJSON[i] || !holdsMisreadNumber(v.Data)):
			sql = staged.appendValue(sql, column, v)
		case v.Kind == change.Text && len(v.Data) >= longText && p.takesBytes[i] && !first:
			sql = sqltext.AppendBytes(sql, v.Data)
		case v.Kind == change.Text && p.takesJSON[i]:
			sql = appendDocument(sql, v.Data)
		case tabledef.AtFloatLimit(column, v) && caseless.Column(p.table, p.RowNames[i]).Native.Type == "float":
			// Only a FLOAT rounds the value back; a wider type would not.
			f, _ := strconv.ParseFloat(v.Data, 64)
			sql = strconv.AppendFloat(sql, math.Copysign(tabledef.FloatLimit(column), f), 'e', -1, 64)
		case tabledef.Exceeds(column, v) && caseless.Column(p.table, p.RowNames[i]).SameType(column):
			return sql, false, problem.Errorf("make it a plain FLOAT or DOUBLE on the source",
				"column %s holds more digits than its type takes", column.Name)
		default:
			sql, err = sqltext.AppendValue(sql, column, v)
			if err != nil {
				return sql, false, err
			}
		}
		separator = ','
		lax = lax || p.hasEnum && !p.narrow && v == change.NumberValue("0") && column.Native.Type == "enum"
	}
	return sql, lax, nil
}

// asLabel returns the value of a source's ENUM or SET in the form that a target's column takes.
func asLabel(target, source *change.Column, v change.Value) change.Value {
	switch {
	case v.Kind == change.Number && target.Type == change.String:
		return change.TextValue(format.Text(source, v))
	case strings.Contains(v.Data, "?") &&
		target.Native.Charset == source.Native.Charset && slices.Equal(target.Members, source.Members):
		return source.Ordinal(v) // the "?" may stand for bytes that are not valid text
	}
	return v
}
