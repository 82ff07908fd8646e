package format

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
)

// Text is a value of a text, ENUM or SET column, with labels in place of a number.
func Text(c *change.Column, v change.Value) string {
	if v.Kind != change.Number {
		return v.Data
	}
	n, _ := strconv.ParseUint(v.Data, 10, 64)
	var labels []string
	for i, label := range c.Members {
		if c.Type == "enum" && n == uint64(i+1) || c.Type == "set" && n>>i&1 == 1 {
			labels = append(labels, label)
		}
	}
	return strings.Join(labels, ",")
}

// CheckText refuses rows with text that has no form in Unicode, the only form that other tools' formats have for text.
func CheckText(table *change.Table, rows ...change.Row) error {
	for _, row := range rows {
		for at, v := range row {
			c := &table.Columns[at]
			if !isUnicode(c, v) {
				return problem.Errorf("correct the value at the source, leave the column out with exclude_columns, or use the native format",
					"table %s: a value of column %s cannot be converted to Unicode, and this format has no other form for text", table.Name, c.Name)
			}
		}
	}
	return nil
}

func isUnicode(c *change.Column, v change.Value) bool {
	switch c.Class() {
	case change.String:
		// Bytes are in the column's character set, even where they could pass for UTF-8.
		return v.Kind != change.Bytes
	case change.Enum, change.Set, change.JSON:
		return utf8.ValidString(Text(c, v))
	}
	return true
}
