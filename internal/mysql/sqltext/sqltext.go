// Package sqltext writes names and values as SQL.
//
// Whatever it is given stays data. Its output assumes a utf8mb4 connection whose SQL mode
// allows backslash escapes, which is what package dbconn opens.
package sqltext

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format/textscan"
	"github.com/binwake/binwake/internal/mysql/tabledef"
)

// Ident quotes a name.
func Ident(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// Idents quotes names and joins them with commas.
func Idents(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = Ident(name)
	}
	return strings.Join(quoted, ",")
}

// Table quotes a table's name.
func Table(name change.Name) string { return Ident(name.Database) + "." + Ident(name.Table) }

// String quotes text.
func String(text string) string { return string(AppendString(nil, text)) }

var escapes = [256]byte{0: '0', '\n': 'n', '\r': 'r', 0x1a: 'Z', '\'': '\'', '\\': '\\'}

// AppendString appends quoted text.
func AppendString(sql []byte, text string) []byte {
	sql = append(sql, '\'')
	for {
		plain := textscan.Next(text, '\'')
		sql = append(sql, text[:plain]...)
		if plain == len(text) {
			return append(sql, '\'')
		}
		if c := text[plain]; escapes[c] != 0 {
			sql = append(sql, '\\', escapes[c])
		} else {
			sql = append(sql, c)
		}
		text = text[plain+1:]
	}
}

// AppendBytes appends a binary string.
func AppendBytes(sql []byte, raw string) []byte {
	return AppendString(append(sql, "_binary"...), raw)
}

// IsWord reports whether text, such as a collation's name, may stand in SQL without quotes.
func IsWord(text string) bool {
	return text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}

// isNumber admits only what SQL reads as one numeric literal.
func isNumber(text string) bool {
	digits, pointed := 0, false
	for i := range len(text) {
		switch c := text[i]; {
		case '0' <= c && c <= '9':
			digits++
		case c == '.' && !pointed:
			pointed = true
		case c != '-' || i > 0:
			_, err := strconv.ParseFloat(text, 64)
			return err == nil && strings.Trim(text, "0123456789.eE+-") == ""
		}
	}
	return digits > 0
}

// AppendValue appends the literal that gives a column exactly the value v.
func AppendValue(sql []byte, column *change.Column, v change.Value) ([]byte, error) {
	switch v.Kind {
	case change.Null:
		return append(sql, "NULL"...), nil
	case change.Text:
		// Quoted, a DECIMAL would be compared as a float.
		if tabledef.IsDecimal(column) && isNumber(v.Data) {
			return append(sql, v.Data...), nil
		}
		return AppendString(sql, v.Data), nil
	case change.Bytes:
		if column.Type == change.String && IsWord(column.Native.Charset) {
			return fmt.Appendf(sql, "_%s X'%x'", strings.TrimSuffix(column.Native.Charset, "mb3"), v.Data), nil
		}
		return AppendBytes(sql, v.Data), nil
	case change.Number:
		return appendNumber(sql, column, v.Data)
	case change.Bool:
		return strconv.AppendBool(sql, v == change.BoolValue(true)), nil
	case change.List:
		return AppendString(sql, v.Data), nil
	case change.NonFinite:
		if column.Type == change.Decimal && !tabledef.IsDecimal(column) { // another engine's, which is kept as text
			return AppendString(sql, v.Data), nil
		}
		return sql, fmt.Errorf("column %s: MySQL stores no NaN and no infinity", column.Name)
	}
	return sql, fmt.Errorf("column %s has no value", column.Name)
}

var errNotNumber = errors.New("not a number that fits")

func appendNumber(sql []byte, column *change.Column, digits string) ([]byte, error) {
	if !isNumber(digits) {
		return sql, fmt.Errorf("column %s: %w", column.Name, errNotNumber)
	}
	bits := 64
	switch column.Type {
	case change.Float:
		bits = 32
	case change.Double:
	case change.String:
		return AppendString(sql, digits), nil
	default:
		return append(sql, digits...), nil
	}
	// MySQL reads the literal as a double, so a FLOAT is written with all the digits that it has as a double.
	f, err := strconv.ParseFloat(digits, bits)
	if err != nil {
		return sql, fmt.Errorf("column %s: %w", column.Name, errNotNumber)
	}
	return strconv.AppendFloat(sql, f, 'e', -1, 64), nil
}
