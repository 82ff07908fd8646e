package change

import "testing"

func TestAFillingIsKnownOnlyWhereTheServerStoresItAsWritten(t *testing.T) {
	const unknown = "unknown"
	for _, c := range []struct {
		column  Column
		literal Value
		want    string
	}{
		{Column{Type: "decimal", Length: 6, Scale: 2}, NumberValue("0.5"), "0.50"},
		{Column{Type: "decimal", Length: 6, Scale: 2}, NumberValue("0.555"), unknown},
		{Column{Type: "int"}, TextValue("7"), "7"},
		{Column{Type: "int"}, NumberValue("2.5"), unknown},
		{Column{Type: "year"}, NumberValue("69"), unknown},
		{Column{Type: "float"}, TextValue("0.10"), "0.1"},
		{Column{Type: "datetime", Scale: 1}, TextValue("2020-01-02 03:04:05"), "2020-01-02 03:04:05.0"},
		{Column{Type: "timestamp"}, TextValue("2020-01-02 03:04:05+02:00"), unknown},
		{Column{Type: "varchar", Length: 9}, NumberValue("1.50"), unknown},
		{Column{Type: "varchar", Length: 9}, BytesValue("a"), unknown},
		{Column{Type: "binary", Length: 2}, TextValue("a"), "a\x00"},
		{Column{Type: "enum", Members: []string{"a", "b"}}, TextValue("B"), unknown},
	} {
		c.column.Default = &Default{Value: c.literal}
		got, known := c.column.Filling()
		if !known {
			got.Data = unknown
		}
		if got.Data != c.want {
			t.Errorf("%s DEFAULT %s: got %q, want %q", c.column.Type, c.literal.Data, got.Data, c.want)
		}
	}
}

func TestWhatItTakesToMatchText(t *testing.T) {
	for _, c := range []struct {
		collation, parent, child string
		want                     Match
	}{
		{"utf8mb4_0900_ai_ci", "3f2a-9", "b07c-1", MatchBytes},
		{"utf8mb4_0900_ai_ci", "ann", "Ann", MatchCase},
		{"utf8mb4_0900_ai_ci", "Málaga", "Malaga", MatchCollation},
		{"utf8mb4_0900_ai_ci", "a", "a\x00", MatchCollation},
		{"utf8mb4_roman_ci", "i", "j", MatchCollation},
		{"utf8mb4_bin", "é", "É", MatchBytes},
		{"utf8mb4_bin", "a", "a ", MatchCollation},
		{"utf8mb4_0900_bin", "a", "a ", MatchBytes},
	} {
		column := Column{Type: "varchar", Charset: "utf8mb4", Collation: c.collation}
		if got := column.Match(SpellingOf(TextValue(c.parent)) | SpellingOf(TextValue(c.child))); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestColumnsAreFoundAsMySQLFindsThem(t *testing.T) {
	table := &Table{Columns: []Column{{Name: "s"}, {Name: "ſ"}, {Name: "ß"}, {Name: "ẞ"}, {Name: "É"}}}
	for name, want := range map[string]int{"S": 0, "ſ": 1, "ß": 2, "ẞ": 3, "é": 4, "e": -1} {
		if got := table.Position(name); got != want {
			t.Errorf("%s: got %d, want %d", name, got, want)
		}
	}
}
