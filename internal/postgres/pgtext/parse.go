// Package pgtext turns the text that PostgreSQL prints into values, and back.
//
// A read and the stream both give a value as that text, under the same settings, so both give the same value.
package pgtext

import (
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/binwake/binwake/internal/change"
)

// ErrForm says that a text is not one that the column's type prints. It does not show the text.
var ErrForm = errors.New("a value is not in its type's form")

// Parse turns the text of a value that is not NULL into that value.
type Parse func(text string) (change.Value, error)

// Parser returns the Parse of a column.
func Parser(c *change.Column) Parse {
	if c.Type != change.Array {
		return scalarParser(c.Type, c.Scale)
	}
	element := scalarParser(c.Element, c.Scale)
	return func(text string) (change.Value, error) { return parseArray(text, element) }
}

func scalarParser(logical change.Type, scale int) Parse {
	switch logical {
	case change.Boolean:
		return parseBool
	case change.Integer:
		return parseInteger
	case change.Decimal:
		return parseDecimal
	case change.Float:
		return func(text string) (change.Value, error) { return parseFloat(text, 32) }
	case change.Double:
		return func(text string) (change.Value, error) { return parseFloat(text, 64) }
	case change.Time, change.DateTime, change.Timestamp:
		return func(text string) (change.Value, error) { return parseTime(text, scale), nil }
	case change.Binary:
		return parseBytes
	}
	return parseText
}

func parseText(text string) (change.Value, error) {
	if !utf8.ValidString(text) {
		return change.BytesValue(text), nil
	}
	return change.TextValue(text), nil
}

func parseBool(text string) (change.Value, error) {
	if text != "t" && text != "f" {
		return change.Value{}, ErrForm
	}
	return change.BoolValue(text == "t"), nil
}

func parseInteger(text string) (change.Value, error) {
	digits := strings.TrimPrefix(text, "-")
	for i := range len(digits) {
		if digits[i] < '0' || digits[i] > '9' {
			return change.Value{}, ErrForm
		}
	}
	if digits == "" {
		return change.Value{}, ErrForm
	}
	return change.NumberValue(text), nil
}

func parseDecimal(text string) (change.Value, error) {
	if text == "NaN" || text == "Infinity" || text == "-Infinity" {
		return change.Value{Kind: change.NonFinite, Data: text}, nil
	}
	return change.TextValue(text), nil
}

func parseFloat(text string, bits int) (change.Value, error) {
	f, err := strconv.ParseFloat(text, bits)
	if err != nil {
		return change.Value{}, ErrForm
	}
	return change.FloatValue(f, bits), nil
}

// parseTime drops the offset of UTC, and gives the seconds all the digits of their scale.
func parseTime(text string, scale int) change.Value {
	if strings.HasSuffix(text, "infinity") {
		return change.TextValue(text)
	}
	clock, ancient := strings.CutSuffix(text, " BC")
	clock = strings.TrimSuffix(clock, "+00")
	digits := 0
	if point := strings.LastIndexByte(clock, '.'); point >= 0 {
		digits = len(clock) - point - 1
	}
	if digits < scale {
		clock = change.PadFraction(clock, scale-digits)
	}
	if ancient {
		clock += " BC"
	}
	return change.TextValue(clock)
}

func parseBytes(text string) (change.Value, error) {
	digits, isHex := strings.CutPrefix(text, `\x`)
	raw, err := hex.DecodeString(digits)
	if !isHex || err != nil {
		return change.Value{}, ErrForm
	}
	return change.BytesValue(string(raw)), nil
}

// HasLabels reports whether a column's Members include each label in a value. It is true of other types' values.
func HasLabels(c *change.Column, v change.Value) bool {
	switch {
	case v.Kind == change.List && c.Element == change.Enum:
		elements, _ := v.Elements()
		known := func(element change.Value) bool {
			return element.Kind == change.Null || element.Kind == change.List && HasLabels(c, element) ||
				element.Kind == change.Text && slices.Contains(c.Members, element.Data)
		}
		return !slices.ContainsFunc(elements, func(element change.Value) bool { return !known(element) })
	case v.Kind == change.Text && c.Type == change.Enum:
		return slices.Contains(c.Members, v.Data)
	}
	return true
}
