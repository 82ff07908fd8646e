package mysql

import (
	"errors"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/change/caseless"
	"github.com/binwake/binwake/internal/format/jsonscan"
	"github.com/binwake/binwake/internal/mysql/sqltext"
)

func (p *plan) holdsJSON(name string) bool {
	column := caseless.Column(p.table, name)
	return column != nil && column.Type == change.JSON
}

// appendDocument appends a value for a JSON column that prints as the given text does. The server's
// JSON parser has no DECIMAL and misrounds some doubles, so such numbers are sent as SQL literals.
func appendDocument(sql []byte, text string) []byte {
	if !holdsMisreadNumber(text) {
		return sqltext.AppendString(sql, text)
	}
	scanner := jsonscan.FromString(text)
	built := appendPart(append(sql, "CAST("...), &scanner)
	if scanner.End() != nil {
		return sqltext.AppendString(sql, text) // the server says what is wrong with it
	}
	return append(built, " AS JSON)"...)
}

var errNotDocument = errors.New("not a JSON document")

// appendPart appends the scanner's next value as an argument of JSON_ARRAY or JSON_OBJECT.
func appendPart(sql []byte, s *jsonscan.Scanner) []byte {
	first := s.Peek()
	if first == '"' {
		return sqltext.AppendString(sql, s.String())
	}
	raw := s.Raw()
	switch {
	case raw == "", first == 't', first == 'f', first == 'n':
		return append(sql, raw...)
	case first != '{' && first != '[':
		return append(sql, numberLiteral(raw)...)
	case !holdsMisreadNumber(raw):
		return append(sqltext.AppendString(append(sql, "CAST("...), raw), " AS JSON)"...)
	}
	inner := jsonscan.FromString(raw)
	sql = appendContainer(sql, &inner)
	if inner.End() != nil {
		s.Fail(errNotDocument)
	}
	return sql
}

func appendContainer(sql []byte, s *jsonscan.Scanner) []byte {
	opening, closing, before := s.Peek(), byte(']'), "JSON_ARRAY("
	if opening == '{' {
		closing, before = '}', "JSON_OBJECT("
	}
	s.Enter(opening)
	for s.More(closing) {
		sql = append(sql, before...)
		if opening == '{' {
			sql = append(sqltext.AppendString(sql, s.Key()), ',')
		}
		sql = appendPart(sql, s)
		before = ","
	}
	return append(sql, ')')
}

func holdsMisreadNumber(text string) bool { return holdsNumber(text, isMisread) }

// holdsNumber reports whether a document has a number of some sort. It runs on every document,
// so it only scans and does not parse.
func holdsNumber(text string, isOfSort func(number string) bool) bool {
	for at := 0; at < len(text); {
		switch c := text[at]; {
		case c == '"':
			at = stringEnd(text, at)
		case c == '-' || isDigit(c):
			start := at
			for at < len(text) && (isDigit(text[at]) || strings.IndexByte("-+.eE", text[at]) >= 0) {
				at++
			}
			if isOfSort(text[start:at]) {
				return true
			}
		default:
			at++
		}
	}
	return false
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// stringEnd returns the position after the string that opens at a position.
func stringEnd(text string, at int) int {
	for {
		next := strings.IndexByte(text[at+1:], '"')
		if next < 0 {
			return len(text)
		}
		at += 1 + next
		backslashes := 0
		for text[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at + 1
		}
	}
}
