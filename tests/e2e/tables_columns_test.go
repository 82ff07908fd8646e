package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/binwake/binwake/tests/compare"
	"github.com/binwake/binwake/tests/rig"
)

// column is what a random table remembers of one of its columns.
type column struct {
	columnType
	name      string
	key       bool
	generated bool
	// perSession says that its value depends on who computes it. An index on it holds values that no reader gets.
	perSession bool
}

var typeName = regexp.MustCompile(`^[A-Z]+`)

// is reports whether the name of the type ends in one of some words, as TINYTEXT does in TEXT.
func (c columnType) is(endings ...string) bool {
	name := typeName.FindString(c.sql)
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

func (c columnType) isNumber() bool   { return c.is("INT", "DECIMAL", "FLOAT", "DOUBLE") }
func (c columnType) canBeKeyed() bool { return !c.is("JSON", "GEOMETRY", "POLYGON") }

// oneIn is true about once in so many calls.
func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// sometimes returns some text about once in so many calls, and else nothing.
func (g generator) sometimes(n int, text string) string {
	if g.oneIn(n) {
		return text
	}
	return ""
}

// encoding is a character set with or without a collation. The usual ones come up more often than their share.
func (g generator) encoding() string {
	collation := g.pick(g.collations...)
	charset, _, _ := strings.Cut(collation, "_")
	return "CHARACTER SET " + g.pick("utf8mb4", "latin1", "`"+g.pick(g.charsets...)+"`", fmt.Sprintf("`%s` COLLATE `%s`", charset, collation))
}

// anyType adds to columnType those that differ in their definitions more than in their values.
func (g generator) anyType() columnType {
	switch g.IntN(14) {
	case 0, 1:
		return columnType{g.pick("CHAR(6)", "VARCHAR(6)", "VARCHAR(40)", "TEXT", "LONGTEXT") + g.pick("", " "+g.encoding()), func() string {
			return g.pick(g.text(6), g.text(6), "'a'", "'A'", "'a '", "'ss'", "'ß'", "'á'", "''", "'1'")
		}}
	case 2:
		return g.labelled()
	case 3:
		return columnType{"JSON", func() string { return g.pick(g.json(0), "JSON_OBJECT('b', "+g.jsonNumber()+")", "'{}'") }}
	case 4:
		return rig.Pick(g.Rand,
			columnType{"TIMESTAMP", func() string { return fmt.Sprintf("'2021-%d-1 %d:30:00'", 1+g.IntN(12), g.IntN(24)) }},
			columnType{"INT UNSIGNED", func() string { return fmt.Sprint(g.IntN(12)) }},
			columnType{"POLYGON", func() string { return fmt.Sprintf("ST_GeomFromText('POLYGON((0 0, 0 1, %d 1, 0 0))')", 1+g.IntN(9)) }})
	}
	drawn := g.columnType()
	// These take lone surrogates, and turn them into UTF-8 that no statement can write.
	if strings.Contains(drawn.sql, "ucs2") || strings.Contains(drawn.sql, "utf32") {
		drawn.value = func() string { return g.text(6) }
	}
	return drawn
}

// labelled is an ENUM or a SET whose labels the catalog may not be able to spell.
func (g generator) labelled() columnType {
	labels := []string{"'é'", "'😀'", "'x😀'", "'?'", "'日本'", "''", "'it''s'", `'a\\b'`, "'2'", "' b'", "0x4142"}
	encoding := g.pick("", "", " CHARACTER SET utf8mb4 COLLATE utf8mb4_bin", " CHARACTER SET binary", " "+g.encoding())
	if strings.HasSuffix(encoding, "binary") {
		labels = append(labels, "0xFF", "0xFE", "X'C328'", "0x0001")
	}
	g.Shuffle(len(labels), func(i, j int) { labels[i], labels[j] = labels[j], labels[i] })
	labels = append(labels[:1+g.IntN(3)], "'z'")
	return columnType{g.pick("ENUM", "ENUM", "SET") + "(" + strings.Join(labels, ", ") + ")" + encoding,
		func() string { return fmt.Sprint(1 + g.IntN(len(labels))) }}
}

var (
	precision  = regexp.MustCompile(`\(\d\)`)
	firstLabel = regexp.MustCompile(`\(('(?:[^']|'')*'|[^,]*),`)
)

// defaultFor spells a default in one of the ways that people do.
func (g generator) defaultFor(c columnType) string {
	switch {
	case c.is("INT"):
		return g.pick("1", "'1'", "+1", "-0", "007", "1e2", ".5", "2.5", "'2.5'", "0x1F", "b'101'", "TRUE", "' 7'", "(1 + 1)")
	case c.isNumber():
		return g.pick(".5", "00.00", "1e2", "+1", "-.5", "'.5'", "1.", "0.123456789", "1E-2", "0x01", "b'1'", "'00.10'", "(1 / 3)")
	case c.is("BIT"):
		return g.pick("b'1'", "0b01", "0x01", "x'00'", "1", "FALSE", "b''")
	case c.is("YEAR"):
		return g.pick("0", "'0'", "69", "'70'", "2020", "'0000'")
	case c.is("DATE"):
		return g.pick("'2020-1-2'", "20200102", "'20-01-02'", "'2020/01/02'", "DATE '2020-01-02'", "'0000-00-00'", "(CURRENT_DATE)")
	case c.is("DATETIME", "TIMESTAMP"):
		now := g.pick("CURRENT_TIMESTAMP", "LOCALTIME") + precision.FindString(c.sql)
		return g.pick("'2020-1-2 3:4:5'", "'2020-01-02'", "20200102030405", "'2020-01-01 00:00:00+02:00'", "'2020-01-02T03:04:05'",
			"'2020-12-31 23:59:59.9999995'", "TIMESTAMP '2020-01-02 03:04:05.67'", "0", now, now+" ON UPDATE "+now, "(NOW() + INTERVAL 1 DAY)")
	case c.is("TIME"):
		return g.pick("'1:2'", "10203", "'1 2:3:4'", "'-0:0:1.5555555'", "TIME '01:02:03'", "0")
	case c.is("ENUM", "SET"):
		return firstLabel.FindStringSubmatch(c.sql)[1]
	case c.is("JSON"):
		return g.pick("('[]')", "(JSON_OBJECT('b', 1.50))", "(JSON_ARRAY('é😀'))")
	case c.is("GEOMETRY", "POLYGON"):
		return "(ST_GeomFromText('POLYGON((0 0, 0 1, 1 1, 0 0))'))"
	}
	literal := g.pick("''", "'a' 'b'", "'é'", "'😀'", "_latin1'é'", "_utf8mb4 0xC3A9", "_binary'ab'", "N'é'", "0x41", "X'0041'", "b'1000001'",
		`'a\\b'`, `'\n\%'`, "'it''s'", `"q"`, "'a '", "1.50", "007", "1e2", ".5", `(CONCAT('é', '\\'))`)
	if c.is("TEXT", "BLOB") {
		return "(" + literal + ")"
	}
	return literal
}

// attributes is what may follow the type of an ordinary column.
func (g generator) attributes(c column) string {
	sql := g.pick("", " NULL", " NULL", " NOT NULL")
	if c.key {
		sql = " NOT NULL"
	}
	return sql + g.sometimes(2, " DEFAULT "+g.defaultFor(c.columnType)) + g.sometimes(12, " COMMENT 'é, ''b'''") + g.sometimes(25, " INVISIBLE")
}

// expression is a generated column's type and what it computes from another column.
type expression struct{ result, sql string }

func (g generator) expressionOver(c column, storage string) expression {
	const text = "VARCHAR(400) CHARACTER SET utf8mb4"
	choices := []expression{{"CHAR(32)", "SUBSTR(HEX(@), 1, 32)"}}
	switch {
	case c.is("TIMESTAMP", "DATETIME", "DATE"):
		choices = append(choices, expression{"DATE", "DATE(@)"}, expression{"INT", "HOUR(@)"}, expression{text, "CONCAT(@)"})
		// Virtual, these would turn an invalid date into whatever the reader's sql_mode makes of it.
		if storage == "STORED" || c.is("TIMESTAMP") {
			choices = append(choices, expression{"DATETIME", "@"}, expression{"TIMESTAMP", "@"})
		}
	case c.is("JSON"):
		choices = []expression{{"TEXT", "@->>'$.b'"}, {"JSON", "@->'$.b'"}, {"DECIMAL(65,30)", "@->'$.b'"}, {text, "JSON_TYPE(@->'$.b')"}}
	case c.isNumber():
		choices = append(choices, expression{text, "CONCAT(@, '😀')"}, expression{text, "TRIM (@)"}, expression{"DOUBLE", "@ / 7e0"})
		// Were these virtual, the source would have no one answer: it computes them with the settings of the session that opened the table.
		if storage == "STORED" {
			choices = append(choices, expression{"DECIMAL(65,0)", "@ - 5"}, expression{"BIGINT", "@ - 5"},
				expression{"DECIMAL(65,12)", "@ / 7"}, expression{"DOUBLE", "1 / @"}, expression{text, "CONCAT(@ / 3, '😀')"})
		}
	case c.is("CHAR", "TEXT", "ENUM", "SET"):
		choices = append(choices, expression{text, "CONCAT(CONVERT(@ USING utf8mb4), '😀')"}, expression{text, `CONCAT(@, '\\', 'a\tb')`},
			expression{text, "UPPER(@)"}, expression{"INT", "CHAR_LENGTH(@)"}, expression{"INT", "@ = 'A'"}, expression{text, "CONCAT(HEX(@), 'é')"})
	}
	chosen := rig.Pick(g.Rand, choices...)
	chosen.sql = strings.ReplaceAll(chosen.sql, "@", compare.Quote(c.name))
	return chosen
}

// condition is a CHECK that refuses some values of a column.
func (g generator) condition(c column) string {
	name := compare.Quote(c.name)
	switch {
	case g.oneIn(3):
		return name + " IS NOT NULL"
	case c.isNumber():
		return name + g.pick(" > 0", " < 100")
	case c.is("TIMESTAMP", "DATETIME"):
		return "HOUR(" + name + ") < 16"
	}
	return "LENGTH(" + name + ") <> " + g.pick("1", "2", "6")
}

// keyPart names a column in an index, with the prefix that it needs or may have.
func (g generator) keyPart(c column) string {
	part := compare.Quote(c.name)
	if c.is("TEXT", "BLOB") || c.is("CHAR", "BINARY") && g.oneIn(4) {
		part += fmt.Sprintf("(%d)", 2+g.IntN(4))
	}
	return part + g.sometimes(10, " DESC")
}

// settings sets everything in a session that a statement's meaning may depend on. Each is as usual more often than not.
func (g generator) settings() string {
	either := func(usual string, others ...string) string { return g.pick(usual, usual, g.pick(others...)) }
	modes := []string{g.pick("STRICT_TRANS_TABLES", "STRICT_ALL_TABLES", "TRADITIONAL", "", "", "")}
	for _, mode := range []string{"ANSI", "NO_BACKSLASH_ESCAPES", "PAD_CHAR_TO_FULL_LENGTH", "NO_UNSIGNED_SUBTRACTION", "TIME_TRUNCATE_FRACTIONAL", "ALLOW_INVALID_DATES"} {
		modes = append(modes, g.sometimes(8, mode))
	}
	modes = slices.DeleteFunc(modes, func(mode string) bool { return mode == "" })
	return "SET " + strings.Join([]string{
		"NAMES " + either("utf8mb4", "latin1", "binary", "utf8mb3", "utf8mb4 COLLATE utf8mb4_bin"),
		"sql_mode = '" + strings.Join(modes, ",") + "'",
		"time_zone = " + either("'+08:00'", "'+00:00'", "'-09:30'", "'+13:00'"),
		"default_collation_for_utf8mb4 = " + either("utf8mb4_0900_ai_ci", "utf8mb4_general_ci"),
		"explicit_defaults_for_timestamp = " + either("ON", "OFF"),
		"div_precision_increment = " + either("4", "0", "9"),
		"binlog_row_image = " + either("'FULL'", "'MINIMAL'", "'NOBLOB'"),
	}, ", ")
}
